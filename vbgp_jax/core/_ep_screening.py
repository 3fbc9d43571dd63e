"""Prior inclusion probabilities from a test of each feature on its own.

A probit learns little from samples that it already separates, so with few samples it cannot tell a
marker from a lucky feature. A t test can, since it also sees how tightly each class clusters.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._linalg import diagonal, invert_factor, matmul

_NUGGET = 0.2
_MEAN_VARIANCE = 10.0
_POWER = 3
_LARGEST_PRIOR = 0.9
_LARGEST_R_SQUARED = 0.999
# The share of a sum of squares below which what remains after a downdate is only rounding.
_ROUNDING = 1e-4


class Metric(NamedTuple):
    """The inverse A of the covariance between samples, (N, N), and A X, (N, P)."""

    inverse: Array
    solved: Array


def sample_metric(features: Array, mask: Array, n_varying: Array) -> Metric:
    """Correlations under this metric discount what many features share: batch, purity, depth."""
    covariance = matmul(features, features.T) / n_varying + _MEAN_VARIANCE
    covariance = jnp.where(mask[:, None] & mask, covariance, 0)
    inverse_factor = invert_factor(covariance + _NUGGET * jnp.eye(len(mask), dtype=features.dtype))
    inverse = matmul(inverse_factor.T, inverse_factor)
    return Metric(inverse, matmul(inverse, features))


def screen(features: Array, signs: Array, metric: Metric, n_relevant: Array) -> tuple[Array, Array]:
    """Inclusion probabilities from all samples, (P,), and without each sample in turn, (N, P).

    They share out `n_relevant` in proportion to the cube of each feature's likelihood-ratio
    statistic. `features` and `signs` are 0 in the padding.
    """

    def share_out(product: Array, feature_norm: Array, label_norm: Array) -> Array:
        tiny = jnp.finfo(features.dtype).tiny
        r_squared = product**2 / jnp.maximum(feature_norm * label_norm, tiny)
        score = (-jnp.log1p(-jnp.minimum(r_squared, _LARGEST_R_SQUARED))) ** _POWER
        total = jnp.maximum(jnp.sum(score, axis=-1, keepdims=True), tiny)
        return jnp.minimum(n_relevant * (score / total), _LARGEST_PRIOR)

    inverse, solved = metric
    solved_signs = matmul(inverse, signs)
    product = matmul(solved_signs, features)
    feature_norm, label_norm = jnp.sum(solved * features, axis=0), jnp.sum(solved_signs * signs)

    # Deleting sample i takes (A u)_i (A v)_i / A_ii from every uᵀ A v.
    own, own_sign = diagonal(inverse)[:, None], solved_signs[:, None]
    return share_out(product, feature_norm, label_norm), share_out(
        product - solved * (own_sign / own),
        jnp.maximum(feature_norm - solved**2 / own, _ROUNDING * feature_norm),
        jnp.maximum(label_norm - own_sign**2 / own, _ROUNDING * label_norm),
    )
