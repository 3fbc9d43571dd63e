"""The paper's classifier as a scikit-learn estimator."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from vbgp_jax import core
from vbgp_jax.core.internal import Scaling, Variational, VariationalHealth, widen
from vbgp_jax.estimators._bundler import JaxBundler
from vbgp_jax.estimators._kinds import ProbitClassifier
from vbgp_jax.internal.checks import (
    LARGEST_SEED,
    check_choice,
    check_count,
    check_positive,
    is_count,
    require,
)
from vbgp_jax.internal.messages import TRY_A_TRANSFORM
from vbgp_jax.internal.protocol import SweepTraits
from vbgp_jax.internal.record import sample_ids

_KERNELS: dict[str, Any] = {
    "linear": core.Linear(),
    "rbf": core.RBF(),
    "linear+rbf": core.LinearPlusRBF(),
}
_COLLAPSED_SAMPLE_SIZE = 2.0


@dataclass(eq=False, repr=False, kw_only=True)
class VBGPClassifier(ProbitClassifier):
    """Variational Bayes Gaussian-process classification with a learned weight for each feature.

    The defaults are those of Ahdesmäki and Strimmer. On real data, `SpikeSlabClassifier` is
    usually more accurate and better calibrated.

    Parameters
    ----------
    kernel : {"linear", "rbf", "linear+rbf"}
        "linear" is the paper's. "rbf" allows a curved boundary, and "linear+rbf" mixes the two.
    relevance : {"sampling", "gradient", "fixed"}
        How the features' weights φ and the kernel's parameters are learned: by the paper's
        importance sampler, by one gradient step an iteration, or not at all. Only the sampler is
        random.
    n_draws : int
        The sampler's draws in each iteration.
    max_iter : int
        The most iterations.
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
        Seeds the sampler. A number must be from 0 to 2**32 - 1.

    Attributes
    ----------
    classes_ : (classes,)
    feature_importances_ : (features,)
        The weights φ, scaled to sum to 1.
    length_scale_ : float
        The RBF kernel's length scale, in the units of X, with the weights scaled to mean 1. The
        linear kernel has none.
    mixing_weights_ : (2,)
        The shares of the linear and the RBF kernel. Only for "linear+rbf".
    n_iter_ : int
        The number of iterations that were run.
    history_ : DataFrame
        A row for each iteration, with these columns:

        - ``lower_bound``: the variational lower bound. It rises while the weights are fixed, and
          need not rise otherwise.
        - ``effective_sample_size``: how many of the sampler's draws effectively count, from 1 to
          `n_draws`. Near 1, a single draw decides the weights. A median below 2 gives a warning,
          whose usual causes are raw intensities and long runs. It is NaN without the sampler.
        - ``failed_draws``: the draws whose matrix was not positive definite, which get no weight.
          If all fail, a warning says to raise `jitter`. Under "gradient", 1 marks a skipped step.
        - ``change``: the root mean square move of the running mean of the latent function m.

    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __sweep__ = SweepTraits(revision=1, bundler=JaxBundler)
    __saved__ = "history_ _centre:P _scale: _fitted_kernel [length_scale_] [mixing_weights_]"

    kernel: str = "linear"
    relevance: str = "sampling"
    n_draws: int = 300
    max_iter: int = 20
    tol: float | None = None
    prior_shape: float = 1e-3
    prior_rate: float = 1e-3
    jitter: float = 1e-4
    dtype: str = "float32"
    device: str | None = None
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to `X`, an array or DataFrame of samples x features, and its class labels `y`."""
        device = self._device()
        values, targets = self._validate_training(X, y)
        labels = self._learn_classes(targets)
        self._fit(device, values, labels)
        self._remember(values, labels, sample_ids(X), None)
        return self

    def _check_settings(self) -> None:
        check_choice("kernel", self.kernel, list(_KERNELS))
        check_choice("relevance", self.relevance, ["sampling", "gradient", "fixed"])
        check_count("n_draws", self.n_draws)
        check_count("max_iter", self.max_iter)
        check_positive("prior_shape", self.prior_shape)
        check_positive("prior_rate", self.prior_rate)
        check_positive("jitter", self.jitter, or_zero=True)
        check_positive("tol", self.tol, or_zero=True, or_none=True)
        seed = self.random_state
        is_seed = is_count(seed, 0, LARGEST_SEED)
        is_valid = is_seed or isinstance(seed, np.random.RandomState | None)
        what = "None, a RandomState or a whole number from 0 to 2**32 - 1"
        require("random_state", seed, is_valid, what)

    def _method(self, n_classes: int) -> Variational:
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
        settings = core.Settings(
            kernel=_KERNELS[self.kernel],
            likelihood=_likelihood(n_classes),
            relevance=updates[self.relevance],
            max_iter=int(self.max_iter),
            tol=None if self.tol is None else float(self.tol),
            jitter=float(self.jitter),
        )
        return Variational(settings, np.dtype(self.dtype).name)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return check_random_state(self.random_state).randint(2**32, dtype=np.uint32)

    def _finish(self, scaling: Scaling, history: core.History, health: VariationalHealth) -> None:
        self._centre, self._scale = scaling.centre, float(scaling.scale)
        self._fitted_kernel = self.kernel
        self.n_iter_ = int(history.ran.sum())
        columns = pd.DataFrame(widen(history)._asdict()).drop(columns="ran")[: self.n_iter_]
        self.history_ = columns.set_axis(pd.RangeIndex(1, self.n_iter_ + 1, name="iteration"))
        self._describe_kernel()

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

    def _warn_about(self, health: VariationalHealth) -> None:
        n_tries = self.n_draws if self.relevance == "sampling" else 1
        all_failed = health.most_failed_draws == n_tries
        if all_failed.any():
            _warn(
                "In some iterations all draws of the kernel matrix failed to factor, so the "
                f"weights were not updated. {TRY_A_TRANSFORM} Otherwise use another model, or in "
                "Python raise jitter or use dtype='float64'."
            )
        if (~all_failed & (health.median_sample_size < _COLLAPSED_SAMPLE_SIZE)).any():
            _warn(
                "The sampler's effective sample size collapsed, so single draws, and rounding, "
                f"decide the feature weights. {TRY_A_TRANSFORM} Otherwise use another model, or in "
                "Python lower max_iter or use dtype='float64'."
            )
        if self.tol is not None and (health.last_change >= self.tol).any():
            _warn(f"The fit did not settle to tol={self.tol} within max_iter={self.max_iter}.")

    def _is_sound(self) -> bool:
        n_parameters = _KERNELS[self._fitted_kernel].n_parameters
        return len(self._posterior.phi) == self.n_features_in_ + 1 + n_parameters

    def _predictor(self) -> tuple[Variational, Scaling]:
        settings = core.Settings(
            kernel=_KERNELS[self._fitted_kernel], likelihood=_likelihood(len(self.classes_))
        )
        scale: Any = np.float64(self._scale)
        return Variational(settings), Scaling(self._centre, scale)

    def _terms(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear kernel is a cosine: a linear function, over the sample's own length."""
        if self._fitted_kernel != "linear":
            raise ValueError(
                f"The score of a {self._fitted_kernel} kernel is no sum over the features, so it "
                "cannot be explained. Use the linear kernel, or another model."
            )
        data, phi, _, _, dual = widen(self._posterior)
        weights, constant = phi[:-1], phi[-1] * data.constant**2
        rows = (values - self._centre) / self._scale
        dual = dual / np.sqrt(data.features**2 @ weights + constant)[:, None]
        variance = self._predict_values(values).variance
        factors = 1 / np.sqrt((rows**2 @ weights + constant) * (1 + variance))[:, None]
        terms = (factors * rows * weights)[:, None] * (dual.T @ data.features)
        return factors * constant * dual.sum(axis=0), terms


def _likelihood(n_classes: int) -> core.Probit | core.MultinomialProbit:
    return core.Probit() if n_classes == 2 else core.MultinomialProbit(n_classes)


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=5)
