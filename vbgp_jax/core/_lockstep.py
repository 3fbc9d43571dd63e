"""Many small Cholesky factors in lockstep, with the batch along a CPU's vector registers.

Up to JAX 0.11, LAPACK is SciPy's and fast, and XLA does not vectorise this loop. From 0.12 jaxlib
brings a LAPACK of its own, which is three times slower on small matrices, and XLA does.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

_LARGEST = 96
_COLUMNS_AT_ONCE = 4


def beats_lapack(size: int) -> bool:
    return size <= _LARGEST and jax.__version_info__ >= (0, 12)


def lockstep_cholesky(matrices: Array) -> Array:
    """The lower factors of symmetric matrices, (N, N, S). Above the diagonal lies rounding noise.

    A matrix that is not positive definite gets NaN on its diagonal.
    """
    size = len(matrices)

    def find_column(number: Array, columns: Array) -> Array:
        def subtract_earlier(group: Array, remainder: Array) -> Array:
            earlier = _slice(columns, group * _COLUMNS_AT_ONCE, _COLUMNS_AT_ONCE, axis=0)
            for column, entry in zip(earlier, _slice(earlier, number, 1, axis=1), strict=True):
                remainder -= column * entry
            return remainder

        # The last group reaches into columns not yet found, which are still zero.
        n_groups = (number + _COLUMNS_AT_ONCE - 1) // _COLUMNS_AT_ONCE
        remainder = lax.fori_loop(0, n_groups, subtract_earlier, matrices[number])
        return columns.at[number].set(remainder * lax.rsqrt(remainder[number]))

    empty = jnp.zeros((size + _COLUMNS_AT_ONCE, *matrices.shape[1:]), matrices.dtype)
    return lax.fori_loop(0, size, find_column, empty)[:size].swapaxes(0, 1)


def _slice(values: Array, start: Array, size: int, axis: int) -> Array:
    return lax.dynamic_slice_in_dim(values, start, size, axis, allow_negative_indices=False)
