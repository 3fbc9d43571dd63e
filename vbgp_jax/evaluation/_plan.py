"""Every fold of a sweep, settled before the first fit."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.evaluation._permutations import exchangeable_blocks, shuffle_labels
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._splits import draw_splits, number_repeats

# Keep the sweep seed's two uses apart.
_SHUFFLE_STREAM, _FIT_STREAM = 1, 2


class Fold(NamedTuple):
    """One split of one labelling. Permutation 0 is the observed labels."""

    permutation: int
    split: int
    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray
    labels: np.ndarray  # of all samples
    seed: int  # for the parts of a model that have none

    def digest(self) -> str:
        arrays = (np.asarray(a, "<i4").tobytes() for a in (self.train, self.test, self.labels))
        head = f"{self.permutation} {self.seed} {len(self.train)} {len(self.test)} ".encode()
        return hashlib.sha256(head + b"".join(arrays)).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the results of a sweep are read against. It holds no measurements.

    `folds` starts with those of the observed labels. `details` describes the sweep to people.
    """

    folds: list[Fold]
    samples: pd.Index
    features: pd.Index
    classes: np.ndarray
    groups: np.ndarray | None
    positive: int | None
    details: dict[str, Any]


def plan_folds(problem: Problem, cv: Any, n_permutations: int, seed: int) -> list[Fold]:
    """A fold depends on its own numbers alone, so a longer sweep begins with a shorter one's."""
    labellings = [problem.labels]
    if n_permutations:
        fixed = draw_splits(cv, problem, problem.labels) if isinstance(cv, list) else None
        blocks = exchangeable_blocks(problem, fixed)
        for permutation in range(1, n_permutations + 1):
            rng = np.random.default_rng([seed, _SHUFFLE_STREAM, permutation])
            labellings.append(shuffle_labels(problem.labels, blocks, rng))

    folds = []
    for permutation, labels in enumerate(labellings):
        splits = draw_splits(cv, problem, labels)
        seeds = np.random.SeedSequence([seed, _FIT_STREAM, permutation]).generate_state(len(splits))
        for split, (rows, place) in enumerate(zip(splits, number_repeats(splits), strict=True)):
            # Some libraries take only seeds that fit a signed 32-bit integer.
            folds.append(Fold(permutation, split, *place, *rows, labels, int(seeds[split]) >> 1))
    return folds


def positive_number(positive: Any, classes: np.ndarray) -> int | None:
    """The place of the positive class. By default it is the second of two, and none of more."""
    if positive is None:
        return 1 if len(classes) == 2 else None
    if positive not in classes.tolist():
        raise ValueError(f"The positive class {positive!r} is not one of {classes.tolist()}.")
    return classes.tolist().index(positive)
