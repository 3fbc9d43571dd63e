"""Parallel expectation propagation for a linear probit GP with a spike-and-slab prior.

The latent function is f = X w + intercept. Each weight's prior is replaced by a Gaussian site
N(w_p; a_p, v_p), and each sample's probit by N(f_i; μ_i, 1 / τ_i). Everything then follows from

    B = X diag(v) Xᵀ + b + diag(1 / τ)      r = B⁻¹ (μ - X a)      g = Xᵀ r      h_p = x_pᵀ B⁻¹ x_p

at O(N²P) an iteration. docs/spike-slab.md has the rest.
"""

from functools import partial
from typing import NamedTuple

import jax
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


class Problem(NamedTuple):
    """Two classes: `features` (N, P), 0 in the padding; `signs` (N,), ±1; `mask` (N,)."""

    features: Array
    signs: Array
    mask: Array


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


class Member(NamedTuple):
    """One fitted prior.

    Attributes
    ----------
    weights, inclusion : (P,)
        The posterior means of the weights, and their probabilities of lying in the slab.
    intercept : ()
    site_variance : (P,)
    inverse_factor : (N, N)
    held_out_mean, held_out_variance : (N,)
        Of each sample's latent value, given the other samples.
    changes : (max_iter,)
        The largest move of a cavity's score in each iteration; -1 once the fit has stopped.
    """

    weights: Array
    inclusion: Array
    intercept: Array
    site_variance: Array
    inverse_factor: Array
    held_out_mean: Array
    held_out_variance: Array
    changes: Array


class _State(NamedTuple):
    n_steps: Array
    sites: Sites
    gaussian: Gaussian
    next_sites: Sites
    changes: Array


def fit_member(
    problem: Problem, prior: Prior, held_out_inclusion: Array | None, max_iter: int, tol: float
) -> Member:
    """Iterate until no cavity's score, mean / √(1 + variance), moves by `tol`.

    `held_out_inclusion`, (N, P), is what `prior.inclusion` would be without each sample.
    """
    features, signs, mask = problem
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
    fixed_kernel = _kernel(problem, start.weight_variance) if prior.inclusion is None else None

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

    held_out_mean = gaussian.cavity_mean
    if prior.inclusion is not None:
        inclusion = _tilt(prior, *_weight_cavity(sites, gaussian.gradient, gaussian.curvature))[0]
        held_out_mean += _selection_effect(features, prior, held_out_inclusion, sites, gaussian)
    return Member(
        weights=sites.weight_mean + sites.weight_variance * gaussian.gradient,
        inclusion=inclusion,
        intercept=INTERCEPT_VARIANCE * jnp.sum(gaussian.dual),
        site_variance=sites.weight_variance,
        inverse_factor=gaussian.inverse_factor,
        held_out_mean=held_out_mean,
        held_out_variance=gaussian.cavity_variance,
        changes=changes,
    )


def latent_variance(
    features: Array, mask: Array, site_variance: Array, inverse_factor: Array, rows: Array
) -> Array:
    """One member's posterior variance of f at M new rows, (M,)."""
    weighted = rows * site_variance
    cross = jnp.where(mask[:, None], matmul(features, weighted.T) + INTERCEPT_VARIANCE, 0)
    explained = jnp.sum(matmul(inverse_factor, cross) ** 2, axis=0)
    return jnp.maximum(jnp.sum(weighted * rows, axis=1) + INTERCEPT_VARIANCE - explained, 0)


def _kernel(problem: Problem, variance: Array) -> Array:
    features, _, mask = problem
    kernel = matmul(features * variance, features.T) + INTERCEPT_VARIANCE
    return jnp.where(mask[:, None] & mask, kernel, 0)


def _condition(problem: Problem, sites: Sites, fixed_kernel: Array | None) -> Gaussian:
    features = problem.features
    kernel = _kernel(problem, sites.weight_variance) if fixed_kernel is None else fixed_kernel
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


def _match_moments(problem: Problem, prior: Prior, sites: Sites, gaussian: Gaussian) -> Sites:
    """The sites that give each cavity the mean and variance that its exact factor gives it."""
    mean, variance = gaussian.cavity_mean, gaussian.cavity_variance
    margin = problem.signs * _scores(gaussian)
    _, ratio = log_cdf_and_ratio(margin)
    slope = problem.signs * ratio * lax.rsqrt(1 + variance)
    bend = jnp.clip(ratio * (margin + ratio), 0, 1)
    precision = jnp.maximum(bend / (1 + variance * (1 - bend)), _SMALLEST_SITE_PRECISION)
    shift = precision * mean + slope * (1 + precision * variance)
    sites = sites._replace(
        sample_shift=jnp.where(problem.mask, shift, 0), sample_precision=precision
    )
    if prior.inclusion is None:
        return sites

    shift, precision = _weight_cavity(sites, gaussian.gradient, gaussian.curvature)
    _, mean, variance = _tilt(prior, shift, precision)
    # A weight torn between spike and slab asks for a huge or negative site variance. Capping it at
    # the slab's keeps B positive definite, and the mean is still matched.
    variance /= jnp.maximum(1 - precision * variance, variance / prior.slab)
    return sites._replace(
        weight_mean=mean + variance * (precision * mean - shift), weight_variance=variance
    )


def _weight_cavity(sites: Sites, gradient: Array, curvature: Array) -> tuple[Array, Array]:
    """Precision times mean, and precision: finite even for a feature that is 0 throughout."""
    slack = jnp.maximum(1 - sites.weight_variance * curvature, _SMALLEST_SLACK)
    return (curvature * sites.weight_mean + gradient) / slack, curvature / slack


def _tilt(prior: Prior, shift: Array, precision: Array) -> tuple[Array, Array, Array]:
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


def _selection_effect(
    features: Array,
    prior: Prior,
    held_out_inclusion: Array | None,
    sites: Sites,
    gaussian: Gaussian,
) -> Array:
    """How each sample's cavity mean moves once the features are selected without that sample.

    A cavity forgets the sample's own site, but keeps the weights' sites that it helped to choose.
    Here g and h are downdated for each sample in turn, and the weights' site means updated once.
    """

    def site_mean(prior: Prior, gradient: Array, curvature: Array) -> Array:
        shift, precision = _weight_cavity(sites, gradient, curvature)
        mean = _tilt(prior, shift, precision)[1]
        return mean + sites.weight_variance * (precision * mean - shift)

    inverse = matmul(gaussian.inverse_factor.T, gaussian.inverse_factor)
    with_all = site_mean(prior, gaussian.gradient, gaussian.curvature)

    def effect(sample: tuple[Array, Array, Array, Array | None]) -> Array:
        solved, own, dual, inclusion = sample
        unexplained = solved / own
        without = site_mean(
            prior._replace(inclusion=inclusion),
            gaussian.gradient - unexplained * dual,
            jnp.maximum(gaussian.curvature - unexplained * solved, 0),
        )
        return jnp.sum(unexplained * (without - with_all))

    samples = matmul(inverse, features), diagonal(inverse), gaussian.dual, held_out_inclusion
    # A CPU gains by keeping one sample's row in its cache.
    return lax.platform_dependent(samples, cpu=partial(lax.map, effect), default=jax.vmap(effect))
