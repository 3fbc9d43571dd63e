"""Order statistics without XLA's own sort, which on a CPU is about 20 times slower than these."""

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
    return lax.scan(exchange, table, _merge_exchange(len(table)), unroll=2)[0]


def run_starts(ordered: Array, *, reverse: bool = False) -> Array:
    """For each entry of sorted columns, the first row that holds its value, or else the last."""

    def step(before: tuple[Array, Array], own: tuple[Array, Array]) -> tuple[tuple, Array]:
        start = jnp.where(own[0] == before[0], before[1], own[1])
        return (own[0], start), start

    nothing, rows = jnp.full_like(ordered[0], jnp.nan), np.arange(len(ordered), dtype=ordered.dtype)
    return lax.scan(step, (nothing, nothing), (ordered, rows), reverse=reverse)[1]


def rows_at_ranks(order: Array, mask: Array, ranks: Array) -> Array:
    """Of the rows in the `mask`, those at the `ranks`, (R, P), in each column's `order`, (N, P)."""
    counts = jnp.append(mask, False).astype(ranks.dtype)

    def step(state: tuple[Array, Array], rows: Array) -> tuple[tuple[Array, Array], None]:
        n_seen, found = state
        own = counts.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return (n_seen + own, jnp.where(n_seen <= ranks, rows, found)), None

    return lax.scan(step, (jnp.zeros_like(ranks[0]), jnp.zeros_like(ranks)), order)[0][1]


def search_ranks(values: Array, ranks: Array) -> tuple[Array, Array, Array, Array]:
    """The fields of a `Cut` of the `values`, found by counting below secant guesses."""
    is_real = values < jnp.inf
    n_values, real = jnp.sum(is_real, dtype=values.dtype), jnp.where(is_real, values, 0)
    mean = jnp.sum(real) / n_values
    spread = jnp.sqrt(jnp.abs(jnp.sum(real**2) / n_values - mean**2))
    ranks = ranks.astype(values.dtype)

    def is_open(state: tuple[Array, ...]) -> Array:
        low, high, n_below_low, *_ = state
        return jnp.any((n_below_low < ranks) & (_ordinal(low) + 1 < _ordinal(high)))

    def narrow(state: tuple[Array, ...]) -> tuple[Array, ...]:
        low, high, n_below_low, n_below_high, guess, last, n_below_last, n_steps = state
        ends = _ordinal(low), _ordinal(high)
        middle = _mirror((ends[0] & ends[1]) + ((ends[0] ^ ends[1]) >> 1)).view(values.dtype)
        trial = jnp.where((low < guess) & (guess < high) & (n_steps < _N_GUESSES), guess, middle)
        n_below = jnp.stack([jnp.sum(values < own, dtype=jnp.float32) for own in trial])
        n_below = n_below.astype(values.dtype)
        slope = jnp.abs(trial - last) / jnp.maximum(jnp.abs(n_below - n_below_last), 0.5)
        is_low = n_below <= ranks
        return (
            jnp.where(is_low, trial, low),
            jnp.where(is_low, high, trial),
            jnp.where(is_low, n_below, n_below_low),
            jnp.where(is_low, n_below_high, n_below),
            trial + slope * (ranks - n_below),
            trial,
            n_below,
            n_steps + 1,
        )

    def each(value: float | Array) -> Array:
        return jnp.full_like(ranks, value)

    # It starts as if the values were Gaussian, and a step before had counted a tenth fewer.
    guess = mean + spread * ndtri((ranks + 0.5) / (n_values + 1))
    is_past = ranks >= n_values
    bracket = (
        jnp.where(is_past, jnp.inf, each(-jnp.inf)),
        each(jnp.inf),
        is_past * ranks,
        each(n_values),
    )
    start = *bracket, guess, guess - spread / 3, ranks - n_values / 10, jnp.int32(0)
    low, high, n_below_low, n_below_high, *_ = lax.while_loop(is_open, narrow, start)
    return low, high, n_below_low, n_below_high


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
