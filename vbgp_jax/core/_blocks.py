"""A table of several parts: its blocks of measurements, and last its covariates.

Which column belongs to which part is data, so one compiled program serves any choice of them. A
sample lacks a block if that holds NaN.
"""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._curves import interpolate, run_weights, with_knot
from vbgp_jax.core._linalg import matmul, weighted_gram
from vbgp_jax.core._scaling import Scaling, Units, softened_scales, winsorise
from vbgp_jax.core._sorting import run_starts, sort_columns

_N_DEVIATIONS = 2.5
_FARTHEST = 12.0  # in standard deviations. A value beyond it is likely to be a mistake.
_LEAST_RANK_STEP = 0.1  # Any less is rounding.
# Gives the squares of evenly spread ranks the variance of the ranks themselves.
_SQUARES_SCALE = math.sqrt(15) / 2


class ColumnParts(NamedTuple):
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

    def grams(self, rows: Array, shares: Array) -> Array:
        """(B, N, N): within each part, as means over its features, which have these `shares`."""

        def gram(shares: Array) -> Array:
            blank = jnp.zeros((len(rows), len(rows)), rows.dtype)
            return lax.cond(shares.any(), lambda: weighted_gram(rows, shares), lambda: blank)

        return lax.map(gram, self.flags * shares)

    def present(self, rows: Array) -> Array:
        """Whether each of M rows has each part, (M, B)."""
        return self.sums(jnp.isnan(rows).astype(jnp.float32)) == 0


class Views(NamedTuple):
    """The forms in which the members see a feature. Each is a curve of its value."""

    values: Array
    ranks: Array
    squared_ranks: Array
    unclipped: Array | None = None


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
    values: Array, mask: Array, parts: ColumnParts, dtype: str, *, unclipped: bool = False
) -> tuple[Scaling, Features]:
    """From float64 `values`, (N, P), to features in `dtype`."""
    present = parts.present(values) & mask[:, None]
    is_known = mask[:, None] & (parts.roles >= 0) & ~jnp.isnan(values)
    units, n_known = Units.of(values, is_known), jnp.sum(present, axis=0, dtype=dtype)
    values = jnp.where(is_known, units.measure(values, dtype), jnp.nan)
    n_rows, is_known = parts.spread(n_known), ~jnp.isnan(values)

    def mean(table: Array) -> Array:
        return jnp.sum(jnp.where(is_known, table, 0), axis=0) / jnp.maximum(n_rows, 1)

    _, (centre, sd, limits) = winsorise(values, mean, _N_DEVIATIONS)
    scale = _scale_blocks(sd, units, parts)
    quantiles, levels = _rank_curves(jnp.where(is_known, values, jnp.inf), parts, n_known)
    knots = with_knot(with_knot(quantiles, limits[0]), limits[1])
    if unclipped:
        plain_centre, plain_sd, _ = winsorise(values, mean, None)[1]
        plain_scale, reach = _scale_blocks(plain_sd, units, parts), _FARTHEST * plain_sd
        knots = with_knot(with_knot(knots, plain_centre - reach), plain_centre + reach)

    def bend(rows: Array) -> tuple[Array, Array]:
        """Between two knots, the square is as straight in the value as the rank is."""
        squares = _SQUARES_SCALE * levels**2
        return interpolate(quantiles, levels, rows), interpolate(quantiles, squares, rows)

    ranks, squares = bend(values)
    mean_rank, mean_square = mean(ranks), mean(squares)
    varies = ((levels[-1] - levels[0]) * n_rows > _LEAST_RANK_STEP).astype(dtype)
    shares = varies / jnp.maximum(parts.spread(parts.sums(varies)), 1)
    spreads = mean((ranks - mean_rank) ** 2)
    typical = jnp.where(parts.flags[-1], spreads, parts.spread(parts.sums(spreads * shares)))
    gain = jnp.where(varies > 0, lax.rsqrt(typical), 0)

    def view(rows: Array, ranks: Array, squares: Array) -> Views:
        scaled = (jnp.clip(rows, *limits) - centre) * (varies / scale).astype(dtype)
        views = [scaled, gain * (ranks - mean_rank), gain * (squares - mean_square)]
        if unclipped:
            centred = jnp.clip(rows - plain_centre, -reach, reach)
            views.append(centred * (varies / plain_scale).astype(dtype))
        return Views(*(jnp.where(jnp.isnan(rows), 0, own) for own in views))

    views, heights = view(values, ranks, squares), view(knots, *bend(knots))
    features = Features(views, units.restore(knots), heights, shares, present)
    return units.scaling(centre, scale, limits), features


def _rank_curves(values: Array, parts: ColumnParts, n_known: Array) -> tuple[Array, Array]:
    """The knots and heights, each (Q, P), that take a value to about its rank, from -1 to 1.

    A knot is the mean of a run of the sorted values, and its height is that of their mid-ranks.
    What is not known is infinite.
    """
    ordered = sort_columns(values)
    twice_ranks = run_starts(ordered) + run_starts(ordered, reverse=True) + 1
    weights = jax.vmap(run_weights, (0, None))(n_known, len(values)).astype(values.dtype)

    def run_means(table: Array) -> Array:
        means = matmul(weights.reshape(-1, len(table)), table).reshape(*weights.shape[:2], -1)
        means = jnp.sum(means * parts.flags[:, None], axis=0)
        # Rounding must not put the means of equal values out of order.
        return lax.scan(lambda low, own: (jnp.maximum(low, own),) * 2, means[0], means)[1]

    heights = run_means(twice_ranks) / jnp.maximum(parts.spread(n_known), 1) - 1
    return run_means(jnp.where(jnp.isinf(ordered), 0, ordered)), heights


def _scale_blocks(sd: Array, units: Units, parts: ColumnParts) -> Array:
    """As `scale_each`, for each block on its own.

    Each covariate has units of its own, so it gets its plain standard deviation.
    """
    in_blocks = jax.vmap(softened_scales, (0, None))(sd * parts.flags[:-1], units)
    return jnp.where(parts.flags[-1] & (sd > 0), sd, in_blocks.min(axis=0, initial=jnp.inf))
