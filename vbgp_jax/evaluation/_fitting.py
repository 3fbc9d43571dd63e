"""Fitting a batch of folds, wherever it runs."""

import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline

from vbgp_jax.evaluation._models import group_inner_splits, seeded_copy
from vbgp_jax.evaluation._outcomes import Failure, Outcome, evaluate, rank_features
from vbgp_jax.evaluation._plan import Fold
from vbgp_jax.evaluation._problem import Problem


@runtime_checkable
class Stacker(Protocol):
    """An estimator that can fit a stack of folds at once, and releases the GIL while it does."""

    def _can_stack(self) -> bool: ...

    def _plan_stacks(self, n_rows: int, n_features: int, n_classes: int) -> tuple[int, int]:
        """The best width of a stack, and the number of stacks to run at once."""

    def _fit_stack(self, folds: Sequence[tuple], *, n_rows: int, width: int, lane: int) -> None:
        """Fit each (estimator, X, y) in place, padded to one shape, on this lane's device."""


class Batch(NamedTuple):
    """Some folds of one model. `numbers` are their places in the plan."""

    name: str
    model: Any
    numbers: list[int]
    folds: list[Fold]
    n_rows: int
    width: int
    config: dict[str, Any]  # scikit-learn's, which other threads and processes do not inherit


class Finished(NamedTuple):
    name: str
    outcomes: dict[int, Outcome | Failure]
    seconds: float
    warnings: tuple[tuple[str, type[Warning]], ...] = ()


def inner_stacker(model: Any) -> Stacker | None:
    """A stacker anywhere in the model, as inside a grid search."""
    parts = [model, *model.get_params().values()]
    return next((p for p in parts if _is_stacker(p)), None)


def can_stack(model: Any) -> bool:
    last = model[-1] if type(model) is Pipeline else model
    return _is_stacker(last) and last._can_stack()


def plan_stacks(model: Any, n_rows: int, n_features: int, n_classes: int) -> tuple[int, int]:
    """The width of the model's stacks, and how many this machine should run at once."""
    stacker = inner_stacker(model)
    if stacker is not None:
        with suppress(ValueError):  # An invalid setting is reported by the fits, with the others.
            return stacker._plan_stacks(n_rows, n_features, n_classes)
    return 1, 1


def run_batch(problem: Problem, batch: Batch, lane: int = 0) -> Finished:
    started = time.perf_counter()
    outcomes = []
    with config_context(**batch.config):
        for start in range(0, len(batch.folds), batch.width):
            outcomes += _run_stack(problem, batch, batch.folds[start : start + batch.width], lane)
    by_number = dict(zip(batch.numbers, outcomes, strict=True))
    return Finished(batch.name, by_number, time.perf_counter() - started)


def run_batch_remotely(problem: Problem, batch: Batch) -> Finished:
    """`run_batch` for another process, whose warnings would not reach the caller."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")  # The caller's filters decide.
        finished = run_batch(problem, batch)
    return finished._replace(warnings=tuple({(str(w.message), w.category) for w in caught}))


def _run_stack(
    problem: Problem, batch: Batch, folds: list[Fold], lane: int
) -> list[Outcome | Failure]:
    try:
        return [*_fit_and_test(problem, batch, folds, lane)]
    except Exception as error:
        if len(folds) == 1:
            return [Failure.of(error)]
    # One bad fold must not take its neighbours with it.
    alone = batch._replace(width=1)
    return [outcome for fold in folds for outcome in _run_stack(problem, alone, [fold], lane)]


def _fit_and_test(problem: Problem, batch: Batch, folds: list[Fold], lane: int) -> list[Outcome]:
    # Checking thousands of column names can take longer than a fit, and our models ignore them.
    is_ours = type(batch.model).__module__.startswith("vbgp_jax.")
    X = np.asarray(problem.X) if is_ours else problem.X
    table = X.iloc if isinstance(X, pd.DataFrame) else X
    models = [seeded_copy(batch.model, fold.seed) for fold in folds]
    training = [(table[fold.train], problem.classes[fold.labels[fold.train]]) for fold in folds]
    if problem.groups is not None:
        for model, data, fold in zip(models, training, folds, strict=True):
            group_inner_splits(model, *data, problem.groups[fold.train])

    stacked = can_stack(batch.model)
    if stacked:
        stack = [_fit_head(model, *data) for model, data in zip(models, training, strict=True)]
        stack[0][0]._fit_stack(stack, n_rows=batch.n_rows, width=batch.width, lane=lane)
    else:
        for model, data in zip(models, training, strict=True):
            model.fit(*data)

    outcomes = []
    for model, fold in zip(models, folds, strict=True):
        outcome = evaluate(model, table[fold.test], problem.classes, by_argmax=stacked)
        if fold.permutation == 0:
            outcome = outcome._replace(ranking=rank_features(model, problem.features))
        outcomes.append(outcome)
    return outcomes


def _is_stacker(part: Any) -> bool:
    """By its class, since a wrapper such as FrozenEstimator forwards attributes."""
    return issubclass(type(part), Stacker)


def _fit_head(model: Any, X: Any, y: np.ndarray) -> tuple[Any, Any, np.ndarray]:
    """Fit all of a pipeline but its last step, and return that step with its training data."""
    if not isinstance(model, Pipeline):
        return model, X, y
    if len(model) > 1:
        head = model[:-1]
        X = head.fit_transform(X, y)
        model.steps[:-1] = head.steps
    return model[-1], X, y
