"""From a fitted model's steps to those of another site."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from vbgp_jax.core import preparing
from vbgp_jax.core.preparing import Map, Target
from vbgp_jax.internal.columns import (
    column_names,
    fitted_names,
    names_after,
    numbered,
    places_among,
)
from vbgp_jax.internal.estimator import Estimator, Panel
from vbgp_jax.preparation._alignment import Alignment
from vbgp_jax.preparation._base import PreparingStep
from vbgp_jax.preparation._column_blocks import as_flags, column_blocks
from vbgp_jax.preparation._level import at_level

# The factors by which labels may change the confidence, and how far they are expected to, as logs.
_RECALIBRATIONS, _RECALIBRATION_SPREAD = np.linspace(-3, 1.5, 46), 0.5


def align_steps(
    steps: list[Any],
    X: Any,
    is_present: np.ndarray,
    target: Target,
    known: np.ndarray,
    *,
    tempers: bool,
) -> list[Any]:
    """A site's own steps before the classifier, of which the last is an `Alignment`.

    X has all the model's features, of which the site's table has those that are `is_present`.
    `known`, (N, K), has a 1 for the class of each sample that has a label. For numbers and
    survival it is the outcomes, (N,), with NaN for each number or time that is not known. A
    threshold holds only if the log odds keep their size, so a model with one needs `tempers` off.
    """
    *trained, classifier = steps
    features = numbered(X.shape[1]) if (names := column_names(X)) is None else names
    outputs = names_after(trained, features, classifier.n_features_in_)
    head, is_measured = _site_preparation(trained, X, is_present)
    table = X if is_present.all() else X.loc[:, is_present]
    for earlier in head:
        table = earlier.transform(table)

    step = Alignment()
    step.n_features_in_, step._outputs = table.shape[1], outputs.to_numpy(object)
    if (names := column_names(table)) is not None:
        step.feature_names_in_ = names.to_numpy(object)
    step._sources = np.arange(len(outputs))
    if len(outputs) > table.shape[1]:
        inputs = head[0].get_feature_names_out() if head else table.columns
        step._sources = places_among(outputs, pd.Index(inputs))
    # Another library's step may make features of its own. They count as one measured block.
    places = places_among(outputs, features)
    blocks = np.append(column_blocks(steps, X), 0)[places]
    is_measured = np.append(is_measured, True)[places]
    may_lack = getattr(steps[0], "keep_absent", False) or np.isin(blocks, blocks[is_measured])
    step._blocks = np.where(may_lack, blocks, -1)
    is_scaled = trained and isinstance(trained[-1], PreparingStep)
    step._units = trained[-1]._units() if is_scaled else np.ones(len(outputs))
    _learn(step, classifier, step._widened(table), is_measured, blocks, target, known, tempers)
    step.set_output(transform=None if fitted_names(classifier) is None else "pandas")
    return [*head, step]


def _site_preparation(
    trained: list[Any], X: Any, is_present: np.ndarray
) -> tuple[list[Any], np.ndarray]:
    """With the columns that the site measures. Its gaps, offsets and library sizes are its own."""
    is_ours = bool(trained) and isinstance(trained[0], PreparingStep)
    if len(trained) > is_ours and not is_present.all():
        raise ValueError(
            "This pipeline has steps of another library, which need all their features. Add the "
            "absent ones to the table, or fit the model without them."
        )
    if not is_ours:
        return trained, is_present
    own = trained[0]._for_site(X if is_present.all() else X.loc[:, is_present])
    return [own, *trained[1:]], is_present & own._are_measured(X)


def _learn(
    step: Alignment,
    classifier: Any,
    inputs: np.ndarray,
    is_measured: np.ndarray,
    blocks: np.ndarray,
    target: Target,
    known: np.ndarray,
    tempers: bool,
) -> None:
    """From the features that the classifier's score is made from, which are all but in a panel."""
    width = inputs.shape[1]
    step._references, step._are_paired = np.full(width, -1), np.zeros(width, bool)
    if isinstance(classifier, Panel):
        classifier._require_steady(~is_measured, step._outputs)
        step._references = classifier.references_
        step._are_paired = classifier._are_paired & (step._references >= 0)
        is_measured = is_measured & np.append(is_measured, True)[step._references]
    columns, values = Estimator.or_default(classifier)._scored(inputs)
    flags, is_measured = as_flags(blocks[columns]), is_measured[columns]
    if not (is_measured & flags.any(axis=0)).any():
        raise ValueError("The table has no values of any feature that the model uses. Add them.")
    site = target, values, is_measured, flags, known
    as_inputs = partial(_as_inputs, classifier, columns, width)
    if known.ndim == 2:
        matched, step.mix_, step.confidence_ = _at_mix(classifier, as_inputs, *site, tempers)
    else:
        (matched, step.mix_), step.confidence_ = at_level(classifier, as_inputs, *site), 1.0
    step.gains_, step.shifts_ = np.ones(width), np.zeros(width)
    step.gains_[columns], step.shifts_[columns] = matched
    is_absent = step._sources[columns] < 0  # Covariates too, which are otherwise left alone.
    step.gains_[columns[is_absent]], step.shifts_[columns[is_absent]] = 0, target.means[is_absent]


def _at_mix(
    classifier: Any,
    as_inputs: Callable[[np.ndarray], Any],
    target: Target,
    values: np.ndarray,
    is_measured: np.ndarray,
    blocks: np.ndarray,
    known: np.ndarray,
    tempers: bool,
) -> tuple[Map, np.ndarray, float]:
    """The map, the mix of classes and the confidence."""

    def score(values: np.ndarray) -> np.ndarray:
        return _score(classifier, as_inputs(values))

    rows, confidence = np.ones(len(values), bool), 1.0
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        found = preparing.align(target, values, rows, is_measured, blocks, known, score)
        if tempers and hasattr(classifier, "predict_proba"):
            confidence = float(found.confidence)
            if known.any(axis=0).sum() > 1:
                scores = found.confidence * score(found.matched.apply(values))
                confidence *= _recalibration(scores, known, target.mix)
    return found.matched, found.mix, confidence


def _as_inputs(classifier: Any, columns: np.ndarray, width: int, values: np.ndarray) -> Any:
    """A panel's references are 0, so its ratios are the `values`."""
    X = np.zeros((len(values), width))
    X[:, columns] = values
    return X if (names := fitted_names(classifier)) is None else pd.DataFrame(X, columns=names)


def _score(classifier: Any, X: Any) -> np.ndarray:
    """A column for each class."""
    if hasattr(classifier, "predict_proba"):
        return preparing.log_scores(classifier.predict_proba(X))
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
        return np.column_stack([np.zeros(len(X)), scores])[:, -len(classifier.classes_) :]
    return (classifier.predict(X)[:, None] == classifier.classes_).astype(float)


def _recalibration(scores: np.ndarray, known: np.ndarray, mix: np.ndarray) -> float:
    """What labels say the `scores` should be multiplied by. The classes count as in this `mix`."""
    weights = known * mix / np.maximum(known.sum(axis=0), 1)
    weights *= weights.sum() / (weights**2).sum()  # So they add up to their effective number.
    fits = weights * log_softmax(np.exp(_RECALIBRATIONS)[:, None, None] * scores, axis=2)
    evidence = fits.sum(axis=(1, 2)) - (_RECALIBRATIONS / _RECALIBRATION_SPREAD) ** 2 / 2
    return float(np.exp(softmax(evidence) @ _RECALIBRATIONS))
