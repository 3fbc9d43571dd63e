"""A fitted classifier at a fixed operating point."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from vbgp_jax.locking._wrapper import Wrapper
from vbgp_jax.scoring.internal import calls, positive_keys, with_shifted_odds
from vbgp_jax.studies.internal import ask_classifier


def _has_probabilities(model: "ThresholdedClassifier") -> bool:
    return hasattr(model.classifier, "predict_proba")


class ThresholdedClassifier(Wrapper):
    """A fitted classifier together with its threshold or prevalence.

    `~vbgp_jax.lock_model` makes it, as the last step of the model that it returns.

    Attributes
    ----------
    classifier : fitted classifier
        The classifier itself, without the threshold or the prevalence.
    positive : int
        The place of the positive class in `classes_`.
    cutoff : float or None
        The positive class is called if the classifier's own log odds of it are above this. For a
        classifier without probabilities, its decision value is used. None means that the most
        probable class is called.
    shift : float
        What `predict_proba` adds to those log odds, to allow for the prevalence.
    basis : dict
        The "specificity", "sensitivity" and "prevalence" that were asked for. With a cutoff, "low"
        and "high" give the 95% range of the chosen rate in new samples. "held_out_sensitivity" and
        "held_out_specificity" are the rates that cross-validation found in the training samples.
    """

    def __init__(
        self,
        classifier: Any,
        *,
        positive: int,
        cutoff: float | None,
        shift: float,
        basis: Mapping[str, float | None],
    ) -> None:
        self.classifier = classifier
        self.positive = positive
        self.cutoff = cutoff
        self.shift = shift
        self.basis = basis

    @property
    def threshold_(self) -> float | None:
        """The `cutoff` as a probability of `predict_proba`, if there are probabilities."""
        if self.cutoff is None or not _has_probabilities(self):
            return self.cutoff
        return float(expit(self.cutoff + self.shift))

    @available_if(_has_probabilities)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each class's probability, adjusted to the prevalence if one was given."""
        return with_shifted_odds(self.classifier.predict_proba(X), self.positive, self.shift)

    @available_if(lambda self: not _has_probabilities(self))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The scores of a classifier without probabilities. The threshold does not move them."""
        return self.classifier.decision_function(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each sample, at the operating point."""
        if self.cutoff is None:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        _, scores, are_probabilities = ask_classifier(self.classifier, X, self.classes_)
        keys = positive_keys(scores, self.positive, are_probabilities=are_probabilities)
        return self.classes_[calls(scores, self.positive, keys > self.cutoff)]


def at_operating_point(model: Any, point: dict[str, Any]) -> Any:
    """`point` holds the settings of a `ThresholdedClassifier`. A pipeline is changed in place."""
    if not isinstance(model, Pipeline):
        return ThresholdedClassifier(model, **point)
    name, last = model.steps[-1]
    model.steps[-1] = name, at_operating_point(last, point)
    return model
