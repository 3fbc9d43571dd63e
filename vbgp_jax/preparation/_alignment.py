"""The step that brings one site's samples to the scale that a model was trained on."""

from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from vbgp_jax.internal.columns import as_floats, column_names, fitted_names, positions
from vbgp_jax.internal.record import SiteRecord


class Alignment(TransformerMixin, BaseEstimator):
    """A fixed gain and shift for each of a classifier's features.

    `~vbgp_jax.align_model` makes it, as the step before the classifier. In a panel of ratios or
    pairs, they apply to a feature's difference from its reference.

    Attributes
    ----------
    gains_, shifts_ : (the classifier's features,)
        A prepared value x becomes ``gains_ * x + shifts_``. A feature that the site does not
        measure has a gain of 0, and its training mean as its shift. Covariates stay as they are.
    mix_ : (classes,)
        Each class's estimated share of the samples that were used to align. For numbers and
        survival, the weights of the training's lower and upper half that give those samples' level.
    level_ : float
        For numbers, those samples' mean prediction. For survival, their share at high risk.
    confidence_ : float
        What the last step multiplies the log odds by. Below 1, the probabilities are less sure than
        at the training site. It is 1 for a model that has a threshold, or no class probabilities.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __saved__ = """n_features_in_ [feature_names_in_:P] gains_:O shifts_:O mix_:C confidence_:
        [level_:] _outputs:O _sources:O _blocks:O _references:O _are_paired:O _units:O _site"""
    gains_: np.ndarray
    shifts_: np.ndarray
    mix_: np.ndarray
    level_: float
    confidence_: float
    n_features_in_: int
    feature_names_in_: np.ndarray
    # For each output: its name, its input or -1, its block or -1, and what a panel has for it.
    _outputs: np.ndarray
    _sources: np.ndarray
    _blocks: np.ndarray
    _references: np.ndarray
    _are_paired: np.ndarray
    _units: np.ndarray  # as in a `PreparingStep`
    _site: SiteRecord

    def fit(self, X: ArrayLike, y: Any = None) -> NoReturn:
        """An alignment holds only for the fit that it was made for, so this raises ValueError."""
        raise ValueError(
            "An aligned model cannot be fitted again, since its alignment would not hold. Fit the "
            "original model, and then call align_model."
        )

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Align prepared samples. Each sample's result depends on that sample alone."""
        values = self._widened(X)
        levels = np.where(self._references < 0, 0, values[:, self._references])
        own = np.where(self._are_paired, (values - levels).clip(-1, 1), values - levels)
        return levels + self.gains_ * own + self.shifts_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the classifier's features."""
        return self._outputs

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _widened(self, X: Any) -> np.ndarray:
        """A feature that the site lacks is 0, or NaN in a sample that lacks its whole block."""
        if (names := column_names(X)) is not None and fitted_names(self) is not None:
            X = X.iloc[:, positions(self.feature_names_in_, names)]
        given = as_floats(pd.DataFrame(X), self)
        if given.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {given.shape[1]} features, but the aligned model needs "
                f"{self.n_features_in_}. Samples must be rows."
            )
        is_absent = self._sources < 0
        values = np.where(is_absent, 0, given[:, self._sources])
        for block in np.unique(self._blocks[is_absent & (self._blocks >= 0)]):
            is_own = self._blocks == block
            values[np.ix_(np.isnan(values[:, is_own & ~is_absent]).all(axis=1), is_own)] = np.nan
        return values

    def _is_sound(self) -> bool:
        are_inputs = np.isin(self._sources, range(-1, self.n_features_in_)).all()
        are_outputs = np.isin(self._references, range(-1, len(self._outputs))).all()
        return bool(are_inputs and are_outputs and self.confidence_ > 0)
