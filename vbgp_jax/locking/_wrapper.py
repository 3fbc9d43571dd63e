"""What the wrappers of a fitted classifier share."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin


class Wrapper(ClassifierMixin, BaseEstimator):
    classifier: Any

    @property
    def classes_(self) -> np.ndarray:
        return self.classifier.classes_

    @property
    def n_features_in_(self) -> int:
        return self.classifier.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.classifier.feature_names_in_

    def fit(self, X: ArrayLike, y: ArrayLike) -> NoReturn:
        """What it adds holds only for the fit that it was made for, so this raises ValueError."""
        raise ValueError(
            "A locked model cannot be fitted again, since its threshold or alignment would not "
            "hold. Give an unfitted model to lock_model or cross_validate, with any specificity or "
            "sensitivity."
        )

    def __sklearn_is_fitted__(self) -> bool:
        return True


def unwrapped(classifier: Any) -> Any:
    return unwrapped(classifier.classifier) if isinstance(classifier, Wrapper) else classifier
