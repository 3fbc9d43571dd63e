"""Which models did clearly better or worse than the one that the verdict is about."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.report._design import STATISTIC, Scored, design, ranking
from vbgp_jax.report._wording import listing
from vbgp_jax.scoring.internal import LEVEL, holm, sign_flip_p_value

_MOST_NAMED = 4


class Standing(NamedTuple):
    """The other models, the best first."""

    better: list[str]
    rivals: list[str]
    worse: list[str]


def compare_with_headline(results: Scored) -> Standing:
    table = ranking(results)
    model, own = table.index[0], table.iloc[0]
    pairs = results.compare(metric=STATISTIC, against=model).set_index("model_b")
    others = table[table.index.isin(pairs.index)]
    over_samples = holm(np.array([_over_samples(results, model, name) for name in others.index]))
    is_apart = np.fmin(pairs.loc[others.index, "p_conservative"], over_samples) <= LEVEL
    # Few folds blunt the t test. Intervals that do not even touch are evidence enough.
    low, high = f"{STATISTIC}_low", f"{STATISTIC}_high"
    is_apart |= (others[low] > own[high]) | (others[high] < own[low])
    is_better = others[STATISTIC] < own[STATISTIC]
    kinds = is_apart & is_better, ~is_apart, is_apart & ~is_better
    return Standing(*(others.index[kind].tolist() for kind in kinds))


def standing_in_words(model: str, standing: Standing, *, is_real: bool) -> list[str]:
    """Without a signal, only a model that does better is worth a word."""
    (better, rivals, worse), sentences = standing, []
    if better:
        sentences.append(f"{_some(better, 'Model')} had a clearly lower error than {model}.")
    if rivals and is_real:
        sentences.append(f"These data cannot separate {model} from {_some(rivals, 'model')}.")
    if worse and is_real:
        sentences.append(f"{_some(worse, 'Model')} did clearly worse.")
    return [" ".join(sentences)] if sentences else []


def _some(names: list[str], noun: str) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f"{noun}{'s' * (len(names) > 1)} {listing(names)}"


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
