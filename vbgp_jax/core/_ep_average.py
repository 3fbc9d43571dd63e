"""The spike-and-slab classifier: three priors fitted by EP, averaged, and calibrated."""

import itertools
from functools import partial
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from vbgp_jax.core._batching import over_folds
from vbgp_jax.core._ep import Problem, latent_variance
from vbgp_jax.core._ep_inclusion import inclusion_probabilities
from vbgp_jax.core._ep_members import (
    Budget,
    Member,
    Recipe,
    SpikeSlabHistory,
    SpikeSlabSettings,
    against_rest,
    fit_members,
    history_of,
)
from vbgp_jax.core._held_out import Samples, same_group
from vbgp_jax.core._likelihoods import log_cdf_and_ratio
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._replicates import independence
from vbgp_jax.core._vb import Prediction

SPIKE_SLAB_MEMBERS = Recipe("sparse"), Recipe("screened"), Recipe("dense")

# The prior of the calibration: weights in quarters, all as likely, and a log-normal gain.
_QUARTERS = itertools.product(range(5), repeat=len(SPIKE_SLAB_MEMBERS))
_MIXTURES = np.array([weights for weights in _QUARTERS if sum(weights) == 4]) / 4
_DEVIATES = np.linspace(-5, 3, 17)
_LOG_GAINS = 0.3 + 0.5 * _DEVIATES


class SpikeSlabPosterior(NamedTuple):
    """A fitted model with K latent functions: one for two classes, otherwise one a class.

    Attributes
    ----------
    weights, intercept : (K, P), (K,)
        The latent mean is `rows @ weights.T + intercept`.
    inclusion : (K, P)
        The probability that a feature matters, under a prior that allows that none does.
    member_weights : (3,)
        Of the sparse, the screened and the dense member.
    gain : ()
        The factor that calibration put on the latent mean.
    features, mask, site_variance, inverse_factor : (N, P), (N,), (K, 3, P), (K, 3, N, N)
        What the latent variance needs.
    """

    weights: Annotated[Array, "KP"]
    intercept: Annotated[Array, "K"]
    inclusion: Annotated[Array, "KP"]
    member_weights: Annotated[Array, "M"]
    gain: Annotated[Array, ""]
    features: Annotated[Array, "NP"]
    mask: Annotated[Array, "N"]
    site_variance: Annotated[Array, "KMP"]
    inverse_factor: Annotated[Array, "KMNN"]


@partial(jax.jit, static_argnames="settings")
def fit_spike_slab(
    features: Array,
    labels: Array,
    mask: Array,
    settings: SpikeSlabSettings,
    groups: Array | None = None,
) -> tuple[SpikeSlabPosterior, SpikeSlabHistory]:
    """Fit one training set, in the dtype of its features.

    Parameters
    ----------
    features : (N, P) float
        Centred, with a mean square near 1. Columns of zeros are ignored.
    labels : (N,) int
        Class numbers, from 0. Every class must occur.
    mask : (N,) bool
        False for padding, which may hold any values.
    settings : SpikeSlabSettings
    groups : (N,) int or None
        Samples that share a number are held out together, and count for less if they are alike.

    Returns
    -------
    SpikeSlabPosterior, SpikeSlabHistory
    """
    features = jnp.where(mask[:, None], features, 0)
    varies = jnp.any(features != 0, axis=0).astype(features.dtype)
    budget = Budget(varies / jnp.maximum(jnp.sum(varies), 1))
    is_class = (labels == jnp.arange(settings.n_classes, dtype=labels.dtype)[:, None]) & mask
    together = same_group(groups, mask)
    worth = None if together is None else independence(features, varies, is_class, together)
    samples = Samples(mask, worth, together)
    members = fit_members(
        SPIKE_SLAB_MEMBERS, {"values": features}, is_class, samples, budget, settings
    )

    counts = mask.astype(features.dtype) * (1 if worth is None else worth)
    member_weights, gain, spread = _calibrate(members, is_class, counts)
    # Replicates count for less as evidence, but the odds are those of the samples' mix of classes.
    fitted_base, base = (
        spread * _base_scores(is_class, own) for own in (counts, mask.astype(counts.dtype))
    )
    inclusion = lax.map(
        lambda signs: inclusion_probabilities(Problem(features, signs, mask, worth), settings),
        against_rest(is_class, mask).astype(features.dtype),
    )
    posterior = SpikeSlabPosterior(
        weights=gain * matmul(member_weights, members.weights),
        intercept=base + gain * (matmul(members.intercept, member_weights) - fitted_base),
        inclusion=inclusion,
        member_weights=member_weights,
        gain=gain,
        features=features,
        mask=mask,
        site_variance=members.site_variance,
        inverse_factor=members.inverse_factor,
    )
    return posterior, history_of(members)


@partial(jax.jit, static_argnames="settings")
def fit_spike_slab_folds(
    features: Array,
    labels: Array,
    mask: Array,
    settings: SpikeSlabSettings,
    groups: Array | None = None,
) -> tuple[SpikeSlabPosterior, SpikeSlabHistory]:
    """`fit_spike_slab` for a bundle: every input and output has a leading axis of folds."""

    def fit(features: Array, labels: Array, mask: Array, groups: Array | None) -> Any:
        return fit_spike_slab(features, labels, mask, settings, groups)

    return over_folds(fit, features, labels, mask, groups)


@jax.jit
def predict_spike_slab(posterior: SpikeSlabPosterior, rows: Array) -> Prediction:
    """Predict M new rows, scaled as the training features were. The variance is (M, K)."""

    def averaged_variance(fits: tuple[Array, Array]) -> Array:
        of_member = partial(latent_variance, posterior.features, posterior.mask, rows=rows)
        variances = lax.map(lambda fit: of_member(*fit), fits)
        return matmul(posterior.member_weights, variances)

    mean = matmul(posterior.weights, rows.T) + posterior.intercept[:, None]
    variance = lax.map(averaged_variance, (posterior.site_variance, posterior.inverse_factor))
    log_probabilities = _log_probabilities(mean * lax.rsqrt(1 + variance))
    return Prediction(mean.T, variance.T, jnp.exp(log_probabilities).T)


def _log_probabilities(scores: Array) -> Array:
    """(..., classes, M) from scores (..., K, M): K probits, given that exactly one says yes."""
    signs = jnp.array([-1, 1], scores.dtype)
    if scores.shape[-2] == 1:
        return log_cdf_and_ratio(signs[:, None] * scores)[0]
    no, yes = log_cdf_and_ratio(jnp.multiply.outer(signs, scores))[0]
    return jax.nn.log_softmax(yes - no, axis=-2)


def _base_scores(is_class: Array, counts: Array) -> Array:
    """The K scores that predict the classes' shares of the `counts`, (N,)."""
    scores = ndtri(matmul(is_class.astype(counts.dtype), counts / counts.sum()))
    return scores[1:] if len(scores) == 2 else scores


def _calibrate(members: Member, is_class: Array, counts: Array) -> tuple[Array, Array, Array]:
    """The members' weights and the gain: posterior means, given the held-out predictions.

    The gain acts about the base rate. The third result, (K,), takes a score to a latent value.
    """
    dtype = members.weights.dtype
    mixtures, log_gains = jnp.asarray(_MIXTURES, dtype), jnp.asarray(_LOG_GAINS, dtype)
    share, base_score = counts / counts.sum(), _base_scores(is_class, counts)

    def log_likelihoods(mixture: Array) -> Array:
        mean = matmul(mixture, members.held_out_mean)
        scores = mean * lax.rsqrt(1 + matmul(mixture, members.held_out_variance))
        scores = base_score[:, None] + jnp.exp(log_gains)[:, None, None] * (
            scores - base_score[:, None]
        )
        if len(base_score) == 1:  # Only each sample's own class is needed.
            own = log_cdf_and_ratio(jnp.where(is_class[1], scores, -scores))[0]
            return jnp.sum(own * counts, axis=(1, 2))
        return jnp.sum(jnp.where(is_class, _log_probabilities(scores), 0) * counts, axis=(1, 2))

    log_prior = jnp.asarray(-0.5 * _DEVIATES**2, dtype)
    belief = jax.nn.softmax(jax.vmap(log_likelihoods)(mixtures) + log_prior, axis=(0, 1))
    member_weights = matmul(belief.sum(axis=1), mixtures)
    typical_variance = matmul(matmul(member_weights, members.held_out_variance), share)
    gain = jnp.exp(matmul(belief.sum(axis=0), log_gains))
    return member_weights, gain, jnp.sqrt(1 + typical_variance)
