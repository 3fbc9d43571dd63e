"""From a model's answers to its scores and their intervals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from vbgp_jax.internal.groups import typical_size
from vbgp_jax.scoring._inference import rate_interval
from vbgp_jax.scoring._metrics import HeldOut, fold_aucs, means, means_of_known, measure
from vbgp_jax.scoring._predictive import predictive_values
from vbgp_jax.scoring._shuffling import balanced_size

SCORES = ["error", "balanced_error", "auc", "log_loss", "brier"]
CLASS_RATES = ["sensitivity", "specificity"]
WITH_INTERVALS = ["error", "balanced_error", "auc", *CLASS_RATES]


class Scorer(Protocol):
    """Scores of answers from `n_folds` fits. A fold without answers has NaN scores.

    Samples that share a value of `groups` count as one in the intervals. `test_to_train` is the
    ratio of the folds' sizes, which says how far their training sets overlap. If the folds are
    sites, the intervals are for those sites, so the differences between them do not count.
    """

    @property
    def answers(self) -> HeldOut: ...

    @property
    def by_fold(self) -> dict[str, np.ndarray]: ...

    @property
    def overall(self) -> dict[str, float]: ...

    @property
    def intervals(self) -> dict[str, float]: ...

    @property
    def calibration(self) -> dict[str, float]: ...

    def fold_values(self, name: str) -> np.ndarray: ...

    def n_units(self) -> float: ...


@dataclass(frozen=True, eq=False)
class ClassScorer:
    """The `Scorer` of a classifier."""

    answers: HeldOut
    positive: int | None
    groups: np.ndarray | None = None
    n_folds: int = 1
    test_to_train: float = 0.0
    are_folds_sites: bool = False

    @cached_property
    def by_fold(self) -> dict[str, np.ndarray]:
        answers, n_folds = self.answers, self.n_folds
        sizes = np.bincount(answers.fold, minlength=n_folds)
        aucs = fold_aucs(answers.true, answers.sort_keys, sizes, self.positive)
        return self._measure(answers.fold, n_folds) | {"auc": aucs}

    @cached_property
    def overall(self) -> dict[str, float]:
        """AUC is the mean over folds, whose models score on different scales. The rest pool."""
        scores = self._measure(np.zeros_like(self.answers.fold), 1)
        scores["auc"] = means_of_known(self.by_fold["auc"], np.zeros(self.n_folds, int), 1)
        return {name: float(scores[name][0]) for name in SCORES + CLASS_RATES}

    @cached_property
    def intervals(self) -> dict[str, float]:
        return self.intervals_around(self.overall)

    def intervals_around(self, scores: Mapping[str, float]) -> dict[str, float]:
        bounds = {}
        for name in WITH_INTERVALS:
            rate = scores[name]
            values = np.array([]) if self.are_folds_sites else self.fold_values(name)
            interval = (np.nan, np.nan)
            if not np.isnan(rate):
                interval = rate_interval(rate, values, self.test_to_train, self.n_units(name))
            bounds[f"{name}_low"], bounds[f"{name}_high"] = interval
        return bounds

    @property
    def calibration(self) -> dict[str, float]:
        """Only one fixed model has a slope and an intercept."""
        return {}

    def predictive(self, prevalence: float | None = None) -> dict[str, float]:
        """PPV and NPV with their intervals, at the samples' own `prevalence` unless it is given."""
        if prevalence is None:
            is_known = self.positive is not None and len(self.answers.true) > 0
            prevalence = float(np.mean(self.answers.true == self.positive)) if is_known else np.nan
        values = predictive_values(self.overall | self.intervals, prevalence)
        return {"prevalence": prevalence} | values

    def fold_values(self, name: str) -> np.ndarray:
        """A value for each fold, whose mean and spread stand for the score's."""
        fold, _, true, predicted, *_ = self.answers
        counts = np.bincount(true)
        n_classes = np.count_nonzero(counts)
        is_complete = len(np.unique(fold * len(counts) + true)) == self.n_folds * n_classes
        if name == "balanced_error" and not is_complete:
            # A fold that lacks a class cannot be balanced alone: take its share of the total.
            return np.bincount(fold, (true != predicted) / counts[true]) * self.n_folds / n_classes
        return self.by_fold[name]

    def n_units(self, name: str = "error") -> float:
        """How many independent samples a score rests on."""
        rows, true = self.answers.row, self.answers.true
        units = rows if self.groups is None else self.groups[rows]
        if name in CLASS_RATES:
            units = units[(true == self.positive) == (name == "sensitivity")]
        if name not in ("balanced_error", "auc"):
            return n_independent(units)
        sizes = np.array([n_independent(units[true == label]) for label in np.unique(true)])
        return min(n_independent(units), balanced_size(sizes))

    def _measure(self, pools: np.ndarray, n_pools: int) -> dict[str, np.ndarray]:
        rates = np.full((n_pools, 2), np.nan)
        if self.positive is not None:
            is_positive = self.answers.true == self.positive
            is_right = (self.answers.predicted == self.positive) == is_positive
            rates = means(is_right, 2 * pools + is_positive, 2 * n_pools).reshape(n_pools, 2)
        class_rates = {"sensitivity": rates[:, 1], "specificity": rates[:, 0]}
        return measure(self.answers, pools, n_pools) | class_rates


def n_independent(units: np.ndarray) -> float:
    """Their number if they are equal. Large ones sway a mean, so unequal ones are worth fewer."""
    return len(units) / typical_size(units) if len(units) else 0
