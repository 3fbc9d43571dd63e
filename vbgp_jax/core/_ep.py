"""Parallel expectation propagation for a linear GP with a spike-and-slab prior.

The latent function is f = X w + intercept. Each weight's prior is replaced by a Gaussian site
N(w_p; a_p, v_p), and each sample's likelihood by N(f_i; μ_i, 1 / τ_i). Everything then follows from

    B = X diag(v) Xᵀ + b + diag(1 / τ)      r = B⁻¹ (μ - X a)      g = Xᵀ r      h_p = x_pᵀ B⁻¹ x_p

at O(N²P) a pass over the table. Most weights' sites barely move, so in a wide table only an active
set of them is iterated between passes. docs/explanation/spike-slab.md has the rest.
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._censored import Bounds
from vbgp_jax.core._likelihoods import log_cdf_and_ratio
from vbgp_jax.core._linalg import cholesky, diagonal, matmul, solve_lower, weighted_gram

INTERCEPT_VARIANCE = 30.0
_WEIGHT_STEP = 0.5
_SAMPLE_STEP = 0.8
# While one move follows the last, the steps lengthen, up to this many times.
_FASTEST_PACE = 2.0
# Near-duplicate features or samples, updated together, can overshoot for ever. Past this many
# iterations the steps shrink as 1 / iterations, which ends that.
_PATIENCE = 15
_N_ACTIVE = 256
# An active set pays once the table is this many times as wide as the set and the samples together.
_WIDE = 4
# Between passes, the active set settles to this share of the last pass's move, in so many steps.
_SETTLING, _MOST_SETTLING_STEPS = 0.005, 15
_PATIENT_PASSES = 5
_SMALLEST_SITE_PRECISION = 1e-6
# Of 1 - v h, which rounding can push to 0 for a weight that many samples pin down.
_SMALLEST_SLACK = 1e-5


class Problem(NamedTuple):
    """The `features`, (N, P), are 0 outside the `mask`, (N,).

    What is `seen` of f plus unit noise is its sign, (N,), which is ±1, or else its `Bounds`.
    A sample with one of the `weights`, (N,), counts as that many copies.
    """

    features: Array
    seen: Array | Bounds
    mask: Array
    weights: Array | None = None


class Prior(NamedTuple):
    """w_p ~ N(0, slab) with probability inclusion_p, else N(0, spike). Each is (P,)."""

    spike: Array
    slab: Array
    inclusion: Array


class Sites(NamedTuple):
    """a and v, (P,); τμ and τ, (N,). Damping averages them in this form."""

    weight_mean: Array
    weight_variance: Array
    sample_shift: Array
    sample_precision: Array

    def of_weights(self) -> tuple[Array, Array]:
        return self.weight_mean, self.weight_variance

    def with_weights(self, sites: Iterable[Array]) -> Self:
        mean, variance = sites
        return self._replace(weight_mean=mean, weight_variance=variance)


class Gaussian(NamedTuple):
    """The posterior under some sites: L⁻¹ for B = L Lᵀ, r, g, h, and the samples' cavities."""

    inverse_factor: Array
    dual: Array
    gradient: Array
    curvature: Array
    cavity_mean: Array
    cavity_variance: Array


class Cavities(NamedTuple):
    """Of f at each sample, given the others. Both are (N,)."""

    mean: Array
    variance: Array


class _Frozen(NamedTuple):
    """What the intercept and some weights add to the samples' prior: (N, N) and (N,)."""

    kernel: Array
    mean: Array


class _State(NamedTuple):
    """`changes` has a place for each step that may be taken."""

    n_steps: Array
    sites: Sites
    gaussian: Gaussian
    next_sites: Sites
    changes: Array

    @classmethod
    def start(cls, sites: Sites, max_iter: int) -> Self:
        by_weight, by_sample = jnp.zeros_like(sites.weight_mean), jnp.zeros_like(sites.sample_shift)
        square = jnp.zeros(2 * by_sample.shape, by_sample.dtype)
        blank = Gaussian(square, by_sample, by_weight, by_weight, by_sample, by_sample)
        return cls(jnp.int32(0), sites, blank, sites, jnp.full(max_iter, -1, by_sample.dtype))

    @property
    def last_change(self) -> Array:
        return jnp.where(self.n_steps > 0, self.changes[self.n_steps - 1], 1)

    def is_unsettled(self, tol: float | Array, fewest_steps: int) -> Array:
        is_moving = (self.n_steps < fewest_steps) | (self.last_change >= tol)
        return (self.n_steps < len(self.changes)) & is_moving

    def advance(self, sites: Sites, gaussian: Gaussian, next_sites: Sites, change: Array) -> Self:
        changes = jnp.where(jnp.arange(len(self.changes)) == self.n_steps, change, self.changes)
        return type(self)(self.n_steps + 1, sites, gaussian, next_sites, changes)


def propagate(
    problem: Problem,
    prior: Prior,
    max_iter: int,
    tol: float | Array,
    cavities: Cavities | None = None,
) -> tuple[Sites, Gaussian, Array]:
    """Pass over the table until no cavity's score, mean / √(1 + variance), moves by `tol`.

    `Bounds` need a guess at the `cavities`.
    The last result, (max_iter,), is the largest move in each pass; -1 once it has stopped.
    """
    features, prior = problem.features, Prior(*jnp.broadcast_arrays(*prior))
    variance = prior.spike + prior.inclusion * (prior.slab - prior.spike)
    start = Sites(jnp.zeros_like(variance), variance, *_first_sites(problem, cavities))
    if features.shape[1] > _WIDE * (_N_ACTIVE + len(features)):
        end = _iterate_by_active_sets(problem, prior, start, max_iter, tol)
    else:
        end = _iterate(problem, prior, start, _intercept(problem), max_iter, tol)
    return end.sites, end.gaussian, end.changes


def propagate_kernel(
    problem: Problem, kernel: Array, cavities: Cavities, max_iter: int, tol: float
) -> tuple[Sites, Gaussian]:
    """The same for a Gaussian prior, with this `kernel`, (N, N), in place of the features."""
    one = jnp.ones(1, kernel.dtype)
    problem, frozen = problem._replace(features=0 * kernel[:, :1]), _intercept(problem)
    start = Sites(0 * one, one, *_first_sites(problem, cavities))
    frozen = frozen._replace(kernel=frozen.kernel + kernel)
    end = _iterate(problem, Prior(one, one, 0 * one), start, frozen, max_iter, tol)
    return end.sites, end.gaussian


def _first_sites(problem: Problem, cavities: Cavities | None) -> tuple[Array, Array]:
    if isinstance(problem.seen, Bounds):
        assert cavities is not None
        return _sites_for(problem, *cavities)
    precision = jnp.full_like(problem.seen, 0.1)
    return jnp.where(problem.mask, 3 * precision * problem.seen, 0), precision


def _iterate(
    problem: Problem,
    prior: Prior,
    start: Sites,
    frozen: _Frozen,
    max_iter: int,
    tol: float | Array,
    weight_step: float | Array = _WEIGHT_STEP,
    sample_step: float | Array = _SAMPLE_STEP,
    fastest_pace: float = _FASTEST_PACE,
) -> _State:
    """Update all the sites together, with damping."""

    tiny = jnp.finfo(problem.features.dtype).tiny

    def step(carry: tuple[_State, Array, Array]) -> tuple[_State, Array, Array]:
        state, last_move, pace = carry
        sites = state.next_sites
        gaussian = _condition(problem, sites, frozen)
        target = Sites(
            *_match_weights(prior, sites, gaussian), *_match_samples(problem, sites, gaussian)
        )
        move = _scores(gaussian) - _scores(state.gaussian)
        agreement = jnp.sum(move * last_move) / jnp.maximum(jnp.sum(last_move**2), tiny)
        pace = jnp.clip(pace * (1 + jnp.clip(agreement, -1, 1) / 2), 1, fastest_pace)
        decay = _decay(state.n_steps, _PATIENCE, problem.features.dtype)
        steps = weight_step, weight_step, sample_step, sample_step
        rates = [decay * jnp.minimum(pace * own, 1) for own in steps]
        damped = Sites(*map(_step_towards, sites, target, rates))
        state = state.advance(sites, gaussian, damped, jnp.max(jnp.abs(move)))
        return state, move * (state.n_steps > 1), pace

    first = (
        _State.start(start, max_iter),
        jnp.zeros_like(start.sample_shift),
        jnp.ones((), start.sample_shift.dtype),
    )
    return lax.while_loop(lambda carry: carry[0].is_unsettled(tol, 2), step, first)[0]


def _iterate_by_active_sets(
    problem: Problem, prior: Prior, start: Sites, max_iter: int, tol: float | Array
) -> _State:
    """In each pass the active weights and the samples settle, and then the rest take one step."""
    features = problem.features
    # Without a slab no weight will move, so the samples may as well settle in full.
    slack = _SETTLING * jnp.any(prior.inclusion > 0).astype(features.dtype)

    def one_pass(carry: tuple[_State, Array]) -> tuple[_State, Array]:
        state, active = carry
        sites, decay = state.next_sites, _decay(state.n_steps, _PATIENT_PASSES, features.dtype)
        is_frozen = jnp.ones_like(sites.weight_mean).at[active].set(0)
        inactive = (own * is_frozen for own in sites.of_weights())
        settled = _iterate(
            problem._replace(features=features[:, active]),
            Prior(*(own[active] for own in prior)),
            sites.with_weights(own[active] for own in sites.of_weights()),
            _with_weights(_intercept(problem), features, *inactive),
            _MOST_SETTLING_STEPS,
            jnp.maximum(slack * jnp.minimum(state.last_change, 1), tol / 2),
            # The first set is arbitrary, and must get no head start.
            weight_step=decay * _WEIGHT_STEP * (state.n_steps > 0),
            sample_step=decay * _SAMPLE_STEP,
            fastest_pace=1,  # Each pass starts afresh, too briefly to find a safe pace.
        )
        pairs = zip(sites.of_weights(), settled.sites.of_weights(), strict=True)
        sites = settled.sites.with_weights(old.at[active].set(new) for old, new in pairs)
        gaussian = _seen_by(features, settled.gaussian)

        mean, variance = _match_weights(prior, sites, gaussian)
        # A weight matters by how much its slab adds to the samples' variance.
        leverage = (variance - prior.spike) * gaussian.curvature
        active = lax.top_k(leverage.astype(jnp.float32), _N_ACTIVE)[1]
        rates = jnp.full_like(mean, decay).at[active].multiply(_WEIGHT_STEP)
        moved = map(partial(_step_towards, rate=rates), sites.of_weights(), (mean, variance))
        push = mean - sites.weight_mean + (variance - sites.weight_variance) * gaussian.gradient
        change = jnp.maximum(_foreseen_move(features, gaussian, decay * push), settled.last_change)
        return state.advance(sites, gaussian, sites.with_weights(moved), change), active

    first = _State.start(start, max_iter), jnp.arange(_N_ACTIVE, dtype=jnp.int32)
    return lax.while_loop(lambda carry: carry[0].is_unsettled(tol, 1), one_pass, first)[0]


def latent_variance(
    features: Array, mask: Array, site_variance: Array, inverse_factor: Array, rows: Array
) -> Array:
    """One member's posterior variance of f at M new rows, (M,)."""
    weighted = rows * site_variance
    cross = jnp.where(mask[:, None], matmul(features, weighted.T) + INTERCEPT_VARIANCE, 0)
    explained = jnp.sum(matmul(inverse_factor, cross) ** 2, axis=0)
    return jnp.maximum(jnp.sum(weighted * rows, axis=1) + INTERCEPT_VARIANCE - explained, 0)


def sample_kernel(problem: Problem, variance: Array) -> Array:
    return _intercept(problem).kernel + weighted_gram(problem.features, variance)


def _intercept(problem: Problem) -> _Frozen:
    is_real = problem.mask.astype(problem.features.dtype)
    return _Frozen(INTERCEPT_VARIANCE * jnp.outer(is_real, is_real), jnp.zeros_like(is_real))


def _with_weights(frozen: _Frozen, features: Array, mean: Array, variance: Array) -> _Frozen:
    kernel = frozen.kernel + weighted_gram(features, variance)
    return _Frozen(kernel, frozen.mean + matmul(features, mean))


def _condition(problem: Problem, sites: Sites, frozen: _Frozen) -> Gaussian:
    kernel, prior_mean = _with_weights(frozen, problem.features, *sites.of_weights())
    noise = 1 / sites.sample_precision
    factor = cholesky(kernel + jnp.diag(noise))
    inverse_factor = solve_lower(factor, jnp.eye(len(factor), dtype=factor.dtype))
    targets = sites.sample_shift * noise
    dual = matmul(matmul(inverse_factor, targets - prior_mean), inverse_factor)
    # A cavity's variance is 1 / B⁻¹_ii - 1 / τ_i, which cancels for a sample far from the boundary.
    # So it is the variance given the earlier samples, less what the later ones explain.
    given_earlier = diagonal(kernel) - jnp.sum(jnp.tril(factor, -1) ** 2, axis=1)
    pivots = diagonal(factor) ** 2
    later = pivots * jnp.sum(jnp.tril(inverse_factor, -1) ** 2, axis=0)
    return Gaussian(
        inverse_factor,
        dual,
        *_pulls(problem.features, inverse_factor, dual),
        cavity_mean=targets - dual * pivots / (1 + later),
        cavity_variance=jnp.maximum((given_earlier - later * noise) / (1 + later), 0),
    )


def _pulls(features: Array, inverse_factor: Array, dual: Array) -> tuple[Array, Array]:
    """g and h."""
    return matmul(dual, features), jnp.sum(matmul(inverse_factor, features) ** 2, axis=0)


def _seen_by(features: Array, gaussian: Gaussian) -> Gaussian:
    gradient, curvature = _pulls(features, gaussian.inverse_factor, gaussian.dual)
    return gaussian._replace(gradient=gradient, curvature=curvature)


def _foreseen_move(features: Array, gaussian: Gaussian, push: Array) -> Array:
    """Of the cavities' scores, to first order, if the weights are pushed. It saves a last pass."""
    factor = gaussian.inverse_factor
    moves = matmul(matmul(factor, matmul(features, push)), factor) / jnp.sum(factor**2, axis=0)
    return jnp.max(jnp.abs(moves) * lax.rsqrt(1 + gaussian.cavity_variance))


def _decay(n_steps: Array, patience: int, dtype: jnp.dtype) -> Array:
    return patience / jnp.maximum(n_steps, patience).astype(dtype)


def _step_towards(old: Array, new: Array, rate: Array) -> Array:
    return old + rate * (new - old)


def _scores(gaussian: Gaussian) -> Array:
    return gaussian.cavity_mean * lax.rsqrt(1 + gaussian.cavity_variance)


def _match_samples(problem: Problem, sites: Sites, gaussian: Gaussian) -> tuple[Array, Array]:
    """The sites that give each cavity the mean and variance that its exact factor gives it."""
    mean, variance, copies = gaussian.cavity_mean, gaussian.cavity_variance, problem.weights
    if copies is not None:  # One copy's cavity keeps the other copies' share of the site.
        kept = jnp.maximum(1 - 1 / copies, 0) * variance
        narrowing = 1 + kept * sites.sample_precision
        mean, variance = (mean + kept * sites.sample_shift) / narrowing, variance / narrowing
    return _sites_for(problem, mean, variance)


def _sites_for(problem: Problem, mean: Array, variance: Array) -> tuple[Array, Array]:
    seen, copies = problem.seen, problem.weights
    if isinstance(seen, Bounds):
        _, slope, bend = seen.terms(mean, 1 + variance)
    else:
        margin = seen * mean * lax.rsqrt(1 + variance)
        _, ratio = log_cdf_and_ratio(margin)
        slope = seen * ratio * lax.rsqrt(1 + variance)
        bend = jnp.clip(ratio * (margin + ratio), 0, 1)
    precision = jnp.maximum(bend / (1 + variance * (1 - bend)), _SMALLEST_SITE_PRECISION)
    shift = precision * mean + slope * (1 + precision * variance)
    if copies is not None:
        shift, precision = copies * shift, copies * precision
    return jnp.where(problem.mask, shift, 0), precision


def _match_weights(prior: Prior, sites: Sites, gaussian: Gaussian) -> tuple[Array, Array]:
    """The same for the weights."""
    shift, precision = weight_cavity(sites, gaussian.gradient, gaussian.curvature)
    _, mean, variance = tilt(prior, shift, precision)
    # A weight torn between spike and slab asks for a huge or negative site variance. Capping it at
    # the slab's keeps B positive definite, and the mean is still matched.
    variance /= jnp.maximum(1 - precision * variance, variance / prior.slab)
    # Without a slab the site is the prior itself, and matching would only add rounding.
    has_slab = prior.inclusion > 0
    mean = jnp.where(has_slab, mean + variance * (precision * mean - shift), 0)
    return mean, jnp.where(has_slab, variance, prior.spike)


def weight_cavity(sites: Sites, gradient: Array, curvature: Array) -> tuple[Array, Array]:
    """Precision times mean, and precision: finite even for a feature that is 0 throughout."""
    slack = jnp.maximum(1 - sites.weight_variance * curvature, _SMALLEST_SLACK)
    return (curvature * sites.weight_mean + gradient) / slack, curvature / slack


def tilt(prior: Prior, shift: Array, precision: Array) -> tuple[Array, Array, Array]:
    """The inclusion probability, mean and variance of a weight under its cavity times its prior."""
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
