"""What the discriminant analyses share: a formula for independent samples, and its calibration."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax

from vbgp_jax.baselines._base import CheckedData, LinearBaseline
from vbgp_jax.baselines._tuning import inner_splits

_GAINS = np.logspace(-4, 0, 41)  # all as likely, before the held-out samples are seen


class Discriminant(LinearBaseline, ABC):
    """Subclasses fit a formula that takes every sample for independent evidence."""

    @abstractmethod
    def _fit(self, training: CheckedData) -> None:
        """Set the fitted attributes, and last the discriminants."""

    def _check_parameters(self, training: CheckedData) -> None:
        """Raise ValueError for an invalid setting."""

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array of class labels
        groups : array or None
            Samples that share a value stay in one inner fold. If a group has several samples of one
            class, the log odds are also shrunk as far as held-out groups show that they should be.
        """
        training = self._check_training(X, y, groups)
        self._check_parameters(training)
        self._fit(training)
        if training.n_replicates.max() > 1:
            base = _log_base_odds(training.codes)
            gain = self._held_out_gain(training)
            self.coef_, self.intercept_ = gain * self.coef_, base + gain * (self.intercept_ - base)
        return self

    def _held_out_gain(self, training: CheckedData) -> float:
        """The posterior mean of a factor on the log odds, about those of the classes' shares."""
        log_likelihoods = np.zeros(len(_GAINS))
        worth = 1 / training.n_replicates  # They are right or wrong together.
        for train, test in inner_splits(None, training, random_state=0):
            if not (inner := training.take(train)).varying.any():
                continue
            model, base = copy(self), _log_base_odds(inner.codes)
            model._fit(inner)
            evidence = training.X[test] @ model.coef_.T + model.intercept_ - base
            scores = base + _GAINS[:, None, None] * evidence
            scores = np.insert(scores, 0, 0, axis=2) if len(base) == 1 else scores
            of_truth = log_softmax(scores, axis=2)[:, np.arange(len(test)), training.codes[test]]
            log_likelihoods += of_truth @ worth[test]
        return float(softmax(log_likelihoods) @ _GAINS)


def _log_base_odds(codes: np.ndarray) -> np.ndarray:
    """As an intercept, which is one number for two classes."""
    log_shares = np.log(np.bincount(codes) / len(codes))
    return np.diff(log_shares) if len(log_shares) == 2 else log_shares
