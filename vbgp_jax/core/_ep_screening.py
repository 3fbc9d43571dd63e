"""Prior inclusion probabilities from a test of each feature on its own.

A probit learns little from samples that it already separates, so with few samples it cannot tell a
marker from a lucky feature. A t test can, since it also sees how tightly each class clusters.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._held_out import Deletion, Samples
from vbgp_jax.core._linalg import invert, matmul, weighted_gram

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
    deletion: Deletion


def sample_metric(features: Array, samples: Samples, variance: Array) -> Metric:
    """Correlations under this metric discount what many features share: batch, purity, depth.

    `variance`, (P,), is each feature's part in the covariance.
    """
    mask, weights, together = samples
    covariance = weighted_gram(features, variance) + _MEAN_VARIANCE
    nugget = jnp.full(len(mask), _NUGGET, features.dtype) / (1 if weights is None else weights)
    inverse = invert(jnp.where(mask[:, None] & mask, covariance, 0) + jnp.diag(nugget))
    return Metric(inverse, matmul(inverse, features), Deletion.of(inverse, together))


def screen(features: Array, signs: Array, metric: Metric, flat: Array) -> tuple[Array, Array]:
    """Inclusion probabilities from all samples, (P,), and without each sample's group, (N, P).

    They share out the total of the `flat` ones, (P,), in proportion to those times the cube of each
    feature's likelihood-ratio statistic. `features` and `signs` are 0 in the padding.
    """

    def share_out(product: Array, feature_norm: Array, label_norm: Array) -> Array:
        tiny = jnp.finfo(features.dtype).tiny
        r_squared = product**2 / jnp.maximum(feature_norm * label_norm, tiny)
        score = flat * (-jnp.log1p(-jnp.minimum(r_squared, _LARGEST_R_SQUARED))) ** _POWER
        total = jnp.maximum(jnp.sum(score, axis=-1, keepdims=True), tiny)
        return jnp.minimum(jnp.sum(flat) * (score / total), _LARGEST_PRIOR)

    def without_groups(norm: Array, solved: Array) -> Array:
        taken = deletion.group_sums(solved * deletion.unexplained(solved))
        return jnp.maximum(norm - taken, _ROUNDING * norm)

    inverse, solved, deletion = metric
    solved_signs = matmul(inverse, signs)
    product = matmul(solved_signs, features)
    feature_norm, label_norm = jnp.sum(solved * features, axis=0), jnp.sum(solved_signs * signs)
    return share_out(product, feature_norm, label_norm), share_out(
        product - deletion.group_sums(solved * deletion.unexplained(solved_signs[:, None])),
        without_groups(feature_norm, solved),
        without_groups(label_norm, solved_signs[:, None]),
    )
