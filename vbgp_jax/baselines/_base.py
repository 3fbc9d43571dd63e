"""Input checks for all the competitors, and prediction for the linear ones."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.internal.estimator import Classifier, Estimator
from vbgp_jax.internal.groups import number_groups

# Fourth powers of the data must neither overflow nor vanish.
_LARGEST = 1e60
_SMALLEST = 1e-60


class CheckedData(NamedTuple):
    """Checked training data, without its constant features."""

    X: np.ndarray  # samples x varying features
    codes: np.ndarray  # each sample's position in `classes_`, or else its stratum
    varying: np.ndarray  # a mask over all the features
    groups: np.ndarray | None  # numbered from 0

    @classmethod
    def of(cls, values: np.ndarray, codes: np.ndarray, groups: np.ndarray | None) -> Self:
        low, high = values.min(axis=0), values.max(axis=0)
        # A feature that varies only in its last bits would be pure noise once standardised.
        varying = high - low > 4 * np.finfo(float).eps * np.maximum(-low, high) + _SMALLEST
        X = values if varying.all() else values.compress(varying, axis=1)
        return cls(X, codes, varying, groups)

    @property
    def n_replicates(self) -> np.ndarray:
        """For each sample, how many of its group have its class."""
        units = np.arange(len(self.codes)) if self.groups is None else self.groups
        cells = units * (self.codes.max() + 1) + self.codes
        return np.bincount(cells)[cells]

    def take(self, rows: np.ndarray) -> Self:
        """Some of the samples, as if `X` had been all the features."""
        groups = None if self.groups is None else self.groups[rows]
        return self.of(self.X[rows], self.codes[rows], groups)

    def expand(self, values: np.ndarray, fill: float = 0) -> np.ndarray:
        """Put the constant features back into the last axis of `values`."""
        expanded = np.full((*values.shape[:-1], len(self.varying)), fill, dtype=values.dtype)
        expanded[..., self.varying] = values
        return expanded


class Baseline(Estimator, ABC):
    """An estimator that works in float64 and ignores features that are constant in training."""

    _set_last = "intercept_"  # the attribute that shows that a fit is complete

    @abstractmethod
    def _check_outcome(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The values of `X`, and the codes of `y`. An inner fold must train on each code."""

    def _check_training(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> CheckedData:
        # A refit that fails must not leave half of each model.
        for name in self._set_last, "_record":
            self.__dict__.pop(name, None)
        values, codes = self._check_outcome(X, y)
        self._check_sizes(values, reset=True)
        if self._largest > _LARGEST:
            raise ValueError(f"X has values beyond ±{_LARGEST:g}. Rescale it, or take logarithms.")
        training = CheckedData.of(values, codes, number_groups(groups, len(codes)))
        if not training.varying.any():
            raise ValueError(
                "Every feature is constant in the training samples, so nothing tells them "
                "apart. Check that X holds the measurements, with samples in rows."
            )
        return training

    def _check_new(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, self._set_last)
        values = validate_data(self, X, dtype=np.float64, reset=False)
        self._check_sizes(values, reset=False)
        return values


class ClassifyingBaseline(Classifier, Baseline):
    def _check_outcome(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        values, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        if labels.dtype.kind == "f":  # Only these can be measurements given by mistake.
            check_classification_targets(labels)
        return values, self._learn_classes(labels)


class StandardisingBaseline(ClassifyingBaseline):
    """A classifier that keeps the mean and the scale of each feature that varies."""

    __saved__ = "varying_:P mean_:V scale_:V"

    def _learn_scale(self, training: CheckedData, ddof: int = 0) -> np.ndarray:
        """Returns the training values, standardised."""
        self.varying_ = training.varying
        self.mean_, self.scale_ = training.X.mean(axis=0), training.X.std(axis=0, ddof=ddof)
        return (training.X - self.mean_) / self.scale_

    def _standardised(self, X: ArrayLike) -> np.ndarray:
        return (self._check_new(X)[:, self.varying_] - self.mean_) / self.scale_

    def _is_sound(self) -> bool:
        is_mask = self.varying_.dtype == bool and self.varying_.sum() == len(self.scale_)
        return bool(is_mask and (self.scale_ > 0).all())


class LinearBaseline(ClassifyingBaseline):
    """A classifier whose posterior is the softmax of one linear function a class."""

    __metadata_request__fit: ClassVar = {"groups": True}
    __saved__ = "feature_importances_:P coef_:KP intercept_:K"

    def _check_training(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> CheckedData:
        training = super()._check_training(X, y, groups)
        if len(training.codes) == len(self.classes_):
            raise ValueError(
                "Every class has one sample, so the variance within classes is unknown. "
                "Give at least one class a second sample."
            )
        return training

    def _set_discriminants(
        self, training: CheckedData, coef: np.ndarray, intercept: np.ndarray
    ) -> None:
        if len(coef) == 2:  # scikit-learn's convention: one row, the log-odds of the second class
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_ = training.expand(coef)
        self.intercept_ = intercept

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Log posterior probabilities, (n_samples, n_classes), up to a constant for each sample.

        With two classes, they are the log-odds of `classes_[1]`, of shape (n_samples,).
        """
        scores = self._check_new(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each row of `X`."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Posterior probabilities, of shape (n_samples, n_classes)."""
        return softmax(self._class_scores(X), axis=1)

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Log posterior probabilities, which stay finite where the probabilities round to 0."""
        return log_softmax(self._class_scores(X), axis=1)

    def _class_scores(self, X: ArrayLike) -> np.ndarray:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
