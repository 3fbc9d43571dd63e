"""The few operations of a preparation that NumPy and JAX must do in different ways.

All the others are written once, in the functions that both libraries share. A lone fit runs them
in NumPy, with nothing to compile, and a sweep traces them. Only tracing imports JAX.
"""

import math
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


class Order(NamedTuple):
    """Saves a sweep from sorting in each fold.

    `rows` lists each column's rows by rising value, and then has N in place of each gap. `is_known`
    flags the cells that are no gaps. Both are (N, P).
    """

    rows: Array
    is_known: Array


def library(values: Array) -> Any:
    return values.__array_namespace__()


def log2(values: Array) -> Array:
    """XLA vectorises only the natural logarithm."""
    is_numpys = isinstance(values, np.ndarray)
    return np.log2(values) if is_numpys else library(values).log(values) * (1 / math.log(2))


def scan_rows(
    step: Callable[..., tuple[Any, Array]], total: Any, *tables: Array
) -> tuple[Any, Array]:
    """As `lax.scan`. One row at a time stays in a CPU's cache, and needs no copy of the table."""
    if not isinstance(tables[0], np.ndarray):
        from jax import lax

        return lax.scan(lambda total, rows: step(total, *rows), total, tables)
    results = []
    for rows in zip(*tables, strict=True):
        total, result = step(total, *rows)
        results.append(result)
    return total, np.array(results)


def map_rows(function: Callable[[Array], Array], table: Array) -> Array:
    return scan_rows(lambda _, row: (None, function(row)), None, table)[1]


def cut(values: Array, ranks: Array) -> Cut:
    """At each of the `ranks`, (R,), from 0. Values that do not count are infinite."""
    if not isinstance(values, np.ndarray):
        from vbgp_jax.core._sorting import search_ranks

        return Cut(*search_ranks(values, ranks))
    ordered = np.append(np.sort(values), values.dtype.type(np.inf))
    low = ordered[ranks]
    high = np.nextafter(low, np.inf)
    return Cut(low, high, ordered.searchsorted(low), ordered.searchsorted(high))


def positive_quantile(values: Array, level: float) -> Array:
    """`np.quantile(values[values > 0], level)`, for a vector. NaN if there are none.

    Values that agree to six digits count as a tie.
    """
    xp, counts = library(values), values > 0
    n_values = counts.sum()
    values, position = xp.where(counts, values, xp.inf), level * xp.maximum(n_values - 1, 0)
    keys = xp.log(values).astype(xp.float32)  # They lie evenly, and are quick to search.
    lows = cut(keys, xp.stack([xp.floor(position), xp.ceil(position)]).astype(xp.int32)).low
    below, above = xp.where(keys >= lows[:, None], values, xp.inf).min(axis=1)
    return xp.where(n_values > 0, below + (above - below) * (position % 1), xp.nan)


def column_medians(table: Array, mask: Array | None = None, order: Order | None = None) -> Array:
    """Of each column's known values in the rows of the `mask`. NaN if it has none."""
    xp = library(table)
    mask = xp.ones(len(table), bool) if mask is None else mask
    is_known = ~xp.isnan(table) if order is None else order.is_known
    n_known = mask.astype(xp.float32) @ is_known.astype(xp.float32)
    is_known = is_known & mask[:, None]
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
            table,
            ranks if order is None else rows_at_ranks(order.rows, mask, ranks),
            0,
            mode="clip",
        )
    return xp.where(n_known > 0, (middle[0] + middle[1]) / 2, xp.nan)
