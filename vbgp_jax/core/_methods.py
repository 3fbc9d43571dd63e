"""Each model from unscaled float64 values to predictions, for a lone fit and a sweep alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from vbgp_jax.core import _panel as panel
from vbgp_jax.core._blocks import ColumnParts
from vbgp_jax.core._ep_average import (
    SPIKE_SLAB_MEMBERS,
    SpikeSlabPosterior,
    fit_spike_slab,
    predict_spike_slab,
)
from vbgp_jax.core._ep_members import SpikeSlabHistory, SpikeSlabSettings
from vbgp_jax.core._kernels import TrainingSet
from vbgp_jax.core._latent_stack import Blend, fit_latent_stack
from vbgp_jax.core._masked import medians
from vbgp_jax.core._sampler import Sampling
from vbgp_jax.core._scaling import Scaling, scale_each, scale_rows, scale_together
from vbgp_jax.core._stacked import FitDesign, fit_stacked
from vbgp_jax.core._stacked_posterior import StackedPosterior, predict_stacked
from vbgp_jax.core._stacking import log_odds
from vbgp_jax.core._tensor_cores import TensorCoreSampling, suits_tensor_cores
from vbgp_jax.core._vb import Posterior, Prediction, Settings, fit_padded, predict

# Beside features of size 1, a constant column beyond these is as good as 0, or as infinite.
_CONSTANT_RANGE = (1e-8, 1e8)
_TYPICAL_EP_ITERATIONS = 25


class Training(NamedTuple):
    """One fold's training data, padded.

    Attributes
    ----------
    values : (N, P) float64
        Columns from `n_features` on are zero.
    labels, mask : (N,)
        The padding follows the real rows. The labels are class numbers, or `Bounds`.
    n_features, seed : ()
    design : FitDesign or None
        For a method that knows of blocks, weights and groups.
    """

    values: Array
    labels: Any
    mask: Array
    n_features: Array
    seed: Array
    design: FitDesign | None = None


class Fit(NamedTuple):
    """`importances`, (P,), rank the features, and `health` is a few numbers about the `history`.

    A negative importance marks a panel's reference.

    A method that fits S models at once has importances (S, P), and an axis of models after the rows
    of its predictions. A fit on tensor cores that is not `is_precise` must be done again without
    them.
    """

    scaling: Scaling
    posterior: Any
    history: Any
    importances: Array
    health: Any
    is_precise: Array


class Scorer(NamedTuple):
    """One fitted model, in two steps: from rows to what is `scored`, and on to probabilities.

    `is_used` flags the columns of that which count.
    """

    scored: Callable[[Array], Array]
    predict: Callable[[Array], Array]
    is_used: Array


class Cost(NamedTuple):
    """Upper estimates for one fit."""

    bytes: int
    flops: float


class Method(Protocol):
    """A model with its settings. It is hashable, to be a static argument.

    Trace it with 64-bit types enabled: only the fit between scaling and prediction is narrower.
    """

    def fit(self, training: Training) -> Fit: ...

    def predict(self, scaling: Scaling, posterior: Any, rows: Array) -> Prediction:
        """In float64. A two-class model has one column of means."""

    def each_model(self, fit: Fit, training: Training, use: Callable[[Scorer], Array]) -> Array:
        """What `use` gives, (M, ...). Several models add an axis after the rows."""

        def predict(rows: Array) -> Array:
            return self.predict(fit.scaling, fit.posterior, rows).probabilities

        return use(Scorer(lambda rows: rows, predict, jnp.array(True)))

    def crop(self, posterior: Any, n_rows: int, n_features: int) -> Any:
        """The posterior without its padding."""

    def cost(self, n_rows: int, n_features: int) -> Cost: ...

    def on_tensor_cores(self, n_rows: int, n_features: int) -> Self:
        """The fastest form for a card that has them, which may be this one."""
        return self


class VariationalHealth(NamedTuple):
    most_failed_draws: Array
    median_sample_size: Array
    last_change: Array


@dataclass(frozen=True)
class Variational(Method):
    """The paper's classifier."""

    settings: Settings
    dtype: str = "float32"

    def fit(self, training: Training) -> Fit:
        values, labels, mask, n_features, seed, _ = training
        scaling, features = scale_together(values, mask)
        constant = jnp.clip(1 / scaling.scale, *_CONSTANT_RANGE)
        data = TrainingSet(features.astype(self.dtype), labels, mask, constant.astype(self.dtype))
        key = jax.random.wrap_key_data(jnp.stack([seed, jnp.uint32(0)]), impl="philox4x32")
        posterior, history = fit_padded(key, data, self.settings, n_features)

        width = values.shape[1]
        importances = jnp.where(jnp.arange(width) < n_features, posterior.phi[:width], 0)
        health = VariationalHealth(
            most_failed_draws=jnp.max(history.failed_draws),
            median_sample_size=medians(history.effective_sample_size, history.ran),
            last_change=history.change[jnp.sum(history.ran) - 1],
        )
        is_split = isinstance(self.settings.relevance, TensorCoreSampling)
        is_precise = (health.most_failed_draws == 0) | (not is_split)
        return Fit(scaling, posterior, history, importances, health, is_precise)

    def predict(self, scaling: Scaling, posterior: Posterior, rows: Array) -> Prediction:
        return predict(widen(posterior), scale_rows(scaling, rows), self.settings)

    def crop(self, posterior: Posterior, n_rows: int, n_features: int) -> Posterior:
        (features, labels, mask, constant), phi, latent, factor, dual = posterior
        rows = slice(n_rows)
        data = TrainingSet(features[rows, :n_features], labels[rows], mask[rows], constant)
        phi = phi[np.r_[:n_features, features.shape[1] : len(phi)]]
        return Posterior(data, phi, latent[rows], factor[rows, rows], dual[rows])

    def cost(self, n_rows: int, n_features: int) -> Cost:
        itemsize, n_iter = np.dtype(self.dtype).itemsize, self.settings.max_iter
        extra, n_grams = self.settings.relevance.cost(n_rows, n_features, itemsize)
        return Cost(
            bytes=extra + n_rows * ((16 + 4 * itemsize) * n_features + 8 * itemsize * n_rows),
            flops=n_iter * (1 + n_grams) * float(n_rows) ** 2 * (2 * n_features + n_rows),
        )

    def on_tensor_cores(self, n_rows: int, n_features: int) -> Self:
        sampler = self.settings.relevance
        is_float32_sampler = isinstance(sampler, Sampling) and self.dtype == "float32"
        if not (is_float32_sampler and suits_tensor_cores(n_rows, n_features)):
            return self
        tuned = TensorCoreSampling(**vars(sampler))
        return replace(self, settings=replace(self.settings, relevance=tuned))


class EPHealth(NamedTuple):
    n_iter: Array
    last_change: Array


def _health(history: SpikeSlabHistory) -> EPHealth:
    n_iter = jnp.max(jnp.sum(history.ran, axis=-1))
    return EPHealth(n_iter, jnp.max(history.change[..., n_iter - 1]))


@dataclass(frozen=True)
class SpikeSlab(Method):
    """The spike-and-slab classifier, which winsorises at `clip` deviations."""

    settings: SpikeSlabSettings
    clip: float | None = None
    dtype: str = "float32"

    def fit(self, training: Training) -> Fit:
        values, labels, mask, _, _, design = training
        groups = None if design is None else design.groups
        scaling, features = scale_each(values, mask, self.clip, self.dtype)
        posterior, history = fit_spike_slab(features, labels, mask, self.settings, groups)

        spread = jnp.sqrt(jnp.sum(posterior.features**2, axis=0))
        importances = jnp.linalg.norm(posterior.weights, axis=0) * spread
        return Fit(scaling, posterior, history, importances, _health(history), jnp.array(True))

    def predict(self, scaling: Scaling, posterior: SpikeSlabPosterior, rows: Array) -> Prediction:
        return predict_spike_slab(widen(posterior), scale_rows(scaling, rows))

    def crop(
        self, posterior: SpikeSlabPosterior, n_rows: int, n_features: int
    ) -> SpikeSlabPosterior:
        return posterior._replace(
            weights=posterior.weights[:, :n_features],
            inclusion=posterior.inclusion[:, :n_features],
            features=posterior.features[:n_rows, :n_features],
            mask=posterior.mask[:n_rows],
            site_variance=posterior.site_variance[..., :n_features],
            inverse_factor=posterior.inverse_factor[..., :n_rows, :n_rows],
        )

    def cost(self, n_rows: int, n_features: int) -> Cost:
        itemsize, n_classes = np.dtype(self.dtype).itemsize, self.settings.n_classes
        n_latents = 1 if n_classes == 2 else n_classes
        n_matrices = 12 + 3 * len(SPIKE_SLAB_MEMBERS) * n_latents
        n_grams = 8 * n_latents * _TYPICAL_EP_ITERATIONS
        return Cost(
            bytes=n_rows * ((32 + 10 * itemsize) * n_features + n_matrices * itemsize * n_rows),
            flops=n_grams * float(n_rows) ** 2 * (n_features + n_rows),
        )


@dataclass(frozen=True)
class Stacked(Method):
    """The stacked model, of classes unless it has a `blend`. Its history is a `StackedSummary`."""

    settings: SpikeSlabSettings
    n_blocks: int = 1
    dtype: str = "float32"
    blend: Blend | None = None

    def fit(self, training: Training) -> Fit:
        values, labels, mask, _, _, design = training
        assert design is not None
        fit: Any = fit_stacked if self.blend is None else partial(fit_latent_stack, self.blend)
        scaling, posterior, summary = fit(
            values, labels, mask, design, self.n_blocks, self.settings, self.dtype
        )
        health = _health(summary.history)
        return Fit(scaling, posterior, summary, summary.importances, health, jnp.array(True))

    def predict(self, scaling: Any, posterior: StackedPosterior, rows: Array) -> Prediction:
        """The curves need no `scaling`."""
        return predict_stacked(posterior, rows)

    def crop(self, posterior: StackedPosterior, n_rows: int, n_features: int) -> StackedPosterior:
        curves = jax.tree.map(lambda leaf: leaf[..., :n_features], posterior.curves)
        return posterior._replace(roles=posterior.roles[:n_features], curves=curves)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        base = SpikeSlab(self.settings, dtype=self.dtype).cost(n_rows, n_features)
        extra = n_rows * (12 * n_features + 6 * (self.n_blocks + 1) * n_rows)
        return base._replace(bytes=base.bytes + np.dtype(self.dtype).itemsize * extra)


@dataclass(frozen=True)
class Panels(Method):
    """Panels of several `sizes`, from one fit of the `full` model.

    The blocks that are `relative` each spend one feature as a reference. Those that are `paired`
    hold ranks, of which only the order within pairs is used. The `history` of its fit is the
    importances.
    """

    full: Stacked
    sizes: tuple[int, ...] = (10,)
    n_covariates: int = 0
    relative: tuple[bool, ...] = (False,)
    paired: tuple[bool, ...] = (False,)

    def fit(self, training: Training) -> Fit:
        values, _, mask, _, _, design = training
        assert design is not None
        parts, weights = ColumnParts.of(design.roles, self.full.n_blocks + 1), design.weights * mask
        shares, references = weights / weights.sum(), jnp.full_like(design.roles, -1)
        if any(self.relative):
            is_relative = jnp.array([*self.relative, False])
            references = panel.choose_references(values, shares, parts, is_relative)
            training = training._replace(values=panel.centre_rows(values, parts, is_relative))

        full = self.full.fit(training)
        fitted = self.full.predict(full.scaling, full.posterior, training.values).mean
        held_out, blend = widen(full.history.held_out).T, self.full.blend
        if blend is None:
            held_out = log_odds(jnp.log(jnp.maximum(held_out, np.finfo("float32").tiny)))
        teacher = panel.Teacher(
            fitted=jnp.where(weights > 0, fitted.T, 0),
            held_out=jnp.where(weights > 0, held_out[: fitted.shape[1]], 0),
            importances=widen(full.importances),
        )
        if blend is not None:
            unclipped = blend.unclipped_share(widen(full.history.member_weights))
            teacher = teacher._replace(noise=widen(full.posterior.noise), unclipped=unclipped)
        is_paired = self._are_paired(design.roles)
        for block in np.flatnonzero(self.paired):
            partners = panel.choose_partners(values, shares, parts.flags[block], teacher)
            references = jnp.where(parts.flags[block], partners, references)
        sizes = tuple(size - sum(self.relative) for size in self.sizes)
        columns = parts, references, is_paired
        scaling, formulas = panel.project(
            values, shares, *columns, teacher, self.n_covariates, sizes, self.full.dtype
        )
        importances = panel.panel_importances(formulas, is_paired)
        posterior: Any = formulas
        if blend is not None:
            posterior = panel.with_noise(scaling, formulas, values, shares, teacher)
        return Fit(scaling, posterior, importances, importances, full.health, jnp.array(True))

    def predict(self, scaling: Scaling, posterior: panel.Formulas, rows: Array) -> Prediction:
        return panel.predict_panels(scaling, posterior, rows)

    def each_model(self, fit: Fit, training: Training, use: Callable[[Scorer], Array]) -> Array:
        assert training.design is not None
        references, is_paired = fit.posterior.references, self._are_paired(training.design.roles)
        scored = partial(panel.as_scored, references=references, is_paired=is_paired)

        def one_size(terms: tuple[Array, Array]) -> Array:
            own = panel.Formulas(jnp.full_like(references, -1), terms[0][None], terms[1][None])

            def predict(rows: Array) -> Array:
                return self.predict(fit.scaling, own, rows).probabilities[:, 0]

            return use(Scorer(scored, predict, terms[0].any(axis=0)))

        return lax.map(one_size, (fit.posterior.weights, fit.posterior.intercepts)).swapaxes(0, 1)

    def crop(self, posterior: panel.Formulas, n_rows: int, n_features: int) -> panel.Formulas:
        references, weights, *_ = posterior
        return posterior._replace(
            references=references[:n_features], weights=weights[..., :n_features]
        )

    def cost(self, n_rows: int, n_features: int) -> Cost:
        base = self.full.cost(n_rows, n_features)
        n_vectors = 4 * n_rows + max(self.sizes) + len(self.sizes) * self.full.settings.n_classes
        return base._replace(bytes=base.bytes + 8 * n_vectors * n_features)

    def _are_paired(self, roles: Array) -> Array:
        return jnp.isin(roles, np.flatnonzero(self.paired))


def widen(tree: Any) -> Any:
    """The same arrays, with floats as float64."""
    return jax.tree.map(lambda a: a.astype("float64") if a.dtype.kind == "f" else a, tree)
