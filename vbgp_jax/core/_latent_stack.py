"""The stacked model of numbers and survival times. docs/explanation/outcomes.md describes it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import gammaincinv

from vbgp_jax.core._blocks import ColumnParts, Views, learn_features
from vbgp_jax.core._censored import Bounds, fit_residuals, forecast, weighted_median
from vbgp_jax.core._ep_members import Recipe, SpikeSlabSettings, history_of, recipe_fitter
from vbgp_jax.core._held_out import Samples, same_group
from vbgp_jax.core._latent_members import KernelFit, fit_at_any_ratio, fit_in_turn
from vbgp_jax.core._linalg import matmul, weighted_sum
from vbgp_jax.core._missing_blocks import add_up, fill_kernel, learn_doubt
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
from vbgp_jax.core._stacking import even_draws, prior_draws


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

# Of the logarithms of the members' weights, and of their common gain.
_WEIGHT_SD, _GAIN_SD = 2.0, 0.3
# Each part's own gain has a gamma prior with a mean of 1. Unlike a log-normal one, it reaches to 0.
_PART_SHAPE = 2.0
_N_ROUNDS = 3
# The noise is widened as if so many numbers had been fitted to the held-out predictions.
_N_FITTED = 5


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
    unclipped = "unclipped" in blend.names
    scaling, features = learn_features(values, mask, parts, dtype, unclipped=unclipped)
    views, (variances, budget) = features.views, share_prior(features, parts)
    weights = jnp.where(mask, design.weights / jnp.mean(design.weights, where=mask), 1)
    weights = jnp.maximum(weights, SMALLEST_WEIGHT).astype(dtype)
    bounds = Bounds(jnp.where(mask, bounds.values, 0).astype(dtype), bounds.is_exact | ~mask)
    bounds = bounds.standardised(weights * mask)
    together, worth = same_group(design.groups, mask), worth_of(weights * mask)
    if together is not None:  # Replicates are alike in both their features and their outcome.
        own = jnp.maximum(
            independence(views.ranks, budget.measured + budget.covariates, mask[None], together),
            independence(bounds.filled()[:, None], jnp.ones(1, dtype), mask[None], together),
        )
        weights, worth = weights * own, worth * own
    samples = Samples(mask, weights, together)

    mixes, variances = jnp.array([*_KERNELS.values()], dtype), variances.at[-1].set(1)
    grams = lax.map(lambda view: parts.grams(view, features.shares), jnp.stack(views[:3]))

    def fit_kernel(mix: Array) -> KernelFit:
        kernels = weighted_sum(mix, grams) * variances[:, None, None]
        kernels = jax.vmap(fill_kernel, (0, 1, None))(kernels, features.present, mask)
        return fit_at_any_ratio(kernels, bounds, samples, worth, blend.n_steps)

    dense = lax.map(fit_kernel, mixes)
    fit_recipe = recipe_fitter(blend.recipes, views._asdict(), samples, budget, settings)
    linear = jax.tree.map(lambda leaf: leaf[0], dense)
    sparse = fit_in_turn(fit_recipe, len(blend.recipes), budget, linear, bounds, worth)

    assert sparse.held_out_parts is not None
    by_member = jnp.concatenate([sparse.held_out_parts, dense.held_out_parts])
    member_weights, gains = _stack(by_member, bounds, worth)
    by_part = gains[:, None] * weighted_sum(member_weights, by_member)
    doubt = learn_doubt(by_part[None], features.present.T, weights * mask)
    scores, lacking = jax.vmap(add_up, (2, 0, None, None))(
        by_part[None], features.present, jnp.zeros(1, dtype), doubt
    )
    offset, noise = fit_residuals(bounds, scores[:, 0], jnp.ones_like(worth), worth, lacking)
    noise *= 1 + _N_FITTED / worth.sum()

    on_sparse, on_dense = jnp.split(member_weights, [len(blend.recipes)])
    duals = weighted_sum(mixes.T * on_dense, dense.duals) * variances[:, None]
    on_views = {
        name: jnp.sum(matmul(dual, view) * parts.flags, axis=0) * features.shares
        for name, view, dual in zip(Views._fields[:3], views[:3], duals, strict=True)
    }
    for recipe, own in zip(blend.recipes, on_sparse[:, None] * sparse.weights, strict=True):
        on_views[recipe.view] = on_views.get(recipe.view, 0) + own
    on_views = {name: own[None] * parts.spread(gains) for name, own in on_views.items()}
    curves, slopes, importances = join_views(Views(**on_views), features)

    posterior = LatentPosterior(design.roles, curves, offset[None], doubt, noise, jnp.zeros(()))
    fitted = predict_stacked(posterior, values).mean[:, 0]
    posterior = posterior._replace(median=weighted_median(fitted, design.weights * mask))
    held_out = forecast(offset + scores[:, 0], noise + lacking, posterior.median)
    # The summary's gain is the one that the typical part has.
    claims = jnp.abs(doubt.covariance.sum(axis=1)) + jnp.finfo(dtype).tiny
    member_weights *= matmul(gains, claims / claims.sum())
    summary = StackedSummary(member_weights, slopes, importances, held_out, history_of(sparse))
    return scaling, posterior, summary


def _stack(held_out: Array, bounds: Bounds, worth: Array) -> tuple[Array, Array]:
    """The members' weights and the parts' gains, from their `held_out` terms, (members, B, N)."""
    n_members, n_parts, _ = held_out.shape
    mixtures = jnp.asarray(prior_draws([1] * n_members, _GAIN_SD, _WEIGHT_SD), held_out.dtype)
    factors = gammaincinv(_PART_SHAPE, even_draws(n_parts)) / _PART_SHAPE
    factors = jnp.asarray(factors, held_out.dtype)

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
