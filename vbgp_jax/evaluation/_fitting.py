"""Fitting a batch of folds, wherever it runs."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline

from vbgp_jax.evaluation._inspection import evaluate, rank_features
from vbgp_jax.evaluation._models import active_steps, copy_for_fold, output_names
from vbgp_jax.evaluation._outcomes import Outcomes, cause_of
from vbgp_jax.evaluation._plan import Folds
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._stacks import fit_stacked
from vbgp_jax.evaluation._warnings import Warnings, naming_model, with_warnings
from vbgp_jax.evaluation._workspace import Batch, Workspace, can_tabulate, step_key
from vbgp_jax.internal.protocol import inner_classifier, own_traits


class Finished(NamedTuple):
    numbers: np.ndarray
    outcomes: dict[str, Outcomes]
    seconds: float = 0.0
    warnings: Warnings = ()


def run_batch(workspace: Workspace, batch: Batch) -> Finished:
    started, problem, obstacle = time.perf_counter(), workspace.problem, None
    blank = batch.folds.test, len(problem.classes), "Not fitted."
    outcomes = {name: Outcomes.lacking(*blank) for name in batch.models}
    with config_context(**batch.config), naming_model(batch.name):
        try:
            fit_stacked(workspace, batch, list(outcomes.values()))
        except Exception as error:  # One bad fold must not take its neighbours with it.
            obstacle = error
        with suppress(Exception):  # The lone fits will name the cause.
            _fit_on_prepared(workspace, batch, outcomes)
        fitted_alone = [
            _fit_the_rest(problem, name, model, batch.folds, outcomes[name])
            for name, model in batch.models.items()
        ]
    if obstacle is not None and not isinstance(obstacle, Warning) and any(fitted_alone):
        warnings.warn(
            f"Model {batch.name!r} was fitted one fold at a time, which is slower, since a stack "
            f"of folds failed. {cause_of(obstacle)}",
            stacklevel=1,
        )
    return Finished(batch.numbers, outcomes, time.perf_counter() - started)


def run_batch_remotely(workspace: Workspace, batch: Batch) -> Finished:
    finished, caught = with_warnings(run_batch, workspace, batch)
    return finished._replace(warnings=caught)


def shared_head(model: Any) -> str | None:
    """The same for those of this package's competitors that have the same preparation."""
    is_ours = _head(model) is not None and own_traits(model[-1]) is not None
    return step_key(_head(model)) if is_ours else None


def _head(model: Any) -> Any | None:
    """The preparation before a lone classifier that has no stacker, if it can be tabulated."""
    steps = active_steps(model) if type(model) is Pipeline else []
    is_plain = len(steps) == 2 and steps[1] is model[-1] and inner_classifier(model) is None
    return steps[0] if is_plain and can_tabulate(steps[0]) else None


def _fit_on_prepared(workspace: Workspace, batch: Batch, outcomes: dict[str, Outcomes]) -> None:
    """Each fold is prepared once for all the models, by the lesson that stacked ones use too."""
    problem, folds = workspace.problem, batch.folds
    if (head := _head(next(iter(batch.models.values())))) is None or folds.repeats_a_row:
        return
    for name in batch.models:
        with naming_model(name):
            if (table := workspace.table(head)) is None:
                return
            lessons = table.learn(folds.train)
            table.check_scale(lessons, folds.train, folds.test)
    assert table is not None
    for number in np.flatnonzero(lessons.is_sound).tolist():
        values, columns = table.prepare(lessons, number)
        for name, model in batch.models.items():
            names = output_names(_head(model), problem, columns)
            X = (
                values
                if names is None
                else pd.DataFrame(values, problem.samples, names, copy=False)
            )
            with naming_model(name), suppress(Exception):
                new = _fit_alone(replace(problem, X=X), model[-1], folds, number)
                new.ranking[:, 1] = columns[new.ranking[:, 1]]
                outcomes[name].put(np.array([number]), new)


def _fit_the_rest(
    problem: Problem, name: str, model: Any, folds: Folds, outcomes: Outcomes
) -> bool:
    """One fold at a time. Returns whether any of them succeeded."""
    left = np.flatnonzero(~outcomes.done)
    for number in left.tolist():
        try:
            with naming_model(name):
                outcomes.put(np.array([number]), _fit_alone(problem, model, folds, number))
        except Exception as error:
            outcomes.causes[number] = cause_of(error)
    return bool(outcomes.done[left].any())


def _fit_alone(problem: Problem, model: Any, folds: Folds, number: int) -> Outcomes:
    model, X, y, arguments, X_test = copy_for_fold(model, problem, folds, number)
    model.fit(X, y, **arguments)
    predicted, scores, has_probabilities = evaluate(model, X_test, problem.classes)
    ranking = np.empty((0, 2), np.int32)
    if folds.permutation[number] == 0:
        ranking = rank_features(model, problem.features)
    return Outcomes(
        predicted[None],
        scores[None],
        np.array([has_probabilities]),
        np.array([""], object),
        np.insert(ranking, 0, 0, axis=1),
    )
