"""Scores of predictions, for many folds or runs at once."""

from typing import NamedTuple, Self

import numpy as np

_SMALLEST_PROBABILITY = np.finfo(np.float64).eps
_NEGLIGIBLE = 1e-8


class HeldOut(NamedTuple):
    """One model's answers: a row for each test sample of each fold, in the order of the folds.

    `fold` is the split's number, and `row` the sample's place in the table. Labels are class
    numbers. `scores` has a column a class: probabilities, else decision values, else NaN.

    For numbers and survival, `true` counts the distinct outcomes, and `predicted` means nothing.
    The `scores` are then the prediction and its SD, or the risk and the probability of no event.
    """

    fold: np.ndarray
    row: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    has_probabilities: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def against_rest(self, label: int) -> Self:
        """As two classes, of which this one is the second. The scores only keep their order."""
        keys = self.sort_keys[:, label]
        return self._replace(
            true=(self.true == label).astype(int),
            predicted=(self.predicted == label).astype(int),
            scores=np.column_stack([-keys, keys]),
            has_probabilities=np.zeros(len(keys), bool),
        )

    @property
    def is_wrong(self) -> np.ndarray:
        return self.predicted != self.true

    @property
    def probabilities(self) -> np.ndarray:
        return np.where(self.has_probabilities[:, None], self.scores, np.nan)

    @property
    def sort_keys(self) -> np.ndarray:
        """The scores, but with probabilities that round to 1 ordered by what they leave over."""
        with np.errstate(divide="ignore", invalid="ignore"):
            others = self.probabilities @ (1 - np.eye(self.scores.shape[1]))
            return np.where(others < _NEGLIGIBLE, -np.log(others), self.scores)


def measure(answers: HeldOut, pools: np.ndarray, n_pools: int) -> dict[str, np.ndarray]:
    """The scores of each pool of rows, such as a fold. They are NaN for an empty one."""
    true, n_classes = answers.true, answers.scores.shape[1]
    wrong = answers.predicted != true
    class_errors = means(wrong, pools * n_classes + true, n_pools * n_classes)
    owners = np.arange(n_pools).repeat(n_classes)
    return {
        "error": means(wrong, pools, n_pools),
        "balanced_error": means_of_known(class_errors, owners, n_pools),
        **{name: means(values, pools, n_pools) for name, values in losses(answers).items()},
    }


def losses(answers: HeldOut) -> dict[str, np.ndarray]:
    """Each row's own. They are NaN for a model without probabilities."""
    probabilities = answers.probabilities
    own = probabilities[np.arange(len(probabilities)), answers.true]
    squares = np.sum(probabilities**2, axis=1) - 2 * own + 1
    return {
        "log_loss": np.abs(np.log(np.maximum(own, _SMALLEST_PROBABILITY))),
        "brier": squares / (2 if probabilities.shape[1] == 2 else 1),  # the usual two-class score
    }


def means(values: np.ndarray, pools: np.ndarray, n_pools: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.bincount(pools, values, n_pools) / np.bincount(pools, minlength=n_pools)


def means_of_known(values: np.ndarray, pools: np.ndarray, n_pools: int) -> np.ndarray:
    known = ~np.isnan(values)
    return means(values[known], pools[known], n_pools)


def fold_aucs(
    true: np.ndarray, scores: np.ndarray, sizes: np.ndarray | list[int], positive: int | None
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
    is_known = (n_curves > 0) & (np.bincount(folds, np.isnan(scores).any(axis=1), len(sizes)) == 0)
    return np.where(is_known, totals / np.maximum(n_curves, 1), np.nan)
