"""A table of several parts: its blocks of measurements, and last its covariates.

Which column belongs to which part is data, so one compiled program serves any choice of them. A
sample lacks a block if that holds NaN.
"""

import math
from itertools import accumulate
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._curves import interpolate, rank_among, run_weights, with_knot
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._masked import column_sums
from vbgp_jax.core._scaling import Scaling, largest, scale_rows, softened_scales, winsorise

_N_DEVIATIONS = 2.5
_LEAST_RANK_STEP = 0.1  # Any less is rounding.
_LARGEST_KEY = 1e30  # which float32 still holds
# Gives the squares of evenly spread ranks the variance of the ranks themselves.
_SQUARES_SCALE = math.sqrt(15) / 2


class Parts(NamedTuple):
    """Each column's part, (P,), which is -1 if it has none, and the same as flags, (B, P)."""

    roles: Array
    flags: Array

    @classmethod
    def of(cls, roles: Array, n_parts: int) -> Self:
        return cls(roles, roles == jnp.arange(n_parts, dtype=roles.dtype)[:, None])

    def sums(self, values: Array) -> Array:
        """From (..., P) to (..., B)."""
        return matmul(values, self.flags.T.astype(values.dtype))

    def spread(self, values: Array) -> Array:
        """From (..., B) to (..., P), with 0 for the columns of no part."""
        return matmul(values, self.flags.astype(values.dtype))

    def products(self, rows: Array, others: Array, shares: Array) -> Array:
        """(B, M, N): within each part, as means over its features, which have these `shares`."""
        return lax.map(lambda flags: matmul(rows * (flags * shares), others.T), self.flags)

    def present(self, rows: Array) -> Array:
        """Whether each of M rows has each part, (M, B)."""
        return self.sums(jnp.isnan(rows).astype(jnp.float32)) == 0


class Views(NamedTuple):
    """The forms in which the members see a feature. Each is a curve of its value."""

    values: Array
    ranks: Array
    squared_ranks: Array


class Features(NamedTuple):
    """A training table as the members see it. What is missing, or padding, is 0.

    Attributes
    ----------
    views : Views of (N, P)
        Centred. The values and the ranks have a mean square of 1 in each block and each covariate.
    knots, heights : (Q, P), Views of (Q, P)
        The curves that give the views.
    shares : (P,)
        They add up to 1 in each part.
    present : (N, B)
    """

    views: Views
    knots: Array
    heights: Views
    shares: Array
    present: Array


def learn_features(
    values: Array, mask: Array, parts: Parts, dtype: str
) -> tuple[Scaling, Features]:
    """From float64 `values`, (N, P), to features in `dtype`."""
    values = jnp.where(mask[:, None], values, jnp.nan)
    present = parts.present(values) & mask[:, None]
    scaling = _scale_blocks(values, parts, present)
    n_rows = parts.spread(jnp.sum(present, axis=0, dtype=dtype))
    keys = sort_keys(scaling, values, dtype)
    quantiles, levels = _rank_curves(values, keys, parts, present)
    assert scaling.limits is not None
    knots = with_knot(with_knot(quantiles, scaling.limits[0]), scaling.limits[1])

    def mean(table: Array) -> Array:
        return column_sums(jnp.where(jnp.isnan(keys), 0, table), mask) / jnp.maximum(n_rows, 1)

    def centred(own: Array, at_knots: Array) -> tuple[Array, Array]:
        return jnp.where(jnp.isnan(keys), 0, own - mean(own)), at_knots - mean(own)

    uncentred = [interpolate(quantiles, levels, x).astype(dtype) for x in (values, knots)]
    ranks = centred(*uncentred)
    # Between two knots, the square is as straight in the rank as in the value.
    squares = centred(*(interpolate(levels, _SQUARES_SCALE * levels**2, x) for x in uncentred))
    varies = ((levels[-1] - levels[0]) * n_rows > _LEAST_RANK_STEP).astype(dtype)
    shares = varies / jnp.maximum(parts.spread(parts.sums(varies)), 1)
    spreads = mean(ranks[0] ** 2)
    typical = jnp.where(parts.flags[-1], spreads, parts.spread(parts.sums(spreads * shares)))
    scale = jnp.where(varies > 0, lax.rsqrt(typical), 0)
    views, heights = (
        Views(varies * scaled_values(scaling, x).astype(dtype), scale * rank, scale * square)
        for x, rank, square in zip((values, knots), ranks, squares, strict=True)
    )
    return scaling, Features(views, knots, heights, shares, present)


def _rank_curves(values: Array, keys: Array, parts: Parts, present: Array) -> tuple[Array, Array]:
    """The knots and heights, each (Q, P), that take a value to about its rank, from -1 to 1.

    A knot is the mean of a run of the sorted values, and its height is that of their mid-ranks.
    """
    ranks, rows = rank_among(keys, keys)
    places = jnp.where(jnp.isnan(keys), len(keys), rows), jnp.arange(len(keys.T), dtype=jnp.int32)
    n_known = jnp.sum(present, axis=0, dtype=values.dtype)
    weights = jax.vmap(run_weights, (0, None))(n_known, len(values))

    def run_means(table: Array, weights: Array) -> Array:
        ordered = jnp.zeros_like(table).at[places].set(table, mode="drop")
        return jnp.sum(matmul(weights.astype(table.dtype), ordered) * parts.flags[:, None], axis=0)

    heights = run_means(ranks, weights / jnp.maximum(n_known, 1)[:, None, None])
    # Rounding must not put the means of equal values out of order.
    knots, heights = (
        jnp.stack([*accumulate(own, jnp.maximum)]) for own in (run_means(values, weights), heights)
    )
    return knots, heights


def _scale_blocks(values: Array, parts: Parts, present: Array) -> Scaling:
    """As `scale_each`, for each block on its own and from the rows where it is present.

    Each covariate has units of its own, so it gets its plain standard deviation.
    """
    shares = present / jnp.maximum(jnp.sum(present, axis=0, dtype=values.dtype), 1)

    def mean(table: Array) -> Array:
        return jnp.sum(matmul(shares.T, table) * parts.flags, axis=0)

    is_known = parts.spread(present.astype(jnp.float32)) > 0
    first_rows = jnp.argmax(present, axis=0)[parts.roles]
    origin = jnp.take_along_axis(jnp.where(is_known, values, 0), first_rows[None], axis=0)[0]
    values = jnp.where(is_known, values - origin, 0)
    unit = largest(values)
    _, (centre, sd, limits) = winsorise(values / unit, mean, _N_DEVIATIONS)
    in_blocks = jax.vmap(softened_scales)(sd * parts.flags[:-1]).min(axis=0, initial=jnp.inf)
    scale = jnp.where(parts.flags[-1] & (sd > 0), sd, in_blocks)
    return Scaling(origin + unit * centre, unit * scale, origin + unit * limits)


def scaled_values(scaling: Scaling, rows: Array) -> Array:
    """What is missing is 0, the training samples' mean."""
    return jnp.where(jnp.isnan(rows), 0, scale_rows(scaling, rows))


def sort_keys(scaling: Scaling, rows: Array, dtype: str) -> Array:
    """Numbers in the order of the values, small enough for `dtype`. NaN stays."""
    keys = scale_rows(scaling._replace(limits=None), rows)
    keys = jnp.clip(keys, -_LARGEST_KEY, _LARGEST_KEY).astype(dtype)
    return jnp.where(jnp.isnan(rows), jnp.nan, keys)
