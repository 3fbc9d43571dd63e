"""What a JAX model does for each kind of outcome: checking y, and giving its predictions."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from vbgp_jax.core.internal import FOR_NUMBERS, FOR_TIMES, Bounds
from vbgp_jax.estimators._base import Decoder, JaxEstimator
from vbgp_jax.estimators._links import Link, NormalScores, StandardScores
from vbgp_jax.estimators._weighing import warn_of_lone_groups
from vbgp_jax.internal.estimator import Classifier, Regressor, SurvivalModel
from vbgp_jax.internal.messages import count
from vbgp_jax.internal.outcomes import as_numbers, as_survival, is_survival
from vbgp_jax.internal.protocol import Bundle

# Of two standardised values, each gives the other away.
_FEWEST_SAMPLES = 3


class JaxClassifier(JaxEstimator, Classifier):
    """Its score is the log odds, or a probit's."""

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Probabilities, samples x classes, in the order of `classes_`."""
        return self._predict(X).probabilities

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of `classes_[1]`. With more classes, a score for each, before softmax."""
        odds = self._predict(X).mean
        return odds[:, 0] if len(self.classes_) == 2 else odds

    @property
    def _n_classes(self) -> int:
        return len(self.classes_)

    def _read(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        values, targets = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        check_classification_targets(targets)
        return values, targets

    def _learn_levels(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels = self._learn_classes(targets)
        return self.classes_, labels

    def _check_groups(self, labels: Any, groups: np.ndarray) -> None:
        warn_of_lone_groups(self.classes_, labels, groups)


class ProbitClassifier(JaxClassifier):
    """One that has a latent function with a probit link."""

    def _held_samples(self) -> str:
        """The latent variance is measured from them."""
        return "all the training samples"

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


class LatentModel(JaxEstimator):
    """A model of numbers or survival times, which a `Link` takes to a latent value."""

    __saved__ = "_outcome_scale"
    _link_type: ClassVar[type[Link]]
    _outcome_scale: Any
    _n_classes = 2
    class_weight: Any = None

    def _read(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        targets = self._as_outcome(y)
        check_consistent_length(values, targets)
        return values, targets

    @abstractmethod
    def _as_outcome(self, y: ArrayLike) -> np.ndarray: ...

    def _learn_levels(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if fault := self._fault(targets):
            raise ValueError(fault)
        return np.unique(targets, return_inverse=True)

    def _fault(self, y: np.ndarray) -> str | None:
        """Why nothing can be learned from these outcomes."""
        if len(y) < _FEWEST_SAMPLES:
            return f"The noise cannot be learned from {count(len(y), 'sample')}. Give more."
        return None

    def _check_groups(self, labels: Any, groups: np.ndarray) -> None:
        if np.ptp(groups) == 0:
            raise ValueError(
                "All samples are in one group, so nothing can predict them when they are held out. "
                "Leave out the groups if the samples are independent."
            )

    def _encode(self, levels: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Bounds:
        self._outcome_scale, bounds = self._link_type.learn(levels[labels], weights)
        return bounds

    def _encode_bundle(self, bundle: Bundle, design: Any) -> tuple[Bounds, Decoder]:
        values, is_exact = np.zeros(bundle.labels.shape), np.ones(bundle.labels.shape, bool)
        links: dict[int, Link] = {}
        for fold, weights in enumerate(design.weights):
            rows = np.flatnonzero(weights)
            y = bundle.classes[bundle.labels[fold, rows]]
            if not self._fault(y) and (design.groups is None or np.ptp(design.groups[fold, rows])):
                links[fold], bounds = self._link_type.learn(y, weights[rows])
                values[fold, rows], is_exact[fold, rows] = bounds

        def decode(forecasts: np.ndarray) -> np.ndarray:
            answers = np.full((*forecasts.shape[:-1], 2), np.nan)
            for fold, link in links.items():
                answers[fold] = link.answer(forecasts[fold], bundle.horizon)
            return answers

        fields: tuple[Any, ...] = values, is_exact
        return Bounds(*fields), decode

    def _line(self) -> tuple[float, float]:
        return self._outcome_scale.line(self._posterior.median.item())

    def _recorded(self, targets: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return targets


class JaxRegressor(LatentModel, Regressor):
    _link_type = StandardScores
    _blend = FOR_NUMBERS

    @property
    def noise_sd_(self) -> float:
        return self._outcome_scale.spread * self._posterior.noise.item() ** 0.5

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Each sample's expected value.

        With `return_std`, also the standard deviation of a new observation about it, noise
        included. So the mean ± 1.645 of them is a 90% prediction interval.
        """
        forecast = self._predict(X).probabilities
        mean, sd = self._outcome_scale.answer(forecast).T
        return (mean, sd) if return_std else mean

    def _as_outcome(self, y: ArrayLike) -> np.ndarray:
        if is_survival(y):
            raise ValueError("y holds survival times. Use StackedGPSurvival or PanelSurvival.")
        return as_numbers(column_or_1d(y, warn=True))


class JaxSurvival(LatentModel, SurvivalModel):
    _link_type = NormalScores
    _blend = FOR_TIMES

    @property
    def last_time_(self) -> float:
        return float(self._outcome_scale.times[-1])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each sample's risk. Higher means earlier, and 0 is the training samples' median."""
        mean, _, median = self._predict(X).probabilities.T
        return median - mean

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Each sample's probability of being free of the event at each time, samples x times.

        Past `last_time_` the data say nothing, and the curves stay level.
        """
        forecast = self._predict(X).probabilities
        return self._outcome_scale.survive(forecast, as_numbers(np.atleast_1d(times), "times"))

    def _link(self, times: ArrayLike) -> tuple[np.ndarray, float]:
        """The a and b for which `predict_survival` is Φ(a - b * risk), given every block."""
        slope = self._posterior.noise.item() ** -0.5
        return slope * (self._posterior.median.item() - self._outcome_scale.at(times)), slope

    def _as_outcome(self, y: ArrayLike) -> np.ndarray:
        return as_survival(y)

    def _fault(self, y: np.ndarray) -> str | None:
        if not y["event"].any():
            return "Every sample with an event has a weight of 0. Give some of them a weight."
        return super()._fault(y)
