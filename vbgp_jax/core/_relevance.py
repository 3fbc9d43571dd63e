"""The relevance seam: how φ is learned. The paper's sampler has a module of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from vbgp_jax.core._kernels import Kernel, TrainingSet, add_noise, correlation
from vbgp_jax.core._linalg import log_density_gradient

_PHI_RANGE = (1e-6, 1e6)
# Reversals of steps below this size are noise, not overshoot.
_OVERSHOOT = 0.1


class Evidence(NamedTuple):
    """A value of φ is judged by Π_k N(targets[:, k]; 0, C(φ) + noise · I).

    If columns of zeros pad the features, `n_features` says how many are real. `table` is the
    update's own, from `tabulate`.
    """

    kernel: Kernel
    data: TrainingSet
    targets: Array
    noise: float
    n_features: Array | None = None
    table: Any = None


class Update(NamedTuple):
    """The new φ, what the update carries to the next iteration, and its diagnostics."""

    phi: Array
    memory: Any
    effective_sample_size: Array
    failed_draws: Array


class Relevance(ABC):
    """What the variational loop asks of a relevance update."""

    is_random: ClassVar[bool]

    def tabulate(self, data: TrainingSet) -> Any:
        """What the update computes once, for all iterations."""
        return None

    @abstractmethod
    def init(self, phi: Array) -> Any:
        """The update's memory before the first iteration."""

    @abstractmethod
    def update(self, key: Array, phi: Array, memory: Any, evidence: Evidence) -> Update:
        """One iteration's change to φ."""

    @abstractmethod
    def cost(self, n_rows: int, n_features: int, itemsize: int) -> tuple[int, float]:
        """The update's working memory in bytes, and its arithmetic in whole Gram matrices."""


def _without_draws(phi: Array, memory: Any, failed: Array | bool = False) -> Update:
    return Update(phi, memory, jnp.asarray(jnp.nan, phi.dtype), jnp.asarray(failed, jnp.int32))


@dataclass(frozen=True)
class Fixed(Relevance):
    """Learn no weights: every feature's weight φ stays at 1."""

    is_random: ClassVar[bool] = False

    def init(self, phi: Array) -> None:
        return None

    def update(self, key: Array, phi: Array, memory: None, evidence: Evidence) -> Update:
        return _without_draws(phi, memory)

    def cost(self, n_rows: int, n_features: int, itemsize: int) -> tuple[int, float]:
        return 0, 0


def _damp_swings() -> optax.GradientTransformation:
    """Halve a coordinate's gain whenever a large step reverses.

    With few features, and for a kernel's own parameters, unit steps would swing for ever.
    """

    def init(phi: Array) -> tuple[Array, Array]:
        return jnp.ones_like(phi), jnp.zeros_like(phi)

    def update(step: Array, state: tuple[Array, Array], params: None = None) -> tuple[Array, Any]:
        gain, previous = state
        gain = jnp.where(step * previous < -(_OVERSHOOT**2), gain / 2, gain)
        return gain * step, (gain, step)

    return optax.GradientTransformation(init, update)


@dataclass(frozen=True, kw_only=True)
class Gradient(Relevance):
    """The sampler's expected move, to first order: one clipped gradient step on log φ.

    Parameters
    ----------
    step_size : float
        At 1, a step matches an iteration of the sampler with endless draws.
    max_step : float
        The most that any log φ moves in an iteration.
    """

    step_size: float = 1.0
    max_step: float = 1.0
    is_random: ClassVar[bool] = False

    @property
    def _optimiser(self) -> optax.GradientTransformation:
        return optax.chain(optax.scale(self.step_size), optax.clip(self.max_step), _damp_swings())

    def init(self, phi: Array) -> optax.OptState:
        return self._optimiser.init(phi)

    def update(self, key: Array, phi: Array, memory: optax.OptState, evidence: Evidence) -> Update:
        data = evidence.data
        matrix, pull_back = jax.vjp(lambda phi: correlation(evidence.kernel, phi, data), phi)
        covariance = add_noise(matrix, evidence.noise, data.mask)
        (gradient,) = pull_back(log_density_gradient(covariance, evidence.targets))
        failed = ~jnp.all(jnp.isfinite(gradient))
        step, memory = self._optimiser.update(jnp.where(failed, 0, phi * gradient), memory)
        # Kernels ignore the weights' common scale, so hold it still.
        width = data.features.shape[1]
        weights, parameters = jnp.split(phi * jnp.exp(step), [width + 1])
        n_real = width if evidence.n_features is None else evidence.n_features
        is_real = (jnp.arange(width + 1) < n_real).at[width].set(True)
        phi = jnp.concatenate([weights / weights.mean(where=is_real), parameters])
        return _without_draws(jnp.clip(phi, *_PHI_RANGE), memory, failed)

    def cost(self, n_rows: int, n_features: int, itemsize: int) -> tuple[int, float]:
        return itemsize * n_rows * (2 * n_features + 8 * n_rows), 2
