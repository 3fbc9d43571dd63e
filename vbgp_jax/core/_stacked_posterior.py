"""A fitted stack. Its log odds are an offset, plus a term for each part of the table."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._blocks import Features, Parts, centred_ranks, scaled_values, sort_keys
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._missing_blocks import Doubt, add_up, lean_on_present, tempering
from vbgp_jax.core._regression import radial
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._stacking import probabilities
from vbgp_jax.core._vb import Prediction

_SMALLEST_STEP = 1e-8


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
    posterior, parts, scaled, ranks = _views(scaling, posterior, rows)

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


def explain_stacked(
    scaling: Scaling, posterior: StackedPosterior, rows: Array
) -> tuple[Array, Array]:
    """The log odds as a baseline, (M, K), plus a term for each feature, (M, K, P).

    The baseline is for a sample that is average in every feature. A radial kernel's change from
    there is shared among the features as its squared distance's change is.
    """
    posterior, parts, scaled, ranks = _views(scaling, posterior, rows)
    products = parts.products(ranks, posterior.ranks, posterior.shares)
    at_average = jnp.exp(-products.training)[:, None]
    steps = products.rows[..., None] - 2 * products.between
    secants = jnp.where(
        jnp.abs(steps) > _SMALLEST_STEP, (radial(products) - at_average) / steps, -at_average
    )
    pulls = posterior.radial_dual[:, :, None] * secants  # (K, B, M, N)
    by_column = ranks * pulls.sum(axis=3, keepdims=True) - 2 * matmul(pulls, posterior.ranks)
    curved = posterior.shares * ranks * jnp.sum(by_column * parts.flags[:, None], axis=1)
    terms = scaled[:, None] * posterior.value_weights + ranks[:, None] * posterior.rank_weights

    present, average = parts.present(rows), _radial_terms(at_average, posterior)[..., 0]
    baseline, _ = jax.vmap(add_up, in_axes=(None, 0, None, None))(
        average, present, posterior.offset, posterior.doubt
    )
    slopes, variance = jax.vmap(lean_on_present, (0, None))(present, posterior.doubt.covariance)
    factors = parts.spread(present * (1 + slopes) / tempering(variance)[:, None])
    return baseline + posterior.class_shift, (terms + curved.swapaxes(0, 1)) * factors[:, None]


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


def _views(
    scaling: Scaling, posterior: StackedPosterior, rows: Array
) -> tuple[StackedPosterior, Parts, Array, Array]:
    """The posterior in the rows' dtype, its parts, and the rows' scaled values and ranks."""
    # A key must be rounded as in training, or equal values would no longer tie.
    keys = sort_keys(scaling, rows, posterior.keys.dtype.name)
    counts = centred_ranks(keys, posterior.keys).astype(rows.dtype)
    posterior = jax.tree.map(
        lambda leaf: leaf.astype(rows.dtype) if leaf.dtype.kind == "f" else leaf, posterior
    )
    parts = Parts.of(posterior.roles, posterior.radial_dual.shape[1])
    return posterior, parts, scaled_values(scaling, rows), counts * posterior.rank_scale


def _radial_terms(kernels: Array, posterior: StackedPosterior) -> Array:
    """(K, B, M) from (B, M, N)."""
    return matmul(kernels, posterior.radial_dual[..., None])[..., 0]
