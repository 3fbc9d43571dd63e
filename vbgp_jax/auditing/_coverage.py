"""Library sizes and shares of missing values that go with the outcome."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.auditing._association import adjusted_p_values, describe_p, trend_basis
from vbgp_jax.auditing._neighbours import spaced
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._scale import ScaledBlock
from vbgp_jax.auditing._sheet import runs
from vbgp_jax.auditing._target import Target
from vbgp_jax.core.preparing import column_medians, fill_gaps
from vbgp_jax.preparation.internal import FEWEST_IN_LIBRARY
from vbgp_jax.studies.internal import Study

_SUBJECTS = {
    "counts": "library size",
    "intensities": "total intensity",
    "signed intensities": "total intensity",
}
# Real differences between classes move the gaps a little too.
_LEAST_FOLD = 1.4
_LEAST_GAP_DIFFERENCE, _LARGE_GAP_DIFFERENCE = 0.02, 0.1
_PROCESSED_APART = (
    "processed apart. If so, name the run with --batch COLUMN. "
    "Leave out failed samples with --drop."
)


class _Trait(NamedTuple):
    kind: str
    subject: str
    measures: list[np.ndarray]  # Each must go with the outcome. The first gives the strata.
    is_suspect: bool
    figures: str
    advice: str  # what follows "Check whether the classes were"


def report(blocks: list[ScaledBlock], study: Study, level: float) -> Iterator[Finding]:
    target = Target(study.outcome)
    traits = [
        trait
        for block in blocks
        for measure in (_library_size, _detection_limit, _missingness)
        for trait in measure(block, target)
    ]
    for trait in traits:
        if not trait.is_suspect:
            continue
        bases = map(trend_basis, trait.measures)
        p_value = len(traits) * max(adjusted_p_values([basis], study)[0] for basis in bases)
        if p_value <= level:
            opening, who = "The outcome goes with", "samples with different outcomes"
            if target.are_classes:
                opening, who = "The classes differ in", "the classes"
            message = f"{opening} {trait.subject} ({describe_p(p_value)}): {trait.figures}"
            advice = f"Check whether {who} were {trait.advice}"
            yield Finding(trait.kind, trait.subject, message, advice, runs(trait.measures[0]))


def _library_size(block: ScaledBlock, target: Target) -> Iterator[_Trait]:
    if block.assay not in _SUBJECTS or block.raw.shape[1] < FEWEST_IN_LIBRARY:
        return
    totals, some = block.totals, block.raw[:, spaced(np.arange(block.raw.shape[1]))]
    some = fill_gaps(some, column_medians(some))  # Gaps have a finding of their own.
    some = np.fmax(some, 0)
    medians = target.by_set(totals, "median")
    yield _Trait(
        "library-size",
        _SUBJECTS[block.assay] + block.place,
        [_typical_depths(some), totals],
        _moves_most_features(some, totals, target.sets),
        f"the median is {_number(medians.iloc[0])} in {medians.index[0]} and "
        f"{_number(medians.iloc[-1])} in {medians.index[-1]}. Scaling by the total does not undo "
        "that, since weak features are lost where it is low.",
        _PROCESSED_APART,
    )


def _moves_most_features(values: np.ndarray, totals: np.ndarray, labels: np.ndarray) -> bool:
    """Depth moves the median feature as far as the total. A real difference in a few does not."""
    has_total = totals > 0
    shares, labels = values[has_total] / totals[has_total, None], labels[has_total]
    medians = pd.Series(totals[has_total]).groupby(labels).median()
    high, low = (shares[labels == k].mean(axis=0) for k in (medians.idxmax(), medians.idxmin()))
    if not (is_shared := (high > 0) & (low > 0)).any():
        return False
    return bool(np.median(low[is_shared] / high[is_shared]) ** 2 < medians.max() / medians.min())


def _typical_depths(some: np.ndarray) -> np.ndarray:
    """Like the totals, but with equal weight for every feature: a few can move a total alone."""
    return np.sqrt(some / np.maximum(some.mean(axis=0), np.finfo(float).tiny)).mean(axis=1) ** 2


def _detection_limit(block: ScaledBlock, target: Target) -> Iterator[_Trait]:
    """Normalised counts hide their depth, but for the smallest value, which was a single read."""
    raw = block.raw
    if block.assay not in ("counts", "abundances") or raw.shape[1] < FEWEST_IN_LIBRARY:
        return
    lowest = np.fmin.reduce(raw, axis=1, where=raw > 0, initial=np.nan)
    if not (raw == 0).any() or not np.nansum(lowest % 1):
        return
    limits, zeros = lowest / block.totals, np.mean(raw == 0, axis=1)
    medians, means = target.by_set(limits, "median"), target.by_set(zeros, "mean")
    shallow, deep = medians.index[[0, -1]]
    yield _Trait(
        "library-size",
        f"detection limit{block.place}",
        [limits, zeros],
        means[shallow] > means[deep],
        f"a sample's smallest value is typically {medians[shallow]:.2g} of its total in {shallow} "
        f"and {medians[deep]:.2g} in {deep}, so {shallow} has more zeros. It may have been "
        "sequenced less deeply.",
        _PROCESSED_APART,
    )


def _missingness(block: ScaledBlock, target: Target) -> Iterator[_Trait]:
    gaps = np.isnan(block.raw)
    if not (is_partial := gaps.any(axis=0) & ~gaps.all(axis=0)).any():
        return
    shares = gaps.sum(axis=1, where=is_partial) / np.count_nonzero(~gaps.all(axis=0))
    means = target.by_set(shares, "mean")
    high, low = means.iloc[[0, -1]]
    yield _Trait(
        "missingness",
        f"missing values{block.place}",
        [shares],
        high - low > _LARGE_GAP_DIFFERENCE
        or (high - low > _LEAST_GAP_DIFFERENCE and high > _LEAST_FOLD * low),
        f"a sample lacks {high:.0%} of its values in {means.index[0]} and {low:.0%} in "
        f"{means.index[-1]}, on average. A model can recognise the values that fill the gaps.",
        "measured apart. If so, name the run with --batch COLUMN. "
        "See whether the result holds with --detected 1, which keeps only complete features.",
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:.3g}"
