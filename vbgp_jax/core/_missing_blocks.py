"""Samples that lack a block, in training and in prediction."""

import math
from typing import Annotated, NamedTuple

import jax.numpy as jnp
from jax import Array

from vbgp_jax.core._linalg import cho_solve, cholesky, diagonal, matmul
from vbgp_jax.core._stacking import class_scores

# Keeps parts that are nearly alike from making their covariance singular.
_RIDGE = 0.02


class Doubt(NamedTuple):
    """Of what the B parts add to a new sample."""

    mean: Annotated[Array, "KB"]
    covariance: Annotated[Array, "BB"]


def fill_kernel(kernel: Array, present: Array, mask: Array) -> Array:
    """A training sample that lacks the block counts as an unknown one of those that have it.

    The features are centred, so it resembles no other sample, but varies as much as they do.
    """
    variance = jnp.trace(kernel) / jnp.maximum(jnp.sum(present, dtype=kernel.dtype), 1)
    return kernel + jnp.diag(variance * (mask & ~present))


def learn_doubt(parts: Array, present: Array, counts: Array) -> Doubt:
    """From what each part adds to held-out samples, (K, B, N), where it is `present`, (B, N)."""
    counts = present * counts
    shares = counts / jnp.maximum(counts.sum(axis=1, keepdims=True), jnp.finfo(parts.dtype).tiny)
    mean = jnp.sum(parts * shares, axis=-1)
    # Two parts that few samples have together come out less related, which errs toward doubt.
    deviations = class_scores(((parts - mean[..., None]) * jnp.sqrt(shares)).swapaxes(0, 1))
    deviations -= deviations.mean(axis=1, keepdims=True)
    flat = deviations.reshape(len(deviations), -1)
    # In the units of the log odds between two classes.
    return Doubt(mean, 2 * matmul(flat, flat.T) / (deviations.shape[1] - 1))


def add_up(parts: Array, present: Array, offset: Array, doubt: Doubt) -> tuple[Array, Array]:
    """One sample's scores, (K,), from its `parts`, (K, B), and the variance that it lacks.

    What a missing part would have added is predicted from the parts that are `present`, (B,).
    """
    slopes, variance = lean_on_present(present, doubt.covariance)
    known = jnp.where(present, parts, doubt.mean)
    return offset + known.sum(axis=1) + matmul(known - doubt.mean, slopes), variance


def lean_on_present(present: Array, covariance: Array) -> tuple[Array, Array]:
    """The regression of the missing parts' sum on each present one, (B,), and what it leaves."""
    has, lacks = present.astype(covariance.dtype), (~present).astype(covariance.dtype)
    variances = diagonal(covariance)
    ridge = jnp.where(present & (variances > 0), _RIDGE * variances, 1)
    among_present = covariance * has * has[:, None] + jnp.diag(ridge)
    with_missing = matmul(covariance, lacks)
    slopes = cho_solve(cholesky(among_present), (has * with_missing)[:, None])[:, 0]
    return slopes, jnp.maximum(matmul(lacks - slopes, with_missing), 0)


def tempering(variance: Array) -> Array:
    """The divisor by which that variance pulls log odds toward even."""
    return jnp.sqrt(1 + math.pi / 8 * variance)
