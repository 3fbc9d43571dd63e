"""Parallel expectation propagation for a linear probit GP with a spike-and-slab prior.

The latent function is f = X w + intercept. Each weight's prior is replaced by a Gaussian site
N(w_p; a_p, v_p), and each sample's probit by N(f_i; μ_i, 1 / τ_i). Everything then follows from

    B = X diag(v) Xᵀ + b + diag(1 / τ)      r = B⁻¹ (μ - X a)      g = Xᵀ r      h_p = x_pᵀ B⁻¹ x_p

at O(N²P) an iteration. docs/explanation/spike-slab.md has the rest.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._likelihoods import log_cdf_and_ratio
from vbgp_jax.core._linalg import diagonal, invert_factor, matmul

INTERCEPT_VARIANCE = 30.0
_WEIGHT_STEP = 0.5
_SAMPLE_STEP = 0.8
# Near-duplicate features or samples, updated together, can overshoot for ever. Past this many
# iterations the steps shrink as 1 / iterations, which ends that.
_PATIENCE = 15
_SMALLEST_SITE_PRECISION = 1e-6
# Of 1 - v h, which rounding can push to 0 for a weight that many samples pin down.
_SMALLEST_SLACK = 1e-5


class TwoClasses(NamedTuple):
    """Two classes: `features` (N, P), 0 in the padding; `signs` (N,), ±1; `mask` (N,).

    A sample with one of the `weights`, (N,), counts as that many copies.
    """

    features: Array
    signs: Array
    mask: Array
    weights: Array | None = None


class Prior(NamedTuple):
    """w_p ~ N(0, slab) with probability inclusion_p, else N(0, spike). None means no slab."""

    spike: Array
    slab: Array
    inclusion: Array | None


class Sites(NamedTuple):
    """a and v, (P,); τμ and τ, (N,). Damping averages them in this form."""

    weight_mean: Array
    weight_variance: Array
    sample_shift: Array
    sample_precision: Array


class Gaussian(NamedTuple):
    """The posterior under some sites: L⁻¹ for B = L Lᵀ, r, g, h, and the samples' cavities."""

    inverse_factor: Array
    dual: Array
    gradient: Array
    curvature: Array
    cavity_mean: Array
    cavity_variance: Array


class _State(NamedTuple):
    n_steps: Array
    sites: Sites
    gaussian: Gaussian
    next_sites: Sites
    changes: Array


def propagate(
    problem: TwoClasses, prior: Prior, max_iter: int, tol: float
) -> tuple[Sites, Gaussian, Array]:
    """Iterate until no cavity's score, mean / √(1 + variance), moves by `tol`.

    The last result, (max_iter,), is the largest move in each iteration; -1 once it has stopped.
    """
    features, signs, mask, _ = problem
    dtype = features.dtype
    inclusion = jnp.zeros_like(features[0]) if prior.inclusion is None else prior.inclusion
    precision = jnp.full_like(signs, 0.1)
    start = Sites(
        weight_mean=jnp.zeros_like(inclusion),
        weight_variance=prior.spike + inclusion * (prior.slab - prior.spike),
        sample_shift=jnp.where(mask, 3 * precision * signs, 0),
        sample_precision=precision,
    )
    # Without a slab the weights' sites are exact, so the kernel is built once.
    fixed_kernel = (
        sample_kernel(problem, start.weight_variance) if prior.inclusion is None else None
    )

    def unsettled(state: _State) -> Array:
        last_change = state.changes[jnp.maximum(state.n_steps - 1, 0)]
        return (state.n_steps < max_iter) & ((state.n_steps < 2) | (last_change >= tol))

    def step(state: _State) -> _State:
        sites = state.next_sites
        gaussian = _condition(problem, sites, fixed_kernel)
        change = jnp.max(jnp.abs(_scores(gaussian) - _scores(state.gaussian)))
        target = _match_moments(problem, prior, sites, gaussian)
        decay = _PATIENCE / jnp.maximum(state.n_steps, _PATIENCE).astype(dtype)
        rates = [decay * rate for rate in (_WEIGHT_STEP, _WEIGHT_STEP, _SAMPLE_STEP, _SAMPLE_STEP)]
        damped = Sites(*map(_step_towards, sites, target, rates))
        changes = state.changes.at[state.n_steps].set(change)
        return _State(state.n_steps + 1, sites, gaussian, damped, changes)

    per_sample, per_weight = jnp.zeros_like(signs), jnp.zeros_like(inclusion)
    square = jnp.zeros((len(signs), len(signs)), dtype)
    blank = Gaussian(square, per_sample, per_weight, per_weight, per_sample, per_sample)
    not_run = jnp.full(max_iter, -1, dtype)
    _, sites, gaussian, _, changes = lax.while_loop(
        unsettled, step, _State(jnp.int32(0), start, blank, start, not_run)
    )
    return sites, gaussian, changes


def latent_variance(
    features: Array, mask: Array, site_variance: Array, inverse_factor: Array, rows: Array
) -> Array:
    """One member's posterior variance of f at M new rows, (M,)."""
    weighted = rows * site_variance
    cross = jnp.where(mask[:, None], matmul(features, weighted.T) + INTERCEPT_VARIANCE, 0)
    explained = jnp.sum(matmul(inverse_factor, cross) ** 2, axis=0)
    return jnp.maximum(jnp.sum(weighted * rows, axis=1) + INTERCEPT_VARIANCE - explained, 0)


def sample_kernel(problem: TwoClasses, variance: Array) -> Array:
    features, _, mask, _ = problem
    kernel = matmul(features * variance, features.T) + INTERCEPT_VARIANCE
    return jnp.where(mask[:, None] & mask, kernel, 0)


def _condition(problem: TwoClasses, sites: Sites, fixed_kernel: Array | None) -> Gaussian:
    features = problem.features
    kernel = sample_kernel(problem, sites.weight_variance) if fixed_kernel is None else fixed_kernel
    inverse_factor = invert_factor(kernel + jnp.diag(1 / sites.sample_precision))
    inverse = matmul(inverse_factor.T, inverse_factor)
    targets = sites.sample_shift / sites.sample_precision
    if fixed_kernel is None:
        dual = matmul(inverse, targets - matmul(features, sites.weight_mean))
        curvature = jnp.sum(matmul(inverse_factor, features) ** 2, axis=0)
    else:  # The weights' sites keep a mean of 0.
        dual, curvature = matmul(inverse, targets), jnp.zeros_like(sites.weight_mean)
    return Gaussian(
        inverse_factor=inverse_factor,
        dual=dual,
        gradient=matmul(dual, features),
        curvature=curvature,
        cavity_mean=targets - dual / diagonal(inverse),
        # This is 1 / B⁻¹_ii - 1 / τ_i, without its cancellation for a sample far from the boundary.
        cavity_variance=jnp.maximum(jnp.sum(inverse * kernel, axis=1) / diagonal(inverse), 0),
    )


def _step_towards(old: Array, new: Array, rate: Array) -> Array:
    return old + rate * (new - old)


def _scores(gaussian: Gaussian) -> Array:
    return gaussian.cavity_mean * lax.rsqrt(1 + gaussian.cavity_variance)


def _match_moments(problem: TwoClasses, prior: Prior, sites: Sites, gaussian: Gaussian) -> Sites:
    """The sites that give each cavity the mean and variance that its exact factor gives it."""
    mean, variance, copies = gaussian.cavity_mean, gaussian.cavity_variance, problem.weights
    if copies is not None:  # One copy's cavity keeps the other copies' share of the site.
        kept = jnp.maximum(1 - 1 / copies, 0) * variance
        narrowing = 1 + kept * sites.sample_precision
        mean, variance = (mean + kept * sites.sample_shift) / narrowing, variance / narrowing
    margin = problem.signs * mean * lax.rsqrt(1 + variance)
    _, ratio = log_cdf_and_ratio(margin)
    slope = problem.signs * ratio * lax.rsqrt(1 + variance)
    bend = jnp.clip(ratio * (margin + ratio), 0, 1)
    precision = jnp.maximum(bend / (1 + variance * (1 - bend)), _SMALLEST_SITE_PRECISION)
    shift = precision * mean + slope * (1 + precision * variance)
    if copies is not None:
        shift, precision = copies * shift, copies * precision
    sites = sites._replace(
        sample_shift=jnp.where(problem.mask, shift, 0), sample_precision=precision
    )
    if prior.inclusion is None:
        return sites

    shift, precision = weight_cavity(sites, gaussian.gradient, gaussian.curvature)
    _, mean, variance = tilt(prior, shift, precision)
    # A weight torn between spike and slab asks for a huge or negative site variance. Capping it at
    # the slab's keeps B positive definite, and the mean is still matched.
    variance /= jnp.maximum(1 - precision * variance, variance / prior.slab)
    # Without a slab the site is the prior itself, and matching would only add rounding.
    has_slab = prior.inclusion > 0
    return sites._replace(
        weight_mean=jnp.where(has_slab, mean + variance * (precision * mean - shift), 0),
        weight_variance=jnp.where(has_slab, variance, prior.spike),
    )


def weight_cavity(sites: Sites, gradient: Array, curvature: Array) -> tuple[Array, Array]:
    """Precision times mean, and precision: finite even for a feature that is 0 throughout."""
    slack = jnp.maximum(1 - sites.weight_variance * curvature, _SMALLEST_SLACK)
    return (curvature * sites.weight_mean + gradient) / slack, curvature / slack


def tilt(prior: Prior, shift: Array, precision: Array) -> tuple[Array, Array, Array]:
    """The inclusion probability, mean and variance of a weight under its cavity times its prior."""
    assert prior.inclusion is not None
    narrow, wide = (s / (1 + s * precision) for s in (prior.spike, prior.slab))
    gain = shift**2 * (wide - narrow)
    # The Bayes factor for the spike is kept above 0, so that a prior of 0 gives 0 and not NaN.
    against = jnp.sqrt(narrow * prior.slab / (wide * prior.spike)) * jnp.exp(
        -jnp.minimum(0.5 * gain, 60)
    )
    inclusion = prior.inclusion / (prior.inclusion + (1 - prior.inclusion) * against)
    within = narrow + inclusion * (wide - narrow)
    between = inclusion * (1 - inclusion) * gain * (wide - narrow)
    return inclusion, shift * within, within + between
