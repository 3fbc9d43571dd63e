"""From the members' scores to one set of log odds, by their held-out predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from vbgp_jax.core._ep_members import Member
from vbgp_jax.core._linalg import invert, matmul, weighted_sum
from vbgp_jax.core._regression import Regression

# The prior: the members' log weights, and the log of a gain for them all, are Gaussian.
_WEIGHT_SD, _GAIN_SD = 1.0, 0.7
_N_DRAWS = 2048
# A class's scores are taken to scatter evenly, as if that had been seen in this many samples.
_ROUND_SAMPLES = 30
_SMALLEST_SPREAD = 1e-6
# These bring a probit's scores, and those of a regression on ±1, near to log odds.
_PROBIT_SLOPE, _TWO_CLASS_SLOPE, _MANY_CLASS_SLOPE = 1.9, 4.0, 3.0


class Scores(NamedTuple):
    """Each of M members' log odds, less those of the base rate.

    Attributes
    ----------
    held_out, by_part : (M, K, N), (M, K, B, N)
        Of the training samples, and what each part of the table adds to them.
    slope, offset : (M, K)
        A new sample's are `offset` plus `slope` times the member's latent mean, less its intercept.
    """

    held_out: Array
    by_part: Array
    slope: Array
    offset: Array


def probit_scores(members: Member, rates: Array, counts: Array) -> Scores:
    """`rates`, (K, 1), are the base rates, and `counts`, (N,), weigh the samples."""
    members = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), members)
    assert members.held_out_parts is not None
    slope = _PROBIT_SLOPE * lax.rsqrt(1 + matmul(members.held_out_variance, counts) / counts.sum())
    base = _PROBIT_SLOPE * jax.scipy.special.ndtri(rates)
    return Scores(
        held_out=slope[..., None] * members.held_out_mean - base,
        by_part=slope[..., None, None] * members.held_out_parts,
        slope=slope,
        offset=slope * members.intercept - base[:, 0],
    )


def regression_scores(fits: Regression, targets: Array, rates: Array, counts: Array) -> Scores:
    """Measured from midway between the classes' held-out means.

    A regression puts its 0 nearer to the larger class, which the base rate already favours.
    """
    slope = _TWO_CLASS_SLOPE if len(targets) == 1 else _MANY_CLASS_SLOPE
    recovered = jnp.sum(fits.held_out_mean * targets * counts, axis=(1, 2))
    midway = (recovered / jnp.sum(targets**2 * counts))[:, None, None] * (1 - 2 * rates)
    return Scores(
        held_out=slope * (fits.held_out_mean - midway),
        by_part=slope * fits.held_out_parts,
        slope=jnp.full_like(fits.intercept, slope),
        offset=slope * (fits.intercept - midway[..., 0]),
    )


def class_scores(scores: Array) -> Array:
    """(..., classes, M) from (..., K, M). Two classes share one row of log odds."""
    if scores.shape[-2] == 1:
        return jnp.concatenate([-scores / 2, scores / 2], axis=-2)
    return scores


def log_odds(log_rates: Array) -> Array:
    """(K,) from (classes,)."""
    return log_rates[1:] - log_rates[0] if len(log_rates) == 2 else log_rates


def probabilities(odds: Array) -> Array:
    """(M, classes) from the log odds, (K, M)."""
    return jax.nn.softmax(class_scores(odds), axis=0).T


def stack_weights(
    scores: Array, claims: Sequence[float], offset: Array, is_class: Array, worth: Array
) -> Array:
    """The posterior mean of the w for which `offset + w @ scores` are the log odds.

    Held-out `scores` are (members, K, N), `offset` is (K,), and `worth`, (N,), weighs the samples.
    The members' typical shares under the prior are as their `claims`.
    """
    draws = jnp.asarray(prior_draws(claims), scores.dtype)
    odds = offset[:, None] + weighted_sum(draws, scores)
    if len(offset) == 1:  # Only each sample's own class is needed.
        own = jax.nn.log_sigmoid(jnp.where(is_class[1], odds[:, 0], -odds[:, 0]))
    else:
        own = jnp.sum(odds * is_class, axis=1) - jax.nn.logsumexp(odds, axis=1)
    return matmul(jax.nn.softmax(matmul(own, worth)), draws)


def tell_apart(odds: Array, is_class: Array, counts: Array) -> tuple[Array, Array]:
    """A matrix, (K, K), and a shift, (K,), that take held-out `odds`, (K, N), halfway to a
    discriminant analysis of themselves.

    Each class was fitted against all the rest, which misses that two of them may be alike.
    """
    n_classes, tiny = len(odds), jnp.finfo(odds.dtype).tiny
    identity = jnp.eye(n_classes, dtype=odds.dtype)
    if n_classes == 1:
        return identity, jnp.zeros(1, odds.dtype)
    centring, members = identity - 1 / n_classes, is_class * counts
    odds = matmul(centring, odds)
    means = matmul(odds, members.T) / members.sum(axis=1)
    residuals = odds - matmul(means, is_class.astype(odds.dtype))
    scatter = matmul(residuals * counts, residuals.T)
    scatter *= (n_classes - 1) / jnp.maximum(jnp.trace(scatter), tiny)
    trust = counts.sum() / (counts.sum() + _ROUND_SAMPLES * n_classes)
    directions = matmul(means.T, invert(trust * scatter + (1 - trust) * identity))
    spread = jnp.sum(matmul(means, centring) ** 2) / (n_classes - 1)
    directions *= lax.rsqrt(jnp.maximum(spread, _SMALLEST_SPREAD))
    return (centring + directions) / 2, -jnp.sum(directions * means.T, axis=1) / 4


def prior_draws(
    claims: Sequence[float], gain_sd: float = _GAIN_SD, weight_sd: float = _WEIGHT_SD
) -> np.ndarray:
    gain, weights = np.split(ndtri(even_draws(1 + len(claims))), [1], axis=1)
    return np.exp(gain_sd * gain) * softmax(np.log(claims) + weight_sd * weights, axis=1)


def even_draws(n_axes: int) -> np.ndarray:
    """Evenly spread from 0 to 1, and the same on every machine."""
    return qmc.Sobol(n_axes, scramble=False).random(_N_DRAWS) + 0.5 / _N_DRAWS
