"""A fold whose sites are aligned: its cohorts, and its lone fit."""

from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.core.preparing import Target, tempered
from vbgp_jax.internal.columns import take_rows
from vbgp_jax.internal.estimator import Estimator
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.preparation.internal import (
    after_preparation,
    align_steps,
    fit_across_sites,
    memberships,
    number_sites,
)
from vbgp_jax.studies.internal import Classes, Study
from vbgp_jax.sweeps._models import FoldCopy
from vbgp_jax.sweeps._plan import Folds


def cohorts_of(folds: Folds, number: int) -> np.ndarray:
    """Each sample's site, numbered from the one with the most training samples.

    The samples that are left out get the number after the last site's. An inner fold has none,
    since it tests sites that it also trains on.
    """
    train, test = (rows[rows >= 0] for rows in (folds.train[number], folds.test[number]))
    cohorts, unseen = number_sites(folds.sites[number], train), np.setdiff1d(test, train)
    n_sites = cohorts.max() + 1
    leads = np.bincount(cohorts[unseen], None, n_sites) - np.bincount(cohorts[train], None, n_sites)
    if leads.max() > 0:
        cohorts[unseen[cohorts[unseen] == leads.argmax()]] = n_sites
    return cohorts


def tempers(study: Study) -> bool:
    """A threshold holds only if the log odds keep their size."""
    aim = study.outcome.aim if isinstance(study.outcome, Classes) else None
    return aim is None or aim.rate is None


def fit_aligned(
    copy: FoldCopy, study: Study, folds: Folds, number: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Fit and test, as `lock_model` and `align_model` would. Returns what `Outcome.ask` does."""
    train, test = (rows[rows >= 0] for rows in (folds.train[number], folds.test[number]))
    cohorts, has_classes = cohorts_of(folds, number), isinstance(study.outcome, Classes)
    _, values = fit_across_sites(copy.model, study.X, copy.y, cohorts, train, **copy.arguments)
    steps, is_new = steps_of(copy.model), cohorts[test] > folds.sites.max()
    trained = after_preparation(copy.model, take_rows(values, train))
    inputs: Any = np.empty((len(test), trained.shape[1]))
    confidence = np.ones((len(test), 1))
    if not is_new.all():
        inputs[~is_new] = after_preparation(copy.model, take_rows(values, test[~is_new]))
    if is_new.any():
        members = memberships(copy.model, copy.y)
        scored = Estimator.or_default(steps[-1])._scored(np.asarray(trained, float))[1]
        X, target = take_rows(study.X, test[is_new]), Target.of(scored, members)
        no_labels = np.zeros((len(X), members.shape[1])) if has_classes else np.full(len(X), np.nan)
        is_present = np.ones(X.shape[1], bool)
        for step in align_steps(steps, X, is_present, target, no_labels, tempers=tempers(study)):
            X = step.transform(X)
        inputs[is_new], confidence[is_new] = X, step.confidence_
    if isinstance(trained, pd.DataFrame):
        inputs = pd.DataFrame(inputs, columns=trained.columns)
    predicted, scores, are_probabilities = study.outcome.ask(steps[-1], inputs, trained)
    if are_probabilities and has_classes:
        scores = tempered(scores, confidence)
    return predicted, scores, are_probabilities
