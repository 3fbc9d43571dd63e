"""The few operations of a preparation that NumPy and JAX must do in different ways.

All the others are written once, in the functions that both libraries share. A lone fit runs them
in NumPy, with nothing to compile, and a sweep traces them. Only tracing imports JAX.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of either library


class Cut(NamedTuple):
    """Where sorted values pass some rank.

    Either `n_below_low` is that rank, or else the values from `low` up to `high` are one tie.
    """

    low: Array
    high: Array
    n_below_low: Array
    n_below_high: Array


def library(values: Array) -> Any:
    return values.__array_namespace__()


def map_rows(function: Callable[[Array], Array], table: Array) -> Array:
    """One row at a time, which stays in a CPU's cache."""
    if isinstance(table, np.ndarray):
        return np.array([function(row) for row in table])
    from jax import lax

    return lax.map(function, table)


def cut(values: Array, ranks: Array) -> Cut:
    """At each of the `ranks`, (R,), from 0. Values that do not count are infinite."""
    if not isinstance(values, np.ndarray):
        from vbgp_jax.core._sorting import search_ranks

        return Cut(*search_ranks(values, ranks))
    ordered = np.append(np.sort(values), np.inf)
    low = ordered[ranks]
    high = np.nextafter(low, np.inf)
    return Cut(low, high, ordered.searchsorted(low), ordered.searchsorted(high))


def quantile(values: Array, counts: Array, level: float) -> Array:
    """`np.quantile(values[counts], level)`, for a vector. NaN if no value counts."""
    xp, n_values = library(values), counts.sum()
    values, position = xp.where(counts, values, xp.inf), level * xp.maximum(n_values - 1, 0)
    below, above = order_statistics(values, xp.stack([xp.floor(position), xp.ceil(position)]))
    return xp.where(n_values > 0, below + (above - below) * (position % 1), xp.nan)


def order_statistics(values: Array, ranks: Array) -> Array:
    """`sort(values)[ranks]`, for a vector."""
    xp = library(values)
    lows = cut(values, ranks.astype(xp.int32)).low
    return xp.where(values >= lows[:, None], values, xp.inf).min(axis=1)


def column_medians(table: Array, mask: Array | None = None, order: Array | None = None) -> Array:
    """Of each column's known values in the rows of the `mask`. NaN if it has none.

    `order` saves a sweep from sorting in each fold. It lists each column's rows by rising value,
    and then has the number of rows in place of each gap.
    """
    xp = library(table)
    is_known = ~xp.isnan(table) if mask is None else ~xp.isnan(table) & mask[:, None]
    n_known = xp.ones(len(table), xp.float32) @ is_known.astype(xp.float32)
    ranks = xp.stack([xp.maximum(n_known - 1, 0) // 2, n_known // 2]).astype(xp.int32)
    if isinstance(table, np.ndarray):
        ordered = np.where(is_known, table, np.inf).T.copy()
        ordered.sort()
        middle = np.take_along_axis(ordered.T, ranks, axis=0)
    else:
        from vbgp_jax.core._sorting import rows_at_ranks, sort_columns

        if order is None:
            table = sort_columns(xp.where(is_known, table, xp.inf))
        middle = xp.take_along_axis(
            table, ranks if order is None else rows_at_ranks(order, mask, ranks), 0, mode="clip"
        )
    return xp.where(n_known > 0, (middle[0] + middle[1]) / 2, xp.nan)
