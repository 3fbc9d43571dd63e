"""Scores of predictions. Labels are class numbers, and `scores` has a column a class."""

import numpy as np

from vbgp_jax.evaluation._outcomes import Outcome

_SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def measure(true: np.ndarray, outcome: Outcome) -> dict[str, float]:
    """The scores that can be taken of one fold, or of many pooled."""
    wrong = outcome.predicted != true
    counts = np.bincount(true)
    class_errors = np.bincount(true, wrong)[counts > 0] / counts[counts > 0]
    log_loss = brier = np.nan
    if outcome.has_probabilities:
        own = outcome.scores[np.arange(len(true)), true]
        log_loss = -np.log(np.maximum(own, _SMALLEST_PROBABILITY)).mean()
        brier = (np.sum(outcome.scores**2, axis=1) - 2 * own + 1).mean()
        brier /= 2 if outcome.scores.shape[1] == 2 else 1  # the usual two-class score
    return {
        "error": wrong.mean(),
        "balanced_error": class_errors.mean(),
        "log_loss": log_loss,
        "brier": brier,
    }


def auc(true: np.ndarray, scores: np.ndarray, positive: int | None) -> float:
    """The area under one fold's ROC curve; for more than two classes, the mean of each against
    the rest. NaN if the fold has one class, or the model no scores."""
    present = np.unique(true)
    if len(present) < 2 or np.isnan(scores).any():
        return np.nan
    areas = []
    for label in [positive] if scores.shape[1] == 2 else present:
        own, rest = scores[true == label, label], np.sort(scores[true != label, label])
        beaten = np.searchsorted(rest, own, "left") + np.searchsorted(rest, own, "right")
        areas.append(beaten.mean() / (2 * len(rest)))
    return float(np.mean(areas))


def mean_of_known(values: np.ndarray | list[float]) -> float:
    known = np.asarray(values, float)[~np.isnan(values)]
    return float(known.mean()) if known.size else np.nan


def pool(outcomes: list[Outcome]) -> Outcome:
    return Outcome(
        np.concatenate([outcome.predicted for outcome in outcomes]),
        np.concatenate([outcome.scores for outcome in outcomes]),
        all(outcome.has_probabilities for outcome in outcomes),
        np.concatenate([outcome.ranking for outcome in outcomes]),
    )
