"""What the JAX classifiers share: validation, stacks of folds, and prediction in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.core import Prediction
from vbgp_jax.estimators._devices import (
    check_memory,
    computing_on,
    find_devices,
    host_device,
    plan_stacks,
)

# New rows are padded to one of these sizes, so that prediction compiles a few times at most.
_CHUNK_SIZES = (16, 64, 256)


class Cost(NamedTuple):
    """Upper estimates for one fit."""

    bytes: int
    flops: float


class JaxClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose fit is one pure function, so that many folds can be fitted at once."""

    dtype: str
    device: str | None

    @abstractmethod
    def _check_settings(self) -> None:
        """Raise ValueError for an invalid setting, other than `dtype` and `device`."""

    @abstractmethod
    def _cost(self, n_rows: int, n_features: int, n_classes: int) -> Cost: ...

    @abstractmethod
    def _prepare(self, X: np.ndarray, labels: np.ndarray, n_rows: int) -> Any:
        """Learn the scaling, and return one fold's input to the core, padded to `n_rows`."""

    @abstractmethod
    def _solve(self, stack: Any) -> Any:
        """Run the core on inputs that have a leading axis of folds."""

    @abstractmethod
    def _finish(self, result: Any) -> None:
        """Set the fitted attributes, `n_iter_` among them, from one fold's result."""

    @abstractmethod
    def _predictor(self) -> Callable[[np.ndarray], Prediction]:
        """A float64 function of unscaled rows. A two-class model has one column of means."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or DataFrame, samples x features
        y : array of class labels
        """
        self._fit_stack([(self, X, y)])
        return self

    def predict_latent(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the latent function, without the probit's unit noise.

        Both have shape (samples,) for two classes, and (samples, classes) for more.
        """
        mean, variance, _ = self._predict(X)
        variance = np.broadcast_to(variance.reshape(len(mean), -1), mean.shape).copy()
        return (mean[:, 0], variance[:, 0]) if len(self.classes_) == 2 else (mean, variance)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The latent mean over √(1 + variance). With two classes, positive means `classes_[1]`."""
        mean, variance = self.predict_latent(X)
        return mean / np.sqrt(1 + variance)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, samples x classes, in the order of `classes_`."""
        return self._predict(X).probabilities

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def _can_stack(self) -> bool:
        """False for a subclass with a `fit` of its own, which a stack would pass over."""
        return type(self).fit is JaxClassifier.fit

    def _plan_stacks(self, n_rows: int, n_features: int, n_classes: int) -> tuple[int, int]:
        """The width of a stack of such folds, and the number of stacks to run at once."""
        return plan_stacks(self._checked_devices(), *self._cost(n_rows, n_features, n_classes))

    def _fit_stack(
        self,
        folds: Sequence[tuple[Self, ArrayLike, ArrayLike]],
        *,
        n_rows: int = 0,
        width: int = 0,
        lane: int = 0,
    ) -> None:
        """Fit each (estimator, X, y) in place. The estimators differ from this one by seed alone.

        Folds are padded to `n_rows` and stacks to `width`, so that a sweep compiles once. Lanes
        take the devices in turn.
        """
        devices = self._checked_devices()
        device = devices[lane % len(devices)]
        by_shape: dict[tuple[int, int], list] = {}
        for estimator, X, y in folds:
            values, labels = estimator._validate_training(X, y)
            n_rows = max(n_rows, len(values))
            shape = values.shape[1], len(estimator.classes_)
            by_shape.setdefault(shape, []).append((estimator, values, labels))

        for (n_features, n_classes), members in by_shape.items():
            size = max(width, len(members))
            check_memory(
                device,
                size * self._cost(n_rows, n_features, n_classes).bytes,
                f"Fitting {n_rows:,} samples x {n_features:,} features",
                "Use a smaller batch_size."
                if size > 1
                else "Memory grows with the square of the samples: use fewer, or fewer features.",
            )
            inputs = [estimator._prepare(X, labels, n_rows) for estimator, X, labels in members]
            inputs += inputs[-1:] * (size - len(inputs))
            with computing_on(device, self._dtype.name):
                stack = jax.tree.map(lambda *leaves: np.stack(leaves), *inputs)
                results = jax.device_get(members[0][0]._solve(stack))
            for number, (estimator, _, _) in enumerate(members):
                estimator._finish(jax.tree.map(lambda leaf, n=number: leaf[n].copy(), results))

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(self.dtype)

    def _checked_devices(self) -> list[jax.Device]:
        if self.dtype not in ("float32", "float64", np.float32, np.float64):
            raise ValueError(f"dtype must be 'float32' or 'float64', not {self.dtype!r}.")
        self._check_settings()
        return find_devices(self.device)

    def _validate_training(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self.__dict__.pop("n_iter_", None)  # A refit that fails must not leave half of each model.
        values, targets = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        self._check_finite(values)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_.tolist()[0]!r}. A classifier needs "
                "samples of at least two."
            )
        return values, labels.astype(np.int32)

    def _check_finite(self, X: np.ndarray) -> None:
        finite = np.isfinite(X)
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            name = (
                repr(self.feature_names_in_[column])
                if hasattr(self, "feature_names_in_")
                else column
            )
            found, remedy = (
                ("NaN", "Impute missing values first, as with SimpleImputer in a pipeline.")
                if np.isnan(X[row, column])
                else ("infinity", "If it is the logarithm of 0, take log2(1 + x) instead.")
            )
            raise ValueError(f"X contains {found}, first in row {row}, column {name}. {remedy}")

    def _predict(self, X: ArrayLike) -> Any:
        """In float64 on the CPU: it is cheap, and a sample's result then ignores its batch."""
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=False)
        self._check_finite(values)
        size = next((size for size in _CHUNK_SIZES if size >= len(values)), _CHUNK_SIZES[-1])
        with computing_on(host_device(), "float64"):
            predict = self._predictor()
            chunks = [
                jax.device_get(predict(pad_rows(values[start : start + size], size)))
                for start in range(0, len(values), size)
            ]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(values)], *chunks)


def pad_rows(values: np.ndarray, n_rows: int, dtype: np.dtype | None = None) -> np.ndarray:
    """A copy with rows of zeros appended."""
    padded = np.zeros((n_rows, *values.shape[1:]), dtype or values.dtype)
    padded[: len(values)] = values
    return padded


def widen(tree: Any) -> Any:
    """The same arrays, with floats as float64."""
    return jax.tree.map(lambda a: np.asarray(a, np.float64 if a.dtype.kind == "f" else None), tree)


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_positive(name: str, value: Any, *, or_zero: bool = False) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and (0 < value < np.inf or (or_zero and value == 0))):
        bound = "at least 0" if or_zero else "above 0"
        raise ValueError(f"{name} must be a finite number {bound}, not {value!r}.")
