"""One assay's preparation: what it learns from the training rows, and how that is applied.

The values are float64 and clipped, with NaN for each gap. They may be NumPy's or JAX's.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from vbgp_jax.core import _tmm as tmm
from vbgp_jax.core._either import (
    Array,
    Order,
    column_medians,
    cut,
    library,
    log2,
    positive_quantile,
    scan_rows,
)
from vbgp_jax.core._ranks import plain_ranks, rank_rows, usual_places

# These divide each sample by its total.
RELATIVE_METHODS = ("log-share", "log-cpm", "tmm", "clr")
LOG_METHODS = ("log2", *RELATIVE_METHODS)
# A smaller share of a sample's total is rounding error, and counts as zero.
_SMALLEST_SHARE = 1e-15
_OFFSET_QUANTILE, _OFFSET_FEATURES = 0.25, 2000
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Steps:
    """As the settings of `Preparation`. An `impute` of None promises that there are no gaps."""

    method: str = "none"
    floor: float | None = None
    detected: float | None = None
    impute: str | None = None
    top: int | None = None


class Assay(NamedTuple):
    """The `values`, (N, P), of all the samples, and what `tabulate` found out about them.

    Attributes
    ----------
    is_detected : (N, P), or None without that filter
    order : Order or None
    is_absent : (N,), or None if every sample has the assay
        The rows of such samples hold any harmless values.
    """

    values: Array
    is_detected: Array | None = None
    order: Order | None = None
    is_absent: Array | None = None


class Rescaling(NamedTuple):
    """What was learned, as in the attributes of `Preparation`. A step not taken has None.

    Only the `factors` belong to rows, so new rows need their own: see `tmm_factors`.
    """

    detected: Array | None = None
    half_minima: Array | None = None
    offset: Array = 1.0
    reference: Array | None = None
    centring: Array | None = None
    factors: Array | None = None
    medians: Array | None = None


class Learned(NamedTuple):
    """The `variances` and the `support` are (P,). The `profiles` are as `describe` gives them."""

    rescaling: Rescaling
    profiles: Array
    variances: Array
    support: Array


def tabulate(values: np.ndarray, steps: Steps) -> tuple[Assay, Steps]:
    """Do once, for all of a sweep's samples, what no fold has to learn. The other steps remain."""
    assay, gaps = read(values, steps), np.isnan(values)
    steps = steps if gaps.any() else replace(steps, impute=None)
    if steps.method == "rank":
        if steps.impute is not None:  # The gaps' places must be learned.
            return assay, steps
        return assay._replace(values=plain_ranks(values)), replace(steps, method="none")
    if steps.impute != "half-min":
        if steps.method == "log-share":
            values, steps = _scale_rows(values, "log-share", None), replace(steps, method="log2")
        has_usual_offset = steps.method == "log2" and not ((values > 0) & (values < 1)).any()
        if has_usual_offset or steps.method == "log-cpm":
            values = rescale(values, steps.method, Rescaling())
            steps = replace(steps, method="none")
    # The steps that are left may not reorder a column. After half-min, only zeros need a median.
    keeps_order = steps.method not in (("clr",) if steps.impute == "half-min" else RELATIVE_METHODS)
    if steps.impute is not None and keeps_order:
        rows = np.argsort(values, axis=0).astype(np.int32)
        rows[np.take_along_axis(gaps, rows, axis=0)] = len(values)
        assay = assay._replace(order=Order(rows, ~gaps))
    return assay._replace(values=values), steps


def read(values: np.ndarray, steps: Steps) -> Assay:
    if steps.detected is None:
        return Assay(values)
    return Assay(
        values, (values != 0) & (values > (-np.inf if steps.floor is None else steps.floor))
    )


def learn(assay: Assay, mask: Array, steps: Steps) -> Learned:
    """From the rows of the `mask`, (N,), alone. They are prepared one by one, and not kept."""
    own, values = _learn_rescaling(assay, mask, steps)[0], library(mask).asarray(assay.values)
    return _summarise(
        lambda row: rescale_rows(values, (row, None), steps.method, own)[0], mask, own, steps
    )


def learn_from_all(assay: Assay, steps: Steps) -> tuple[Learned, np.ndarray]:
    """For a lone fit, which also wants its rows prepared. The `steps` must impute."""
    mask = np.ones(len(assay.values), bool)
    own, logged = _learn_rescaling(assay, mask, steps)
    prepared = fill_gaps(logged, own.medians)
    return _summarise(prepared.__getitem__, mask, own, steps), prepared


def _learn_rescaling(assay: Assay, mask: Array, steps: Steps) -> tuple[Rescaling, Array | None]:
    """With the table that the medians are of, if there are any."""
    xp, values, method, own = library(mask), assay.values, steps.method, Rescaling()
    if steps.detected is not None:
        counts = mask.astype(xp.float32) @ xp.astype(assay.is_detected, xp.float32)
        own = own._replace(detected=counts >= fewest_detections(steps.detected, mask.sum()))
    if method == "rank":
        own = own._replace(medians=usual_places(values, mask))
        return own, rank_rows(values, own.medians)
    if steps.impute == "half-min":
        own = own._replace(half_minima=_half_minima(values, mask, steps.floor))
        values = _fill(values, own.half_minima)
    if method == "tmm":
        reference = tmm.average_library(values, _totals(values)[:, 0], mask)
        logarithms = tmm.log_factors(values, reference)
        centring = xp.where(mask, logarithms, 0).sum() / mask.sum()
        factors = xp.exp2(logarithms - centring)
        own = own._replace(reference=reference, centring=centring, factors=factors)
    values = _scale_rows(values, method, own.factors)
    own = own._replace(offset=_learn_offset(values, mask, method))
    if steps.impute is None:
        return own, None
    logged = _take_logarithms(values, method, own)
    return own._replace(medians=column_medians(logged, mask, assay.order)), logged


def _summarise(
    row_at: Callable[[Array], Array], mask: Array, own: Rescaling, steps: Steps
) -> Learned:
    variances, profiles = describe(row_at, mask)
    return Learned(own, profiles, variances, _select(variances, own.detected, steps.top))


def rescale(values: Array, method: str, learned: Rescaling) -> Array:
    """From the units of the input to those of the output, for all the features."""
    if method == "rank":
        return fill_gaps(rank_rows(values, learned.medians), learned.medians)
    values = _scale_rows(_fill(values, learned.half_minima), method, learned.factors)
    values = _take_logarithms(values, method, learned)
    return values if learned.medians is None else fill_gaps(values, learned.medians)


def rescale_rows(values: Array, rows: Any, method: str, learned: Rescaling) -> Array:
    """Some rows of the table that the `factors` were learned for."""
    factors = None if learned.factors is None else learned.factors[rows]
    return rescale(values[rows], method, learned._replace(factors=factors))


def tmm_factors(values: Array, learned: Rescaling, *, rounds: bool) -> Array:
    logarithms = tmm.log_factors(
        _fill(values, learned.half_minima), learned.reference, rounds=rounds
    )
    return library(values).exp2(logarithms - learned.centring)


def fewest_detections(share: float, n_rows: Array) -> Array:
    return library(n_rows).ceil(share * n_rows - _ROUNDING)


def fill_gaps(values: Array, typical: Array) -> Array:
    """A feature that no training sample has becomes 0 in every sample, and so keeps its place."""
    xp = library(values)
    return xp.where(xp.isnan(typical), 0, _fill(values, typical))


def describe(row_at: Callable[[Array], Array], mask: Array) -> tuple[Array, Array]:
    """The features' variances in the rows of the `mask`, and every row's `profile`, (N, 2).

    They are measured from a training row, so that a constant feature's is exactly 0.
    """
    xp, origin = library(mask), row_at(mask.argmax())

    def add(sums: Array, number: Array, counts: Array) -> tuple[Array, Array]:
        row = row_at(number)
        deviations = xp.where(counts, row - origin, 0)
        return (sums[0] + deviations, sums[1] + deviations**2), profile(row)

    zeros = xp.zeros_like(origin)
    (total, squares), profiles = scan_rows(add, (zeros, zeros), xp.arange(len(mask)), mask)
    return xp.maximum(squares / mask.sum() - (total / mask.sum()) ** 2, 0), profiles


def variances(values: Array, mask: Array) -> Array:
    return describe(values.__getitem__, mask)[0]


def profile(row: Array) -> Array:
    """A sample's mean and log standard deviation."""
    xp, mean = library(row), row.mean()
    spread = xp.sqrt(((row - mean) ** 2).mean())
    return xp.stack([mean, xp.log(xp.maximum(spread, xp.finfo(row.dtype).tiny))])


def _fill(values: Array, fills: Array | None) -> Array:
    xp = library(values)
    return values if fills is None else xp.where(xp.isnan(values), fills, values)


def _totals(values: Array) -> Array:
    return library(values).nansum(values, axis=1, keepdims=True)


def _half_minima(values: Array, mask: Array, floor: float | None) -> Array:
    """Half of each column's smallest positive value, but at least `floor`. NaN if it has none."""
    xp = library(values)

    def lower(lowest: Array, row: Array, counts: Array) -> tuple[Array, None]:
        return xp.where(counts & (row > 0) & (row < lowest), row, lowest), None

    halves = scan_rows(lower, xp.full_like(values[0], xp.inf), values, mask)[0] / 2
    return xp.where(
        xp.isinf(halves), xp.nan, halves if floor is None else xp.maximum(halves, floor)
    )


def _scale_rows(values: Array, method: str, factors: Array | None) -> Array:
    if method not in RELATIVE_METHODS:
        return values
    sizes = _totals(values) if factors is None else _totals(values) * factors[:, None]
    return values / (sizes / 1e6 if method in ("log-cpm", "tmm") else sizes)


def _learn_offset(values: Array, mask: Array, method: str) -> Array:
    """Among shares it is a few reads at a usual depth, which keeps 0 reads close to 1."""
    xp = library(values)
    if method == "clr":
        lowest = xp.where(values >= _SMALLEST_SHARE, values, 1).min(axis=1)
        return xp.where(mask, lowest, 1).min() / 2
    if method not in ("log2", "log-share"):
        return xp.ones(())
    some = values[:, :: 1 + (values.shape[1] - 1) // _OFFSET_FEATURES]
    return xp.fmin(positive_quantile(xp.where(mask[:, None], some, 0).ravel(), _OFFSET_QUANTILE), 1)


def _take_logarithms(values: Array, method: str, learned: Rescaling) -> Array:
    xp = library(values)
    if method != "clr":
        return values if method == "none" else log2(values + learned.offset)
    # Zeros are replaced among proportions, so that counts of any depth give the same.
    values = xp.log(xp.where(values < _SMALLEST_SHARE, learned.offset, values))
    counts = ~xp.isnan(values) & (True if learned.detected is None else learned.detected)
    n_counted = xp.maximum(counts.sum(axis=1, keepdims=True, dtype=values.dtype), 1)
    return values - xp.where(counts, values, 0).sum(axis=1, keepdims=True) / n_counted


def _select(variances: Array, detected: Array | None, top: int | None) -> Array:
    """Counts often tie in variance. Rounding must not decide then, so the first column wins."""
    xp = library(variances)
    support = xp.ones(len(variances), bool) if detected is None else detected
    if top is None or top >= len(variances):
        return support
    limits = xp.finfo(variances.dtype)
    sizes = xp.log(xp.fmax(xp.fmin(variances, limits.max), limits.tiny)).astype(xp.float32)
    keys = xp.where(support, -sizes, xp.inf)
    (low,), (high,), (n_better,), _ = cut(keys, xp.asarray([top]))
    is_tied = (keys >= low) & (keys < high)
    return support & ((keys < low) | is_tied & (is_tied.cumsum() <= top - n_better))
