"""The spike-and-slab classifier as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax import core
from vbgp_jax.core.internal import (
    SPIKE_SLAB_MEMBERS,
    EPHealth,
    FitDesign,
    Scaling,
    SpikeSlab,
    widen,
)
from vbgp_jax.estimators._base import EPEstimator
from vbgp_jax.estimators._bundler import JaxBundler
from vbgp_jax.estimators._kinds import ProbitClassifier
from vbgp_jax.internal.checks import check_positive
from vbgp_jax.internal.groups import number_groups
from vbgp_jax.internal.protocol import Bundle, SweepTraits
from vbgp_jax.internal.record import sample_ids
from vbgp_jax.preparation.internal import SweepTable


@dataclass(eq=False, repr=False, kw_only=True)
class SpikeSlabClassifier(ProbitClassifier, EPEstimator):
    """A linear probit Gaussian process that selects features, by expectation propagation.

    It is deterministic, needs no tuning, and gives calibrated probabilities for any number of
    classes. Three priors on the weights are fitted (sparse, sparse after screening the features one
    by one, and dense) and averaged by how well they predict held-out training samples.

    Parameters
    ----------
    n_relevant : float
        How many features are expected to have a large weight. If this is more than half of all
        the features, it is lowered to half.
    clip : float or None
        Pull in (winsorise) the values that lie more than this many robust standard deviations from
        their feature's training centre. None leaves the values alone.
    max_iter : int
        The most passes over the table. A fit that has not settled by then gives a
        ``ConvergenceWarning``. Most fits take 10 to 25, or on a wide table 4 to 10. Many
        near-duplicate features, as in mass spectra, need more.
    tol : float
        Stop once no training sample's held-out score moves by this much in a pass.
    dtype : {"float32", "float64"}
        The precision of the fit. Predictions are always computed in float64.
    device : str or None
        Where to fit: "cpu", "gpu" or, for example, "gpu:1". None is JAX's default device.

    Attributes
    ----------
    classes_ : (classes,)
    coef_, intercept_ : (K, features), (K,)
        The weights, on the scale of X. The latent mean, which is the model's score, is
        ``X.clip(*clip_range_) @ coef_.T + intercept_``. With two classes K is 1, and a positive
        score favours `classes_[1]`. Otherwise there is a row for each class.
    clip_range_ : (2, features)
        The lower and upper limit of each feature. They are infinite if `clip` is None.
    inclusion_probabilities_ : (features,)
        The probability that a feature has a large weight for at least one class. It comes from a
        separate fit, whose prior allows that few features matter, or none. Features that can
        replace each other share it.
    feature_importances_ : (features,)
        How much each feature moves the latent mean over the training samples, scaled to sum to 1.
        Use it to rank features.
    member_weights_ : (3,)
        The shares of the sparse, the screened and the dense prior.
    gain_ : float
        The factor that calibration put on the latent mean. If it is well below 1, there is little
        signal.
    converged_ : bool
        Whether the fit settled within `max_iter` iterations.
    n_iter_ : int
        The most passes that any member took.
    history_ : DataFrame
        A row for each pass. ``change`` is the largest move of a training sample's held-out
        score, which `tol` applies to. The other columns give the same for each member, and are NaN
        once that member has stopped. If a fit does not settle, raise `max_iter` while the change
        is falling, and `n_relevant` if it is not.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __sweep__ = SweepTraits(revision=3, bundler=JaxBundler)
    __saved__ = """intercept_:K clip_range_:2P! inclusion_probabilities_:P gain_:
        member_weights_:M history_ _centre:P _scale:P!"""

    n_relevant: float = 15
    clip: float | None = 2.5
    max_iter: int = 200
    tol: float = 1e-3
    dtype: str = "float32"
    device: str | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or DataFrame, samples x features
        y : array of class labels
        groups : array or None
            As for `StackedGPClassifier.fit`.
        """
        device = self._device()
        values, targets = self._validate_training(X, y)
        labels = self._learn_classes(targets)
        numbers = number_groups(groups, len(labels))
        self._fit(device, values, labels, _design(numbers))
        self._remember(values, labels, sample_ids(X), numbers)
        return self

    def _design_bundle(
        self, table: SweepTable, bundle: Bundle, kept: np.ndarray | None, n_kept: np.ndarray
    ) -> FitDesign | None:
        return _design(bundle.groups)

    def _check_settings(self) -> None:
        check_positive("n_relevant", self.n_relevant)
        super()._check_settings()
        check_positive("clip", self.clip, or_none=True)

    def _method(self, n_classes: int) -> SpikeSlab:
        settings = self._ep_settings(n_classes, n_relevant=float(self.n_relevant))
        clip = None if self.clip is None else float(self.clip)
        return SpikeSlab(settings, clip, np.dtype(self.dtype).name)

    def _finish(self, scaling: Scaling, history: core.SpikeSlabHistory, health: EPHealth) -> None:
        self._centre, self._scale, self.clip_range_ = scaling
        posterior = self._posterior
        weights = posterior.weights.astype(np.float64)
        self.coef_ = weights / self._scale
        self.intercept_ = posterior.intercept - self.coef_ @ self._centre
        self.inclusion_probabilities_ = 1 - np.prod(1 - widen(posterior.inclusion), axis=0)
        spread = np.linalg.norm(weights, axis=0) * np.linalg.norm(posterior.features, axis=0)
        self.feature_importances_ = spread / (spread.sum() or 1)
        self.member_weights_ = widen(posterior.member_weights)
        self.gain_ = float(posterior.gain)

        n_iter = int(health.n_iter)
        changes = widen(history.change)[..., :n_iter].max(axis=0)
        by_member = np.where(history.ran[..., :n_iter].any(axis=0), changes, np.nan)
        self.history_ = pd.DataFrame(
            np.vstack([changes.max(axis=0), by_member]).T,
            columns=["change", *(recipe.prior for recipe in SPIKE_SLAB_MEMBERS)],
            index=pd.RangeIndex(1, n_iter + 1, name="iteration"),
        )
        self._note_health(health)

    def _predictor(self) -> tuple[SpikeSlab, Scaling]:
        scaling = Scaling(self._centre, self._scale, self.clip_range_)
        return SpikeSlab(core.SpikeSlabSettings()), scaling

    def _terms(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factors = 1 / np.sqrt(1 + self._predict_values(values).variance)
        centred = values.clip(*np.asarray(self.clip_range_)) - self._centre
        terms = centred[:, None] * self.coef_ * factors[..., None]
        return self._posterior.intercept * factors, terms


def _design(groups: np.ndarray | None) -> FitDesign | None:
    """Of one fit or of a bundle. This model knows of no blocks and no weights."""
    if groups is None:
        return None
    fields: tuple[Any, ...] = np.empty((*groups.shape[:-1], 0)), np.ones(groups.shape), groups
    return FitDesign(*fields)
