"""The stacked classifier: members of different kinds, joined by their held-out predictions.

docs/explanation/stacked.md describes the model.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core import _stacking as stacking
from vbgp_jax.core._blocks import ColumnParts, Features, Views, learn_features
from vbgp_jax.core._curves import Curves
from vbgp_jax.core._ep_members import (
    Budget,
    Recipe,
    SpikeSlabHistory,
    SpikeSlabSettings,
    fit_members,
    history_of,
)
from vbgp_jax.core._held_out import Samples, same_group
from vbgp_jax.core._linalg import matmul, weighted_sum
from vbgp_jax.core._missing_blocks import fill_kernel, learn_doubt
from vbgp_jax.core._regression import Regression, regress_at_any_noise
from vbgp_jax.core._replicates import independence
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._stacked_posterior import StackedPosterior

RECIPES = Recipe("sparse", "ranks"), Recipe("screened", "values")
# Each is a linear kernel on one view.
KERNELS = {"linear": "ranks", "curved": "squared_ranks"}
STACKED_MEMBERS = (*(recipe.prior for recipe in RECIPES), *KERNELS)
# Of the members' weights, before the data. A signal is less often curved than straight.
_CLAIMS = 1, 1, 1, 2 / 3

# A block with 1,000 times as many features gets 10 times as much of the prior.
_SIZE_POWER = 1 / 3
# Of the covariates' kernel, beside 1 for the blocks' kernels together.
_COVARIATE_VARIANCE = 4.0
_LARGEST_FLOOR = 0.5
SMALLEST_WEIGHT = 1e-6


class FitDesign(NamedTuple):
    """What a fit is told besides values and labels.

    Attributes
    ----------
    roles : (P,) int
        Each column's block. The covariates have the number after the last, and -1 is unused.
    weights : (N,)
        Only their ratios count, and a sample of weight 0 is left out.
    groups : (N,) int, or None
    """

    roles: Array
    weights: Array
    groups: Array | None


class StackedSummary(NamedTuple):
    """What describes a fit, and is not needed to predict.

    Attributes
    ----------
    member_weights : (members,)
        They add up to the gain.
    slopes : (K, P)
        Of each curve's best straight line, in the scaled value.
    importances : (P,)
    held_out : (N, classes)
        Probabilities, or what stands for them.
    """

    member_weights: Array
    slopes: Array
    importances: Array
    held_out: Array
    history: SpikeSlabHistory


def fit_stacked(
    values: Array,
    labels: Array,
    mask: Array,
    design: FitDesign,
    n_blocks: int,
    settings: SpikeSlabSettings,
    dtype: str,
) -> tuple[Scaling, StackedPosterior, StackedSummary]:
    """Fit unscaled float64 `values`, (N, P). All but the scaling is done in `dtype`."""
    mask &= design.weights > 0
    parts = ColumnParts.of(design.roles, n_blocks + 1)
    scaling, features = learn_features(values, mask, parts, dtype)
    views = features.views
    is_class = (labels == jnp.arange(settings.n_classes, dtype=labels.dtype)[:, None]) & mask
    weights, log_class_weights = _split_weights(design.weights, is_class, dtype)
    variances, budget = share_prior(features, parts)
    together, counts = same_group(design.groups, mask), weights * mask
    worth = worth_of(counts)
    if together is not None:
        own = independence(views.ranks, budget.measured + budget.covariates, is_class, together)
        # The odds are still those of the samples' mix of classes.
        flags = is_class.astype(dtype)
        log_class_weights += jnp.log(matmul(flags, counts) / matmul(flags, counts * own))
        weights, counts, worth = weights * own, counts * own, worth * own
    samples = Samples(mask, weights, together)
    base_rates = matmul(is_class.astype(dtype), counts) / counts.sum()
    prior_odds = stacking.log_odds(jnp.log(base_rates))
    rates = base_rates[-len(prior_odds) :, None]

    members = fit_members(RECIPES, views._asdict(), is_class, samples, budget, settings)
    targets = 2 * (is_class[-len(rates) :] - rates) * mask
    kernel_views = _kernel_views(views, parts)
    floor = _noise_floor(features, parts, variances)

    def regress_on(view: Array) -> Regression:
        kernels = parts.grams(view, features.shares) * variances[:, None, None]
        kernels = jax.vmap(fill_kernel, (0, 1, None))(kernels, features.present, mask)
        return regress_at_any_noise(kernels, targets, samples, floor)

    regressions = lax.map(regress_on, kernel_views)

    scores: stacking.Scores = jax.tree.map(
        lambda *kinds: jnp.concatenate(kinds),
        stacking.probit_scores(members, rates, counts),
        stacking.regression_scores(regressions, targets, rates, counts),
    )
    member_weights = stacking.stack_weights(scores.held_out, _CLAIMS, prior_odds, is_class, worth)
    joined = [
        weighted_sum(member_weights, own)
        for own in (scores.held_out, scores.by_part, scores.offset)
    ]
    mixing, shift = stacking.tell_apart(joined[0], is_class, counts)
    held_out, by_part, offset = (weighted_sum(mixing, own) for own in joined)

    maps = mixing * (member_weights[:, None] * scores.slope)[:, None]
    on_kernels = matmul(regressions.dual, kernel_views) * features.shares * parts.spread(variances)
    coefficients = jnp.concatenate([members.weights.swapaxes(0, 1), on_kernels])
    view_weights = _by_view(matmul(maps, coefficients), parts)
    curves, slopes, importances = join_views(view_weights, features)
    posterior = StackedPosterior(
        design.roles,
        curves,
        offset=prior_odds + shift + offset,
        class_shift=stacking.log_odds(log_class_weights),
        doubt=learn_doubt(by_part, features.present.T, counts),
    )

    held_out += (prior_odds + shift + posterior.class_shift)[:, None]
    held_out = stacking.probabilities(held_out)
    summary = StackedSummary(member_weights, slopes, importances, held_out, history_of(members))
    return scaling, posterior, summary


def worth_of(counts: Array) -> Array:
    """Unequal weights are worth fewer samples than they add up to."""
    return counts * (counts.sum() / jnp.sum(counts**2))


def _split_weights(weights: Array, is_class: Array, dtype: str) -> tuple[Array, Array]:
    """The weights within each class, with a mean of 1, and the log of each class's mean weight.

    Weighing a class changes little in a fit that separates the classes, so it shifts the odds.
    """
    flags = is_class.astype(weights.dtype)
    means = matmul(flags, weights) / flags.sum(axis=1)
    within = jnp.where(is_class.any(axis=0), weights / matmul(means, flags), 1)
    return jnp.maximum(within, SMALLEST_WEIGHT).astype(dtype), jnp.log(means).astype(dtype)


def share_prior(features: Features, parts: ColumnParts) -> tuple[Array, Budget]:
    """The variance of each part's kernel, (B,), and the same shares for the members that use EP."""
    shares = features.shares
    claims = parts.sums((shares > 0).astype(shares.dtype)).at[-1].set(0) ** _SIZE_POWER
    claims /= jnp.maximum(claims.sum(), 1)
    budget = Budget(
        shares * parts.spread(claims), shares * parts.flags[-1], parts.flags.astype(shares.dtype)
    )
    return claims.at[-1].set(_COVARIATE_VARIANCE), budget


def _kernel_views(views: Views, parts: ColumnParts) -> Array:
    """For each of `KERNELS`, (N, P). All of them see the covariates' ranks."""
    own = jnp.stack([getattr(views, name) for name in KERNELS.values()])
    return jnp.where(parts.flags[-1], views.ranks, own)


def _noise_floor(features: Features, parts: ColumnParts, variances: Array) -> Array:
    """With about as many features as samples, a linear kernel is nearly singular. One direction
    then decides all held-out residuals, and they can favour a wild fit by luck.
    """
    widths = parts.sums((features.shares > 0).astype(variances.dtype))
    crowding = jnp.minimum(
        features.present.sum(axis=0, dtype=widths.dtype) / jnp.maximum(widths, 1), 1
    )
    return _LARGEST_FLOOR * matmul(variances[:-1], crowding[:-1] ** 2)


def _by_view(weights: Array, parts: ColumnParts) -> Views:
    """The weights of each view, (K, P), from those of each member."""
    names = [*(recipe.view for recipe in RECIPES), *KERNELS.values()]
    values, ranks, squares = (
        sum(own for name, own in zip(names, weights, strict=True) if name == view)
        for view in Views._fields[:3]
    )
    of_covariates = squares * parts.flags[-1]
    return Views(jnp.asarray(values), ranks + of_covariates, squares - of_covariates)


def join_views(weights: Views, features: Features) -> tuple[Curves, Array, Array]:
    """From the views' weights, (K, P): the curves, and a summary's slopes and importances."""
    views = features.views
    each_weight, each_view, each_height = map(jax.tree.leaves, (weights, views, features.heights))
    heights = sum(w[:, None] * h for w, h in zip(each_weight, each_height, strict=True))
    products = [jnp.sum(view * views.values, axis=0) for view in each_view]
    total = sum(w * product for w, product in zip(each_weight, products, strict=True))
    slopes = total / jnp.where(products[0] > 0, products[0], 1)
    importances = jnp.linalg.norm(slopes, axis=0) * jnp.linalg.norm(views.values, axis=0)
    return Curves(features.knots, jnp.asarray(heights)), slopes, importances
