"""The probability that each feature matters, which allows that few do, or none.

The members' priors are made to predict. They expect a strong signal, and would find one in noise.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vbgp_jax.core._ep import Prior, Problem, propagate, weight_cavity
from vbgp_jax.core._ep_members import SpikeSlabSettings
from vbgp_jax.core._linalg import matmul

# The fit that judges each feature beside the others. The spikes together have the slab's variance,
# but each is at least this many times narrower.
_SLAB_VARIANCE, _NARROWING = 1.0, 100
_N_EXPECTED, _LARGEST_EXPECTED_SHARE = 3.0, 0.2
# The prior: as likely as not, no feature matters. Otherwise their number is log-uniform.
_FEWEST_RELEVANT, _N_LEVELS = 0.5, 12
_LARGEST_SHARE = 0.5


def inclusion_probabilities(problem: Problem, settings: SpikeSlabSettings) -> Array:
    """(P,), and 0 for a feature that is 0 throughout."""
    varies = jnp.any(problem.features != 0, axis=0)
    n_features = jnp.maximum(jnp.sum(varies, dtype=problem.features.dtype), 1)
    evidence = _log_bayes_factors(problem, varies, n_features, settings)

    most = jnp.minimum(settings.n_relevant, _LARGEST_SHARE * n_features)
    steps = jnp.asarray(np.linspace(0, 1, _N_LEVELS), most.dtype)[:, None]
    shares = most * jnp.minimum(_FEWEST_RELEVANT / most, 1) ** steps / n_features
    log_odds = evidence + jnp.log(shares) - jnp.log1p(-shares)
    by_level = jnp.sum(jnp.log1p(-shares) + jax.nn.softplus(log_odds), axis=1, where=varies)
    belief = jax.nn.softmax(jnp.append(by_level - float(np.log(_N_LEVELS)), 0))[:-1]
    return jnp.minimum(matmul(belief, jax.nn.sigmoid(log_odds)), 1) * varies


def _log_bayes_factors(
    problem: Problem, varies: Array, n_features: Array, settings: SpikeSlabSettings
) -> Array:
    """For the slab against the spike, from each weight's cavity."""
    spike = _SLAB_VARIANCE / jnp.maximum(n_features, _NARROWING)
    share = jnp.minimum(_N_EXPECTED / n_features, _LARGEST_EXPECTED_SHARE)
    prior = Prior(spike, spike + _SLAB_VARIANCE, share * varies)
    sites, gaussian, _ = propagate(problem, prior, settings.max_iter, settings.tol)
    shift, precision = weight_cavity(sites, gaussian.gradient, gaussian.curvature)

    def log_evidence(variance: Array) -> Array:
        return (shift**2 / (1 / variance + precision) - jnp.log1p(variance * precision)) / 2

    return log_evidence(prior.slab) - log_evidence(prior.spike)
