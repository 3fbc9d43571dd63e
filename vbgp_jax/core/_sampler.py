"""The paper's importance sampler for φ (Eqs. 2 to 4), where nearly all of a fit's time goes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from vbgp_jax.core._batching import serial_on_cpu
from vbgp_jax.core._gram import n_pairs, packed_grams, unpack
from vbgp_jax.core._kernels import add_noise, correlation_from_gram
from vbgp_jax.core._linalg import bare_cholesky, border, even_chunks, log_density_terms, matmul
from vbgp_jax.core._lockstep import beats_lapack, lockstep_cholesky
from vbgp_jax.core._relevance import Evidence, Relevance, Update

Shared = tuple[Array, Array, Array]


@dataclass(frozen=True, kw_only=True)
class Sampling(Relevance):
    """Draw φ from its exponential prior, and average the draws by their evidence.

    Parameters
    ----------
    n_draws : int
        S in the paper.
    prior_shape, prior_rate : float
        α and τ, of the gamma prior on the exponentials' rates ψ.
    memory_budget : int
        Bytes for one fold's draws and their matrices. Past it, the draws are weighed in chunks.
    tile_bytes : int
        The size of the tiles in which the pair table is built. Neither size changes the result.
    """

    n_draws: int = 300
    prior_shape: float = 1e-3
    prior_rate: float = 1e-3
    memory_budget: int = 2**30
    tile_bytes: int = 2**24
    is_random: ClassVar[bool] = True

    def init(self, phi: Array) -> Array:
        """The rates ψ."""
        return jnp.ones_like(phi)

    def update(self, key: Array, phi: Array, psi: Array, evidence: Evidence) -> Update:
        n_rows, width = evidence.data.features.shape
        n_chunks, chunk_size = self._chunks(_bytes_per_draw(n_rows, width, phi.dtype.itemsize))
        # The padding's weights are drawn last, so that it changes no other's draws.
        n_real = width if evidence.n_features is None else evidence.n_features
        places, n_rest = jnp.arange(len(phi)), len(phi) - width
        rates = jnp.take(psi, _roll_from(n_real, places, width - n_real), mode="clip")

        def weigh(numbers: Array) -> tuple[Array, Array, Array, Array]:
            draws = unit_exponentials(key, numbers, len(phi)).astype(phi.dtype) / rates
            rest = lax.dynamic_slice_in_dim(draws, n_real, n_rest, axis=1)
            log_weights = self._log_weights(draws[:, :width], rest, phi, evidence)
            usable = jnp.isfinite(log_weights) & (numbers < self.n_draws)
            log_weights = jnp.where(usable, log_weights, -jnp.inf)
            peak = jnp.max(log_weights, initial=jnp.finfo(phi.dtype).min)
            relative = jnp.exp(log_weights - peak)
            return peak, relative, usable, matmul(relative, draws)

        numbers = np.arange(n_chunks * chunk_size, dtype=np.uint32).reshape(n_chunks, chunk_size)
        peaks, relative, usable, sums = lax.map(weigh, numbers)
        scale = jnp.exp(peaks - peaks.max())[:, None]  # from each chunk's best draw to the best
        weights = (scale * relative).ravel()
        total, n_usable = weights.sum(), usable.sum(dtype=jnp.int32)

        mean = jnp.sum(scale * sums, axis=0)[_roll_from(n_real, places, n_rest)] / total  # Eq. 2
        phi = jnp.where(n_usable > 0, mean, phi)
        psi = (self.prior_shape + 1) / (self.prior_rate + phi)  # Eq. 3
        size = jnp.where(n_usable > 0, total**2 / matmul(weights, weights), 0)
        return Update(phi, psi, size, self.n_draws - n_usable)

    def cost(self, n_rows: int, n_features: int, itemsize: int) -> tuple[int, float]:
        draw_bytes = _bytes_per_draw(n_rows, n_features, itemsize)
        _, chunk_size = self._chunks(draw_bytes)
        return chunk_size * draw_bytes + self.tile_bytes, self.n_draws / 2

    def _log_weights(self, weights: Array, rest: Array, phi: Array, evidence: Evidence) -> Array:
        """Of draws about `phi`, each split into its features' weights and the rest."""
        packed = packed_grams(evidence.data.features, weights, self.tile_bytes)
        return log_evidences(packed, rest, evidence)

    def _chunks(self, draw_bytes: int) -> tuple[int, int]:
        return even_chunks(self.n_draws, self.memory_budget // draw_bytes)


def _roll_from(start: Array | int, places: Array, shift: Array | int) -> Array:
    """The order that leaves the places before `start`, and rolls the others back by `shift`."""
    return jnp.where(
        places < start, places, start + (places - start + shift) % (len(places) - start)
    )


def _bytes_per_draw(n_rows: int, n_features: int, itemsize: int) -> int:
    """An upper estimate of the memory that one draw holds while it is weighed."""
    return itemsize * (2 * n_features + 2 * n_pairs(n_rows) + 2 * n_rows**2)


def unit_exponentials(key: Array, numbers: Array, length: int) -> Array:
    """A row of draws for each number. Chunking and the working dtype cannot change them."""

    def row(number: Array) -> Array:
        return jax.random.exponential(jax.random.fold_in(key, number), (length,), jnp.float32)

    return jax.vmap(row)(numbers)


def log_evidences(packed: Array, rest: Array, evidence: Evidence) -> Array:
    """The log of Eq. 4's numerator for each draw, up to a constant. NaN where C has no factor.

    A draw is given as its features' packed Gram matrix and the rest of its φ.
    """
    n_rows, n_latents = evidence.targets.shape
    bordered, shared = bordering(evidence)

    @partial(jax.vmap, in_axes=(0, 0, None))
    @serial_on_cpu
    def by_library(packed: Array, rest: Array, shared: Shared) -> Array:
        return log_density_terms(bare_cholesky(bordered(packed, rest, shared)), n_rows)

    def in_lockstep(packed: Array, rest: Array, shared: Shared) -> Array:
        matrices = bordered(_row_major(packed.T), _row_major(rest.T), shared)
        return jax.vmap(log_density_terms, (2, None))(lockstep_cholesky(matrices), n_rows)

    inputs = packed, rest, shared
    if beats_lapack(n_rows + n_latents):
        return lax.platform_dependent(*inputs, cpu=in_lockstep, default=by_library).sum(axis=1)
    return by_library(*inputs).sum(axis=1)


def _row_major(values: Array) -> Array:
    """XLA would otherwise read a transpose in place, with strides that it cannot vectorise."""
    return lax.optimization_barrier(values.ravel()).reshape(values.shape)


def bordering(evidence: Evidence) -> tuple[Callable[[Array, Array, Shared], Array], Shared]:
    """A function from one draw to its covariance bordered by the targets, and its last argument.

    It takes many draws too, along a last axis. It closes over no array, for `serial_on_cpu`.
    """
    kernel, data, targets = evidence.kernel, evidence.data, evidence.targets
    n_rows, n_latents = targets.shape

    def bordered(packed: Array, rest: Array, shared: Shared) -> Array:
        matrix, mask, constant = shared
        gram = unpack(packed, n_rows, len(matrix))
        matrix = matrix if packed.ndim == 1 else matrix[..., None]
        return correlation_from_gram(kernel, gram, rest, mask, constant) + matrix

    # All that the draws share is added as one matrix; to the kernel, the border is more padding.
    noise = add_noise(jnp.zeros((n_rows, n_rows), targets.dtype), evidence.noise, data.mask)
    return bordered, (border(noise, targets), jnp.pad(data.mask, (0, n_latents)), data.constant)
