"""The spike-and-slab classifier as a scikit-learn estimator."""

import warnings
from collections.abc import Callable

import jax
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from vbgp_jax import core
from vbgp_jax.core._ep_average import MEMBERS
from vbgp_jax.estimators._base import (
    Cost,
    JaxClassifier,
    check_count,
    check_positive,
    pad_rows,
    widen,
)

# Turns a mean absolute deviation into a standard deviation, for Gaussian data.
_DEVIATION_TO_SD = np.sqrt(np.pi / 2)
_N_CLIPPING_ROUNDS = 3
_LARGEST_FEATURE = 1e100
_TYPICAL_ITERATIONS = 25


class SpikeSlabClassifier(JaxClassifier):
    """A linear probit Gaussian process that selects features, by expectation propagation.

    It is deterministic, needs no tuning, and gives calibrated probabilities for any number of
    classes. Three priors on the weights are fitted (sparse, sparse after screening the features one
    by one, and dense) and averaged by how well they predict held-out training samples.

    Parameters
    ----------
    n_relevant : float
        The prior's expected number of features with a large weight, at most half of them all.
    clip : float or None
        Winsorise each feature at this many robust standard deviations from its training centre.
        None leaves the values alone, so that the latent mean is linear everywhere.
    max_iter : int
    tol : float
        Stop once no training sample's held-out score moves by this much in an iteration.
    dtype : {"float32", "float64"}
        The precision of the fit. Predictions are always computed in float64.
    device : str or None
        Where to fit: "cpu", "gpu" or, for example, "gpu:1". None is JAX's default device.

    Attributes
    ----------
    classes_ : (classes,)
    coef_, intercept_ : (K, features), (K,)
        On the scale of X: the latent mean is `X.clip(*clip_range_) @ coef_.T + intercept_`. K is 1
        for two classes, where positive means `classes_[1]`; otherwise there is a row a class.
    clip_range_ : (2, features)
        The lower and upper limit of each feature.
    inclusion_probabilities_ : (features,)
        The posterior probability that a feature has a large weight, for at least one class, when
        all are equally likely to beforehand. Features that can replace each other share it.
    feature_importances_ : (features,)
        How much each feature moves the latent mean over the training samples, scaled to sum to 1.
    member_weights_ : (3,)
        Of the sparse, the screened and the dense prior.
    gain_ : float
        The factor that calibration put on the latent mean. Below 1 it tempers the probabilities.
    converged_ : bool
    n_iter_ : int
        The most iterations that any member took.
    history_ : DataFrame
        A row an iteration: `change`, which `tol` applies to, and the same for each member (NaN once
        it has stopped).
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        *,
        n_relevant: float = 15,
        clip: float | None = 2.5,
        max_iter: int = 200,
        tol: float = 1e-3,
        dtype: str = "float32",
        device: str | None = None,
    ) -> None:
        self.n_relevant = n_relevant
        self.clip = clip
        self.max_iter = max_iter
        self.tol = tol
        self.dtype = dtype
        self.device = device

    def _check_settings(self) -> None:
        check_positive("n_relevant", self.n_relevant)
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol)
        if self.clip is not None:
            check_positive("clip", self.clip)

    def _cost(self, n_rows: int, n_features: int, n_classes: int) -> Cost:
        itemsize, n_latents = self._dtype.itemsize, 1 if n_classes == 2 else n_classes
        n_matrices = 12 + 3 * len(MEMBERS) * n_latents
        return Cost(
            bytes=n_rows * ((32 + 10 * itemsize) * n_features + n_matrices * itemsize * n_rows),
            flops=8 * n_latents * _TYPICAL_ITERATIONS * float(n_rows) ** 2 * (n_features + n_rows),
        )

    def _prepare(
        self, X: np.ndarray, labels: np.ndarray, n_rows: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Measured from the first row, a constant feature is exactly 0 at any offset, and in units
        # of the largest value no square overflows.
        with np.errstate(over="ignore"):
            values = X - X[0]
        unit = max(values.max(), -values.min()) or 1.0
        if not np.isfinite(unit):
            raise ValueError("The range of X overflows float64. Take logarithms, or rescale it.")
        values /= unit
        limits = _clipping_limits(values, self.clip)
        values.clip(*limits, out=values)
        centre = values.mean(axis=0)
        values -= centre
        scale = _feature_scales(np.sqrt(np.einsum("np,np->p", values, values) / len(values)))
        values /= scale

        self.clip_range_ = X[0] + unit * limits
        self._centre, self._scale = X[0] + unit * centre, unit * scale
        mask = np.arange(n_rows) < len(X)
        return pad_rows(values, n_rows, self._dtype), pad_rows(labels, n_rows), mask

    def _solve(
        self, stack: tuple[np.ndarray, np.ndarray, np.ndarray]
    ) -> tuple[core.SpikeSlabPosterior, core.SpikeSlabHistory]:
        settings = core.SpikeSlabSettings(
            n_classes=len(self.classes_),
            n_relevant=float(self.n_relevant),
            max_iter=int(self.max_iter),
            tol=float(self.tol),
        )
        return core.fit_spike_slab_folds(*stack, settings)

    def _finish(self, result: tuple[core.SpikeSlabPosterior, core.SpikeSlabHistory]) -> None:
        self._posterior, history = result
        posterior = self._posterior
        weights = posterior.weights.astype(np.float64)
        self.coef_ = weights / self._scale
        self.intercept_ = posterior.intercept - self.coef_ @ self._centre
        self.inclusion_probabilities_ = 1 - np.prod(1 - widen(posterior.inclusion), axis=0)
        spread = np.linalg.norm(weights, axis=0) * np.linalg.norm(posterior.features, axis=0)
        self.feature_importances_ = spread / (spread.sum() or 1)
        self.member_weights_ = widen(posterior.member_weights)
        self.gain_ = float(posterior.gain)
        self._record(history)

    def _record(self, history: core.SpikeSlabHistory) -> None:
        n_iter = int(history.ran.sum(axis=-1).max())
        changes = widen(history.change)[..., :n_iter].max(axis=0)
        by_member = np.where(history.ran[..., :n_iter].any(axis=0), changes, np.nan)
        self.history_ = pd.DataFrame(
            np.vstack([changes.max(axis=0), by_member]).T,
            columns=["change", *MEMBERS],
            index=pd.RangeIndex(1, n_iter + 1, name="iteration"),
        )
        last_change = changes[:, -1].max()
        self.converged_ = bool(n_iter > 1 and last_change < self.tol)
        self.n_iter_ = n_iter
        if not self.converged_:
            warnings.warn(
                f"Expectation propagation still moved by {last_change:.2g} after max_iter="
                f"{self.max_iter} iterations, against tol={self.tol}; see history_. Raise max_iter "
                "if the change is falling, and n_relevant if it is not.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _predictor(self) -> Callable[[np.ndarray], core.Prediction]:
        posterior = jax.device_put(widen(self._posterior))

        def predict(X: np.ndarray) -> core.Prediction:
            with np.errstate(over="ignore", invalid="ignore"):
                rows = (X.clip(*self.clip_range_) - self._centre) / self._scale
            rows = np.where(np.isinf(self._scale), 0, rows)
            return core.predict_spike_slab(
                posterior, rows.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE)
            )

        return predict


def _clipping_limits(values: np.ndarray, n_deviations: float | None) -> np.ndarray:
    """Each round measures the centre and the spread with the last round's outliers pulled in."""
    limits = np.repeat([[-np.inf], [np.inf]], values.shape[1], axis=1)
    if n_deviations is not None:
        for _ in range(_N_CLIPPING_ROUNDS):
            clipped = values.clip(*limits)
            centre = clipped.mean(axis=0)
            clipped -= centre
            reach = n_deviations * _DEVIATION_TO_SD * np.abs(clipped, out=clipped).mean(axis=0)
            limits = np.stack([centre - reach, centre + reach])
    return limits


def _feature_scales(sd: np.ndarray) -> np.ndarray:
    """Divisors that give a mean square of 1. A constant feature's is infinite, to ignore it.

    Adding the median keeps a feature that hardly varies from being blown up.
    """
    varies = sd > 0
    scale = np.full_like(sd, np.inf)
    if varies.any():
        softened = sd[varies] + np.median(sd[varies])
        scale[varies] = softened * np.sqrt(np.mean((sd[varies] / softened) ** 2))
    return scale
