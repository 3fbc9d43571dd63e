"""Predicting each sample of a Gaussian model from the others, without fitting again.

With A the inverse of the samples' covariance, deleting a group G takes (A u)_Gᵀ A_GG⁻¹ (A v)_G
from every uᵀ A v. A sample on its own is a group of one, for which A_GG is a number.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._linalg import diagonal, invert, matmul


class Samples(NamedTuple):
    """`mask` and `weights` are (N,). Samples that are `together`, (N, N), are held out together."""

    mask: Array
    weights: Array | None = None
    together: Array | None = None


class Deletion(NamedTuple):
    """Every A_GG⁻¹ in one matrix, and which samples are `together`. Without groups, 1 / diag A."""

    blocks: Array
    together: Array | None

    @classmethod
    def of(cls, inverse: Array, together: Array | None) -> Self:
        if together is None:
            return cls(1 / diagonal(inverse)[:, None], None)
        return cls(invert(jnp.where(together, inverse, 0)), together.astype(inverse.dtype))

    def unexplained(self, solved: Array) -> Array:
        """Given A u, (N, M), each sample's u less what the other groups predict of it."""
        return self.blocks * solved if self.together is None else matmul(self.blocks, solved)

    def group_sums(self, values: Array) -> Array:
        """For each sample, the sum of its group's rows of `values`, (N, M)."""
        return values if self.together is None else matmul(self.together, values)


def same_group(groups: Array | None, mask: Array) -> Array | None:
    """(N, N). Each row of the padding is a group of its own."""
    if groups is None:
        return None
    return ((groups[:, None] == groups) & mask[:, None] & mask) | jnp.eye(len(mask), dtype=bool)
