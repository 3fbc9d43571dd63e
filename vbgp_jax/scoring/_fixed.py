"""Scores of one fixed model on new samples, whose only doubt is which samples were drawn."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from vbgp_jax.scoring._calibration import calibration
from vbgp_jax.scoring._inference import NORMAL_QUANTILE, variance_of_sum, wilson
from vbgp_jax.scoring._metrics import HeldOut, losses
from vbgp_jax.scoring._operating import positive_keys
from vbgp_jax.scoring._positive import positive_number
from vbgp_jax.scoring._scorer import Scorer

Interval = tuple[float, float]
_UNKNOWN = np.nan, np.nan


@dataclass(frozen=True, eq=False)
class FixedScorer(Scorer):
    """Its intervals are Wilson's for rates and DeLong's for the AUC. Groups widen them."""

    @cached_property
    def intervals(self) -> dict[str, float]:
        true, predicted = self.answers.true, self.answers.predicted
        bounds = {
            "error": self._rate(predicted != true, np.ones(len(true), bool))[1:],
            "balanced_error": self._balanced_error(),
            "auc": self._auc(),
            **{name: rate[1:] for name, rate in self._class_rates.items()},
            **{name: self._mean_loss(own) for name, own in losses(self.answers).items()},
        }
        return {
            f"{name}_{end}": float(bound)
            for name, interval in bounds.items()
            for end, bound in zip(("low", "high"), interval, strict=True)
        }

    def predictive(self, prevalence: float | None = None) -> dict[str, float]:
        """At the samples' own prevalence, they are plain shares of the calls."""
        values = super().predictive(prevalence)
        if prevalence is None and self.positive is not None and 0 < values["prevalence"] < 1:
            is_called = self.answers.predicted == self.positive
            is_right = is_called == (self.answers.true == self.positive)
            for name, among in {"ppv": is_called, "npv": ~is_called}.items():
                _, values[f"{name}_low"], values[f"{name}_high"] = self._rate(is_right, among)
        return values

    @cached_property
    def calibration(self) -> dict[str, float]:
        """Of the positive class's probabilities."""
        keys, is_positive = np.full(len(self._units), np.nan), self.answers.true == self.positive
        if self.positive is not None:
            keys = positive_keys(self.answers.probabilities, self.positive, are_probabilities=True)
        return calibration(keys, is_positive, None if self.groups is None else self._units)

    @cached_property
    def _units(self) -> np.ndarray:
        rows = self.answers.row
        return pd.factorize(rows if self.groups is None else self.groups[rows])[0]

    @cached_property
    def _class_rates(self) -> dict[str, tuple[float, float, float]]:
        is_positive = self.answers.true == self.positive
        is_right = (self.answers.predicted == self.positive) == is_positive
        is_negative = ~is_positive & (self.positive is not None)
        return {
            "sensitivity": self._rate(is_right, is_positive),
            "specificity": self._rate(is_right, is_negative),
        }

    def _rate(self, is_counted: np.ndarray, among: np.ndarray) -> tuple[float, float, float]:
        if not among.any():
            return np.nan, *_UNKNOWN
        flags, units = is_counted[among], self._units[among]
        rate, size = float(flags.mean()), float(len(np.unique(units)))
        variance = variance_of_sum((flags - rate) / len(flags), units)
        if size < len(flags) and variance > 0:  # Replicates that disagree are worth more than one.
            size = float(np.clip(rate * (1 - rate) / variance, size, len(flags)))
        return rate, *wilson(rate, size)

    def _balanced_error(self) -> Interval:
        """Newcombe's square-and-add of the classes' own intervals."""
        true, is_wrong = self.answers.true, self.answers.predicted != self.answers.true
        rate, low, high = np.transpose([self._rate(is_wrong, true == k) for k in np.unique(true)])
        down, up = (np.linalg.norm(end - rate) / len(rate) for end in (low, high))
        return rate.mean() - down, rate.mean() + up

    def _auc(self) -> Interval:
        """With more than two classes, each sample's part in every curve is added up first."""
        area, true, keys = self.overall["auc"], self.answers.true, self.answers.sort_keys
        if np.isnan(area):
            return _UNKNOWN
        labels: Iterable[Any] = [self.positive] if keys.shape[1] == 2 else np.unique(true)
        influence = np.mean(
            [_auc_influence(keys[:, k], true == k, self._units) for k in labels], axis=0
        )
        half = NORMAL_QUANTILE * np.sqrt(np.sum(np.bincount(self._units, influence) ** 2))
        if not half > 1e-12:  # DeLong's has no width where the classes do not overlap.
            return wilson(area, self.n_units("auc") / 2)
        return max(area - half, 0), min(area + half, 1)

    def _mean_loss(self, values: np.ndarray) -> Interval:
        """On the log scale, since a few samples bring most of a loss."""
        mean = values.mean()
        if not mean > 0:
            return mean, mean
        error = np.sqrt(variance_of_sum((values - mean) / len(values), self._units)) / mean
        return mean * np.exp(-NORMAL_QUANTILE * error), mean * np.exp(NORMAL_QUANTILE * error)


def _auc_influence(keys: np.ndarray, is_own: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each sample's deviation, such that the squares add up to DeLong's variance."""
    influence, ranks = np.zeros(len(keys)), rankdata(keys)
    for side, sign in (is_own, 1), (~is_own, -1):
        n_side, n_units = int(side.sum()), len(np.unique(units[side]))
        beaten = (ranks[side] - rankdata(keys[side])) / (len(keys) - n_side)
        scale = n_side * np.sqrt(1 - 1 / n_units) if n_units > 1 else np.nan
        influence[side] = sign * (beaten - beaten.mean()) / scale
    return influence


def score(
    true: ArrayLike,
    predicted: ArrayLike,
    probabilities: ArrayLike | None = None,
    *,
    classes: ArrayLike | None = None,
    positive: Any = None,
    groups: ArrayLike | None = None,
) -> pd.Series:
    """Score one model's predictions of samples that it was not trained on.

    Parameters
    ----------
    true, predicted : arrays of labels
    probabilities : (samples, classes) or None
        Without them there is no AUC, log loss or Brier score.
    classes : array or None
        The classes, in the order of those columns. None is all that occur, sorted.
    positive : label or None
        The class that sensitivity refers to. None is the later of two.
    groups : array or None
        Samples that share a value count as one in the intervals.

    Returns
    -------
    Series
        The scores and 95% intervals, named as in `Results.summary`. The intervals are for this one
        model, as those of `validate` are.
    """
    true, predicted = np.asarray(true), np.asarray(predicted)
    lengths = {len(np.asarray(c)) for c in (true, predicted, groups) if c is not None}
    if len(lengths) > 1 or not len(true):
        raise ValueError("true, predicted and groups must each have one value for every sample.")
    classes = np.union1d(true, predicted) if classes is None else np.asarray(classes)
    numbers = [pd.Index(classes).get_indexer(labels) for labels in (true, predicted)]
    if np.min(numbers) < 0:
        raise ValueError(f"Some labels are not among the classes, {classes.tolist()}.")
    shape = len(true), len(classes)
    scores = np.full(shape, np.nan) if probabilities is None else np.asarray(probabilities, float)
    if scores.shape != shape or not (probabilities is None or _are_probabilities(scores)):
        raise ValueError(
            f"probabilities must have shape {shape}, with a column for each of {classes.tolist()} "
            "and rows that add up to 1, as predict_proba gives them."
        )
    rows = np.arange(len(true))
    has_probabilities = np.full(len(true), probabilities is not None)
    answers = HeldOut(np.zeros_like(rows), rows, numbers[0], numbers[1], scores, has_probabilities)
    units = None if groups is None else pd.factorize(np.asarray(groups))[0]
    scorer = FixedScorer(answers, positive_number(positive, classes), units)
    return pd.Series(scorer.overall | scorer.intervals)


def _are_probabilities(scores: np.ndarray) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3))
