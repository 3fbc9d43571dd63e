"""A sweep's programs: from a table on the device and a bundle of row numbers to predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from vbgp_jax.core._batching import over_folds
from vbgp_jax.core._methods import Method, Training
from vbgp_jax.core._preparation import Steps
from vbgp_jax.core._site_folds import Cohorts, harmonised, predict_aligned
from vbgp_jax.core._stacked import FitDesign
from vbgp_jax.core._study_preparation import Fitted, Lesson, Table, learn_fold, prepare


class Fold(NamedTuple):
    """`train`, (N,), and `test`, (M,), are row numbers padded with -1, and `labels` are (N,).

    The model gets `n_kept` of the table's columns: the first ones, or else the first of `columns`.
    The `design` describes those. `fitted` is what the fold's preparation has learned. Without
    it, the table's one assay is ready and padded. With `cohorts`, each has learned its own assays.
    """

    train: Array
    test: Array
    labels: Any
    seed: Array
    n_kept: Array
    design: FitDesign | None = None
    columns: Array | None = None
    fitted: Fitted | None = None
    cohorts: Cohorts | None = None


class Answer(NamedTuple):
    """All that leaves the device. `features` count among those kept, and a rank of 0 is none."""

    probabilities: Array
    features: Array
    ranks: Array
    health: Any
    is_precise: Array


@dataclass(frozen=True)
class Program:
    """The folds run `in_turn` on a CPU, whose cache holds only one, and otherwise side by side.

    Each assay is prepared by one of the `transforms`, and the result padded to `n_columns`.
    """

    method: Method
    transforms: tuple[str, ...]
    n_columns: int
    n_classes: int
    n_ranked: int
    in_turn: bool


def learn_bundle(
    table: Table, masks: Array, n_folds: Array, steps: tuple[Steps, ...], in_turn: bool
) -> Lesson:
    """What the first `n_folds` of a bundle learn from the rows of their `masks`, (F, N)."""
    learn = partial(jax.jit(learn_fold, static_argnames="steps"), table, steps=steps)
    return _map_folds(learn, masks, n_folds, in_turn)


def run_bundle(table: Table, folds: Fold, n_folds: Array, program: Program) -> Answer:
    """The answers of the first `n_folds` of a bundle. Trace it with 64-bit types enabled."""
    run = partial(jax.jit(run_fold, static_argnames="program"), table, program=program)
    return _map_folds(run, folds, n_folds, program.in_turn)


def run_fold(table: Table, fold: Fold, program: Program) -> Answer:
    def take_row(place: tuple[Array, Array | None]) -> Array:
        (row, cohort), fitted = place, fold.fitted
        assert fitted is not None
        if cohort is not None:
            fitted = fitted._replace(assays=jax.tree.map(lambda own: own[cohort], fitted.assays))
        (values,) = prepare(table, row[None], program.transforms, fitted)
        if fold.columns is None:
            return lax.dynamic_update_slice(jnp.zeros(program.n_columns), values, [0])
        kept = values.at[fold.columns].get(mode="promise_in_bounds")
        return jnp.where(jnp.arange(program.n_columns) < fold.n_kept, kept, 0)

    def take(numbers: Array, cohorts: Array | None) -> Array:
        # Padding repeats a training row, so it is as finite as the real ones.
        rows = jnp.where(numbers < 0, fold.train[0], numbers)
        if fold.fitted is None:
            return table.assays[0].values.at[rows].get(mode="promise_in_bounds")
        places = rows, cohorts
        return lax.map(take_row, places) if program.in_turn else jax.vmap(take_row)(places)

    method, cohorts, mask = program.method, fold.cohorts, fold.train >= 0
    train = take(fold.train, cohorts and cohorts.train)
    test = take(fold.test, cohorts and cohorts.test)
    if cohorts:
        members = jax.nn.one_hot(fold.labels, program.n_classes, dtype=train.dtype) * mask[:, None]
        train, test = harmonised(train, test, members, cohorts)
    training = Training(train, fold.labels, mask, fold.n_kept, fold.seed, fold.design)
    fit = method.fit(training)
    if cohorts:
        predict = partial(predict_aligned, train, test, members, cohorts)
        probabilities = method.each_model(fit, training, predict)
    else:
        probabilities = method.predict(fit.scaling, fit.posterior, test).probabilities
    rank_each = jnp.vectorize(partial(rank, n_ranked=program.n_ranked), signature="(p)->(r),(r)")
    features, ranks = rank_each(fit.importances)
    return Answer(probabilities, features, ranks, fit.health, fit.is_precise)


def _map_folds(function: Callable[[Any], Any], folds: Any, n_folds: Array, in_turn: bool) -> Any:
    if not in_turn:
        return over_folds(function, folds)

    def nth_result(number: Array) -> Any:
        return function(jax.tree.map(lambda leaf: leaf[number], folds))

    def add_result(number: Array, results: Any) -> Any:
        return jax.tree.map(lambda all, one: all.at[number].set(one), results, nth_result(number))

    width, shapes = len(jax.tree.leaves(folds)[0]), jax.eval_shape(nth_result, n_folds)
    blank = jax.tree.map(lambda one: jnp.zeros((width, *one.shape), one.dtype), shapes)
    return lax.fori_loop(0, n_folds, add_result, blank)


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
