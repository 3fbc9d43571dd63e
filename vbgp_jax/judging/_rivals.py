"""The order of the models, and which did clearly better or worse than the verdict's."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.scoring.internal import LEVEL, holm, sign_flip_p_value
from vbgp_jax.studies.internal import Tested
from vbgp_jax.sweeps.internal import SweepScores


class Standing(NamedTuple):
    """The other models, the best first."""

    better: list[str]
    rivals: list[str]
    worse: list[str]


def ranking(results: Tested) -> pd.DataFrame:
    """The summary of the models that finished every split: the verdict's, then the best first."""
    keys, signs = list(results.outcome.tie_breakers), results.outcome.signs
    table = results.summary().dropna(subset=results.outcome.main_score)
    table = table.sort_values(keys, ascending=[signs[key] > 0 for key in keys], kind="stable")
    if isinstance(results, SweepScores) and results.headline:
        return table.iloc[np.argsort(table.index != results.headline.model, kind="stable")]
    return table


def compare_with_headline(results: SweepScores) -> Standing:
    table, score = ranking(results), results.outcome.main_score
    model, own = table.index[0], table.iloc[0]
    pairs = results.compare(metric=score, against=model).set_index("model_b")
    others = table[table.index.isin(pairs.index)]
    over_samples = holm(np.array([_over_samples(results, model, name) for name in others.index]))
    is_apart = np.fmin(pairs.loc[others.index, "p_conservative"], over_samples) <= LEVEL
    # Few folds blunt the t test. Intervals that do not even touch are evidence enough.
    low, high = f"{score}_low", f"{score}_high"
    is_apart |= (others[low] > own[high]) | (others[high] < own[low])
    is_better = results.outcome.signs[score] * (others[score] - own[score]) < 0
    kinds = is_apart & is_better, ~is_apart, is_apart & ~is_better
    return Standing(*(others.index[kind].tolist() for kind in kinds))


def _over_samples(results: SweepScores, first: str, second: str) -> float:
    """One split, or folds that agree, give the t test no spread. Then the samples are the units,
    as they are for left-out sites.
    """
    scores = results.fold_scores.pivot(index="split", columns="model")[results.outcome.main_score]
    by_fold, design = scores[second] - scores[first], results.design
    if by_fold.max() - by_fold.min() > 1e-9 and design.sites is None:
        return 1.0
    lead = pd.Series(results._contributions(second) - results._contributions(first))
    by_unit = lead.groupby(design.units[results.held_out(first).row]).sum()
    return sign_flip_p_value(by_unit.to_numpy())
