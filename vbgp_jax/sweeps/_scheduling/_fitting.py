"""Fitting a job of folds, wherever it runs."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline

from vbgp_jax.internal.protocol import inner_classifier, own_traits
from vbgp_jax.studies.internal import Study
from vbgp_jax.sweeps._fits import Fits, cause_of
from vbgp_jax.sweeps._inspection import rank_features
from vbgp_jax.sweeps._models import active_steps, copy_for_fold, output_names, without_size
from vbgp_jax.sweeps._plan import Folds
from vbgp_jax.sweeps._scheduling._aligning import fit_aligned
from vbgp_jax.sweeps._scheduling._bundles import fit_bundled
from vbgp_jax.sweeps._scheduling._fingerprint import fingerprint
from vbgp_jax.sweeps._scheduling._jobs import Finished, Job
from vbgp_jax.sweeps._scheduling._warnings import naming_model
from vbgp_jax.sweeps._scheduling._workspace import Workspace, can_tabulate, step_key


def run_job(workspace: Workspace, job: Job) -> Finished:
    started, study, obstacle = time.perf_counter(), workspace.study, None
    fits = job.lacking("Not fitted.")
    with config_context(**job.config), naming_model(job.name):
        try:
            fit_bundled(workspace, job, list(fits.values()))
        except Exception as error:  # One bad fold must not take its neighbours with it.
            obstacle = error
        with suppress(Exception):  # The lone fits will name the cause.
            _fit_on_prepared(workspace, job, fits)
        fitted_alone = [
            _fit_the_rest(study, name, model, job.folds, fits[name])
            for name, model in job.models.items()
        ]
    if obstacle is not None and not isinstance(obstacle, Warning) and any(fitted_alone):
        warnings.warn(
            f"Model {job.name!r} was fitted one fold at a time, which is slower, since a bundle "
            f"of folds failed. {cause_of(obstacle)}",
            stacklevel=1,
        )
    return Finished(fits, time.perf_counter() - started)


def shared_work(model: Any) -> str | None:
    """The same for a panel's sizes, and for this package's competitors after one preparation."""
    if (unsized := without_size(model)) is not None:
        return fingerprint(unsized)
    is_ours = _head(model) is not None and own_traits(model[-1]) is not None
    return step_key(_head(model)) if is_ours else None


def _head(model: Any) -> Any | None:
    """The preparation before a lone classifier that has no bundler, if it can be tabulated."""
    steps = active_steps(model) if type(model) is Pipeline else []
    is_plain = len(steps) == 2 and steps[1] is model[-1] and inner_classifier(model) is None
    return steps[0] if is_plain and can_tabulate(steps[0]) else None


def _fit_on_prepared(workspace: Workspace, job: Job, fits: dict[str, Fits]) -> None:
    """Each fold is prepared once for all the models, by the lesson that bundled ones use too."""
    study, folds = workspace.study, job.folds
    if (head := _head(job.model)) is None or folds.repeats_a_row or folds.are_aligned:
        return
    lessons = None
    for name in job.models:  # Each is warned.
        with naming_model(name):
            if (table := workspace.table(head)) is None:
                return
            lessons = lessons or table.learn(folds.train)
            table.check_scale(lessons, folds.train, folds.test)
    assert table is not None
    assert lessons is not None
    for number in np.flatnonzero(lessons.is_sound).tolist():
        values, columns = table.prepare(lessons, number)
        for name, model in job.models.items():
            names = output_names(_head(model), study, columns)
            X = values if names is None else pd.DataFrame(values, study.samples, names, copy=False)
            with naming_model(name), suppress(Exception):
                new = _fit_alone(replace(study, X=X), model[-1], folds, number)
                new.ranking[:, 1] = columns[new.ranking[:, 1]]
                fits[name].put(np.array([number]), new)


def _fit_the_rest(study: Study, name: str, model: Any, folds: Folds, fits: Fits) -> bool:
    """One fold at a time. Returns whether any of them succeeded."""
    left = np.flatnonzero(~fits.done)
    for number in left.tolist():
        try:
            with naming_model(name):
                fits.put(np.array([number]), _fit_alone(study, model, folds, number))
        except Exception as error:
            fits.causes[number] = cause_of(error)
    return bool(fits.done[left].any())


def _fit_alone(study: Study, model: Any, folds: Folds, number: int) -> Fits:
    model, X, y, arguments, X_test = copy = copy_for_fold(model, study, folds, number)
    if folds.are_aligned:
        predicted, scores, has_probabilities = fit_aligned(copy, study, folds, number)
    else:
        model.fit(X, y, **arguments)
        predicted, scores, has_probabilities = study.outcome.ask(model, X_test, X)
    ranking = np.empty((0, 2), np.int32)
    if folds.permutation[number] == 0:
        ranking = rank_features(model, study.features)
    return Fits(
        predicted[None],
        scores[None],
        np.array([has_probabilities]),
        np.array([""], object),
        np.insert(ranking, 0, 0, axis=1),
    )
