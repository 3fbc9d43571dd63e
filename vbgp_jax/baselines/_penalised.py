"""What the penalised regressions share: the two penalties, and the choice of their strength.

A model joins one penalty to one kind of outcome, which gives the loss and the path of fits.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from vbgp_jax.baselines._base import Baseline, CheckedData
from vbgp_jax.baselines._moments import scatter_spectrum
from vbgp_jax.baselines._paths import Fits
from vbgp_jax.baselines._tuning import Split, inner_splits
from vbgp_jax.internal.checks import check_positive, is_number, require

# At the strongest penalty, a feature is on the point of entering, and rounding can let it in.
_ROUNDING = 1e-14

# The weights, the intercepts, and the held-out loss if there were inner splits.
Weights = tuple[np.ndarray, np.ndarray, float | None]


class Penalised(Baseline):
    __metadata_request__fit: ClassVar = {"groups": True}
    __saved__ = "penalty_ cv_penalties_ cv_losses_"
    penalty: float | None
    l1_ratio: float
    cv: Any
    random_state: int | None
    _patience: int  # how many penalties are tried beyond the best
    _needs_held_out_loss = False  # even of a penalty that is given

    @abstractmethod
    def _penalties(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """From the strongest down, for standardised `X`."""

    @abstractmethod
    def _first_residuals(self, y: np.ndarray) -> np.ndarray:
        """Those of a model without features."""

    @abstractmethod
    def _path(
        self, X: np.ndarray, y: np.ndarray, trains: list[np.ndarray], penalties: np.ndarray
    ) -> Iterator[Fits]:
        """The fits to the rows `trains` at each penalty, made on demand."""

    @abstractmethod
    def _held_out_loss(self, y: np.ndarray, scores: np.ndarray, splits: list[Split]) -> float:
        """From the scores that each split's fit gives to all the samples."""

    def _check_parameters(self) -> None:
        check_positive("penalty", self.penalty, or_none=True)

    def _fit_penalised(self, training: CheckedData, y: np.ndarray) -> Weights:
        """Set the penalty and the importances. The weights are in the units of `training.X`."""
        centre = training.X.mean(axis=0)
        standardised = training.X - centre
        scale = np.sqrt(np.einsum("ij,ij->j", standardised, standardised) / len(standardised))
        standardised /= scale

        penalties = self._penalties(standardised, y)
        is_split = self.penalty is None or self._needs_held_out_loss
        splits = inner_splits(self.cv, training, self.random_state) if is_split else []
        coef, intercept, loss = self._fit_weights(standardised, y, penalties, splits)
        coef = np.where(np.abs(coef) < _ROUNDING, 0, coef)

        importances = np.abs(coef[0]) if len(coef) == 1 else np.ptp(coef, axis=0)
        self.feature_importances_ = training.expand(importances)
        return coef / scale, intercept - coef @ (centre / scale), loss

    def _fit_weights(
        self, X: np.ndarray, y: np.ndarray, penalties: np.ndarray, splits: list[Split]
    ) -> Weights:
        """Set the penalty, and give all the samples' fit at it."""
        trains = [np.arange(len(X)), *(train for train, _ in splits)]
        self.cv_penalties_ = self.cv_losses_ = None
        if splits and self.penalty is None:
            path = self._path(X, y, trains, penalties)
            best, self.cv_losses_ = self._cross_validate(path, y, splits)
            self.cv_penalties_ = penalties[: len(self.cv_losses_)]
            self.penalty_ = float(penalties[self.cv_losses_.argmin()])
        else:
            self.penalty_ = float(self.penalty or penalties[len(penalties) // 2])
            # Each fit starts from the last, so small steps are quicker than one leap.
            n_steps = np.log(self.penalty_ / penalties[0]) / np.log(penalties[1] / penalties[0])
            approach = np.geomspace(self.penalty_, penalties[0], 1 + max(round(n_steps), 0))[::-1]
            *_, best = self._path(X, y, trains, approach)
        loss = self._held_out_loss(y, best.scores[:, 1:], splits) if splits else None
        return best.coef, best.intercept, loss

    def _cross_validate(
        self, path: Iterator[Fits], y: np.ndarray, splits: list[Split]
    ) -> tuple[Fits, np.ndarray]:
        """The best fit, and the held-out losses until they have clearly stopped falling."""
        fits, losses = [], []
        for fit in path:
            fits.append(fit)
            losses.append(self._held_out_loss(y, fit.scores[:, 1:], splits))
            if len(losses) - np.argmin(losses) > self._patience:
                break
        return fits[np.argmin(losses)], np.array(losses)


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(Penalised):
    _patience = 6

    penalty: float | None = None
    l1_ratio: float = 0.5
    cv: Any = None
    random_state: int | None = 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        ratio, ridge = self.l1_ratio, type(self).__name__.replace("ElasticNet", "Ridge")
        is_valid = is_number(ratio) and 0 < ratio <= 1
        require("l1_ratio", ratio, is_valid, "above 0 and at most 1", f"For 0, use {ridge}.")

    def _penalties(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """glmnet's range, which starts where the first feature is about to enter."""
        steepest = max(np.abs(self._first_residuals(y) @ X).max() / len(X), 1e-6)
        n_decades = 2 if len(X) < X.shape[1] else 4
        return steepest / self.l1_ratio * np.logspace(0, -n_decades, 10 * n_decades + 1)


@dataclass(eq=False, repr=False, kw_only=True)
class Ridge(Penalised):
    _patience = 4
    # Read as a prior, a penalty gives the score a variance. These are its reciprocals.
    _precisions = np.logspace(2, -4, 25)
    l1_ratio = 0.0

    penalty: float | None = None
    cv: Any = None
    random_state: int | None = 0

    def _penalties(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return X.shape[1] / len(X) * self._precisions

    def _fit_weights(
        self, X: np.ndarray, y: np.ndarray, penalties: np.ndarray, splits: list[Split]
    ) -> Weights:
        """The weights lie in the span of the samples, so N coordinates do for P features."""
        spectrum = scatter_spectrum(X)
        coef, intercept, loss = super()._fit_weights(spectrum.coordinates, y, penalties, splits)
        return coef @ spectrum.mixing @ spectrum.basis, intercept, loss
