"""Scores of one fixed model on new samples, whose only doubt is which samples were drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.scoring import _intervals
from vbgp_jax.scoring._calibration import calibration
from vbgp_jax.scoring._intervals import Curve, Estimate
from vbgp_jax.scoring._metrics import HeldOut, losses
from vbgp_jax.scoring._operating import positive_keys
from vbgp_jax.scoring._positive import stated_positive
from vbgp_jax.scoring._scorer import ClassScorer


@dataclass(frozen=True, eq=False)
class FixedScorer(ClassScorer):
    """Its intervals are those of `_intervals`, in which a group of samples is one unit."""

    @cached_property
    def intervals(self) -> dict[str, float]:
        true, is_wrong = self.answers.true, self.answers.predicted != self.answers.true
        is_positive = true == self.positive
        is_right = (self.answers.predicted == self.positive) == is_positive
        estimates = {
            "error": _intervals.rate(is_wrong, self._units),
            "balanced_error": _intervals.mean_of_rates(is_wrong, true, self._units),
            "auc": self._auc(),
            "sensitivity": self._rate(is_right, is_positive),
            "specificity": self._rate(is_right, ~is_positive & (self.positive is not None)),
            **self._losses(),
        }
        return {
            f"{name}_{end}": float(getattr(estimate, end))
            for name, estimate in estimates.items()
            for end in ("low", "high")
        }

    def predictive(self, prevalence: float | None = None) -> dict[str, float]:
        """At the samples' own prevalence, they are plain shares of the calls."""
        values = super().predictive(prevalence)
        if prevalence is None and self.positive is not None and 0 < values["prevalence"] < 1:
            is_called = self.answers.predicted == self.positive
            is_right = is_called == (self.answers.true == self.positive)
            for name, among in {"ppv": is_called, "npv": ~is_called}.items():
                values |= self._rate(is_right, among).named(name)
        return values

    @cached_property
    def calibration(self) -> dict[str, float]:
        """Of the positive class's probabilities."""
        keys, is_positive = np.full(len(self._units), np.nan), self.answers.true == self.positive
        if self.positive is not None:
            keys = positive_keys(self.answers.probabilities, self.positive, are_probabilities=True)
        return calibration(keys, is_positive, self._units)

    @cached_property
    def _units(self) -> np.ndarray:
        rows = self.answers.row
        return pd.factorize(rows if self.groups is None else self.groups[rows])[0]

    def _rate(self, is_counted: np.ndarray, among: np.ndarray) -> Estimate:
        return _intervals.rate(is_counted[among], self._units[among])

    def _auc(self) -> Estimate:
        true, keys = self.answers.true, self.answers.sort_keys
        if np.isnan(self.overall["auc"]):
            return Estimate()
        labels: Any = [self.positive] if keys.shape[1] == 2 else np.unique(true)
        return _intervals.auc([Curve.of(keys[:, k], true == k) for k in labels], self._units)

    def _losses(self) -> dict[str, Estimate]:
        runners_up = np.argsort(self.answers.scores, axis=1)[:, -2:][:, 0]
        if_wrong = losses(self.answers._replace(true=runners_up))
        return {
            name: _intervals.mean_loss(own, if_wrong[name], self._units)
            for name, own in losses(self.answers).items()
        }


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
        The class that sensitivity refers to. With None it is the 1 of 0/1, or else the later of
        two, and `sensitivity` is then just the share of that class that was called right.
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
    are_shares = (scores >= 0).all() and np.allclose(scores.sum(axis=-1), 1, atol=1e-3)
    if scores.shape != shape or not (probabilities is None or are_shares):
        raise ValueError(
            f"probabilities must have shape {shape}, with a column for each of {classes.tolist()} "
            "and rows that add up to 1, as predict_proba gives them."
        )
    rows = np.arange(len(true))
    has_probabilities = np.full(len(true), probabilities is not None)
    answers = HeldOut(np.zeros_like(rows), rows, numbers[0], numbers[1], scores, has_probabilities)
    units = None if groups is None else pd.factorize(np.asarray(groups))[0]
    stated = stated_positive(positive, classes)
    scorer = FixedScorer(answers, 1 if stated is None and len(classes) == 2 else stated, units)
    return pd.Series(scorer.overall | scorer.intervals)
