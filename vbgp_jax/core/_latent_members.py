"""The members for numbers and survival times. Unlike a probit's, their noise must be learned.

EP works in units of the noise. What leaves this module is on the outcome's scale, whose variance
is 1.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from vbgp_jax.core._censored import Bounds, fit_residuals
from vbgp_jax.core._ep import INTERCEPT_VARIANCE, Cavities, Problem, propagate_kernel
from vbgp_jax.core._ep_members import Budget, Member, group_cavities
from vbgp_jax.core._held_out import Deletion, Samples
from vbgp_jax.core._linalg import matmul, weighted_sum
from vbgp_jax.core._regression import held_out_parts

# The measured features' variance over the noise's: those to try, and a sparse member's limits.
_RATIOS = np.logspace(-1.5, 1.5, 7)
_SPARSE_RATIOS = 0.25, 300.0
# Of all the covariates together, however many features stand beside them.
_COVARIATE_VARIANCE = 0.5
# With less, float32 could not factor the samples' covariance.
_LEAST_NOISE = 3e-3
_KERNEL_TOL = 0.05


class Guess(NamedTuple):
    """What one fit hands to the next."""

    noise: Array
    cavities: Cavities

    def cavities_in_units(self, noise: Array) -> Cavities:
        return Cavities(self.cavities.mean * lax.rsqrt(noise), self.cavities.variance / noise)


class KernelFit(NamedTuple):
    """Each part's kernel, times its row of `duals`, (B, N), is what it adds to the mean."""

    duals: Array
    held_out_parts: Array
    guess: Guess
    ratio: Array


def fit_at_any_ratio(
    kernels: Array, bounds: Bounds, samples: Samples, worth: Array, n_steps: int
) -> KernelFit:
    """The mean over `_RATIOS`, by the held-out likelihood. Each fit starts from the last.

    The `kernels`, (B, N, N), end with the covariates', which no ratio shrinks.
    """
    mask, weights, together = samples

    def fit(guess: Guess, ratio: Array) -> tuple[Guess, tuple[KernelFit, Array]]:
        noise = guess.noise
        sizes = jnp.full(len(kernels), ratio).at[-1].set(_COVARIATE_VARIANCE / noise)
        kernel = weighted_sum(sizes, kernels)
        problem = Problem(kernel, bounds.in_units(noise), mask, weights)
        sites, gaussian = propagate_kernel(
            problem, kernel, guess.cavities_in_units(noise), n_steps, _KERNEL_TOL
        )
        inverse = matmul(gaussian.inverse_factor.T, gaussian.inverse_factor)
        deletion, dual = Deletion.of(inverse, together), gaussian.dual
        cavities = group_cavities(
            sites, gaussian, inverse, deletion, lambda: kernel + INTERCEPT_VARIANCE * mask
        )
        residuals = deletion.unexplained(dual[:, None])[:, 0]
        by_part = held_out_parts(kernels, inverse, deletion, dual, residuals)
        guess, evidence = _judge(bounds, cavities, noise, worth)
        sizes = sizes[:, None] * jnp.sqrt(noise)
        return guess, (KernelFit(sizes * dual, sizes * by_part, guess, ratio), evidence)

    blank = jnp.zeros_like(worth)
    start = Guess(jnp.ones((), worth.dtype), Cavities(blank, blank))
    fits, evidence = lax.scan(fit, start, jnp.asarray(_RATIOS, worth.dtype))[1]
    belief = jax.nn.softmax(jnp.where(jnp.isnan(evidence), -jnp.inf, evidence))
    return jax.tree.map(lambda leaf: weighted_sum(belief, jnp.nan_to_num(leaf)), fits)


def fit_in_turn(
    fit_recipe: Callable[..., Member],
    n_recipes: int,
    budget: Budget,
    first: KernelFit,
    bounds: Bounds,
    worth: Array,
) -> Member:
    """Sparse members, each with the noise that the one before has left.

    Only their `weights`, `held_out_parts` and `changes` are rescaled.
    """
    # The variance that the covariates leave, for the measured features and the noise to share.
    total = first.guess.noise * (1 + first.ratio * budget.measured.sum())
    targets = bounds.filled() * (worth > 0)

    def fit(guess: Guess, number: Array) -> tuple[Guess, Member]:
        ratio = jnp.clip(total / guess.noise - 1, *_SPARSE_RATIOS)
        noise = jnp.maximum(total / (1 + ratio), _LEAST_NOISE)
        unexplained = guess.noise + jnp.average(guess.cavities.variance, weights=worth)
        own = budget._replace(
            signal=ratio,
            # Where a few features explain nearly all, wide spikes would only add noise.
            spread=jnp.minimum(unexplained / total, budget.spread),
            covariates=budget.covariates * _COVARIATE_VARIANCE / (noise * ratio),
        )
        seen = bounds.in_units(noise), guess.cavities_in_units(noise)
        # Beside a very small noise, rounding alone would exceed the tolerance.
        member = fit_recipe(number, targets, own, *seen, unit=lax.rsqrt(noise))
        cavities = Cavities(member.held_out_mean, member.held_out_variance)
        assert member.held_out_parts is not None
        return _judge(bounds, cavities, noise, worth)[0], member._replace(
            weights=member.weights * jnp.sqrt(noise),
            held_out_parts=member.held_out_parts * jnp.sqrt(noise),
            changes=member.changes * jnp.sqrt(noise),
        )

    return lax.scan(fit, first.guess, jnp.arange(n_recipes, dtype=jnp.int32))[1]


def _judge(bounds: Bounds, cavities: Cavities, noise: Array, worth: Array) -> tuple[Guess, Array]:
    """From `cavities` in units of the `noise`, a better guess at it, and their log likelihood."""
    mean, variance = cavities.mean * jnp.sqrt(noise), 1 + cavities.variance
    shift, noise = fit_residuals(bounds, mean, variance, worth)
    evidence = matmul(bounds.terms(mean + shift, noise * variance)[0], worth)
    noise = jnp.maximum(noise, _LEAST_NOISE)
    return Guess(noise, Cavities(mean, noise * cavities.variance)), evidence
