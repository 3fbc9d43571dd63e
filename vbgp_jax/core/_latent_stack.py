"""The stacked model of numbers and survival times. docs/explanation/outcomes.md describes it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from vbgp_jax.core._blocks import ColumnParts, Views, learn_features
from vbgp_jax.core._censored import Bounds, fit_residuals, forecast, weighted_median
from vbgp_jax.core._ep import INTERCEPT_VARIANCE, Cavities, Problem, propagate_kernel
from vbgp_jax.core._ep_members import (
    Member,
    Recipe,
    SpikeSlabSettings,
    group_cavities,
    history_of,
    recipe_fitter,
)
from vbgp_jax.core._held_out import Deletion, Samples, same_group
from vbgp_jax.core._linalg import matmul, weighted_sum
from vbgp_jax.core._missing_blocks import add_up, fill_kernel, learn_doubt
from vbgp_jax.core._regression import held_out_parts
from vbgp_jax.core._replicates import independence
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._stacked import (
    SMALLEST_WEIGHT,
    FitDesign,
    StackedSummary,
    join_views,
    share_prior,
    worth_of,
)
from vbgp_jax.core._stacked_posterior import LatentPosterior, predict_stacked
from vbgp_jax.core._stacking import normal_draws, prior_draws


class Blend(NamedTuple):
    """An outcome's members: these `recipes`, and then the `_KERNELS`.

    The sites of exact values are known from the start, so only censored ones need `n_steps`.
    """

    names: tuple[str, ...]
    recipes: tuple[Recipe, ...]
    n_steps: int

    def unclipped_share(self, member_weights: Array) -> Array:
        is_unclipped = np.array(self.names) == "unclipped"
        return jnp.sum(member_weights * is_unclipped) / member_weights.sum()


# Each is a sum of linear kernels on the first three views, with these shares.
_KERNELS = {"linear": (1.0, 0.0, 0.0), "curved": (0.0, 0.75, 0.25)}
FOR_NUMBERS = Blend(
    ("sparse", "screened", "unclipped", *_KERNELS),
    (Recipe("sparse", "ranks"), Recipe("screened", "values"), Recipe("sparse", "unclipped")),
    n_steps=1,
)
# Times are ranked, so none lies far out. Their signal is mostly too weak to screen features by.
FOR_TIMES = Blend(("sparse", *_KERNELS), (Recipe("sparse", "values"),), n_steps=10)

# Of the logarithms of the members' weights, of their common gain, and of each part's gain.
_WEIGHT_SD, _GAIN_SD, _PART_SD = 2.0, 0.3, 0.5
# The measured features' variance over the noise's.
_RATIOS = np.logspace(-1.5, 1.5, 7)
_SPARSE_RATIOS = 0.25, 300.0
# These two are beside a variance of 1 for the outcome.
_COVARIATE_VARIANCE, _LEAST_NOISE = 0.5, 3e-3
_KERNEL_TOL = 0.05
_N_ROUNDS = 3


class _Guess(NamedTuple):
    """What one fit hands to the next, on the outcome's scale."""

    noise: Array
    cavities: Cavities

    def scaled(self, noise: Array) -> Cavities:
        return Cavities(self.cavities.mean * lax.rsqrt(noise), self.cavities.variance / noise)


class _KernelFit(NamedTuple):
    """On the outcome's scale. Each part's kernel, times its row of `duals`, (B, N), is its mean."""

    duals: Array
    held_out_parts: Array
    guess: _Guess
    ratio: Array


def fit_latent_stack(
    blend: Blend,
    values: Array,
    bounds: Bounds,
    mask: Array,
    design: FitDesign,
    n_blocks: int,
    settings: SpikeSlabSettings,
    dtype: str,
) -> tuple[Scaling, LatentPosterior, StackedSummary]:
    """As `fit_stacked`. The summary's `held_out` is a `forecast`."""
    mask &= design.weights > 0
    parts = ColumnParts.of(design.roles, n_blocks + 1)
    unclipped = any(recipe.view == "unclipped" for recipe in blend.recipes)
    scaling, features = learn_features(values, mask, parts, dtype, unclipped=unclipped)
    variances, budget = share_prior(features, parts)
    weights = jnp.where(mask, design.weights / jnp.mean(design.weights, where=mask), 1)
    weights = jnp.maximum(weights, SMALLEST_WEIGHT).astype(dtype)
    bounds = Bounds(jnp.where(mask, bounds.values, 0).astype(dtype), bounds.is_exact | ~mask)
    bounds = bounds.standardised(weights * mask)
    views, targets = features.views, bounds.filled() * mask
    together, worth = same_group(design.groups, mask), worth_of(weights * mask)
    if together is not None:  # Replicates are alike in both their features and their outcome.
        own = jnp.maximum(
            independence(views.ranks, budget.measured + budget.covariates, mask[None], together),
            independence(targets[:, None], jnp.ones(1, dtype), mask[None], together),
        )
        weights, worth = weights * own, worth * own
    samples, mixes = Samples(mask, weights, together), jnp.array([*_KERNELS.values()], dtype)

    grams = lax.map(lambda view: parts.grams(view, features.shares), jnp.stack(views[:3]))
    variances = variances.at[-1].set(1)

    def fit_kernel(mix: Array) -> _KernelFit:
        kernels = weighted_sum(mix, grams) * variances[:, None, None]
        kernels = jax.vmap(fill_kernel, (0, 1, None))(kernels, features.present, mask)
        return _fit_at_any_ratio(kernels, bounds, samples, worth, blend.n_steps)

    dense = lax.map(fit_kernel, mixes)
    fit_recipe = recipe_fitter(blend.recipes, views._asdict(), samples, budget, settings)
    total = dense.guess.noise[0] * (1 + dense.ratio[0] * variances[:-1].sum())

    def fit_sparse(guess: _Guess, number: Array) -> tuple[_Guess, Member]:
        ratio = jnp.clip(total / guess.noise - 1, *_SPARSE_RATIOS)
        noise = jnp.maximum(total / (1 + ratio), _LEAST_NOISE)
        covariates = budget.covariates * _COVARIATE_VARIANCE / (noise * ratio)
        unexplained = guess.noise + jnp.average(guess.cavities.variance, weights=worth)
        spread = jnp.minimum(unexplained / total, 0.5)
        own = budget._replace(signal=ratio, spread=spread, covariates=covariates)
        member = fit_recipe(number, targets, own, bounds.in_units(noise), guess.scaled(noise))
        cavities = Cavities(member.held_out_mean, member.held_out_variance)
        assert member.held_out_parts is not None
        return _judge(bounds, cavities, noise, worth)[0], member._replace(
            weights=member.weights * jnp.sqrt(noise),
            held_out_parts=member.held_out_parts * jnp.sqrt(noise),
        )

    first = jax.tree.map(lambda leaf: leaf[0], dense.guess)
    _, sparse = lax.scan(fit_sparse, first, jnp.arange(len(blend.recipes), dtype=jnp.int32))

    assert sparse.held_out_parts is not None
    held_out = jnp.concatenate([sparse.held_out_parts, dense.held_out_parts])
    member_weights, gains = _stack(held_out, bounds, worth)
    by_part = gains[:, None] * weighted_sum(member_weights, held_out)
    doubt = learn_doubt(by_part[None], features.present.T, weights * mask)
    scores, lacking = jax.vmap(add_up, (2, 0, None, None))(
        by_part[None], features.present, jnp.zeros(1, dtype), doubt
    )
    offset, noise = fit_residuals(bounds, scores[:, 0], jnp.ones_like(worth), worth, lacking)
    noise *= 1 + 4 / worth.sum()

    on_sparse, on_dense = jnp.split(member_weights, [len(blend.recipes)])
    duals = weighted_sum(mixes.T * on_dense, dense.duals) * variances[:, None]
    on_views = {
        name: jnp.sum(matmul(dual, view) * parts.flags, axis=0) * features.shares
        for name, view, dual in zip(Views._fields, views, duals, strict=False)
    }
    for recipe, own in zip(blend.recipes, on_sparse[:, None] * sparse.weights, strict=True):
        on_views[recipe.view] = on_views.get(recipe.view, 0) + own
    view_weights = Views(
        **{name: own[None] * parts.spread(gains) for name, own in on_views.items()}
    )
    curves, slopes, importances = join_views(view_weights, features)
    posterior = LatentPosterior(design.roles, curves, offset[None], doubt, noise, jnp.zeros(()))
    fitted = predict_stacked(posterior, values).mean[:, 0]
    posterior = posterior._replace(median=weighted_median(fitted, design.weights * mask))
    held_out = forecast(offset + scores[:, 0], noise + lacking, posterior.median)
    summary = StackedSummary(member_weights, slopes, importances, held_out, history_of(sparse))
    return scaling, posterior, summary


def _fit_at_any_ratio(
    kernels: Array, bounds: Bounds, samples: Samples, worth: Array, n_steps: int
) -> _KernelFit:
    """The mean over `_RATIOS`, by the held-out likelihood. The `kernels` are (B, N, N)."""
    mask, weights, together = samples

    def fit(guess: _Guess, ratio: Array) -> tuple[_Guess, tuple[_KernelFit, Array]]:
        noise = guess.noise
        sizes = jnp.full(len(kernels), ratio).at[-1].set(_COVARIATE_VARIANCE / noise)
        kernel = weighted_sum(sizes, kernels)
        problem = Problem(kernel, bounds.in_units(noise), mask, weights)
        sites, gaussian = propagate_kernel(
            problem, kernel, guess.scaled(noise), n_steps, _KERNEL_TOL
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
        return guess, (_KernelFit(sizes * dual, sizes * by_part, guess, ratio), evidence)

    blank = jnp.zeros_like(worth)
    start = _Guess(jnp.ones((), worth.dtype), Cavities(blank, blank))
    fits, evidence = lax.scan(fit, start, jnp.asarray(_RATIOS, worth.dtype))[1]
    belief = jax.nn.softmax(jnp.where(jnp.isnan(evidence), -jnp.inf, evidence))
    return jax.tree.map(lambda leaf: weighted_sum(belief, jnp.nan_to_num(leaf)), fits)


def _judge(bounds: Bounds, cavities: Cavities, noise: Array, worth: Array) -> tuple[_Guess, Array]:
    """From `cavities` in units of the `noise`, a better guess at it, and their log likelihood."""
    mean, variance = cavities.mean * jnp.sqrt(noise), 1 + cavities.variance
    shift, noise = fit_residuals(bounds, mean, variance, worth)
    evidence = matmul(bounds.terms(mean + shift, noise * variance)[0], worth)
    noise = jnp.maximum(noise, _LEAST_NOISE)
    return _Guess(noise, Cavities(mean, noise * cavities.variance)), evidence


def _stack(held_out: Array, bounds: Bounds, worth: Array) -> tuple[Array, Array]:
    """The members' weights and the parts' gains, from their `held_out` terms, (members, B, N)."""
    n_members, n_parts, _ = held_out.shape
    mixtures = jnp.asarray(prior_draws([1] * n_members, _GAIN_SD, _WEIGHT_SD), held_out.dtype)
    factors = jnp.asarray(np.exp(_PART_SD * normal_draws(n_parts)), held_out.dtype)

    def improve(_: int, last: tuple[Array, Array]) -> tuple[Array, Array]:
        weights, gains = last
        weights = _posterior_mean(mixtures, weights, matmul(gains, held_out), bounds, worth)
        by_part = weighted_sum(weights, held_out)
        return weights, _posterior_mean(factors, gains, by_part, bounds, worth)

    return lax.fori_loop(0, _N_ROUNDS, improve, (mixtures.mean(axis=0), jnp.ones_like(factors[0])))


def _posterior_mean(
    draws: Array, last: Array, scores: Array, bounds: Bounds, worth: Array
) -> Array:
    """Of the w for which `w @ scores`, plus a constant, is the latent mean, given prior `draws`.

    The log likelihood is taken as quadratic about the `last` w, as it is for exact values.
    """
    mean = matmul(last, scores)
    shift, noise = fit_residuals(bounds, mean, jnp.ones_like(mean), worth)
    _, slopes, bends = bounds.terms(mean + shift, noise)
    precisions = worth * bends / noise
    centred = scores - matmul(scores, precisions / precisions.sum())[:, None]
    moves, curvature = draws - last, matmul(centred * precisions, centred.T)
    pull = matmul(centred, worth * slopes) - matmul(moves, curvature) / 2
    return matmul(jax.nn.softmax(jnp.sum(moves * pull, axis=1)), draws)
