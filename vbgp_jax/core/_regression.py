"""Members in closed form: Gaussian processes that regress the labels on a sum of kernels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from vbgp_jax.core._held_out import Deletion, Samples
from vbgp_jax.core._linalg import invert, matmul, weighted_sum

# Beside a kernel whose diagonal is about 1.
_NOISE_LEVELS = np.logspace(-2, 1, 7)
_INTERCEPT_VARIANCE = 1.0


class Regression(NamedTuple):
    """A fit of K targets. A new sample's mean is `dual @ kernel + intercept`.

    Attributes
    ----------
    dual, intercept : (K, N), (K,)
    held_out_mean : (K, N)
        Each sample's mean, given the samples outside its group.
    held_out_parts : (K, B, N)
        What each kernel of the sum adds to that.
    """

    dual: Array
    intercept: Array
    held_out_mean: Array
    held_out_parts: Array


def regress(kernels: Array, targets: Array, samples: Samples, noise: Array) -> Regression:
    """`kernels`, (B, N, N), and `targets`, (K, N), are 0 in the padding."""
    mask, weights, together = samples
    covariance = jnp.where(mask[:, None] & mask, kernels.sum(axis=0) + _INTERCEPT_VARIANCE, 0)
    noises = jnp.full(len(mask), noise) / (1 if weights is None else weights)
    inverse = invert(covariance + jnp.diag(noises))
    deletion = Deletion.of(inverse, together)
    dual = matmul(targets, inverse)
    residuals = deletion.unexplained(dual.T).T
    parts = lax.map(lambda fit: held_out_parts(kernels, inverse, deletion, *fit), (dual, residuals))
    return Regression(dual, _INTERCEPT_VARIANCE * dual.sum(axis=1), targets - residuals, parts)


def held_out_parts(
    kernels: Array, inverse: Array, deletion: Deletion, dual: Array, residuals: Array
) -> Array:
    """What each kernel adds to each sample's mean, given the samples outside its group, (B, N)."""
    duals_without = dual - deletion.group_sums(residuals[:, None] * inverse)
    return jnp.sum(kernels * duals_without, axis=-1)


def regress_at_any_noise(
    kernels: Array, targets: Array, samples: Samples, floor: Array
) -> Regression:
    """The mean over noise levels above the `floor`, by the likelihood of the held-out residuals."""
    levels = floor + jnp.asarray(_NOISE_LEVELS, targets.dtype)
    fits = lax.map(lambda noise: regress(kernels, targets, samples, noise), levels)
    counts = samples.mask * (1 if samples.weights is None else samples.weights)
    counts = counts.astype(targets.dtype)
    squares = matmul((fits.held_out_mean - targets) ** 2, counts).sum(axis=1)
    n_values = jnp.sum(counts) * max(len(targets) - 1, 1)  # The classes' targets add up to 0.
    belief = jax.nn.softmax(-0.5 * n_values * jnp.log(squares))
    return jax.tree.map(lambda leaf: weighted_sum(belief, leaf), fits)
