"""Fitting a batch of folds, wherever it runs."""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from vbgp_jax.evaluation._inspection import evaluate, rank_features
from vbgp_jax.evaluation._models import copy_for_fold
from vbgp_jax.evaluation._outcomes import Outcomes, cause_of
from vbgp_jax.evaluation._plan import Folds
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._stacks import fit_stacked
from vbgp_jax.evaluation._warnings import Warnings, naming_model, with_warnings
from vbgp_jax.evaluation._workspace import Batch, Workspace


class Finished(NamedTuple):
    numbers: np.ndarray
    outcomes: dict[str, Outcomes]
    seconds: float = 0.0
    warnings: Warnings = ()


def run_batch(workspace: Workspace, batch: Batch, lane: int = 0) -> Finished:
    started, problem, obstacle = time.perf_counter(), workspace.problem, None
    blank = batch.folds.test, len(problem.classes), "Not fitted."
    outcomes = {name: Outcomes.lacking(*blank) for name in batch.models}
    with config_context(**batch.config), naming_model(batch.name):
        try:
            fit_stacked(workspace, batch, list(outcomes.values()), lane)
        except Exception as error:  # One bad fold must not take its neighbours with it.
            obstacle = error
        fitted_alone = [
            _fit_the_rest(problem, model, batch.folds, outcomes[name])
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


def _fit_the_rest(problem: Problem, model: Any, folds: Folds, outcomes: Outcomes) -> bool:
    """One fold at a time. Returns whether any of them succeeded."""
    left = np.flatnonzero(~outcomes.done)
    for number in left.tolist():
        try:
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
