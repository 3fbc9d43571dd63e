"""The stacked classifier: members of different kinds, joined by their held-out predictions.

Its log odds are an offset plus a term for each part of the table. docs/stacked.md has the model.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

from vbgp_jax.core._blocks import Parts, centred_ranks, scale_blocks, scaled_values, sort_keys
from vbgp_jax.core._ep_members import (
    Budget,
    Member,
    Recipe,
    Samples,
    SpikeSlabHistory,
    SpikeSlabSettings,
    fit_members,
    history_of,
)
from vbgp_jax.core._held_out import same_group
from vbgp_jax.core._linalg import matmul
from vbgp_jax.core._regression import Kernel, Regression, linear, radial, regress_at_any_noise
from vbgp_jax.core._scaling import Scaling
from vbgp_jax.core._stacking import Doubt, add_up, class_scores, learn_doubt, stack_weights
from vbgp_jax.core._vb import Prediction

RECIPES = Recipe("sparse", "ranks"), Recipe("screened", "values")
KERNELS: tuple[Kernel, ...] = linear, radial
MEMBERS = (*(recipe.prior for recipe in RECIPES), *(kernel.__name__ for kernel in KERNELS))

# These bring a probit's scores, and those of a regression on ±1, near to log odds.
_PROBIT_SLOPE, _TWO_CLASS_SLOPE, _MANY_CLASS_SLOPE = 1.9, 4.0, 3.0
# Of the covariates' kernel, beside 1 for the blocks' kernels together.
_COVARIATE_VARIANCE = 4.0
_SMALLEST_WEIGHT = 1e-6


class Design(NamedTuple):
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


class StackedPosterior(NamedTuple):
    """A fit with K log odds, which is one for two classes, and B parts.

    Attributes
    ----------
    roles, rank_scale : (P,)
    value_weights, rank_weights : (K, P)
        The linear members together: the weights of the scaled values, and of the ranks.
    radial_dual : (K, B, N)
    keys, ranks : (N, P)
        Of the training samples, for the ranks and the distances of new ones.
    shares : (P,)
        Each feature's part in the distances within its block.
    offset, class_shift : (K,)
        The second is what the samples' weights add to the log odds.
    """

    roles: Array
    rank_scale: Array
    value_weights: Array
    rank_weights: Array
    radial_dual: Array
    keys: Array
    ranks: Array
    shares: Array
    offset: Array
    class_shift: Array
    doubt: Doubt


class StackedSummary(NamedTuple):
    """What describes a fit, and is not needed to predict.

    Attributes
    ----------
    member_weights : (members,)
        They add up to the gain.
    effects : (K, P)
        The mean slope of the log odds in each scaled value.
    importances : (P,)
    held_out : (N, classes)
        Probabilities.
    """

    member_weights: Array
    effects: Array
    importances: Array
    held_out: Array
    history: SpikeSlabHistory


class _Scores(NamedTuple):
    """Members' log odds about the base rate: `held_out`, (.., K, N), `by_part`, (.., K, B, N).

    A new sample's is `slope` times the member's sum over features, plus `offset`, both (.., K).
    """

    held_out: Array
    by_part: Array
    slope: Array
    offset: Array


def fit_stacked(
    values: Array,
    labels: Array,
    mask: Array,
    design: Design,
    n_blocks: int,
    settings: SpikeSlabSettings,
    dtype: str,
) -> tuple[Scaling, StackedPosterior, StackedSummary]:
    """Fit unscaled float64 `values`, (N, P). All but the scaling is done in `dtype`."""
    mask &= design.weights > 0
    parts = Parts.of(design.roles, n_blocks + 1)
    values = jnp.where(mask[:, None], values, jnp.nan)
    present = parts.present(values) & mask[:, None]
    scaling = scale_blocks(values, parts, present)
    scaled, keys = scaled_values(scaling, values).astype(dtype), sort_keys(scaling, values, dtype)
    ranks = centred_ranks(keys, keys)
    rank_scale, shares = _measure_ranks(ranks, parts, present)
    ranks *= rank_scale

    is_class = (labels == jnp.arange(settings.n_classes, dtype=labels.dtype)[:, None]) & mask
    weights, log_class_weights = _split_weights(design.weights, is_class, dtype)
    samples, counts = Samples(mask, weights, same_group(design.groups, mask)), weights * mask
    base_rates = matmul(is_class.astype(dtype), counts) / counts.sum()
    n_latents = 1 if settings.n_classes == 2 else settings.n_classes
    rates, targets = base_rates[-n_latents:, None], is_class[-n_latents:].astype(dtype)

    is_block = jnp.arange(n_blocks + 1) < n_blocks
    n_live = jnp.maximum(jnp.sum(is_block & (parts.sums(shares) > 0), dtype=dtype), 1)
    variances = jnp.where(is_block, 1 / n_live, _COVARIATE_VARIANCE)
    budget = Budget(
        shares * ~parts.flags[-1] / n_live, shares * parts.flags[-1], parts.flags.astype(dtype)
    )
    views = {"values": scaled, "ranks": ranks}
    members = fit_members(RECIPES, views, is_class, samples, budget, settings)

    products, squares = _products(ranks, ranks, parts, shares)
    kernels = jnp.stack([kernel(products, squares, squares) for kernel in KERNELS])
    kernels = jnp.where(is_block[:, None, None], kernels, products) * variances[:, None, None]
    kernels *= present.T[:, :, None] & present.T[:, None]
    centred = 2 * (targets - rates) * mask
    regressions = lax.map(lambda own: regress_at_any_noise(own, centred, samples), kernels)

    scores: _Scores = jax.tree.map(
        lambda *kinds: jnp.concatenate(kinds),
        _probit_scores(members, rates, counts),
        _regression_scores(regressions, centred, rates, counts),
    )
    prior_odds = _log_odds(jnp.log(base_rates))
    member_weights = stack_weights(scores.held_out, prior_odds, is_class, counts)

    factors = dict(zip(MEMBERS, (member_weights[:, None] * scores.slope)[..., None], strict=True))
    duals = dict(zip(MEMBERS[len(RECIPES) :], regressions.dual, strict=True))
    straight, curved = (factors[name] * duals[name] for name in ("linear", "radial"))
    linear_weights = {name: jnp.zeros_like(members.weights[:, 0]) for name in views}
    for number, recipe in enumerate(RECIPES):
        linear_weights[recipe.view] += factors[recipe.prior] * members.weights[:, number]
    # The covariates are linear in the radial member too.
    dual_slopes = matmul(straight, ranks) + matmul(curved, ranks) * parts.flags[-1]
    by_part = jnp.tensordot(member_weights, scores.by_part, 1, precision="highest")
    posterior = StackedPosterior(
        roles=design.roles,
        rank_scale=rank_scale,
        value_weights=linear_weights["values"],
        rank_weights=linear_weights["ranks"] + dual_slopes * shares * parts.spread(variances),
        radial_dual=curved[:, None] * (present.T * (is_block * variances)[:, None]),
        keys=keys,
        ranks=ranks,
        shares=shares,
        offset=prior_odds + matmul(member_weights, scores.offset),
        class_shift=_log_odds(log_class_weights),
        doubt=learn_doubt(by_part, present.T, counts),
    )

    held_out = jnp.tensordot(member_weights, scores.held_out, 1, precision="highest")
    held_out += (prior_odds + posterior.class_shift)[:, None]
    effects = _effects(posterior, scaled, radial(products, squares, squares), parts, present)
    summary = StackedSummary(
        member_weights=member_weights,
        effects=effects,
        importances=jnp.linalg.norm(effects, axis=0) * jnp.linalg.norm(scaled, axis=0),
        held_out=jax.nn.softmax(class_scores(held_out), axis=0).T,
        history=history_of(members),
    )
    return scaling, posterior, summary


def predict_stacked(scaling: Scaling, posterior: StackedPosterior, rows: Array) -> Prediction:
    """For unscaled `rows`, in their dtype. The mean is the log odds, and the variance, (M,), is
    that of the blocks which a row lacks.
    """
    # A key must be rounded as in training, or equal values would no longer tie.
    keys = sort_keys(scaling, rows, posterior.keys.dtype.name)
    counts = centred_ranks(keys, posterior.keys).astype(rows.dtype)
    posterior = jax.tree.map(
        lambda leaf: leaf.astype(rows.dtype) if leaf.dtype.kind == "f" else leaf, posterior
    )
    parts = Parts.of(posterior.roles, posterior.radial_dual.shape[1])
    scaled, ranks = scaled_values(scaling, rows), counts * posterior.rank_scale

    def linear_terms(weights: tuple[Array, Array]) -> Array:
        return parts.sums(scaled * weights[0] + ranks * weights[1])

    terms = lax.map(linear_terms, (posterior.value_weights, posterior.rank_weights))
    products, squares = _products(ranks, posterior.ranks, parts, posterior.shares)
    kernels = radial(products, squares, parts.sums(posterior.ranks**2 * posterior.shares).T)
    terms += jnp.einsum("bmn,kbn->kmb", kernels, posterior.radial_dual, precision="highest")
    odds, variance = jax.vmap(add_up, in_axes=(1, 0, None, None))(
        terms, parts.present(rows), posterior.offset, posterior.doubt
    )
    odds += posterior.class_shift
    return Prediction(odds, variance, jax.nn.softmax(class_scores(odds.T), axis=0).T)


def _measure_ranks(ranks: Array, parts: Parts, present: Array) -> tuple[Array, Array]:
    """What brings each block's ranks, and each covariate's, to a mean square of 1, and each
    feature's share of its part.
    """
    n_rows = parts.spread(jnp.sum(present, axis=0, dtype=ranks.dtype))
    squares = jnp.sum(ranks**2, axis=0) / jnp.maximum(n_rows, 1)
    varies = (squares > 0).astype(ranks.dtype)
    shares = varies / jnp.maximum(parts.spread(parts.sums(varies)), 1)
    typical = jnp.where(parts.flags[-1], squares, parts.spread(parts.sums(squares * shares)))
    return jnp.where(squares > 0, lax.rsqrt(typical), 0), shares


def _split_weights(weights: Array, is_class: Array, dtype: str) -> tuple[Array, Array]:
    """The weights within each class, with a mean of 1, and the log of each class's mean weight.

    Weighing a class changes little in a fit that separates the classes, so it shifts the odds.
    """
    flags = is_class.astype(weights.dtype)
    means = matmul(flags, weights) / flags.sum(axis=1)
    within = jnp.where(is_class.any(axis=0), weights / matmul(means, flags), 1)
    return jnp.maximum(within, _SMALLEST_WEIGHT).astype(dtype), jnp.log(means).astype(dtype)


def _log_odds(log_rates: Array) -> Array:
    return log_rates[1:] - log_rates[0] if len(log_rates) == 2 else log_rates


def _products(rows: Array, training: Array, parts: Parts, shares: Array) -> tuple[Array, Array]:
    """For each part, the rows' mean products with the training rows, and with themselves."""
    products = lax.map(lambda flags: matmul(rows * (flags * shares), training.T), parts.flags)
    return products, parts.sums(rows**2 * shares).T


def _probit_scores(members: Member, rates: Array, counts: Array) -> _Scores:
    members = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), members)
    assert members.held_out_parts is not None
    slope = _PROBIT_SLOPE * lax.rsqrt(1 + matmul(members.held_out_variance, counts) / counts.sum())
    base = _PROBIT_SLOPE * ndtri(rates)
    return _Scores(
        held_out=slope[..., None] * members.held_out_mean - base,
        by_part=slope[..., None, None] * members.held_out_parts,
        slope=slope,
        offset=slope * members.intercept - base[:, 0],
    )


def _regression_scores(fits: Regression, targets: Array, rates: Array, counts: Array) -> _Scores:
    """Measured from midway between the classes' held-out means.

    A regression puts its 0 nearer to the larger class, which the base rate already favours.
    """
    slope = _TWO_CLASS_SLOPE if len(targets) == 1 else _MANY_CLASS_SLOPE
    recovered = jnp.sum(fits.held_out_mean * targets * counts, axis=(1, 2))
    midway = (recovered / jnp.sum(targets**2 * counts))[:, None, None] * (1 - 2 * rates)
    return _Scores(
        held_out=slope * (fits.held_out_mean - midway),
        by_part=slope * fits.held_out_parts,
        slope=jnp.full_like(fits.intercept, slope),
        offset=slope * (fits.intercept - midway[..., 0]),
    )


def _effects(
    posterior: StackedPosterior, scaled: Array, kernels: Array, parts: Parts, present: Array
) -> Array:
    """The radial terms' gradient is averaged over the training samples, and the ranks are replaced
    by their best straight line in the values.
    """
    kernels *= (present / jnp.maximum(jnp.sum(present, axis=0, dtype=scaled.dtype), 1)).T[..., None]
    dual, ranks = posterior.radial_dual, posterior.ranks
    pulls = dual * kernels.sum(axis=1) - jnp.einsum("bmn,kbn->kbm", kernels, dual, precision="highest")
    gradient = 2 * posterior.shares * jnp.sum(matmul(pulls, ranks) * parts.flags, axis=1)
    squares = jnp.sum(scaled**2, axis=0)
    line = jnp.sum(ranks * scaled, axis=0) / jnp.where(squares > 0, squares, 1)
    return posterior.value_weights + (posterior.rank_weights + gradient) * line
