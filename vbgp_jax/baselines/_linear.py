"""Penalised regression of a number, by scikit-learn's solvers."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import enet_path, ridge_regression
from sklearn.utils.validation import validate_data

from vbgp_jax.baselines._paths import Fits
from vbgp_jax.baselines._penalised import ElasticNet, Penalised, Ridge
from vbgp_jax.baselines._tuning import Split, held_out
from vbgp_jax.internal.estimator import Regressor
from vbgp_jax.internal.outcomes import as_numbers, bands
from vbgp_jax.internal.protocol import SweepTraits

_NEARLY, _TOLERANCE, _MAX_PASSES = 0.9, 1e-3, 100_000


class _Linear(Regressor, Penalised):
    __saved__ = "feature_importances_:P coef_:1P intercept_:1 residual_sd_:"
    _needs_held_out_loss = True

    @abstractmethod
    def _solve(self, X: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> Iterator[np.ndarray]:
        """The weights at each penalty, for centred `X` and `y`."""

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Tune and fit on `X`, of shape (n_samples, n_features), and its numbers `y`.

        Samples that share a value of `groups` stay in one inner fold.
        """
        self._check_parameters()
        training = self._check_training(X, y, groups)
        numbers = as_numbers(np.asarray(y).ravel())
        centre, scale = numbers.mean(), numbers.std()
        coef, intercept, error = self._fit_penalised(training, (numbers - centre) / scale)
        self.feature_importances_ *= scale
        self.residual_sd_ = float(scale * np.sqrt(1 if error is None else error))
        self.coef_, self.intercept_ = training.expand(scale * coef), centre + scale * intercept
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predicted numbers. `return_std` adds the SD of a new observation about each."""
        means = self._check_new(X) @ self.coef_[0] + self.intercept_[0]
        return (means, np.full(len(means), self.residual_sd_)) if return_std else means

    def _check_outcome(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        values, column = validate_data(
            self, X, y, dtype=np.float64, order="C", ensure_min_samples=2
        )
        if not np.ptp(numbers := as_numbers(column)):
            raise ValueError(
                f"y is {numbers[0]:g} in every sample, so there is nothing to predict. Check that "
                "it is the right column."
            )
        return values, bands(numbers)

    def _is_sound(self) -> bool:
        return self.residual_sd_ >= 0

    def _first_residuals(self, y: np.ndarray) -> np.ndarray:
        return y

    def _path(
        self, X: np.ndarray, y: np.ndarray, trains: list[np.ndarray], penalties: np.ndarray
    ) -> Iterator[Fits]:
        centres = np.array([X[train].mean(axis=0) for train in trains])
        means = np.array([y[train].mean() for train in trains])
        paths = [
            self._solve(X[train] - centre, y[train] - mean, penalties)
            for train, centre, mean in zip(trains, centres, means, strict=True)
        ]
        for coef in map(np.array, zip(*paths, strict=True)):
            intercepts = means - np.vecdot(coef, centres)
            yield Fits(coef[:1], intercepts[:1], (coef @ X.T + intercepts[:, None])[None])

    def _held_out_loss(self, y: np.ndarray, scores: np.ndarray, splits: list[Split]) -> float:
        return np.mean((scores[0] - y)[held_out(splits)] ** 2)


class LinearElasticNet(_Linear, ElasticNet):
    """Linear regression with the elastic net, by scikit-learn, and tuned as R's cv.glmnet is.

    With the features and `y` standardised, it minimises half the mean squared error plus the
    penalty of `LogisticElasticNet`. For a number, the commands call it ``elastic-net``.

    Parameters
    ----------
    penalty : float or None
        glmnet's lambda, divided by the SD of `y`. `None` takes the one with the lowest
        cross-validated squared error, by the search of `LogisticElasticNet`.
    l1_ratio, cv, random_state
        As for `LogisticElasticNet`. The folds are stratified by high and low values.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        In the units of `X` and `y`.
    intercept_ : ndarray of shape (1,)
    residual_sd_ : float
        The root mean square of the inner folds' held-out errors, or the SD of `y` if nothing can be
        held out. It is the SD that `predict` gives to every sample.
    penalty_ : float
    feature_importances_ : ndarray of shape (n_features,)
        How far one standard deviation of each feature moves the prediction.
    cv_penalties_, cv_losses_ : ndarray, or None if nothing was tuned
        The penalties tried, and their mean squared errors as shares of the variance of `y`.
    """

    __sweep__ = SweepTraits(revision=1)

    def _solve(self, X: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> Iterator[np.ndarray]:
        """The solver is given the features that nearly enter, until it has missed none."""
        coef, pulls = np.zeros(X.shape[1]), np.abs(y @ X) / len(X)
        settings = {"l1_ratio": self.l1_ratio, "precompute": False, "check_input": False}
        settings |= {"tol": _TOLERANCE, "max_iter": _MAX_PASSES}
        for penalty in penalties:
            lasso, coef = penalty * self.l1_ratio, coef.copy()
            is_chosen = is_missed = (coef != 0) | (pulls > _NEARLY * lasso)
            while is_missed.any():
                part, start = np.asfortranarray(X[:, is_chosen]), coef[is_chosen]
                _, found, _ = enet_path(part, y, alphas=[penalty], coef_init=start, **settings)
                coef[is_chosen] = found[:, 0]
                pulls = np.abs((y - part @ found[:, 0]) @ X) / len(X)
                is_missed = (pulls > lasso) & ~is_chosen
                is_chosen = is_chosen | is_missed
            yield coef


class LinearRidge(_Linear, Ridge):
    """Ridge regression, by scikit-learn, and tuned by folds that keep groups whole.

    On standardised features, it minimises half the mean squared error plus
    ``penalty * sum(w ** 2) / 2``. For a number, the commands call it ``ridge``.

    Parameters
    ----------
    penalty : float or None
        Its strength. `None` takes the one with the lowest cross-validated squared error. The search
        tries up to 25 penalties over six factors of ten, and stops four past the best one.
    cv, random_state
        As for `LinearElasticNet`.

    Attributes
    ----------
    coef_, intercept_, residual_sd_, penalty_, feature_importances_, cv_penalties_, cv_losses_
        As for `LinearElasticNet`.
    """

    __sweep__ = SweepTraits(revision=1)

    def _solve(self, X: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> Iterator[np.ndarray]:
        copies = y[:, None].repeat(len(penalties), axis=1)  # so that one decomposition serves all
        return iter(np.atleast_2d(ridge_regression(X, copies, len(X) * penalties, solver="svd")))
