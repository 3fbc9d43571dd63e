"""Members that are fitted by EP: their priors, and their predictions of held-out samples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._censored import Bounds
from vbgp_jax.core._ep import (
    INTERCEPT_VARIANCE,
    Cavities,
    Gaussian,
    Prior,
    Problem,
    Sites,
    propagate,
    sample_kernel,
    tilt,
    weight_cavity,
)
from vbgp_jax.core._ep_screening import sample_metric, screen
from vbgp_jax.core._held_out import Deletion, Samples
from vbgp_jax.core._linalg import matmul

# The prior variance of the latent function. A sparse member gives half of it to its spike.
_SIGNAL_VARIANCE = 30.0
# With few features, that half would make the spike as wide as the slab.
_WIDEST_SPIKE = 0.03
_LARGEST_FLAT_INCLUSION = 0.5
# The screening discounts the covariates nearly in full.
_COVARIATE_DISCOUNT = 10.0


@dataclass(frozen=True, kw_only=True)
class SpikeSlabSettings:
    """The settings of `fit_spike_slab`.

    Parameters
    ----------
    n_classes : int
        The number of classes.
    n_relevant, max_iter, tol
        As for `~vbgp_jax.SpikeSlabClassifier`.
    """

    n_classes: int = 2
    n_relevant: float = 15.0
    max_iter: int = 200
    tol: float = 1e-3


class SpikeSlabHistory(NamedTuple):
    """How a fit went. Each field has shape (latent functions, members, max_iter).

    Attributes
    ----------
    ran : bool
    change : float
        The largest move of a sample's cavity score; 0 where the iteration did not run.
    """

    ran: Array
    change: Array


class Recipe(NamedTuple):
    """A member: its kind of prior, and the name of the form in which it sees the features."""

    prior: Literal["sparse", "screened", "dense"]
    view: str = "values"


class Budget(NamedTuple):
    """How the prior is shared out.

    Attributes
    ----------
    measured, covariates : (P,)
        Each feature's share among its kind, and 0 if it is of the other kind or constant.
    parts : (B, P)
        1 for the features of each part of the table, if held-out means are wanted by part.
    signal, spread : ()
        The prior variance of what the measured features add, beside 1 for the noise, and the share
        of it that a sparse member spreads over its spikes.
    """

    measured: Array
    covariates: Array | float = 0.0
    parts: Array | None = None
    signal: Array | float = _SIGNAL_VARIANCE
    spread: Array | float = 0.5


class Member(NamedTuple):
    """One fitted prior.

    Attributes
    ----------
    weights : (P,)
        The posterior means of the weights.
    intercept : ()
    site_variance : (P,)
    inverse_factor : (N, N)
    held_out_mean, held_out_variance : (N,)
        Of each sample's latent value, given the samples outside its group.
    held_out_parts : (B, N) or None
        What each part of the table adds to that mean.
    changes : (max_iter,)
        The largest move of a cavity's score in each iteration; -1 once the fit has stopped.
    """

    weights: Array
    intercept: Array
    site_variance: Array
    inverse_factor: Array
    held_out_mean: Array
    held_out_variance: Array
    held_out_parts: Array | None
    changes: Array


def fit_members(
    recipes: Sequence[Recipe],
    views: Mapping[str, Array],
    is_class: Array,
    samples: Samples,
    budget: Budget,
    settings: SpikeSlabSettings,
) -> Member:
    """Every recipe for each class against the rest, with the leading axes (K, recipes).

    `views` are (N, P) and `is_class` is (classes, N).
    """
    fit = recipe_fitter(recipes, views, samples, budget, settings)

    def fit_against_rest(signs: Array) -> Member:
        # One loop for all, so that EP is compiled once.
        numbers = jnp.arange(len(recipes), dtype=jnp.int32)
        return lax.map(lambda number: fit(number, signs, budget), numbers)

    # Classes take turns, so that memory holds the N x P work of only one.
    signs = against_rest(is_class, samples.mask)
    return lax.map(fit_against_rest, signs.astype(budget.measured.dtype))


def recipe_fitter(
    recipes: Sequence[Recipe],
    views: Mapping[str, Array],
    samples: Samples,
    budget: Budget,
    settings: SpikeSlabSettings,
) -> Callable[..., Member]:
    """A function that fits the recipe of a given number. It may be given a rescaled budget."""
    mask, weights, together = samples
    discount = budget.measured + _COVARIATE_DISCOUNT * budget.covariates
    metrics = {
        recipe.view: sample_metric(views[recipe.view], samples, discount)
        for recipe in recipes
        if recipe.prior == "screened"
    }

    def fit(
        number: Array,
        targets: Array,
        budget: Budget,
        bounds: Bounds | None = None,
        cavities: Cavities | None = None,
        unit: Array | float = 1.0,
    ) -> Member:
        """The `targets` are the signs, or else what the screening sees in place of the `bounds`.

        The tolerance is in this `unit`.
        """
        sparse, dense = _priors(budget, settings.n_relevant)

        def ingredients(recipe: Recipe) -> tuple[Array, Prior, Array]:
            features, prior = views[recipe.view], dense if recipe.prior == "dense" else sparse
            if recipe.prior != "screened":
                return features, prior, jnp.broadcast_to(prior.inclusion, features.shape)
            inclusion, held_out = screen(features, targets, metrics[recipe.view], sparse.inclusion)
            return features, prior._replace(inclusion=inclusion), held_out

        choices = [partial(ingredients, recipe) for recipe in recipes]
        features, prior, held_out = lax.switch(number, choices)
        problem = Problem(features, targets if bounds is None else bounds, mask, weights)
        limits = settings.max_iter, settings.tol * unit
        return fit_member(problem, prior, held_out, *limits, together, budget.parts, cavities)

    return fit


def against_rest(is_class: Array, mask: Array) -> Array:
    """The signs of each class against the rest, (K, N). Of two classes, only the second has any."""
    return (2 * (is_class[1:] if len(is_class) == 2 else is_class) - 1) * mask


def history_of(members: Member) -> SpikeSlabHistory:
    return SpikeSlabHistory(~(members.changes < 0), jnp.maximum(members.changes, 0))


def _priors(budget: Budget, n_relevant: float) -> tuple[Prior, Prior]:
    """The sparse prior and the dense one. A covariate's is broad in both, and has no slab."""
    shares, signal, broad = budget.measured, budget.signal, budget.signal * budget.covariates
    n_measured = jnp.maximum(jnp.sum(shares > 0, dtype=shares.dtype), 1)
    expected = jnp.minimum(n_relevant, n_measured / 2)
    excess = signal * (1 - budget.spread) / expected
    spike = jnp.minimum(signal * budget.spread * shares, _WIDEST_SPIKE * excess) + broad
    spike = jnp.where(spike > 0, spike, excess)  # Any will do for a feature that is 0 throughout.
    inclusion = jnp.minimum(expected * shares, _LARGEST_FLAT_INCLUSION)
    dense = signal * shares + broad
    dense = jnp.where(dense > 0, dense, excess)
    return Prior(spike, spike + excess, inclusion), Prior(dense, dense, jnp.zeros_like(dense))


def fit_member(
    problem: Problem,
    prior: Prior,
    held_out_inclusion: Array,
    max_iter: int,
    tol: float | Array,
    together: Array | None = None,
    parts: Array | None = None,
    cavities: Cavities | None = None,
) -> Member:
    """`held_out_inclusion`, (N, P), is what `prior.inclusion` would be without each sample's group.

    A cavity forgets the sample's own site, but keeps the weights' sites that it helped to choose.
    So g and h are downdated for each group in turn, and the weights' site means updated once.
    """
    sites, gaussian, changes = propagate(problem, prior, max_iter, tol, cavities)
    features, dual = problem.features, gaussian.dual[:, None]
    inverse = matmul(gaussian.inverse_factor.T, gaussian.inverse_factor)
    deletion = Deletion.of(inverse, together)
    kernel = partial(sample_kernel, problem, sites.weight_variance)
    mean, variance = group_cavities(sites, gaussian, inverse, deletion, kernel)

    solved = matmul(inverse, features)
    unexplained = deletion.unexplained(solved)
    gradients = gaussian.gradient - deletion.group_sums(unexplained * dual)
    curvatures = jnp.maximum(gaussian.curvature - deletion.group_sums(unexplained * solved), 0)
    without = _site_mean(prior._replace(inclusion=held_out_inclusion), sites, gradients, curvatures)
    moves = without - _site_mean(prior, sites, gaussian.gradient, gaussian.curvature)
    mean += jnp.sum(unexplained * moves, axis=1)
    terms = features * (sites.weight_mean + sites.weight_variance * gradients) + unexplained * moves
    return Member(
        weights=sites.weight_mean + sites.weight_variance * gaussian.gradient,
        intercept=INTERCEPT_VARIANCE * jnp.sum(dual),
        site_variance=sites.weight_variance,
        inverse_factor=gaussian.inverse_factor,
        held_out_mean=mean,
        held_out_variance=variance,
        held_out_parts=None if parts is None else lax.map(partial(matmul, terms), parts),
        changes=changes,
    )


def group_cavities(
    sites: Sites,
    gaussian: Gaussian,
    inverse: Array,
    deletion: Deletion,
    kernel: Callable[[], Array],
) -> Cavities:
    """Without each sample's whole group. Only groups need the samples' prior `kernel`."""
    if deletion.together is None:
        return Cavities(gaussian.cavity_mean, gaussian.cavity_variance)
    residuals = deletion.unexplained(gaussian.dual[:, None])[:, 0]
    variance = jnp.maximum(jnp.sum(deletion.blocks * matmul(kernel(), inverse), axis=1), 0)
    return Cavities(sites.sample_shift / sites.sample_precision - residuals, variance)


def _site_mean(prior: Prior, sites: Sites, gradient: Array, curvature: Array) -> Array:
    shift, precision = weight_cavity(sites, gradient, curvature)
    mean = tilt(prior, shift, precision)[1]
    matched = mean + sites.weight_variance * (precision * mean - shift)
    return jnp.where(prior.inclusion > 0, matched, 0)
