"""Fitting a model across sites, and aligning it to one more.

Each site is prepared on its own, so that its gaps, offsets and library sizes are its own. A gain
and a shift for each feature then bring it to the model's scale.
"""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.core import preparing
from vbgp_jax.core.preparing import Estimate, Target
from vbgp_jax.internal.classifier import Classifier, Panel
from vbgp_jax.internal.columns import (
    as_floats,
    column_names,
    fitted_names,
    like,
    names_after,
    numbered,
    take_rows,
)
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.preparation._alignment import Alignment
from vbgp_jax.preparation._base import PreparingStep
from vbgp_jax.preparation._scale import ScaleWarning

# The factors by which labels may change the confidence, and how far they are expected to, as logs.
_RECALIBRATIONS, _RECALIBRATION_SPREAD = np.linspace(-2, 1, 13), 0.5


class Harmonised(NamedTuple):
    """What a model's steps after its preparation are given, `before` and `after` the sites' maps."""

    before: Any
    after: Any


def number_sites(sites: np.ndarray, train: np.ndarray) -> np.ndarray:
    """From each sample's site, as a number, to its rank by training samples. The largest is 0."""
    sizes = np.bincount(sites[train], minlength=sites.max() + 1)
    return np.argsort(np.argsort(-sizes, kind="stable"))[sites]


def column_blocks(steps: list[Any], X: Any) -> np.ndarray:
    """For each column of X, the number of its block, or -1 for a covariate."""
    first, names = steps[0], column_names(X)
    blocks = first._block_numbers(X) if isinstance(first, PreparingStep) else np.zeros(X.shape[1])
    is_covariate = Classifier.or_default(steps[-1])._are_covariates(names, X.shape[1])
    return np.where(is_covariate, -1, blocks).astype(int)


def as_flags(blocks: np.ndarray) -> np.ndarray:
    return blocks == np.arange(max(blocks.max(), 0) + 1)[:, None]


def fit_across_sites(
    model: Any, X: Any, y: np.ndarray, cohorts: np.ndarray, train: np.ndarray, **arguments: Any
) -> Harmonised:
    """Fit to the rows `train`, whose labels are `y`, on the scale of cohort 0.

    What is returned has all the rows. It is NaN in any cohort that has no training row.
    """
    first, blocks = steps_of(model)[0], column_blocks(steps_of(model), X)
    is_ours = isinstance(first, PreparingStep) and model.steps[0][1] is first
    flags = cohorts[train] == np.arange(cohorts.max() + 1)[:, None]
    if is_ours:
        before, is_measured = _prepare_each(first, X, cohorts, [train[own] for own in flags])
        blocks = blocks[first.support_]
    else:
        before, is_measured = X, np.ones((len(flags), X.shape[1]), bool)
    values = as_floats(pd.DataFrame(before), model)
    known = np.where(is_measured[cohorts], values, np.nan)[train]
    members = (y[:, None] == np.unique(y)).astype(float)
    with np.errstate(all="ignore"):
        gains, shifts = preparing.harmonise(known, members, flags, as_flags(blocks))
    after = like(before, gains[cohorts] * values + shifts[cohorts])
    fitted = (model[1:] if is_ours else model).fit(take_rows(after, train), y, **arguments)
    if is_ours:
        model.steps[1:] = fitted.steps
    return Harmonised(before, after)


def after_preparation(steps: list[Any], X: Any) -> Any:
    """What the classifier is given, from what `fit_across_sites` returns."""
    for step in steps[isinstance(steps[0], PreparingStep) : -1]:
        X = step.transform(X)
    return X


def align_steps(
    steps: list[Any], X: Any, is_present: np.ndarray, target: Target, known: np.ndarray
) -> list[Any]:
    """A site's own steps before the classifier, of which the last is an `Alignment`.

    X has all the model's features, of which the site's table has those that are `is_present`.
    `known`, (N, K), has a 1 for the class of each sample that has a label.
    """
    *head, classifier = steps
    features = numbered(X.shape[1]) if (names := column_names(X)) is None else names
    outputs = names_after(head, features, classifier.n_features_in_)
    table = X if is_present.all() else X.loc[:, is_present]
    is_ours = bool(head) and isinstance(head[0], PreparingStep)
    if len(head) > is_ours and not is_present.all():
        raise ValueError(
            "This pipeline has steps of another library, which need all their features. Add the "
            "absent ones to the table, or fit the model without them."
        )
    is_measured = is_present
    if is_ours:
        head[0] = head[0]._for_site(table)
        is_measured = is_present & head[0]._are_measured(X)
    for earlier in head:
        table = earlier.transform(table)
    inputs = outputs if len(head) > is_ours else features[is_present]
    if is_ours and len(head) == 1:
        inputs = pd.Index(head[0].get_feature_names_out())

    def by_output(values: np.ndarray, default: Any) -> np.ndarray:
        """Another library's step may make features of its own."""
        return np.append(values, default)[_places(outputs, features)]

    step, blocks = Alignment(), by_output(column_blocks(steps, X), 0)
    step.n_features_in_, step._outputs = len(inputs), outputs.to_numpy(object)
    if (names := column_names(table)) is not None:
        step.feature_names_in_ = names.to_numpy(object)
    step._sources, is_measured = _places(outputs, inputs), by_output(is_measured, True)
    may_lack = getattr(steps[0], "keep_absent", False) or np.isin(blocks, blocks[is_measured])
    step._blocks = np.where(may_lack, blocks, -1)
    last = steps[-2] if head else None
    step._units = last._units() if isinstance(last, PreparingStep) else np.ones(len(outputs))
    _learn(step, classifier, step._widened(table), is_measured, blocks, target, known)
    return [
        *head,
        step.set_output(transform="default" if fitted_names(classifier) is None else "pandas"),
    ]


def _learn(
    step: Alignment,
    classifier: Any,
    inputs: np.ndarray,
    is_measured: np.ndarray,
    blocks: np.ndarray,
    target: Target,
    known: np.ndarray,
) -> None:
    """From the features that the classifier's score is made from, which are all but in a panel."""
    width = inputs.shape[1]
    step._references, step._are_paired = np.full(width, -1), np.zeros(width, bool)
    if isinstance(classifier, Panel):
        classifier._require_steady(~is_measured, step._outputs)
        step._references = classifier.references_
        step._are_paired = classifier._are_paired & (step._references >= 0)
        is_measured = is_measured & np.append(is_measured, True)[step._references]
    columns, values = Classifier.or_default(classifier)._scored(inputs)
    flags, rows = as_flags(blocks[columns]), np.ones(len(values), bool)
    if not (is_measured[columns] & flags.any(axis=0)).any():
        raise ValueError("The table has no values of any feature that the model uses. Add them.")
    score = partial(_score, classifier, columns, width)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = preparing.align(target, values, rows, is_measured[columns], flags, known, score)
        if known.any(axis=0).sum() > 1 and hasattr(classifier, "predict_proba"):
            found = _recalibrated(found, target, flags, values, known, score)
    step.mix_, step.confidence_ = found.mix, float(found.confidence)
    step.gains_, step.shifts_ = np.ones(width), np.zeros(width)
    step.gains_[columns], step.shifts_[columns] = found.tempered(target, flags)
    is_absent = step._sources[columns] < 0  # Covariates too, which are otherwise left alone.
    step.gains_[columns[is_absent]], step.shifts_[columns[is_absent]] = 0, target.means[is_absent]


def _score(classifier: Any, columns: np.ndarray, width: int, values: np.ndarray) -> np.ndarray:
    """A column for each class. A panel's references are 0, so its ratios are the `values`."""
    X: Any = np.zeros((len(values), width))
    X[:, columns] = values
    if (names := fitted_names(classifier)) is not None:
        X = pd.DataFrame(X, columns=names)
    if hasattr(classifier, "predict_proba"):
        return preparing.log_scores(classifier.predict_proba(X))
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
        return np.column_stack([np.zeros(len(X)), scores])[:, -len(classifier.classes_) :]
    return (classifier.predict(X)[:, None] == classifier.classes_).astype(float)


def _recalibrated(
    found: Estimate,
    target: Target,
    blocks: np.ndarray,
    values: np.ndarray,
    known: np.ndarray,
    score: Any,
) -> Estimate:
    """The posterior mean of the confidence. The labelled classes count as they do in training."""
    values, known = values[known.any(axis=1)], known[known.any(axis=1)]
    weights = known * target.mix / np.maximum(known.sum(axis=0), 1)
    weights *= weights.sum() / (weights**2).sum()  # So they add up to their effective number.

    def evidence(change: float) -> float:
        tried = found._replace(confidence=found.confidence * np.exp(change))
        fit = (weights * score(tried.tempered(target, blocks).apply(values))).sum()
        return fit - (change / _RECALIBRATION_SPREAD) ** 2 / 2

    logs = np.array(list(map(evidence, _RECALIBRATIONS)))
    change = np.average(_RECALIBRATIONS, weights=np.exp(logs - logs.max()))
    return found._replace(confidence=found.confidence * np.exp(change))


def _prepare_each(
    step: PreparingStep, X: Any, cohorts: np.ndarray, trains: list[np.ndarray]
) -> tuple[Any, np.ndarray]:
    """Fit the step to cohort 0. Returns every row's output, and those that each cohort measures."""
    first = take_rows(X, trains[0])
    step.set_params(**step._settled(X)._suited(first).get_params(deep=False))
    model = step.fit_transform(first)
    outputs = pd.Index(step.get_feature_names_out())
    values = np.full((len(X), len(outputs)), np.nan)
    is_measured = np.zeros((len(trains), len(outputs)), bool)
    for cohort, train in ((c, own) for c, own in enumerate(trains) if len(own)):
        own = step._for_site(take_rows(X, train)) if cohort else step
        rows, places = cohorts == cohort, _places(pd.Index(own.get_feature_names_out()), outputs)
        with warnings.catch_warnings(action="ignore", category=ScaleWarning):
            values[np.ix_(rows, places)] = own.transform(take_rows(X, np.flatnonzero(rows)))
        is_measured[cohort] = own._are_measured(take_rows(X, train))[step.support_]
    if isinstance(model, pd.DataFrame):
        return pd.DataFrame(values, pd.DataFrame(X).index, outputs), is_measured
    return values, is_measured


def _places(names: pd.Index, among: pd.Index) -> np.ndarray:
    """-1 for a name that is not there. Equal lists may repeat a name."""
    return np.arange(len(names)) if names.equals(among) else among.get_indexer(names)
