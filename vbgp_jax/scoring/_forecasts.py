"""Scores of predicted numbers and times, for a sweep's folds and for one fixed model alike.

Each score comes with its answers' influences: how far each moves it, to first order. Those of a
sample or a group add up, and the squares of the sums estimate the score's variance.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from vbgp_jax.internal.concordance import count_pairs
from vbgp_jax.internal.outcomes import COVERAGE
from vbgp_jax.scoring import _intervals
from vbgp_jax.scoring._inference import LEVEL, OVERLAP, corrected_variance, variance_of_sum, wilson
from vbgp_jax.scoring._metrics import HeldOut, means
from vbgp_jax.scoring._scorer import n_independent
from vbgp_jax.scoring._shuffling import combine
from vbgp_jax.scoring._survival import event_free, status_at

# For a concordance, an event is worth at most this many tosses of a coin.
_TOSSES_AN_EVENT = 3
_LARGEST_LOG = 10


class Measure(NamedTuple):
    """Its interval is symmetric in the logarithm of its distance from the `best` value.

    That of a share is symmetric in its logit, and at least as wide as for `n_tosses` of a coin.
    """

    value: float
    by_fold: np.ndarray
    influences: np.ndarray
    best: float = 0.0
    highest: float = np.inf
    n_tosses: float | None = None


@dataclass(frozen=True, eq=False)
class ForecastScorer(ABC):
    """A `Scorer`. The `true` codes of its answers stand for these `levels`."""

    answers: HeldOut
    levels: np.ndarray
    groups: np.ndarray | None = None
    n_folds: int = 1
    test_to_train: float = 0.0
    are_folds_sites: bool = False

    @property
    @abstractmethod
    def measures(self) -> dict[str, Measure]: ...

    @property
    @abstractmethod
    def calibration(self) -> dict[str, float]:
        """Whether the predictions can be taken at face value."""

    @property
    def by_fold(self) -> dict[str, np.ndarray]:
        return {name: own.by_fold for name, own in self.measures.items()}

    @property
    def overall(self) -> dict[str, float]:
        return {name: float(own.value) for name, own in self.measures.items()}

    @property
    def intervals(self) -> dict[str, float]:
        return self.intervals_around(self.overall)

    def intervals_around(self, scores: Mapping[str, float]) -> dict[str, float]:
        return {
            f"{name}_{end}": float(bound)
            for name, own in self.measures.items()
            for end, bound in zip(("low", "high"), self._interval(own, scores[name]), strict=True)
        }

    def fold_values(self, name: str) -> np.ndarray:
        return self.measures[name].by_fold

    def n_units(self) -> float:
        return n_independent(self.units)

    @cached_property
    def units(self) -> np.ndarray:
        return self.answers.row if self.groups is None else self.groups[self.answers.row]

    @cached_property
    def true(self) -> np.ndarray:
        return self.levels[self.answers.true]

    def _interval(self, measure: Measure, value: float) -> tuple[float, float]:
        """By the larger of two variances: the samples', and that which the folds show."""
        variance = variance_of_sum(measure.influences, self.units) if len(self.units) else np.nan
        if np.isnan(value) or np.isnan(variance):
            return np.nan, np.nan
        if self.n_folds > 1 and not self.are_folds_sites:
            known = measure.by_fold[~np.isnan(measure.by_fold)]
            between = corrected_variance(known, self.test_to_train, one_pass=True)
            variance = np.fmax(OVERLAP * variance, between)
        reach, distance = self._reach(measure, variance), value - measure.best
        if measure.n_tosses is not None:
            low, high = wilson(value, measure.n_tosses)
            if 0 < value < 1:
                ends = expit(logit(value) + reach / (value * (1 - value)))
                low, high = min(low, ends[0]), max(high, ends[1])
            return low, high
        if not distance:
            return value, value
        low, high = measure.best + distance * np.exp(np.minimum(reach / distance, _LARGEST_LOG))
        return low, min(high, max(measure.highest, value))

    def _reach(self, measure: Measure, variance: float) -> np.ndarray:
        """Down and up. A variance that few samples make has few degrees of freedom."""
        squares = np.bincount(self.units, measure.influences) ** 2
        freedom = np.fmin(_ratio(squares.sum() ** 2, squares @ squares), self.n_units() - 1)
        return stdtrit(max(freedom, 1), [LEVEL / 2, 1 - LEVEL / 2]) * np.sqrt(variance)

    def _mean(self, losses: np.ndarray) -> Measure:
        mean = _ratio(losses.sum(), len(losses))
        by_fold = means(losses, self.answers.fold, self.n_folds)
        return Measure(mean, by_fold, (losses - mean) / max(len(losses), 1))


def _skill(loss: Measure, blind: Measure) -> Measure:
    """The share of a `blind` guess's loss that is saved.

    A fold's is linear in its two losses, since their ratio would be wild in a small one.
    """
    scale = _ratio(1, blind.value)
    left = loss.value * scale
    by_fold = 1 - left + scale * (left * blind.by_fold - loss.by_fold)
    return Measure(1 - left, by_fold, scale * (left * blind.influences - loss.influences), best=1.0)


def _ratio(above: float, below: float) -> float:
    return float(above / below) if below > 0 else np.nan


@dataclass(frozen=True, eq=False)
class NumberScorer(ForecastScorer):
    """The answers' scores are the prediction, and the SD of a new observation or NaN."""

    @cached_property
    def measures(self) -> dict[str, Measure]:
        errors = self.true - self.answers.scores[:, 0]
        squared, centre = self._mean(errors**2), _ratio(self.true.sum(), len(errors))
        root = np.sqrt(squared.value)
        # A mean of equal values can be off by rounding, which would pass for a spread.
        spread = (self.true - centre) ** 2 * (len(np.unique(self.true)) > 1)
        return {
            "r2": _skill(squared, self._mean(spread)),
            "mae": self._mean(np.abs(errors)),
            "rmse": Measure(root, np.sqrt(squared.by_fold), squared.influences / (2 * root or 1)),
        }

    @cached_property
    def calibration(self) -> dict[str, float]:
        predicted, low, high = prediction_interval(self.answers.scores).T
        coverage = bias = _intervals.Estimate()
        if len(predicted):
            errors = self._mean(predicted - self.true)
            variance = variance_of_sum(errors.influences, self.units)
            bias = _intervals.Estimate(errors.value, *errors.value + self._reach(errors, variance))
        if len(low) and not np.isnan(low).any():
            coverage = _intervals.rate((low <= self.true) & (self.true <= high), self.units)
        return bias.named("bias") | coverage.named("coverage")


def prediction_interval(scores: np.ndarray) -> np.ndarray:
    """From columns of means and SDs to those of the means and of their intervals' ends."""
    half = ndtri((1 + COVERAGE) / 2) * scores[:, 1]
    return np.column_stack([scores[:, 0], scores[:, 0] - half, scores[:, 0] + half])


@dataclass(frozen=True, eq=False)
class TimeScorer(ForecastScorer):
    """The answers' scores are the risk, and the probability of no event by the `horizon`.

    Risks are compared within a fold, since each has its own model, and within any `batches`.
    """

    horizon: float = np.nan
    batches: np.ndarray | None = None

    @cached_property
    def measures(self) -> dict[str, Measure]:
        stated, misses, guesses = self.answers.scores[:, 1], *np.zeros((2, 0))
        if len(stated):
            is_free, weights = status_at(self.true, self.horizon)
            guess = np.mean(weights * is_free).round(12)
            misses, guesses = (weights * (own - is_free) ** 2 for own in (stated, guess))
        brier = self._mean(misses)._replace(highest=1)
        skill = _skill(brier, self._mean(guesses))
        return {"concordance": self._concordance(), "brier": brier, "brier_skill": skill}

    @cached_property
    def calibration(self) -> dict[str, float]:
        stated, observed = self.answers.scores[:, 1], _intervals.Estimate()
        if len(stated):
            once = np.unique(self.answers.row, return_index=True)[1]
            shares = event_free(self.true[once], self.horizon, self.units[once])
            observed = _intervals.Estimate(*shares[:, 0])
        expected = {"predicted_event_free": _ratio(stated.sum(), len(stated))}
        return expected | observed.named("event_free")

    def _concordance(self) -> Measure:
        fold, row = self.answers.fold, self.answers.row
        is_one_out = len(np.unique(fold)) == len(fold)  # Then no fold holds a pair.
        batches = None if self.batches is None else self.batches[row]
        strata = combine(None if is_one_out else fold, batches) if len(row) else None
        agreeing, ordered = count_pairs(self.true, self.answers.scores[:, 0], strata)
        value = _ratio(agreeing.sum(), ordered.sum())
        n_events = n_independent(self.units[self.true["event"]])
        n_pairs = ordered.sum() / 2 * _ratio(len(np.unique(row)), len(row))  # in one repeat
        n_tosses = min(_TOSSES_AN_EVENT * n_events, n_pairs)
        with np.errstate(invalid="ignore"):
            sums = (np.bincount(fold, own, self.n_folds) for own in (agreeing, ordered))
            influences = (agreeing - value * ordered) / (ordered.sum() / 2)
            return Measure(value, np.divide(*sums), influences, n_tosses=n_tosses)
