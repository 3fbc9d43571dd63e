"""The likelihood of numbers and survival times: a latent value plus Gaussian noise, which is seen
exactly, or is only known to lie above a bound.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._likelihoods import log_cdf_and_ratio

# The outcome itself has a variance of 1. With one or two events, nothing else limits the noise.
_NOISE_RANGE = 1e-6, 1.25
_N_STEPS = 12


class Bounds(NamedTuple):
    """Each sample's outcome, on a scale with a mean of 0 and a variance of 1. Both are (N,)."""

    values: Array
    is_exact: Array

    def in_units(self, noise: Array) -> Self:
        """In which noise of this variance has a variance of 1."""
        return self._replace(values=self.values * lax.rsqrt(noise))

    def standardised(self, counts: Array) -> Self:
        """So that the likeliest mean and variance are exactly 0 and 1, in spite of ties."""
        ones = jnp.ones_like(self.values)
        mean, variance = fit_residuals(self, 0 * ones, ones, counts)
        return self._replace(values=self.values - mean).in_units(variance)

    def filled(self) -> Array:
        """With each censored value at its mean, if nothing else is known of the sample."""
        return self.terms(jnp.zeros_like(self.values), jnp.ones_like(self.values))[1]

    def terms(self, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """The log likelihoods of a prediction, their slopes in its mean, and their bends.

        A bend is minus the second derivative, times the variance. It is 1 for an exact value.
        """
        margin = (mean - self.values) * lax.rsqrt(variance)
        log_cdf, ratio = log_cdf_and_ratio(margin)
        return (
            jnp.where(self.is_exact, -(margin**2 + jnp.log(variance)) / 2, log_cdf),
            jnp.where(self.is_exact, -margin, ratio) * lax.rsqrt(variance),
            jnp.where(self.is_exact, 1, jnp.clip(ratio * (margin + ratio), 0, 1)),
        )


def fit_residuals(
    bounds: Bounds, mean: Array, variance: Array, counts: Array, fixed: Array | float = 0.0
) -> tuple[Array, Array]:
    """The likeliest shift of each `mean` and factor on each `variance`, beside a `fixed` one."""
    tiny = jnp.finfo(mean.dtype).tiny

    def step(_: int, last: tuple[Array, Array]) -> tuple[Array, Array]:
        shift, factor = last
        total = factor * variance + fixed
        slopes, bends = bounds.terms(mean + shift, total)[1:]
        precisions = counts * bends / total + tiny
        growth = jnp.sum(counts * variance * slopes**2) / jnp.sum(variance * precisions)
        shift += jnp.sum(counts * slopes) / precisions.sum()
        return shift, jnp.clip(factor * growth, *_NOISE_RANGE)

    return lax.fori_loop(0, _N_STEPS, step, (jnp.zeros((), mean.dtype), jnp.ones((), mean.dtype)))


def forecast(mean: Array, variance: Array, median: Array) -> Array:
    """What stands for probabilities, (..., 3): the mean, the SD and the training median."""
    return jnp.stack(jnp.broadcast_arrays(mean, jnp.sqrt(variance), median), axis=-1)


def weighted_median(values: Array, weights: Array) -> Array:
    """Of the values, each repeated as often as its weight."""
    lower = jnp.sum(weights * (values <= values[:, None]), axis=1)
    upper = jnp.sum(weights * (values >= values[:, None]), axis=1)
    half = weights.sum() * (0.5 - 1e-12)
    low = jnp.min(values, where=(lower >= half) & (weights > 0), initial=jnp.inf)
    return (low + jnp.max(values, where=(upper >= half) & (weights > 0), initial=-jnp.inf)) / 2
