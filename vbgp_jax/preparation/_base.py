"""What the two preparations share, and what they declare to a locked model."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from vbgp_jax.internal.columns import column_names, fitted_names


class PreparingStep(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    __saved__ = "n_features_in_ support_:P [feature_names_in_:P]"
    support_: np.ndarray

    @abstractmethod
    def _fit(self, X: ArrayLike) -> np.ndarray: ...

    @abstractmethod
    def _settled(self, X: ArrayLike) -> Self:
        """An unfitted copy, with what "auto" chooses for `X` as its settings."""

    @abstractmethod
    def _suited(self, X: Any) -> Self:
        """An unfitted copy of a settled step. If X is of another kind, it gets that treatment."""

    @abstractmethod
    def _for_site(self, X: Any) -> Self:
        """A copy that has learned from X, but keeps those of its own outputs that X has."""

    @abstractmethod
    def _are_measured(self, X: Any) -> np.ndarray:
        """For each column, whether it is read and any sample has a value of it."""

    def _block_numbers(self, X: Any) -> np.ndarray:
        """For each column, by the settings. A covariate's is -1."""
        return np.zeros(X.shape[1], int)

    @abstractmethod
    def _by_block(self) -> dict[str, Any]:
        """The `Preparation` that is set for each block. A lone table's has the name ""."""

    @abstractmethod
    def _assays(self) -> list[Any]:
        """The fitted `Preparation` of each block."""

    @abstractmethod
    def _narrowed(self, outputs: np.ndarray, are_paired: np.ndarray) -> Self | None:
        """A copy that reads only what the outputs of this mask need. None if that is everything.

        Of the outputs that `are_paired`, only the order is needed.
        """

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from `X`, samples x features. The outcomes `y` are never used."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> np.ndarray:
        """Learn from `X`, and return it prepared."""
        return self._fit(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the features kept."""
        check_is_fitted(self, "support_")
        return super().get_feature_names_out(input_features)[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _held_samples(self) -> str | None:
        is_held = any(own._reference_is_a_sample for own in self._assays())
        return "one training sample's counts" if is_held else None

    def _units(self) -> np.ndarray:
        """For each output, what 1 is in a covariate's own unit. It is 1 for a measurement."""
        return np.ones(self.support_.sum())

    def _names_to_match(self, X: Any, *, reset: bool) -> pd.Index | None:
        """None if the columns go by position, because X or the training table had no names."""
        names = column_names(X)
        if reset and names is not None:
            self.feature_names_in_, self.n_features_in_ = names.to_numpy(object), len(names)
        return None if fitted_names(self) is None else names


def settled(step: Any, X: Any) -> Any:
    """Choose once for a study, so that all its folds and models agree. Other steps stay as is."""
    return step._settled(X) if isinstance(step, PreparingStep) else step
