"""What this package's estimators declare to a locked model and to a model file."""

from abc import ABC, abstractmethod
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor

from vbgp_jax.internal.absurd import largest_size, warn_if_absurd
from vbgp_jax.internal.columns import fitted_names
from vbgp_jax.internal.concordance import concordance
from vbgp_jax.internal.messages import quoted
from vbgp_jax.internal.outcomes import Kind, as_survival
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.internal.record import TrainingRecord


class Estimator(BaseEstimator):
    """The defaults also hold for any other library's estimator."""

    __saved__ = "n_features_in_ [feature_names_in_:P] [_largest] [_record]"
    _largest = np.inf  # of the training values; release 0.1.0 did not keep it
    _record: TrainingRecord | None = None

    @staticmethod
    def or_default(estimator: Any) -> "Estimator":
        """Another library's estimator declares nothing, and so has the defaults."""
        return estimator if isinstance(estimator, Estimator) else Estimator()

    def _held_samples(self) -> str | None:
        """In words, such as "all the training samples"."""
        return None

    def _are_covariates(self, names: pd.Index | None, n_columns: int) -> np.ndarray:
        """Those of a table's columns that its settings name as such."""
        return np.zeros(n_columns, bool)

    def _scored(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The columns that the score is made from, and their values as they enter it."""
        return np.arange(values.shape[1]), values

    def _terms(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The score as a baseline, (M, K), plus a term for each feature, (M, K, P).

        The score is a classifier's `decision_function`, or else what `predict` gives, with K = 1.
        None if `coef_` and `intercept_` tell all that can be told.
        """
        return None

    def _check_sizes(self, values: np.ndarray, *, reset: bool) -> None:
        warn_if_absurd(values, fitted_names(self), None if reset else self._largest)
        if reset:
            self._largest = largest_size(values)


class Classifier(ClassifierMixin, Estimator):
    __saved__ = "classes_:C"

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most probable class of each sample."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _learn_classes(self, targets: ArrayLike) -> np.ndarray:
        try:
            self.classes_, labels = np.unique(targets, return_inverse=True)
        except TypeError as error:
            raise ValueError(
                "y has missing labels, or labels of mixed types. Give every sample a label, "
                "all text or all numbers."
            ) from error
        if len(self.classes_) < 2:
            raise ValueError(
                f"y has only one class, {self.classes_.tolist()[0]!r}. A classifier needs "
                "samples of at least two."
            )
        return labels


class Regressor(RegressorMixin, Estimator):
    """`predict` gives a number. With ``return_std=True`` it adds the SD of a new observation."""


class SurvivalModel(Estimator, ABC):
    """`predict` gives a risk. Higher means earlier, and 0 is the training samples' median."""

    @abstractmethod
    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Each sample's probability of being free of the event at each time, samples x times."""

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's concordance of the risks with `y`."""
        return concordance(as_survival(y), self.predict(X))


class Panel(Estimator, ABC):
    """A formula in a few of its inputs. The attributes are those of `PanelClassifier`."""

    support_: np.ndarray
    references_: np.ndarray
    clip_range_: np.ndarray

    @property
    @abstractmethod
    def _are_paired(self) -> np.ndarray:
        """For each input, whether it counts only as being above or below another."""

    @property
    def _steady(self) -> np.ndarray:
        """The places of the references that stand for a whole block's depth."""
        return np.unique(self.references_[(self.references_ >= 0) & ~self._are_paired])

    def _require_steady(self, is_absent: np.ndarray, names: Any) -> None:
        if len(lacking := self._steady[is_absent[self._steady]]):
            raise ValueError(
                f"The panel's other features are measured against {quoted(names[lacking[0]])}, so "
                "nothing can stand in for it. Add it to the table."
            )

    @abstractmethod
    def _narrowed(self) -> Self:
        """The same model, for a table of its own columns alone."""

    @abstractmethod
    def _fill(self, values: np.ndarray, is_absent: np.ndarray) -> np.ndarray:
        """Absent features take the value at which they add nothing. None may be `_steady`."""

    @abstractmethod
    def _learn_depth(self, values: np.ndarray) -> None:
        """From these samples, what `_is_too_shallow` means."""

    @abstractmethod
    def _is_too_shallow(self, values: np.ndarray) -> np.ndarray:
        """Ratios look ordinary even in an empty library, so the references are judged too."""


def kind_of(model: Any) -> Kind | None:
    """What an estimator or a pipeline predicts, if it declares that."""
    last = steps_of(model)[-1]
    if hasattr(last, "predict_survival") or hasattr(last, "predict_survival_function"):
        return "survival"
    if not hasattr(last, "__sklearn_tags__"):
        return None
    return "classes" if is_classifier(last) else "numbers" if is_regressor(last) else None


def final_step(model: Any) -> Any:
    """Of a fitted pipeline or search."""
    return _fitted_steps(model)[-1]


def offers_sd(model: Any) -> bool:
    return "return_std" in signature(final_step(model).predict).parameters


def predict_with_sd(model: Any, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """The SD is None if the model cannot tell it."""
    if not offers_sd(model):
        return model.predict(X), None
    means, deviations = final_step(model).predict(_transformed(model, X), return_std=True)
    return means, deviations if np.any(deviations) else None


def predict_survival(model: Any, X: Any, times: ArrayLike) -> np.ndarray | None:
    """Also of scikit-survival's models. None if the model gives only risks."""
    if hasattr(last := final_step(model), "predict_survival"):
        return last.predict_survival(_transformed(model, X), times)
    if not hasattr(last, "predict_survival_function"):
        return None
    curves = last.predict_survival_function(_transformed(model, X))
    return np.array([np.append(1, own.y)[np.searchsorted(own.x, times, "right")] for own in curves])


def _fitted_steps(model: Any) -> list[Any]:
    *head, last = steps_of(model)
    is_search = hasattr(last, "best_estimator_")
    return [*head, *(_fitted_steps(last.best_estimator_) if is_search else [last])]


def _transformed(model: Any, X: Any) -> Any:
    for step in _fitted_steps(model)[:-1]:
        X = step.transform(X)
    return X
