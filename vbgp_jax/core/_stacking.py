"""From the members' scores to one set of log odds, by their held-out predictions."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from vbgp_jax.core._linalg import cho_solve, cholesky, diagonal, matmul

# The prior: the members' log weights, and the log of a gain for them all, are Gaussian.
_WEIGHT_SD = 1.0
_GAIN_MEAN, _GAIN_SD = 0.15, 0.7
_N_DRAWS = 512
# Keeps parts that are nearly alike, or silent, from making their covariance singular.
_RIDGE = 0.02


class Doubt(NamedTuple):
    """The `mean`, (K, B), and `covariance`, (B, B), of what the parts add to a new sample."""

    mean: Array
    covariance: Array


def class_scores(scores: Array) -> Array:
    """(..., classes, M) from (..., K, M). Two classes share one row of log odds."""
    if scores.shape[-2] == 1:
        return jnp.concatenate([-scores / 2, scores / 2], axis=-2)
    return scores


def stack_weights(scores: Array, offset: Array, is_class: Array, counts: Array) -> Array:
    """The posterior mean of the w for which `offset + w @ scores` are the log odds.

    Held-out `scores` are (members, K, N), `offset` is (K,), and `counts`, (N,), weigh the samples.
    """
    draws = jnp.asarray(_prior_draws(len(scores)), scores.dtype)
    odds = offset[:, None] + jnp.tensordot(draws, scores, 1, precision="highest")
    log_probabilities = jax.nn.log_softmax(class_scores(odds), axis=1)
    log_likelihoods = jnp.sum(log_probabilities * (is_class * counts), axis=(1, 2))
    return matmul(jax.nn.softmax(log_likelihoods), draws)


def _prior_draws(n_members: int) -> np.ndarray:
    """Evenly spread, and the same on every machine."""
    uniform = qmc.Sobol(1 + n_members, scramble=False).random(_N_DRAWS) + 0.5 / _N_DRAWS
    gain, weights = np.split(ndtri(uniform), [1], axis=1)
    return np.exp(_GAIN_MEAN + _GAIN_SD * gain) * softmax(_WEIGHT_SD * weights, axis=1)


def learn_doubt(parts: Array, present: Array, counts: Array) -> Doubt:
    """From what each part adds to held-out samples, (K, B, N), where it is `present`, (B, N)."""
    counts = present * counts
    shares = counts / jnp.maximum(counts.sum(axis=1, keepdims=True), jnp.finfo(parts.dtype).tiny)
    mean = jnp.sum(parts * shares, axis=-1)
    # Two parts that few samples have together come out less related, which errs toward doubt.
    deviations = class_scores(((parts - mean[..., None]) * jnp.sqrt(shares)).swapaxes(0, 1))
    deviations -= deviations.mean(axis=1, keepdims=True)
    flat = deviations.reshape(len(deviations), -1)
    # In the units of the log odds between two classes.
    return Doubt(mean, 2 * matmul(flat, flat.T) / (deviations.shape[1] - 1))


def add_up(parts: Array, present: Array, offset: Array, doubt: Doubt) -> tuple[Array, Array]:
    """One sample's log odds, (K,), from its `parts`, (K, B), and the variance that it lacks.

    What a missing part would have added is predicted from the parts that are `present`, (B,). The
    variance of that prediction then pulls the odds toward even.
    """
    mean, covariance = doubt
    has, lacks = present.astype(parts.dtype), (~present).astype(parts.dtype)
    variances = diagonal(covariance)
    ridge = jnp.where(present & (variances > 0), _RIDGE * variances, 1)
    among_present = covariance * has * has[:, None] + jnp.diag(ridge)
    with_missing = matmul(covariance, lacks)
    slopes = cho_solve(cholesky(among_present), (has * with_missing)[:, None])[:, 0]
    known = jnp.where(present, parts, mean)
    variance = jnp.maximum(matmul(lacks - slopes, with_missing), 0)
    odds = offset + known.sum(axis=1) + matmul(known - mean, slopes)
    return odds / jnp.sqrt(1 + math.pi / 8 * variance), variance
