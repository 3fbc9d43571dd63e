"""The paper's classifier as a scikit-learn estimator."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from vbgp_jax import core
from vbgp_jax.estimators._base import (
    Cost,
    JaxClassifier,
    check_choice,
    check_count,
    check_positive,
    pad_rows,
    widen,
)

_KERNELS: dict[str, Any] = {
    "linear": core.Linear(),
    "rbf": core.RBF(),
    "linear+rbf": core.LinearPlusRBF(),
}
# Beside features of size 1, a constant column beyond these is as good as 0, or as infinite.
_CONSTANT_RANGE = (1e-8, 1e8)
_LARGEST_FEATURE = 1e100
_COLLAPSED_SAMPLE_SIZE = 2.0

# LLVM's top level takes a fifth longer to compile this, and runs it no faster. Only the outermost
# jit may carry options, so they cannot go on the core's own.
_fit_folds = jax.jit(
    core.fit_folds,
    static_argnames="settings",
    compiler_options={"xla_backend_optimization_level": 2},
)


class VBGPClassifier(JaxClassifier):
    """Variational Bayes Gaussian-process classification with a learned weight for each feature.

    The defaults are those of Ahdesmäki and Strimmer. On real data, `SpikeSlabClassifier` is
    usually more accurate and better calibrated.

    Parameters
    ----------
    kernel : {"linear", "rbf", "linear+rbf"}
    relevance : {"sampling", "gradient", "fixed"}
        How the features' weights φ and the kernel's parameters are learned: by the paper's
        importance sampler, by one gradient step an iteration, or not at all. Only the sampler is
        random.
    n_draws : int
        The sampler's draws in each iteration.
    max_iter : int
    tol : float or None
        Stop once `history_["change"]` is below this. None runs every iteration.
    prior_shape, prior_rate : float
        α and τ, of the gamma prior on the rates of the sampler's exponential draws.
    jitter : float
        Added to the diagonal of the linear kernel's matrix when weights are scored.
    dtype : {"float32", "float64"}
        The precision of the fit. Predictions are always computed in float64.
    device : str or None
        Where to fit: "cpu", "gpu" or, for example, "gpu:1". None is JAX's default device.
    random_state : int, numpy.random.RandomState or None

    Attributes
    ----------
    classes_ : (classes,)
    feature_importances_ : (features,)
        The weights φ, scaled to sum to 1.
    length_scale_ : float
        Of the RBF kernel, in the units of X, with the weights scaled to mean 1. Absent for the
        linear kernel.
    mixing_weights_ : (2,)
        The shares of the linear and the RBF kernel. Only for "linear+rbf".
    n_iter_ : int
    history_ : DataFrame
        A row an iteration: `lower_bound`, `effective_sample_size` (NaN without the sampler),
        `failed_draws`, and `change`, the root mean square move of the running mean of m.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        *,
        kernel: str = "linear",
        relevance: str = "sampling",
        n_draws: int = 300,
        max_iter: int = 20,
        tol: float | None = None,
        prior_shape: float = 1e-3,
        prior_rate: float = 1e-3,
        jitter: float = 1e-4,
        dtype: str = "float32",
        device: str | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kernel = kernel
        self.relevance = relevance
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.tol = tol
        self.prior_shape = prior_shape
        self.prior_rate = prior_rate
        self.jitter = jitter
        self.dtype = dtype
        self.device = device
        self.random_state = random_state

    def _check_settings(self) -> None:
        check_choice("kernel", self.kernel, list(_KERNELS))
        check_choice("relevance", self.relevance, ["sampling", "gradient", "fixed"])
        check_count("n_draws", self.n_draws)
        check_count("max_iter", self.max_iter)
        check_positive("prior_shape", self.prior_shape)
        check_positive("prior_rate", self.prior_rate)
        check_positive("jitter", self.jitter, or_zero=True)
        if self.tol is not None:
            check_positive("tol", self.tol, or_zero=True)
        seed = self.random_state
        is_seed = isinstance(seed, Integral) and 0 <= int(seed) < 2**32
        if not (is_seed or seed is None or isinstance(seed, np.random.RandomState)):
            raise ValueError(
                "random_state must be None, a RandomState or a whole number from 0 to 2**32 - 1, "
                f"not {seed!r}."
            )

    def _settings(self, n_classes: int) -> core.Settings:
        sampler = core.Sampling(
            n_draws=int(self.n_draws),
            prior_shape=float(self.prior_shape),
            prior_rate=float(self.prior_rate),
        )
        updates: dict[str, Any] = {
            "sampling": sampler,
            "gradient": core.Gradient(),
            "fixed": core.Fixed(),
        }
        return core.Settings(
            kernel=_KERNELS[self.kernel],
            likelihood=_likelihood(n_classes),
            relevance=updates[self.relevance],
            max_iter=int(self.max_iter),
            tol=None if self.tol is None else float(self.tol),
            jitter=float(self.jitter),
        )

    def _cost(self, n_rows: int, n_features: int, n_classes: int) -> Cost:
        itemsize = self._dtype.itemsize
        relevance = self._settings(n_classes).relevance
        extra, n_grams = relevance.cost(n_rows, n_features, itemsize)
        return Cost(
            bytes=extra + n_rows * ((16 + 4 * itemsize) * n_features + 8 * itemsize * n_rows),
            flops=self.max_iter * (1 + n_grams) * float(n_rows) ** 2 * (2 * n_features + n_rows),
        )

    def _prepare(
        self, X: np.ndarray, labels: np.ndarray, n_rows: int
    ) -> tuple[np.ndarray, core.TrainingSet]:
        # Centring in float64, from the first row, leaves a constant feature exactly 0 at any
        # offset. Dividing every column by one number changes no kernel, and keeps float32 in range.
        self._centre = X[0] + ((X - X[0]) / len(X)).sum(axis=0)
        centred = X - self._centre
        self._scale = float(np.abs(centred).max()) or 1.0
        if not np.isfinite(self._scale):
            raise ValueError("The range of X overflows float64. Take logarithms, or rescale it.")
        arrays: dict[str, Any] = {
            "features": pad_rows(centred / self._scale, n_rows, self._dtype),
            "labels": pad_rows(labels, n_rows),
            "mask": np.arange(n_rows) < len(X),
            "constant": np.asarray(np.clip(1 / self._scale, *_CONSTANT_RANGE), self._dtype),
        }
        return np.array([self._seed(), 0], np.uint32), core.TrainingSet(**arrays)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return check_random_state(self.random_state).randint(2**32, dtype=np.uint32)

    def _solve(self, stack: tuple[Any, core.TrainingSet]) -> tuple[core.Posterior, core.History]:
        key_data, folds = stack
        keys = jax.random.wrap_key_data(key_data, impl="philox4x32")
        return _fit_folds(keys, folds, self._settings(len(self.classes_)))

    def _finish(self, result: tuple[core.Posterior, core.History]) -> None:
        self._posterior, history = result
        self._fitted_kernel = self.kernel
        self.n_iter_ = int(history.ran.sum())
        self.history_ = pd.DataFrame(
            {
                name: v[: self.n_iter_]
                for name, v in widen(history)._asdict().items()
                if name != "ran"
            },
            index=pd.RangeIndex(1, self.n_iter_ + 1, name="iteration"),
        )
        self._describe_kernel()
        self._warn_about_fit()

    def _describe_kernel(self) -> None:
        phi, data = self._posterior.phi.astype(np.float64), self._posterior.data
        weights, parameters = phi[: self.n_features_in_], phi[self.n_features_in_ + 1 :]
        self.feature_importances_ = weights / weights.sum()
        for name in ("length_scale_", "mixing_weights_"):
            self.__dict__.pop(name, None)
        if self.kernel != "linear":
            variance = np.mean(data.features[data.mask] ** 2, axis=0) @ weights / weights.mean()
            self.length_scale_ = float(self._scale * np.sqrt(variance / parameters[0]))
        if self.kernel == "linear+rbf":
            self.mixing_weights_ = core.LinearPlusRBF.mixing_weights(parameters)

    def _warn_about_fit(self) -> None:
        history = self.history_
        n_tries = self.n_draws if self.relevance == "sampling" else 1
        if (history["failed_draws"].to_numpy() == n_tries).any():
            _warn(
                "In some iterations all draws of the kernel matrix failed to factor, so the "
                "weights were not updated; see history_. Raise jitter, or use dtype='float64'."
            )
        elif np.median(history["effective_sample_size"].to_numpy()) < _COLLAPSED_SAMPLE_SIZE:
            _warn(
                "The sampler's effective sample size collapsed, so single draws, and rounding, "
                "decide the feature weights; see history_. If X holds raw intensities or counts, "
                "take logarithms. Otherwise lower max_iter, or try dtype='float64'."
            )
        if self.tol is not None and history["change"].iloc[-1] >= self.tol:
            _warn(f"The fit did not settle to tol={self.tol} within max_iter={self.max_iter}.")

    def _predictor(self) -> Callable[[np.ndarray], core.Prediction]:
        posterior = jax.device_put(widen(self._posterior))
        settings = core.Settings(
            kernel=_KERNELS[self._fitted_kernel], likelihood=_likelihood(len(self.classes_))
        )

        def predict(X: np.ndarray) -> core.Prediction:
            with np.errstate(over="ignore"):
                rows = (X - self._centre) / self._scale
            return core.predict(posterior, rows.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE), settings)

        return predict


def _likelihood(n_classes: int) -> core.Probit | core.MultinomialProbit:
    return core.Probit() if n_classes == 2 else core.MultinomialProbit(n_classes)


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=6)
