"""A few features that imitate a fitted model: projection predictive selection.

docs/explanation/panels.md describes the method.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._blocks import ColumnParts
from vbgp_jax.core._censored import forecast, weighted_median
from vbgp_jax.core._linalg import invert, invert_factor, matmul
from vbgp_jax.core._scaling import Scaling, largest, scale_rows, winsorise
from vbgp_jax.core._stacking import class_scores, probabilities
from vbgp_jax.core._vb import Prediction

_N_DEVIATIONS, _WIDENING, _NO_CLIPPING = 1.75, 7.0, 1e6
# A feature's ridge penalty, for each sample, is `_PENALTY` if it is the full model's tenth most
# important, and in inverse proportion to its importance otherwise.
_PENALTY, _ANCHOR, _WIDEST_RATIO = 0.2, 10, 1e3
_COVARIATE_PENALTY = 0.01
# Fitted values know each sample's label, and held-out ones lean a little against it. A panel
# imitates their mixture.
_FITTED_SHARE = 0.2
_N_NEWTON_STEPS, _NEWTON_RIDGE, _SMALLEST_GAIN = 12, 1e-5, 0.1
_ROUNDING = 1e-12
# Pairs are sought among so many of the most important features.
_N_PAIRED = 512


class Formulas(NamedTuple):
    """The log odds of some panels, in scaled values. A saved model has one panel.

    The `references` are the columns that are first subtracted from each, or -1.
    """

    references: Annotated[Array, "P"]
    weights: Annotated[Array, "1KP"]
    intercepts: Annotated[Array, "1K"]


class LatentFormulas(NamedTuple):
    """The same for latent means, with the `noise` and the `median` of a `LatentPosterior`."""

    references: Annotated[Array, "P"]
    weights: Annotated[Array, "1KP"]
    intercepts: Annotated[Array, "1K"]
    noise: Annotated[Array, "1"]
    median: Annotated[Array, "1"]


class Teacher(NamedTuple):
    """The full model's `fitted` and `held_out` means, (K, N), and its `importances`, (P,).

    The means are log odds, unless they are latent ones with this `noise`. A share of the model
    sees the values `unclipped`, and a panel's limits widen with that.
    """

    fitted: Array
    held_out: Array
    importances: Array
    noise: Array | None = None
    unclipped: Array | float = 0.0

    @property
    def mixture(self) -> Array:
        return self.held_out + _FITTED_SHARE * (self.fitted - self.held_out)

    def targets(self, shares: Array) -> Array:
        """What a panel imitates, (N, K), centred."""
        targets = self.mixture.T
        targets -= targets.mean(axis=1, keepdims=True) if targets.shape[1] > 1 else 0
        return targets - matmul(shares, targets)

    def calibrate(self, scores: Array, shares: Array) -> tuple[Array, Array]:
        """The gain and intercepts, (K,), that bring centred `scores`, (K, N), nearest to it."""
        if self.noise is None:
            beliefs = _FITTED_SHARE * probabilities(self.fitted)
            beliefs += (1 - _FITTED_SHARE) * probabilities(self.held_out)
            return _calibrate(scores, beliefs, shares)
        variance = jnp.maximum(matmul(scores**2, shares), jnp.finfo(scores.dtype).tiny)
        gain = matmul(scores * self.mixture, shares) / variance
        return jnp.maximum(gain, _SMALLEST_GAIN), matmul(self.mixture, shares)


def centre_rows(values: Array, parts: ColumnParts, is_relative: Array) -> Array:
    """Take each sample's mean from the parts that are relative, (B,)."""
    widths = jnp.maximum(parts.sums(jnp.ones_like(values[0])), 1)
    return values - parts.spread(parts.sums(values) / widths * is_relative)


def choose_references(
    values: Array, shares: Array, parts: ColumnParts, is_relative: Array
) -> Array:
    """For each column of a relative part, the steadiest of that part's abundant columns."""
    centred = centre_rows(values, parts, is_relative)
    means = matmul(shares, centred)
    variances = matmul(shares, (centred - means) ** 2)

    def steadiest(own: Array) -> Array:
        highest = jnp.max(means, where=own, initial=-jnp.inf)
        is_abundant = own & (means >= jnp.minimum(jnp.std(means, where=own), highest))
        return jnp.argmin(jnp.where(is_abundant, variances, jnp.inf))

    by_part = jnp.where(is_relative, jax.vmap(steadiest)(parts.flags), -1)
    return jnp.where(parts.roles < 0, -1, by_part[parts.roles]).astype(jnp.int32)


def choose_partners(values: Array, shares: Array, is_open: Array, teacher: Teacher) -> Array:
    """For some of the open columns, the one whose order with it best follows the teacher, or -1.

    The important columns take turns to seek a partner and to be one, so that pairs form no chains.
    """
    n_pairs = min(_N_PAIRED, len(is_open)) // 2
    best = lax.top_k(jnp.where(is_open, teacher.importances, -1), 2 * n_pairs)[1]
    seekers, partners, targets = best[::2], best[1::2], shares[:, None] * teacher.targets(shares)
    offered = values[:, partners]

    def best_partner(seeker: Array) -> Array:
        order = jnp.clip(values[:, seeker, None] - offered, -1, 1)
        variances = matmul(shares, (order - matmul(shares, order)) ** 2)
        fits = jnp.sum(matmul(order.T, targets) ** 2, axis=1) / (variances + _PENALTY)
        return partners[jnp.argmax(jnp.where(is_open[partners], fits, -1))]

    chosen = lax.map(best_partner, seekers)
    chosen = jnp.where(is_open[seekers] & is_open[chosen], chosen, -1)
    return jnp.full(len(is_open), -1, jnp.int32).at[seekers].set(chosen.astype(jnp.int32))


def as_scored(values: Array, references: Array, is_paired: Array) -> Array:
    """Each column less its reference. Of a pair of ranks, that is only 1, 0 or -1."""
    differences = _less_references(values, references)
    return jnp.where(is_paired, jnp.clip(differences, -1, 1) * (references >= 0), differences)


def project(
    values: Array,
    shares: Array,
    parts: ColumnParts,
    references: Array,
    is_paired: Array,
    teacher: Teacher,
    n_covariates: int,
    sizes: tuple[int, ...],
    dtype: str,
) -> tuple[Scaling, Formulas]:
    """Panels of the covariates and `sizes` more columns of the float64 `values`, (N, P).

    The samples' `shares`, (N,), add up to 1. The search is done in `dtype`.
    """
    is_covariate = parts.flags[-1]
    scored, clip = (
        as_scored(values, references, is_paired),
        _N_DEVIATIONS * _WIDENING**teacher.unclipped,
    )
    scaling, features = _standardise(scored, shares, parts, is_paired, clip)
    penalties = jnp.where(is_covariate, _COVARIATE_PENALTY, _penalties(teacher, is_covariate))
    roots = jnp.sqrt(shares)[:, None]
    design, targets = roots * features, roots * teacher.targets(shares)

    columns, is_real = _forward_path(
        *(array.astype(dtype) for array in (design, targets, penalties)),
        is_forced=is_covariate,
        is_open=jnp.isfinite(scaling.scale),
        n_forced=n_covariates,
        n_free=max(sizes),
    )
    chosen = design[:, columns] * is_real
    # The leading corner of this one factor solves every smaller panel.
    inverse = invert_factor(matmul(chosen.T, chosen) + jnp.diag(penalties[columns]))
    solved = matmul(inverse, matmul(chosen.T, targets))
    partners = jnp.where(is_paired[columns], references[columns], -1)
    is_new_partner = (partners >= 0) & ~jnp.tril(partners[:, None] == partners, -1).any(axis=1)
    n_needed = jnp.cumsum(1 + is_new_partner)

    def formula(size: Array) -> tuple[Array, Array]:
        is_in = (n_needed <= n_covariates + size) & is_real
        weights = matmul(solved.T * is_in, inverse) * is_in
        gain, intercepts = teacher.calibrate(matmul(weights, features[:, columns].T), shares)
        everywhere = jnp.zeros((len(weights), values.shape[1]), weights.dtype)
        return everywhere.at[:, columns].add(gain * weights), intercepts

    return scaling, Formulas(references, *lax.map(formula, jnp.array(sizes)))


def with_noise(
    scaling: Scaling, formulas: Formulas, values: Array, shares: Array, teacher: Teacher
) -> LatentFormulas:
    """What a panel misses of its teacher adds to the teacher's noise."""
    assert teacher.noise is not None
    means = predict_panels(scaling, formulas, values).mean[..., 0].T
    noise = teacher.noise + matmul((means - teacher.held_out) ** 2, shares)
    return LatentFormulas(*formulas, noise, jax.vmap(weighted_median, (0, None))(means, shares))


def predict_panels(
    scaling: Scaling, formulas: Formulas | LatentFormulas, rows: Array
) -> Prediction:
    """For unscaled `rows`. The means are (M, S, K), and the probabilities (M, S, classes)."""
    features = scale_rows(scaling, _less_references(rows, formulas.references))
    odds = matmul(formulas.weights, features.T) + formulas.intercepts[..., None]
    if isinstance(formulas, LatentFormulas):
        chances = forecast(odds[:, 0].T, formulas.noise, formulas.median)
    else:
        chances = jax.vmap(probabilities, out_axes=1)(odds)
    return Prediction(odds.transpose(2, 0, 1), jnp.zeros(len(rows), rows.dtype), chances)


def panel_importances(formulas: Formulas, is_paired: Array) -> Array:
    """(S, P). A pair shares its weight. A steady reference gets a token, negative one."""

    def with_references(sizes: Array) -> Array:
        users = jnp.where(formulas.references < 0, 0, sizes)
        served = jnp.zeros_like(sizes).at[formulas.references].add(users)
        tokens = (served > 0) * _ROUNDING * jnp.min(sizes, where=sizes > 0, initial=1)
        return jnp.where(is_paired, (sizes + served) / 2, sizes - tokens)

    return jax.vmap(with_references)(jnp.linalg.norm(formulas.weights, axis=1))


def _less_references(values: Array, references: Array) -> Array:
    return values - jnp.where(references < 0, 0, values[:, references])


def _standardise(
    values: Array, shares: Array, parts: ColumnParts, is_paired: Array, clip: Array | float
) -> tuple[Scaling, Array]:
    """Measurements are winsorised at `clip` deviations, and covariates and pairs are not."""
    is_covariate, origin = parts.flags[-1], values[0]
    unit = largest(values - origin)
    centred, (centre, sd, limits) = winsorise(
        (values - origin) / unit,
        lambda table: matmul(shares, table),
        jnp.where(is_covariate | is_paired, _NO_CLIPPING, clip),
    )
    scale = jnp.where((sd > _ROUNDING * jnp.abs(centre)) & (parts.roles >= 0), sd, jnp.inf)
    limits = jnp.where(is_covariate, jnp.array([[-jnp.inf], [jnp.inf]]), origin + unit * limits)
    limits = jnp.where(is_paired, jnp.array([[-1.0], [1.0]]), limits)
    return Scaling(origin + unit * centre, unit * scale, limits), centred / scale


def _penalties(teacher: Teacher, is_covariate: Array) -> Array:
    importances = jnp.where(is_covariate, 0, teacher.importances)
    top = lax.top_k(importances, min(_ANCHOR, len(importances)))[0]
    anchor = jnp.min(top, where=top > 0, initial=jnp.inf)
    return _PENALTY / jnp.clip(importances / anchor, 1 / _WIDEST_RATIO, _WIDEST_RATIO)


def _forward_path(
    design: Array,
    targets: Array,
    penalties: Array,
    *,
    is_forced: Array,
    is_open: Array,
    n_forced: int,
    n_free: int,
) -> tuple[Array, Array]:
    """The forced columns, and then each that most lowers the penalised squared error.

    It is a pivoted Cholesky factorisation of the Gram matrix, which is never formed. A step that
    finds no open column is not real.
    """
    n_steps = n_forced + n_free

    def step(state: tuple[Array, ...], number: Array) -> tuple[tuple[Array, ...], tuple]:
        factor, covariances, variances, is_open = state
        is_allowed = is_open & (is_forced == (number < n_forced))
        best = jnp.argmax(jnp.where(is_allowed, jnp.sum(covariances**2, axis=1) / variances, -1))
        length = is_allowed[best] * lax.rsqrt(variances[best])
        row = (matmul(design[:, best], design) - matmul(factor[:, best], factor)) * length
        covariances -= jnp.outer(row, covariances[best] * length)
        variances = jnp.maximum(variances - row**2, penalties)
        is_open = is_open.at[best].set(is_open[best] & ~is_allowed[best])
        state = factor.at[number].set(row), covariances, variances, is_open
        return state, (best, is_allowed[best])

    start: tuple[Array, ...] = (
        jnp.zeros((n_steps, design.shape[1]), design.dtype),
        matmul(design.T, targets),
        matmul(jnp.ones_like(design[:, 0]), design**2) + penalties,
        is_open,
    )
    return lax.scan(step, start, jnp.arange(n_steps))[1]


def _calibrate(scores: Array, beliefs: Array, shares: Array) -> tuple[Array, Array]:
    """The gain and intercepts, (K,), that bring `scores`, (K, N), nearest to the `beliefs`."""
    n_rows, n_classes = beliefs.shape
    # For each sample and class, what multiplies the gain and each class's intercept.
    indicators = jnp.broadcast_to(jnp.eye(n_classes), (n_rows, n_classes, n_classes))
    terms = jnp.concatenate([class_scores(scores).T[..., None], indicators], axis=2)

    def newton_step(_: int, parameters: Array) -> Array:
        chances = jax.nn.softmax(matmul(terms, parameters), axis=1)
        centred = terms - jnp.sum(chances[..., None] * terms, axis=1, keepdims=True)
        flat = centred.reshape(-1, len(parameters))
        curvature = matmul(flat.T * (shares[:, None] * chances).ravel(), flat)
        slope = matmul((shares[:, None] * beliefs).ravel(), flat)
        ridge = _NEWTON_RIDGE * jnp.eye(len(parameters))
        return parameters + matmul(invert(curvature + ridge), slope)

    start = jnp.concatenate([jnp.zeros(1), jnp.log(matmul(shares, beliefs))])
    gain, intercepts = jnp.split(lax.fori_loop(0, _N_NEWTON_STEPS, newton_step, start), [1])
    intercepts = jnp.diff(intercepts) if n_classes == 2 else intercepts - intercepts.mean()
    return jnp.maximum(gain, _SMALLEST_GAIN), intercepts
