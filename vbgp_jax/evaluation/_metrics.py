"""Scores of predictions. Labels are class numbers, and `scores` has a column a class."""

import numpy as np

from vbgp_jax.evaluation._outcomes import Outcome

_SMALLEST_PROBABILITY = np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-8


def measure(true: np.ndarray, outcome: Outcome) -> dict[str, float]:
    """The scores that can be taken of one fold, or of many pooled."""
    wrong = outcome.predicted != true
    counts = np.bincount(true)
    class_errors = np.bincount(true, wrong)[counts > 0] / counts[counts > 0]
    log_loss = brier = np.nan
    if outcome.has_probabilities:
        own = outcome.scores[np.arange(len(true)), true]
        log_loss = np.abs(np.log(np.maximum(own, _SMALLEST_PROBABILITY))).mean()
        brier = (np.sum(outcome.scores**2, axis=1) - 2 * own + 1).mean()
        brier /= 2 if outcome.scores.shape[1] == 2 else 1  # the usual two-class score
    return {
        "error": wrong.mean(),
        "balanced_error": class_errors.mean(),
        "log_loss": log_loss,
        "brier": brier,
    }


def sort_keys(outcome: Outcome) -> np.ndarray:
    """The scores, but with probabilities that round to 1 ordered by what they leave over."""
    scores = outcome.scores
    if not outcome.has_probabilities:
        return scores
    others = scores @ (1 - np.eye(scores.shape[1]))
    with np.errstate(divide="ignore"):
        return np.where(others < _NEGLIGIBLE, -np.log(others), scores)


def fold_aucs(
    true: np.ndarray, scores: np.ndarray, sizes: list[int], positive: int | None
) -> np.ndarray:
    """The area under the ROC curve of each of several folds, which lie end to end.

    For more than two classes it is the mean of each of a fold's classes against the rest. It is NaN
    if the fold has one class, or the model no scores.
    """
    folds = np.repeat(np.arange(len(sizes)), sizes)
    totals, n_curves = np.zeros((2, len(sizes)))
    for label in [positive] if scores.shape[1] == 2 else range(scores.shape[1]):
        # One sort for all folds: by fold, then by score.
        keys = folds * len(true) + np.unique(scores[:, label], return_inverse=True)[1]
        is_own = true == label
        own, rest = keys[is_own], np.sort(keys[~is_own])
        beaten = (np.searchsorted(rest, own, "left") + np.searchsorted(rest, own, "right")) / 2
        beaten -= np.searchsorted(rest, folds[is_own] * len(true))
        n_own = np.bincount(folds[is_own], minlength=len(sizes))
        n_pairs = n_own * (sizes - n_own)
        totals += np.bincount(folds[is_own], beaten, len(sizes)) / np.maximum(n_pairs, 1)
        n_curves += n_pairs > 0
    is_known = (n_curves > 0) & (np.bincount(folds, np.isnan(scores).any(axis=1)) == 0)
    return np.where(is_known, totals / np.maximum(n_curves, 1), np.nan)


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
