"""Order statistics without XLA's own sort, which on a CPU is about 20 times slower than these."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

# After so many guesses, a search halves its bracket, which ends within a step for each bit.
_N_GUESSES = 12


def sort_columns(table: Array) -> Array:
    """By a sorting network, whose steps compare whole rows. The table must hold no NaN."""
    rows = jnp.arange(len(table), dtype=jnp.int32)

    def exchange(table: Array, partners: Array) -> tuple[Array, None]:
        others = table.at[partners].get(mode="promise_in_bounds", wrap_negative_indices=False)
        takes_other = (others < table) == (partners > rows)[:, None]
        return jnp.where(takes_other, others, table), None

    # Two steps at a time pass the table to and fro, where one would copy it.
    return lax.scan(exchange, table, jnp.asarray(_merge_exchange(len(table))), unroll=2)[0]


def run_starts(ordered: Array, *, reverse: bool = False) -> Array:
    """For each entry of sorted columns, the first row that holds its value, or else the last."""

    def step(before: tuple[Array, Array], own: tuple[Array, Array]) -> tuple[tuple, Array]:
        start = jnp.where(own[0] == before[0], before[1], own[1])
        return (own[0], start), start

    nothing, rows = (
        jnp.full_like(ordered[0], jnp.nan),
        jnp.arange(len(ordered), dtype=ordered.dtype),
    )
    return lax.scan(step, (nothing, nothing), (ordered, rows), reverse=reverse)[1]


def rows_at_ranks(order: Array, mask: Array, ranks: Array) -> Array:
    """Of the rows in the `mask`, those at the `ranks`, (R, P), in each column's `order`, (N, P)."""
    counts = jnp.append(mask, False).astype(ranks.dtype)

    def step(state: tuple[Array, Array], rows: Array) -> tuple[tuple[Array, Array], None]:
        n_seen, found = state
        own = counts.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return (n_seen + own, jnp.where(n_seen <= ranks, rows, found)), None

    return lax.scan(step, (jnp.zeros_like(ranks[0]), jnp.zeros_like(ranks)), order)[0][1]


class _Search(NamedTuple):
    """A bracket, the `next_trial`, and the `last` one. The counts are of the values below each."""

    low: Array
    high: Array
    n_below_low: Array
    n_below_high: Array
    next_trial: Array
    last: Array
    n_below_last: Array
    n_steps: Array


def search_ranks(values: Array, ranks: Array) -> tuple[Array, Array, Array, Array]:
    """The fields of a `Cut` of the `values`, found by counting below a secant's guesses."""
    is_real = values < jnp.inf
    n_values, real = jnp.sum(is_real, dtype=values.dtype), jnp.where(is_real, values, 0)
    mean = jnp.sum(real) / n_values
    spread = jnp.sqrt(jnp.abs(jnp.sum(real**2) / n_values - mean**2))
    ranks = ranks.astype(values.dtype)

    def is_open(own: _Search) -> Array:
        return jnp.any((own.n_below_low < ranks) & (_ordinal(own.low) + 1 < _ordinal(own.high)))

    def narrow(own: _Search) -> _Search:
        is_inside = (own.low < own.next_trial) & (own.next_trial < own.high)
        guesses = is_inside & (own.n_steps < _N_GUESSES)
        trial = jnp.where(guesses, own.next_trial, _midway(own.low, own.high))
        n_below = jnp.stack([jnp.sum(values < limit, dtype=jnp.float32) for limit in trial])
        n_below = n_below.astype(values.dtype)
        slope = jnp.abs(trial - own.last) / jnp.maximum(jnp.abs(n_below - own.n_below_last), 0.5)
        is_low = n_below <= ranks
        return _Search(
            low=jnp.where(is_low, trial, own.low),
            high=jnp.where(is_low, own.high, trial),
            n_below_low=jnp.where(is_low, n_below, own.n_below_low),
            n_below_high=jnp.where(is_low, own.n_below_high, n_below),
            next_trial=trial + slope * (ranks - n_below),
            last=trial,
            n_below_last=n_below,
            n_steps=own.n_steps + 1,
        )

    # It starts as if the values were Gaussian, and a step before had counted a tenth fewer.
    guess = mean + spread * ndtri((ranks + 0.5) / (n_values + 1))
    is_past, infinity = ranks >= n_values, jnp.full_like(ranks, jnp.inf)
    start = _Search(
        low=jnp.where(is_past, infinity, -infinity),
        high=infinity,
        n_below_low=is_past * ranks,
        n_below_high=jnp.full_like(ranks, n_values),
        next_trial=guess,
        last=guess - spread / 3,
        n_below_last=ranks - n_values / 10,
        n_steps=jnp.int32(0),
    )
    return lax.while_loop(is_open, narrow, start)[:4]


def _midway(low: Array, high: Array) -> Array:
    """The float that has as many others between it and either end."""
    first, last = _ordinal(low), _ordinal(high)
    return _mirror((first & last) + ((first ^ last) >> 1)).view(low.dtype)


def _ordinal(numbers: Array) -> Array:
    """Integers in the order of the floats, with none between those of neighbours."""
    return _mirror(numbers.view(f"int{8 * numbers.itemsize}"))


def _mirror(bits: Array) -> Array:
    return jnp.where(bits < 0, np.iinfo(bits.dtype).min - bits, bits)


def _merge_exchange(n_rows: int) -> np.ndarray:
    """Each row's partner in each of an even number of steps of Batcher's network."""
    rows, steps = np.arange(n_rows, dtype=np.int32), []
    sizes = [2**power for power in reversed(range((n_rows - 1).bit_length()))]
    for size in sizes:
        merges = [(larger - size, size) for larger in sizes if larger > size]
        for distance, bit in [(size, 0), *merges]:
            low = rows[(rows & size == bit) & (rows + distance < n_rows)]
            partners = rows.copy()
            partners[low], partners[low + distance] = low + distance, low
            steps.append(partners)
    return np.array(steps + [rows] * (len(steps) % 2), np.int32).reshape(-1, n_rows)
