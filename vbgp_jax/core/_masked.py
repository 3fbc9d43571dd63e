"""Statistics of the rows that a mask keeps."""

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._linalg import matmul


def zero_padding(values: Array, mask: Array) -> Array:
    """The padding must be finite. On a CPU this product is ten times faster than a selection."""
    return values * mask[:, None].astype(values.dtype)


def column_sums(values: Array, mask: Array) -> Array:
    """As a product, since XLA sums a wide table's columns several times slower on a CPU."""
    return matmul(mask.astype(values.dtype), values)


def medians(values: Array, mask: Array) -> Array:
    """Along the first axis, with a mask of the same shape. NaN where it keeps nothing."""
    ordered = lax.sort(jnp.where(mask, values, jnp.inf), dimension=0, is_stable=False)
    count = jnp.sum(mask, axis=0)
    middle = jnp.take_along_axis(ordered, jnp.stack([(count - 1) // 2, count // 2]), axis=0)
    return jnp.where(count > 0, (middle[0] + middle[1]) / 2, jnp.nan)
