"""Samples that are far from their class and from every other sample, or have hardly any reads."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from vbgp_jax.auditing._neighbours import Neighbours, profiles
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._scale import ScaledBlock
from vbgp_jax.internal.messages import count, listing, quoted
from vbgp_jax.studies.internal import Study

# With many features, distances are so even that a trifle would be significant.
_FAR = 1.75
# As many samples that lie together are a subtype.
_SMALLEST_CLUSTER = 4
_SMALLEST_CLASS = 3
# Libraries of one study often differ tenfold.
_SHALLOWER = 25
_MOST_NAMED = 5
# The median absolute deviation is as precise as the standard deviation of this share of samples.
_MAD_EFFICIENCY = 0.37


def report(blocks: list[ScaledBlock], study: Study, level: float) -> Iterator[Finding]:
    # The two halves of a number or a time have no centres of their own.
    are_classes = study.outcome.kind == "classes"
    labels = study.outcome.codes * are_classes
    centre, task = ("its class", "classify") if are_classes else ("the samples", "predict")
    for block in blocks:
        totals = block.totals
        is_shallow = (block.assay == "counts") & (totals < np.median(totals) / _SHALLOWER)
        if is_shallow.any():
            yield _shallow_libraries(block, study.samples, is_shallow)
        ratios = _outlying_ratios(block, labels, level / len(blocks)) * ~is_shallow
        rows = np.argsort(-ratios, kind="stable")[: np.count_nonzero(ratios)]
        if not rows.size:
            continue
        is_one = len(rows) == 1
        message = (
            f"{count(len(rows), 'sample')} {'lies' if is_one else 'lie'} far from the "
            f"rest{block.place}: {listing(study.samples[rows], _MOST_NAMED)}. "
            f"{'It' if is_one else 'The first'} is {ratios[rows[0]]:.1f} times as far from the "
            f"centre of {centre} as is usual."
        )
        advice = (
            "Check the laboratory's records, and leave out a failed sample with --drop. "
            f"Do not drop one only because it is hard to {task}."
        )
        subject = "an outlying sample" if is_one else "outlying samples"
        yield Finding("outliers", subject + block.place, message, advice)


def _shallow_libraries(block: ScaledBlock, ids: pd.Index, is_shallow: np.ndarray) -> Finding:
    totals = block.totals
    rows = np.argsort(totals, kind="stable")[: is_shallow.sum()]
    named = [f"{quoted(ids[row])} has {totals[row]:,.0f}" for row in rows[:_MOST_NAMED]]
    message = (
        f"{count(len(rows), 'sample')} {'has' if len(rows) == 1 else 'have'} very few "
        f"reads{block.place}: {', '.join(named)}{', ...' * (len(rows) > _MOST_NAMED)}. The median "
        f"library has {np.median(totals):,.0f}, and the largest {totals.max():,.0f}."
    )
    advice = "No normalisation brings back reads. Leave out a failed library with --drop."
    subject = "a shallow library" if len(rows) == 1 else "shallow libraries"
    return Finding("outliers", subject + block.place, message, advice)


def _outlying_ratios(block: ScaledBlock, labels: np.ndarray, level: float) -> np.ndarray:
    """An outlier's distance from its class's centre over the usual one, and 0 for the others."""
    ratios = np.zeros(len(labels))
    is_judged = np.bincount(labels)[labels] >= _SMALLEST_CLASS
    if not block.kept.size or is_judged.sum() < 2 * _SMALLEST_CLASS:
        return ratios
    points, labels = profiles(block)[is_judged], labels[is_judged]
    distances = np.empty(len(points))
    for label in np.unique(labels):
        own = points[labels == label]
        distances[labels == label] = np.linalg.norm(own - np.median(own, axis=0), axis=1)
    if not np.quantile(distances, 0.25):  # Values so discrete have no usual distance.
        return ratios

    # Tumours may well vary more than normal tissue.
    usual = pd.Series(distances).groupby(labels).transform("median").to_numpy()
    relative = distances / np.maximum(usual, np.median(distances))
    is_far = (relative > _FAR) & _is_extreme(np.log(np.maximum(relative, 1e-9)), level)
    if block.assay == "counts":
        # A shallow library is noisy, which is no fault unless its depth is out of the ordinary.
        depths = np.maximum(block.totals[is_judged], 1)
        is_far &= (depths > np.median(depths) / 2) | _is_extreme(-np.log(depths), level)
    if is_far.any():
        reach = Neighbours.of(points, _SMALLEST_CLUSTER - 1).distances[:, -1]
        ratios[is_judged] = relative * (is_far & (reach > np.sqrt(_FAR) * np.median(reach)))
    return ratios


def _is_extreme(values: np.ndarray, level: float) -> np.ndarray:
    """Which are higher than the highest of as many normal values should be."""
    limit = stats.t.isf(level / len(values), _MAD_EFFICIENCY * len(values))
    return values > np.median(values) + limit * stats.median_abs_deviation(values, scale="normal")
