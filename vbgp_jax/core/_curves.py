"""A curve for each feature: straight between a few knots, and flat beyond the outer ones."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

Pair = tuple[Array, Array]

_N_KNOTS = 8
# So that no knot is one patient's value, each is the mean of this many.
_RUN_LENGTH = 3
_ROWS_AT_ONCE = 8


class Curves(NamedTuple):
    """`knots`, (Q, P), rise in the units of the values. `heights`, (K, Q, P), are log odds."""

    knots: Array
    heights: Array

    def effects(self, rows: Array, k: Array) -> Array:
        """What each feature of M rows adds to the `k`th log odds, (M, P)."""
        return interpolate(self.knots, self.heights[k], rows)


def interpolate(knots: Array, heights: Array, rows: Array) -> Array:
    """`np.interp` for each column of `rows`, (M, P), as a sum of ramps. NaN gives 0."""
    total = heights[0].astype(rows.dtype)
    for low, high, rise in zip(
        knots[:-1], knots[1:], jnp.diff(heights.astype(rows.dtype), axis=0), strict=True
    ):
        total += rise * jnp.where(
            rows >= high, 1, jnp.where(rows > low, (rows - low) / (high - low), 0)
        )
    return jnp.where(jnp.isnan(rows), 0, total)


def run_weights(n_known: Array, n_rows: int) -> Array:
    """(Q, N): weights that average Q evenly spaced runs of the first `n_known` sorted values.

    The lowest and the highest are left out, since one odd patient may have them in every feature.
    """
    length, margin = jnp.minimum(_RUN_LENGTH, n_known / 2), n_known >= 2 * (_RUN_LENGTH + 1)
    starts = margin + jnp.linspace(0, 1, _N_KNOTS)[:, None] * (n_known - 2 * margin - length)
    return jnp.diff(jnp.clip(jnp.arange(n_rows + 1) - starts, 0, length)) / jnp.maximum(length, 0.5)


def with_knot(knots: Array, new: Array) -> Array:
    """(Q + 1, P), with `new`, (P,), in its place."""
    ends = jnp.full_like(knots[:1], jnp.inf)
    return jnp.clip(new, jnp.concatenate([-ends, knots]), jnp.concatenate([knots, ends]))


def rank_among(keys: Array, training: Array) -> tuple[Array, Array]:
    """For each key, how many `training` keys, (N, P), lie below it less how many lie above, and its
    place if those were sorted with ties in their rows' order. NaN is neither below nor above.

    Counting takes N times as many steps as sorting, but XLA vectorises it and not its sort.
    """
    rows = jnp.arange(len(keys), dtype=jnp.int32)[:, None]

    def add_rows(counts: Pair, chunk: Pair) -> tuple[Pair, None]:
        rank, place = counts
        for other, row in zip(*chunk, strict=True):
            rank += (keys > other).astype(rank.dtype) - (keys < other).astype(rank.dtype)
            place += jnp.where(rows > row, keys >= other, keys > other)
        return (rank, place), None

    padding = (0, -len(training) % _ROWS_AT_ONCE), (0, 0)
    chunks = jnp.pad(training, padding, constant_values=jnp.nan)
    numbers = jnp.arange(len(chunks), dtype=jnp.int32).reshape(-1, _ROWS_AT_ONCE)
    start = jnp.zeros_like(keys), jnp.zeros(keys.shape, jnp.int32)
    return lax.scan(add_rows, start, (chunks.reshape(*numbers.shape, -1), numbers))[0]
