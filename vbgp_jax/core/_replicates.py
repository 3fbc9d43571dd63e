"""How much independent evidence a sample brings, when others of its group and class resemble it."""

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._linalg import diagonal, matmul, weighted_gram


def independence(features: Array, variance: Array, is_class: Array, together: Array) -> Array:
    """Each sample's worth, (N,): 1 / (1 + (m - 1) ρ) for m replicates that correlate at ρ.

    That is Kish's design effect. Exact copies together count as one sample, and unrelated members
    of a group count in full. So do a tumour and its matched normal, whose classes differ.

    `features` are (N, P), and `variance`, (P,), is each one's part in the distance between samples.
    """
    flags = is_class.astype(features.dtype)
    are_alike = (matmul(flags.T, flags) > 0) & ~jnp.eye(len(features), dtype=bool)
    are_replicates, are_strangers = are_alike & together, are_alike & ~together
    products = weighted_gram(features, variance)
    squares = diagonal(products)[:, None] + diagonal(products) - 2 * products
    near, far = (jnp.mean(squares, where=pairs) for pairs in (are_replicates, are_strangers))
    # Either mean is NaN if there are no such pairs, and nothing is then discounted.
    correlation = jnp.where(near < far, 1 - jnp.maximum(near, 0) / far, 0)
    return 1 / (1 + correlation * jnp.sum(are_replicates, axis=1, dtype=features.dtype))
