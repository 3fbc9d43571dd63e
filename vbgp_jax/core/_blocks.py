"""A table of several parts: its blocks of measurements, and last its covariates.

Which column belongs to which part is data, so one compiled program serves any choice of them. A
sample lacks a block if that holds NaN.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._masked import column_sums
from vbgp_jax.core._scaling import Scaling, largest, scale_rows, softened_scales, winsorise

_N_DEVIATIONS = 2.5
_LARGEST_KEY = 1e30  # which float32 still holds
_ROWS_AT_ONCE = 8


class BlockProducts(NamedTuple):
    """`between` M rows and N training rows, (B, M, N), and of each with itself, (B, M), (B, N)."""

    between: Array
    rows: Array
    training: Array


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

    def products(self, rows: Array, training: Array, shares: Array) -> BlockProducts:
        """Within each part, as means over its features, which have these `shares`."""
        between = lax.map(lambda flags: matmul(rows * (flags * shares), training.T), self.flags)
        return BlockProducts(between, *(self.sums(own**2 * shares).T for own in (rows, training)))

    def present(self, rows: Array) -> Array:
        """Whether each of M rows has each part, (M, B)."""
        return self.sums(jnp.isnan(rows).astype(jnp.float32)) == 0


class Features(NamedTuple):
    """A training table as the members see it. What is missing, or padding, is 0.

    Attributes
    ----------
    scaled, ranks : (N, P)
        Centred, with a mean square of 1 in each block and each covariate.
    keys : (N, P)
        What new values are ranked among. Here, what is missing is NaN.
    rank_scale, shares : (P,)
        The first multiplies `centred_ranks`. The second add up to 1 in each part.
    present : (N, B)
    """

    scaled: Array
    ranks: Array
    keys: Array
    rank_scale: Array
    shares: Array
    present: Array


def learn_features(
    values: Array, mask: Array, parts: Parts, dtype: str
) -> tuple[Scaling, Features]:
    """From float64 `values`, (N, P), to features in `dtype`."""
    values = jnp.where(mask[:, None], values, jnp.nan)
    present = parts.present(values) & mask[:, None]
    scaling = _scale_blocks(values, parts, present)
    keys = sort_keys(scaling, values, dtype)
    counts = centred_ranks(keys, keys)

    n_rows = parts.spread(jnp.sum(present, axis=0, dtype=dtype))
    squares = column_sums(counts**2, mask) / jnp.maximum(n_rows, 1)
    varies = (squares > 0).astype(dtype)
    shares = varies / jnp.maximum(parts.spread(parts.sums(varies)), 1)
    typical = jnp.where(parts.flags[-1], squares, parts.spread(parts.sums(squares * shares)))
    rank_scale = jnp.where(squares > 0, lax.rsqrt(typical), 0)
    scaled = scaled_values(scaling, values).astype(dtype)
    return scaling, Features(scaled, counts * rank_scale, keys, rank_scale, shares, present)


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


def centred_ranks(keys: Array, training: Array) -> Array:
    """How many `training` keys, (N, P), lie below each key, less how many lie above. NaN has 0.

    Counting takes N times as many steps as sorting, but XLA vectorises it and not its sort.
    """

    def add_rows(count: Array, others: Array) -> tuple[Array, None]:
        for other in others:
            count += (keys > other).astype(count.dtype) - (keys < other).astype(count.dtype)
        return count, None

    padding = (0, -len(training) % _ROWS_AT_ONCE), (0, 0)
    chunks = jnp.pad(training, padding, constant_values=jnp.nan)
    chunks = chunks.reshape(-1, _ROWS_AT_ONCE, training.shape[1])
    return lax.scan(add_rows, jnp.zeros_like(keys), chunks)[0]
