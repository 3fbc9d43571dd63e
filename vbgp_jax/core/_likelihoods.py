"""The likelihood seam: how labels depend on the latent function."""

import math
from dataclasses import dataclass
from typing import Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import erfc, logsumexp

_TAIL = -8.0
_N_FRACTION_TERMS = 16
_N_NEWTON_STEPS = 6
_N_NODES = 40
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def log_cdf_and_ratio(z: Array) -> tuple[Array, Array]:
    """log Φ(z) and pdf(z) / Φ(z), accurate however far z lies in either tail.

    In the lower tail the ratio is Laplace's continued fraction. JAX's `erfcx` wrongly returns 0 on
    a short interval, and the gradient of its `log_ndtr` cancels.
    """
    central = jnp.maximum(z, _TAIL)
    beyond = 0.5 * erfc(jnp.abs(central) * math.sqrt(0.5))
    cdf = jnp.where(central < 0, beyond, 1 - beyond)
    log_cdf = jnp.where(central < 0, jnp.log(cdf), jnp.log1p(-beyond))
    ratio = jnp.exp(-0.5 * central**2 - _LOG_SQRT_2PI) / cdf

    distance = fraction = -jnp.minimum(z, _TAIL)
    for term in range(_N_FRACTION_TERMS, 0, -1):
        fraction = distance + term / fraction
    log_tail = -0.5 * distance**2 - _LOG_SQRT_2PI - jnp.log(fraction)
    return jnp.where(z < _TAIL, log_tail, log_cdf), jnp.where(z < _TAIL, fraction, ratio)


class Likelihood(Protocol):
    """What the variational loop asks of a likelihood."""

    @property
    def n_latents(self) -> int:
        """The number K of latent functions."""

    def moments(self, latent: Array, labels: Array) -> tuple[Array, Array]:
        """The auxiliary means y, (N, K), and the log likelihoods, (N,), at the latent means m."""

    def probabilities(self, scores: Array) -> Array:
        """Class probabilities, (N, classes), from the predictive mean / ν, (N, K)."""


@dataclass(frozen=True)
class Probit:
    """Two classes, 0 and 1, and one latent function: P(class 1) = Φ(m)."""

    @property
    def n_latents(self) -> int:
        return 1

    def moments(self, latent: Array, labels: Array) -> tuple[Array, Array]:
        sign = (2 * labels[:, None] - 1).astype(latent.dtype)
        log_cdf, ratio = log_cdf_and_ratio(sign * latent)
        return latent + sign * ratio, log_cdf[:, 0]

    def probabilities(self, scores: Array) -> Array:
        return 0.5 * erfc(jnp.hstack([scores, -scores]) * math.sqrt(0.5))


@dataclass(frozen=True)
class MultinomialProbit:
    """One latent function a class; the largest, after unit noise, wins (Girolami and Rogers)."""

    n_classes: int

    @property
    def n_latents(self) -> int:
        return self.n_classes

    def moments(self, latent: Array, labels: Array) -> tuple[Array, Array]:
        log_likelihood, pull = jax.vmap(_winning)(latent, labels)
        own = jax.nn.one_hot(labels, self.n_classes, dtype=latent.dtype)
        return latent - pull + own * pull.sum(axis=1, keepdims=True), log_likelihood

    def probabilities(self, scores: Array) -> Array:
        def log_probability(label: Array) -> Array:
            return jax.vmap(_winning, in_axes=(0, None))(scores, label)[0]

        return jax.nn.softmax(lax.map(log_probability, jnp.arange(self.n_classes)).T, axis=1)


def _winning(latent: Array, label: Array) -> tuple[Array, Array]:
    """log Z = log E_u Π_j Φ(u + m_label - m_j) over the rivals j, and -∂ log Z / ∂ m_j for each."""
    is_rival = jnp.arange(len(latent)) != label
    margins = latent[label] - latent

    def rival_terms(u: Array) -> tuple[Array, Array]:
        log_cdf, ratio = log_cdf_and_ratio(u + margins)
        return jnp.where(is_rival, log_cdf, 0), jnp.where(is_rival, ratio, 0)

    def newton_step(_: int, u: Array) -> Array:
        ratio = rival_terms(u)[1]
        curvature = 1 + jnp.sum(jnp.clip(ratio * (ratio + u + margins), 0, 1))
        return u + (jnp.sum(ratio) - u) / curvature

    # When the label is far behind, the integrand lies beyond every Gauss-Hermite node: move the
    # nodes to its mode.
    mode = lax.fori_loop(0, _N_NEWTON_STEPS, newton_step, jnp.zeros((), latent.dtype))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_N_NODES)
    offsets = jnp.asarray(nodes, latent.dtype)
    log_weights = jnp.asarray(np.log(weights) - _LOG_SQRT_2PI, latent.dtype)
    log_cdf, ratio = rival_terms(mode + offsets[:, None])
    log_terms = log_weights - mode * (offsets + 0.5 * mode) + log_cdf.sum(axis=1)
    return logsumexp(log_terms), jnp.sum(jax.nn.softmax(log_terms)[:, None] * ratio, axis=0)
