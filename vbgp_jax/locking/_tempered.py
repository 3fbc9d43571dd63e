"""A fitted classifier whose probabilities are made to suit another site."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from vbgp_jax.core.preparing import tempered
from vbgp_jax.locking._wrapper import Wrapper


class TemperedClassifier(Wrapper):
    """A fitted classifier with its log odds multiplied by a number. That changes no call.

    `~vbgp_jax.align_model` makes it, as the last step of the model that it returns.

    Attributes
    ----------
    classifier : fitted classifier
    confidence : float
        That number.
    """

    def __init__(self, classifier: Any, *, confidence: float) -> None:
        self.classifier = classifier
        self.confidence = confidence

    @available_if(lambda self: hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's probability."""
        return tempered(self.classifier.predict_proba(X), self.confidence)

    @available_if(lambda self: hasattr(self.classifier, "decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The classifier's scores, times the `confidence`."""
        return self.confidence * self.classifier.decision_function(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each sample."""
        return self.classifier.predict(X)


def with_confidence(estimator: Any, confidence: float) -> Any:
    """The last step of an aligned model."""
    is_classifier = hasattr(estimator, "classes_")
    return TemperedClassifier(estimator, confidence=confidence) if is_classifier else estimator
