"""A fitted stack. Its log odds, or its latent mean, are an offset plus a curve for each feature."""

from functools import partial
from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._blocks import ColumnParts
from vbgp_jax.core._censored import forecast
from vbgp_jax.core._curves import Curves
from vbgp_jax.core._missing_blocks import Doubt, add_up, lean_on_present, tempering
from vbgp_jax.core._ranked_samples import RankedSamples
from vbgp_jax.core._stacking import probabilities
from vbgp_jax.core._vb import Prediction


class StackedPosterior(NamedTuple):
    """A fit with K log odds, which is one for two classes.

    Each curve has a mean of 0 in the training samples. The `class_shift` is what the samples'
    weights add to the log odds.
    """

    roles: Annotated[Array, "P"]
    curves: Curves | RankedSamples
    offset: Annotated[Array, "K"]
    class_shift: Annotated[Array, "K"]
    doubt: Doubt


class LatentPosterior(NamedTuple):
    """A fit of numbers or survival times, on their latent scale.

    The curves add up to the latent mean, and `noise` is the variance about it. The `median` is that
    of the training samples' means.
    """

    roles: Annotated[Array, "P"]
    curves: Curves
    offset: Annotated[Array, "K"]
    doubt: Doubt
    noise: Annotated[Array, ""]
    median: Annotated[Array, ""]


def predict_stacked(posterior: StackedPosterior | LatentPosterior, rows: Array) -> Prediction:
    """For unscaled `rows`, in their dtype.

    The mean is the log odds or the latent mean. The variance, (M,), is that of the blocks which a
    row lacks.
    """
    parts, doubt = _parts(posterior, rows)
    each_odds = jnp.arange(len(posterior.offset))
    terms = lax.map(lambda k: parts.sums(posterior.curves.effects(rows, k)), each_odds)
    total, variance = jax.vmap(add_up, in_axes=(1, 0, None, None))(
        terms, parts.present(rows), posterior.offset, doubt
    )
    if isinstance(posterior, LatentPosterior):
        latent = forecast(total[:, 0], posterior.noise + variance, posterior.median)
        return Prediction(total, variance, latent)
    odds = total / tempering(variance)[:, None] + posterior.class_shift
    return Prediction(odds, variance, probabilities(odds.T))


def explain_stacked(
    posterior: StackedPosterior | LatentPosterior, rows: Array
) -> tuple[Array, Array]:
    """That mean as a baseline, (M, K), plus a term for each feature, (M, K, P)."""
    parts, doubt = _parts(posterior, rows)
    terms = lax.map(partial(posterior.curves.effects, rows), jnp.arange(len(posterior.offset)))
    present = parts.present(rows)
    baseline, _ = jax.vmap(add_up, in_axes=(None, 0, None, None))(
        jnp.zeros_like(doubt.mean), present, posterior.offset, doubt
    )
    # The blocks that a sample has also speak for those that it lacks.
    slopes, variance = jax.vmap(lean_on_present, (0, None))(present, doubt.covariance)
    factors = present * (1 + slopes)
    if isinstance(posterior, StackedPosterior):
        divisor = tempering(variance)[:, None]
        baseline, factors = baseline / divisor + posterior.class_shift, factors / divisor
    return baseline, (terms * parts.spread(factors)).swapaxes(0, 1)


def _parts(posterior: StackedPosterior | LatentPosterior, rows: Array) -> tuple[ColumnParts, Doubt]:
    doubt = Doubt(*(field.astype(rows.dtype) for field in posterior.doubt))
    return ColumnParts.of(posterior.roles, len(doubt.covariance)), doubt
