"""A fitted stack. Its log odds are an offset, plus a term for each part of the table."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._blocks import Features, Parts, centred_ranks, scaled_values, sort_keys
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._missing_blocks import Doubt, add_up
from vbgp_jax.core._regression import radial
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._stacking import probabilities
from vbgp_jax.core._vb import Prediction


class StackedPosterior(NamedTuple):
    """A fit with K log odds, which is one for two classes, and B parts.

    Attributes
    ----------
    roles : (P,)
    value_weights, rank_weights : (K, P)
        The linear members together: the weights of the scaled values, and of the ranks.
    radial_dual : (K, B, N)
    keys, ranks, rank_scale, shares
        Those of the training `Features`.
    offset, class_shift : (K,)
        The second is what the samples' weights add to the log odds.
    """

    roles: Array
    value_weights: Array
    rank_weights: Array
    radial_dual: Array
    keys: Array
    ranks: Array
    rank_scale: Array
    shares: Array
    offset: Array
    class_shift: Array
    doubt: Doubt


def predict_stacked(scaling: Scaling, posterior: StackedPosterior, rows: Array) -> Prediction:
    """For unscaled `rows`, in their dtype.

    The mean is the log odds, and the variance, (M,), is that of the blocks which a row lacks.
    """
    # A key must be rounded as in training, or equal values would no longer tie.
    keys = sort_keys(scaling, rows, posterior.keys.dtype.name)
    counts = centred_ranks(keys, posterior.keys).astype(rows.dtype)
    posterior = jax.tree.map(
        lambda leaf: leaf.astype(rows.dtype) if leaf.dtype.kind == "f" else leaf, posterior
    )
    parts = Parts.of(posterior.roles, posterior.radial_dual.shape[1])
    scaled, ranks = scaled_values(scaling, rows), counts * posterior.rank_scale

    def linear_terms(weights: tuple[Array, Array]) -> Array:
        return parts.sums(scaled * weights[0] + ranks * weights[1])

    terms = lax.map(linear_terms, (posterior.value_weights, posterior.rank_weights))
    kernels = radial(parts.products(ranks, posterior.ranks, posterior.shares))
    terms += _radial_terms(kernels, posterior).swapaxes(1, 2)
    odds, variance = jax.vmap(add_up, in_axes=(1, 0, None, None))(
        terms, parts.present(rows), posterior.offset, posterior.doubt
    )
    odds += posterior.class_shift
    return Prediction(odds, variance, probabilities(odds.T))


def mean_slopes(
    posterior: StackedPosterior, features: Features, parts: Parts, kernels: Array
) -> Array:
    """Of the log odds in each scaled value, (K, P), given the training samples' radial `kernels`.

    The radial terms' gradient is averaged over those samples, and each feature's ranks are replaced
    by their best straight line in its values.
    """
    scaled, ranks, present = features.scaled, features.ranks, features.present.T
    n_present = jnp.maximum(jnp.sum(present, axis=1, keepdims=True, dtype=scaled.dtype), 1)
    kernels *= (present / n_present)[..., None]
    pulls = posterior.radial_dual * kernels.sum(axis=1) - _radial_terms(kernels, posterior)
    gradient = 2 * features.shares * jnp.sum(matmul(pulls, ranks) * parts.flags, axis=1)
    squares = jnp.sum(scaled**2, axis=0)
    line = jnp.sum(ranks * scaled, axis=0) / jnp.where(squares > 0, squares, 1)
    return posterior.value_weights + (posterior.rank_weights + gradient) * line


def _radial_terms(kernels: Array, posterior: StackedPosterior) -> Array:
    """(K, B, M) from (B, M, N)."""
    return matmul(kernels, posterior.radial_dual[..., None])[..., 0]
