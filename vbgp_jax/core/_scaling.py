"""From a fold's float64 values to features near 1, which float32 can hold.

Both scalings measure from the first row, so that a constant feature is exactly 0 at any offset.
That row must be real. Each returns what it learned, and the features with 0 in the padding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._masked import column_sums, medians, zero_padding

# Turns a mean absolute deviation into a standard deviation, for Gaussian data.
_DEVIATION_TO_SD = math.sqrt(math.pi / 2)
_N_CLIPPING_ROUNDS = 3
_LARGEST_FEATURE = 1e100


class Scaling(NamedTuple):
    """A value is clipped to `limits`, (2, P), if there are any, less `centre`, over `scale`.

    The scale is infinite for a feature to ignore, and NaN if the range of the values overflows.
    """

    centre: Array
    scale: Array
    limits: Array | None = None


def scale_rows(scaling: Scaling, rows: Array) -> Array:
    """New rows as features, however wild their values."""
    if scaling.limits is not None:
        rows = jnp.clip(rows, scaling.limits[0], scaling.limits[1])
    features = jnp.where(jnp.isinf(scaling.scale), 0, (rows - scaling.centre) / scaling.scale)
    return jnp.clip(features, -_LARGEST_FEATURE, _LARGEST_FEATURE)


def scale_together(values: Array, mask: Array) -> tuple[Scaling, Array]:
    """Centre the features, and divide them all by one number, which changes no kernel."""
    centre = values[0] + column_sums((values - values[0]) / jnp.sum(mask), mask)
    centred = zero_padding(values - centre, mask)
    scale = largest(centred)
    return Scaling(centre, scale), centred / scale


def scale_each(values: Array, mask: Array, n_deviations: float | None) -> tuple[Scaling, Array]:
    """Winsorise each feature, centre it, and divide it by a softened standard deviation."""

    def mean(table: Array) -> Array:
        return column_sums(table, mask) / jnp.sum(mask)

    origin = values[0]
    values = zero_padding(values - origin, mask)
    unit = largest(values)  # in which no square overflows
    centred, (centre, sd, limits) = winsorise(values / unit, mean, n_deviations)
    scale = softened_scales(sd)
    scaling = Scaling(origin + unit * centre, unit * scale, origin + unit * limits)
    return scaling, zero_padding(centred / scale, mask)


def winsorise(
    values: Array, mean: Callable[[Array], Array], n_deviations: float | Array | None
) -> tuple[Array, tuple[Array, Array, Array]]:
    """The clipped and centred values, and their centre, standard deviation and limits."""
    low, high = jnp.full_like(values[0], -jnp.inf), jnp.full_like(values[0], jnp.inf)
    clipped = values
    if n_deviations is not None:
        # Each round measures the centre and the spread with the last round's outliers pulled in.
        for _ in range(_N_CLIPPING_ROUNDS):
            centre = mean(clipped)
            reach = n_deviations * _DEVIATION_TO_SD * mean(jnp.abs(clipped - centre))
            low, high = centre - reach, centre + reach
            clipped = jnp.clip(values, low, high)
    centre = mean(clipped)
    sd = jnp.sqrt(mean((clipped - centre) ** 2))
    return clipped - centre, (centre, sd, jnp.stack([low, high]))


def largest(values: Array) -> Array:
    """The largest size, but 1 in place of 0, and NaN in place of infinity."""
    size = jnp.max(jnp.abs(values))
    return jnp.where(jnp.isfinite(size), jnp.where(size > 0, size, 1), jnp.nan)


def softened_scales(sd: Array) -> Array:
    """Divisors that give a mean square of 1. A constant feature's is infinite, to ignore it.

    Adding the median keeps a feature that hardly varies from being blown up.
    """
    varies = sd > 0
    softened = sd + medians(sd, varies)
    return jnp.where(
        varies, softened * jnp.sqrt(jnp.mean((sd / softened) ** 2, where=varies)), jnp.inf
    )
