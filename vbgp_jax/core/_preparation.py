"""What `Preparation` learns from a fold's training rows, inside a sweep's compiled program."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._masked import medians, zero_padding

_OFFSET_QUANTILE = 0.25


@dataclass(frozen=True)
class Steps:
    """With a `glance_size`, log2 is taken. With `n_columns`, the kept features fill that many."""

    glance_size: int | None = None
    imputes: bool = False
    n_columns: int | None = None


class Prepared(NamedTuple):
    """A fold's rows, the table's `columns` that they hold, and a `profile` of their scale.

    The profile, (4, 2), describes samples by their (mean, log standard deviation): the training
    samples' median and deviation, the features' mean variance twice, and the test samples' median.
    """

    train: Array
    test: Array
    columns: Array
    profile: Array


def prepare(
    rows: Array, mask: Array, n_train: int, n_features: Array, n_kept: Array, steps: Steps
) -> Prepared:
    """The first `n_train` of the float64 `rows` are for training, and `mask` marks the real ones.

    Columns from `n_features` on are zero, and so are those from `n_kept` on in the result.
    """
    columns, in_training = jnp.arange(rows.shape[1], dtype=jnp.int32), mask[:n_train]
    is_feature = columns < n_features
    if steps.glance_size is not None:
        offset = _offset(rows[:n_train], jnp.sum(in_training), n_features, steps.glance_size)
        rows = jnp.where(is_feature, jnp.log2(rows + offset), 0)
    if steps.imputes:
        typical = medians(rows[:n_train], in_training[:, None] & ~jnp.isnan(rows[:n_train]))
        rows = jnp.where(jnp.isnan(typical), 0, jnp.where(jnp.isnan(rows), typical, rows))

    variances = _variances(rows[:n_train], in_training)
    profile = _profile(rows, mask, n_train, is_feature, jnp.sum(variances) / n_features)
    if steps.n_columns is not None:
        is_kept = jnp.arange(steps.n_columns) < n_kept
        _, best = lax.top_k(jnp.where(is_feature, variances, -1), steps.n_columns)
        columns = jnp.sort(jnp.where(is_kept, best, rows.shape[1] - 1))
        rows = rows[:, columns] * is_kept
    return Prepared(rows[:n_train], rows[n_train:], columns, profile)


def _offset(train: Array, n_rows: Array, n_features: Array, glance_size: int) -> Array:
    """The lower quartile of the positive values of evenly spaced features, but at most 1."""
    stride = 1 + n_rows * n_features // glance_size
    places = jnp.arange(min(train.size, glance_size + len(train)))
    row, column = places % n_rows, places // n_rows * stride
    some = train[row, jnp.minimum(column, n_features - 1)]
    some = jnp.where((column < n_features) & (some > 0), some, jnp.inf)

    position = _OFFSET_QUANTILE * (jnp.sum(some < jnp.inf) - 1)
    below, above = _order_statistics(some, jnp.stack([jnp.floor(position), jnp.ceil(position)]))
    quartile = below + (above - below) * (position % 1)
    return jnp.where(position < 0, 1, jnp.minimum(quartile, 1))


def _order_statistics(positives: Array, ranks: Array) -> Array:
    """`sort(positives)[ranks]`, found bit by bit, since XLA's sort is slow on a CPU."""
    patterns = lax.bitcast_convert_type(positives, jnp.int64)  # ordered as the numbers are

    def add_bit(step: Array, found: Array) -> Array:
        trial = found | (1 << (62 - step))
        return jnp.where(jnp.sum(patterns < trial[:, None], axis=1) <= ranks, trial, found)

    found = lax.fori_loop(0, 63, add_bit, jnp.zeros(len(ranks), jnp.int64))
    return lax.bitcast_convert_type(found, positives.dtype)


def _variances(train: Array, mask: Array) -> Array:
    """Summed row after row, as NumPy does: counts often tie, and rounding then decides."""

    def mean(values: Array) -> Array:
        values = lax.optimization_barrier(zero_padding(values, mask))
        total, _ = lax.scan(
            lambda total, row: (total + row, None), jnp.zeros_like(train[0]), values
        )
        return total / lax.optimization_barrier(jnp.full_like(total, jnp.sum(mask)))

    return mean((train - mean(train)) ** 2)


def _profile(rows: Array, mask: Array, n_train: int, is_feature: Array, variance: Array) -> Array:
    n_features = jnp.sum(is_feature)
    means = jnp.sum(rows, axis=1) / n_features
    spreads = jnp.sqrt(jnp.sum(((rows - means[:, None]) * is_feature) ** 2, axis=1) / n_features)
    samples = jnp.stack([means, jnp.log(jnp.maximum(spreads, jnp.finfo(rows.dtype).tiny))], axis=1)
    is_real = jnp.stack([mask, mask], axis=1)
    train, test = (
        (samples[part], is_real[part]) for part in (slice(n_train), slice(n_train, None))
    )
    deviation = jnp.std(train[0], axis=0, where=train[1])
    return jnp.stack([medians(*train), deviation, jnp.full(2, variance), medians(*test)])
