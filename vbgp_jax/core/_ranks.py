"""Each sample's values as their ranks within it, which no rising change of scale can alter.

Every feature has a usual place among the others. A gap keeps its place, and the known values share
out the rest. So a sample that lacks the lowest genes does not pull the others down.
"""

from functools import partial

from vbgp_jax.core._either import Array, library, map_rows


def rank_rows(values: Array, places: Array) -> Array:
    """Ties get their middle rank, and a gap stays NaN. The `places`, (P,), are distinct ranks."""
    return map_rows(partial(_rank_row, places=places), values)


def plain_ranks(values: Array) -> Array:
    """From 1, among each row's known values."""
    xp = library(values)
    known = xp.arange(1.0, values.shape[1] + 1)
    return map_rows(lambda row: _hand_out(row, known), values)


def usual_places(values: Array, mask: Array) -> Array:
    """From 1 to P, in the order of the features' mean quantiles in the rows of the `mask`."""
    xp, is_known = library(values), ~library(values).isnan(values)
    quantiles = (plain_ranks(values) - 0.5) / is_known.sum(axis=1, keepdims=True)
    counts = is_known & mask[:, None]
    means = xp.where(counts, quantiles, 0).sum(axis=0) / counts.sum(axis=0)
    # Features that no such row has are spread evenly, so that they move all the others alike.
    means = xp.where(counts.any(axis=0), means, xp.linspace(0, 1, len(means)))
    return xp.argsort(xp.argsort(xp.round(means, 12), stable=True)) + 1.0


def _rank_row(row: Array, places: Array) -> Array:
    xp = library(row)
    return _hand_out(row, xp.sort(xp.where(xp.isnan(row), xp.inf, places)))


def _hand_out(row: Array, ranks: Array) -> Array:
    """The rising `ranks` go to the known values, from the lowest."""
    xp = library(row)
    order = xp.argsort(row)  # Gaps come last.
    ordered = row[order]
    runs = xp.cumsum(ordered != xp.roll(ordered, 1))
    twice = runs.searchsorted(runs) + runs.searchsorted(runs, side="right") - 1
    middles = (ranks[twice // 2] + ranks[twice - twice // 2]) / 2
    return xp.where(xp.isnan(row), xp.nan, middles[xp.argsort(order)])
