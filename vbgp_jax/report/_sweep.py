"""What the report needs beyond the tables of a `Results`. Only this file reads its private side."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.evaluation import Results
from vbgp_jax.evaluation._metrics import Tested

# Chosen in advance. Always naming the larger class cannot win by it, however unequal the classes.
STATISTIC = "balanced_error"


class Design(NamedTuple):
    """The data's layout and its splits. Classes are numbers, into `Results.classes`."""

    samples: pd.Index
    labels: np.ndarray
    positive: int | None
    n_features: int
    n_groups: int | None
    n_splits: int
    n_repeats: int
    n_permutations: int
    chance: float  # the balanced error of any guess that ignores the measurements
    n_balanced: float  # how many independent samples in equal classes the tested ones are worth


def design(results: Results) -> Design:
    plan, observed = results._plan, results._observed
    return Design(
        samples=plan.samples,
        labels=observed.labels[0],
        positive=plan.positive,
        n_features=len(plan.features),
        n_groups=None if plan.groups is None else len(np.unique(plan.groups)),
        n_splits=len(observed),
        n_repeats=int(observed.repeat[-1]) + 1,
        n_permutations=int(plan.folds.permutation[-1]),
        chance=1 - 1 / results._tested_units.index.nunique(),
        n_balanced=results._n_balanced,
    )


def by_fold(results: Results, model: str) -> list[Tested]:
    tested = pooled(results, model)
    bounds = np.flatnonzero(np.diff(tested.fold, prepend=-1, append=-1))
    return [tested.take(slice(*pair)) for pair in itertools.pairwise(bounds)]


def pooled(results: Results, model: str) -> Tested:
    return results._tested(model)


def ranking(results: Results) -> pd.DataFrame:
    """The summary of the models that finished every observed fold, the best first."""
    finished = results.summary().dropna(subset=STATISTIC)
    return finished.sort_values([STATISTIC, "auc"], ascending=[True, False], kind="stable")


def best_of_each_permutation(results: Results, models: pd.Index) -> np.ndarray:
    """What the summary's adjusted p-value counts in; NaN where a permutation lacks a fit."""
    table = results.permutation_scores.pivot(index="permutation", columns="model", values=STATISTIC)
    return table.reindex(columns=models).min(axis=1, skipna=False).to_numpy(float)


def n_unshuffled(results: Results) -> int:
    """How many permutations gave the observed classes again, under any names."""
    shuffles = results._plan.folds.labels[results._plan.folds.split == 0]
    partitions = [pd.factorize(labels)[0] for labels in shuffles]
    return sum(np.array_equal(partition, partitions[0]) for partition in partitions[1:])
