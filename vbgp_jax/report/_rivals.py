"""Which models did clearly worse than the best."""

import numpy as np
import pandas as pd

from vbgp_jax.report._design import STATISTIC, Scored, design
from vbgp_jax.report._wording import listing
from vbgp_jax.scoring.internal import LEVEL, holm, sign_flip_p_value

_MOST_NAMED = 3


def rivals(results: Scored, models: list[str]) -> list[str]:
    """Those of `models`, the best first, that cannot be told from the best."""
    best, *others = models
    pairs = results.compare(metric=STATISTIC)
    by_pair = {frozenset((p.model_a, p.model_b)): p.p_conservative for p in pairs.itertuples()}
    over_folds = [by_pair[frozenset((best, name))] for name in others]
    over_samples = holm(np.array([_over_samples(results, best, name) for name in others]))
    p_values = np.fmin(over_folds, over_samples)
    return [name for name, p in zip(others, p_values, strict=True) if p > LEVEL]


def choice_in_words(models: list[str], rivals: list[str]) -> str:
    best = models[0]
    text = "The best score of several is optimistic, since the same samples chose the model."
    if not rivals:
        return f"{text} Even so, {best} did clearly better than every other model."
    if len(rivals) <= _MOST_NAMED:
        return f"{text} These data cannot separate {best} from {listing(rivals)}."
    if len(rivals) == len(models) - 1:
        return f"{text} These data cannot separate it from any of the other {len(rivals)} models."
    return (
        f"{text} These data cannot separate it from {len(rivals)} of the other "
        f"{len(models) - 1} models, of which {rivals[0]} comes closest."
    )


def _over_samples(results: Scored, first: str, second: str) -> float:
    """One split, or folds that agree, give the t test no spread. Then the samples are the units,
    as they are for left-out sites.
    """
    a, b, groups = results.held_out(first), results.held_out(second), design(results).groups
    lead = (a.predicted == a.true).astype(int) - (b.predicted == b.true)
    by_fold = pd.Series(lead).groupby([a.fold, a.true]).mean().groupby(level=0).mean()
    if np.ptp(by_fold.to_numpy()) > 1e-9 and design(results).origin != "site":
        return 1.0
    units = a.row if groups is None else groups[a.row]
    return sign_flip_p_value(
        pd.Series(lead / np.bincount(a.true)[a.true]).groupby(units).sum().to_numpy()
    )
