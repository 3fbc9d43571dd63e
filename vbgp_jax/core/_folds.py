"""A sweep's program: from a table on the device and a stack of row numbers to predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._batching import over_folds
from vbgp_jax.core._methods import Method, Training
from vbgp_jax.core._preparation import Steps, prepare
from vbgp_jax.core._stacked import Design


class Fold(NamedTuple):
    """`train`, (N,), and `test`, (M,), are row numbers padded with -1, and `labels` are (N,).

    The table's columns from `n_features` on are zero, and preparation keeps `n_kept`. The
    `design` describes the columns that are kept.
    """

    train: Array
    test: Array
    labels: Array
    seed: Array
    n_features: Array
    n_kept: Array
    design: Design | None = None


class Answer(NamedTuple):
    """All that leaves the device. `features` are the table's columns, and a rank of 0 is none."""

    probabilities: Array
    features: Array
    ranks: Array
    health: Any
    is_precise: Array
    profile: Array | None


@dataclass(frozen=True)
class Program:
    """The folds run `in_turn` on a CPU, whose cache holds only one, and otherwise side by side."""

    method: Method
    steps: Steps | None
    n_ranked: int
    in_turn: bool


def run_stack(table: Array, folds: Fold, n_folds: Array, program: Program) -> Answer:
    """The answers of the first `n_folds` of a stack. Trace it with 64-bit types enabled."""
    run = partial(jax.jit(run_fold, static_argnames="program"), table, program=program)
    if not program.in_turn:
        return over_folds(run, folds)

    def nth_answer(number: Array) -> Answer:
        return run(jax.tree.map(lambda leaf: leaf[number], folds))

    def add_answer(number: Array, answers: Answer) -> Answer:
        return jax.tree.map(lambda all, one: all.at[number].set(one), answers, nth_answer(number))

    shapes = jax.eval_shape(nth_answer, n_folds)
    blank = jax.tree.map(lambda one: jnp.zeros((len(folds.seed), *one.shape), one.dtype), shapes)
    return lax.fori_loop(0, n_folds, add_answer, blank)


def run_fold(table: Array, fold: Fold, program: Program) -> Answer:
    def take(numbers: Array) -> Array:
        # Padding repeats a training row, so it is as finite as the real ones.
        return table.at[jnp.where(numbers < 0, fold.train[0], numbers)].get(
            mode="promise_in_bounds"
        )

    if program.steps is None:
        train, test, columns, profile = take(fold.train), take(fold.test), None, None
    else:
        numbers = jnp.concatenate([fold.train, fold.test])
        train, test, columns, profile = prepare(
            take(numbers),
            numbers >= 0,
            len(fold.train),
            fold.n_features,
            fold.n_kept,
            program.steps,
        )
    method = program.method
    mask = fold.train >= 0
    fit = method.fit(Training(train, fold.labels, mask, fold.n_kept, fold.seed, fold.design))
    probabilities = method.predict(fit.scaling, fit.posterior, test).probabilities
    rank_each = jnp.vectorize(partial(rank, n_ranked=program.n_ranked), signature="(p)->(r),(r)")
    best, ranks = rank_each(fit.importances)
    features = best if columns is None else columns[best]
    return Answer(probabilities, features, ranks, fit.health, fit.is_precise, profile)


def rank(weights: Array, n_ranked: int) -> tuple[Array, Array]:
    """The largest weights' places and ranks. Ties take their last rank, and a weight of 0 none.

    A rank has its weight's sign.
    """
    # One more shows whether a tie reaches past the last rank.
    largest, places = lax.top_k(jnp.abs(weights), min(n_ranked + 1, len(weights)))
    ends_tie = jnp.append(largest[:-1] != largest[1:], True)
    counts = jnp.arange(1, len(largest) + 1, dtype=jnp.int32)
    ranks = lax.cummin(jnp.where(ends_tie, counts, len(largest)), reverse=True)
    signed = jnp.where(weights[places] < 0, -ranks, ranks)
    return places, jnp.where((largest > 0) & (ranks <= n_ranked), signed, 0)
