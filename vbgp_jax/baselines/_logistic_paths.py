"""Logistic regressions along a falling penalty, each of which starts from the last."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, enet_path

from vbgp_jax.baselines._moments import scatter_spectrum

_TOLERANCE = 0.01  # of the conditions for a minimum, as a share of the penalty
# The duality gap that ends each round's steps. Early rounds can afford to be rough.
_GAPS = np.maximum(1e-4 * 0.5 ** np.arange(1000), 1e-9)
_MAX_HALVINGS = 20
_SMALLEST_VARIANCE = 1e-5


class Weights(NamedTuple):
    """A row for each class. With two classes there is one: the log-odds of the second."""

    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        return self.coef @ X.T + self.intercept[:, None]

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """Classes x samples."""
        return np.exp(_log_probabilities(self.scores(X)))


def ridge_path(X: np.ndarray, codes: np.ndarray, penalties: np.ndarray) -> Iterator[Weights]:
    """The weights lie in the span of the samples, so N coordinates do for P features."""
    # An inner fold can be all zeros, which span nothing. Any direction then gets no weight.
    spectrum = scatter_spectrum(X if X.any() else np.ones_like(X))
    coordinates = spectrum.coordinates(X)
    model = LogisticRegression(solver="newton-cg", tol=1e-5, warm_start=True)
    for penalty in penalties:
        if hasattr(model, "alpha"):  # It replaces C from scikit-learn 1.10 on.
            model.alpha = len(X) * penalty
        else:
            model.C = 1 / (len(X) * penalty)
        model.fit(coordinates, codes)
        yield Weights(model.coef_ @ spectrum.mixing @ spectrum.basis, model.intercept_.copy())


def elastic_net_path(
    X: np.ndarray, codes: np.ndarray, penalties: np.ndarray, l1_ratio: float
) -> Iterator[Weights]:
    """The method of Friedman, Hastie and Tibshirani (2010), on scikit-learn's coordinate descent.

    Each class in turn takes a Newton step, which is an elastic net of weighted least squares.
    """
    net = _ElasticNet(X, codes, l1_ratio)
    for penalty in penalties:
        yield net.solve(penalty)


class _ElasticNet:
    """A logistic elastic net, and the weights that it has reached."""

    def __init__(self, X: np.ndarray, codes: np.ndarray, l1_ratio: float) -> None:
        self.features, self.l1_ratio = np.ascontiguousarray(X.T), l1_ratio
        self.indicators = np.eye(codes.max() + 1)[:, codes]
        log_shares = np.log(self.indicators.mean(axis=1))
        self.intercept = np.diff(log_shares) if len(log_shares) == 2 else log_shares
        self.coef = np.zeros((len(self.intercept), len(self.features)))
        self.scores = np.repeat(self.intercept[:, None], len(codes), axis=1)
        self.log_probabilities = _log_probabilities(self.scores)
        # It changes no result, but without one the solver draws from NumPy's global generator.
        self.rng = np.random.RandomState(0)

    def solve(self, penalty: float) -> Weights:
        lasso, tolerance = penalty * self.l1_ratio, penalty * self.l1_ratio * _TOLERANCE
        for gap in _GAPS:
            residuals = (self.indicators - np.exp(self.log_probabilities))[-len(self.coef) :]
            pulls = residuals @ self.features.T / residuals.shape[1]
            is_solved = True
            for row, (coef, pull) in enumerate(zip(self.coef, pulls, strict=True)):
                # Only the features that are in the model, or are pulled into it, take part.
                active = np.flatnonzero((coef != 0) | (np.abs(pull) > lasso))
                net_pull = pull[active] - (penalty - lasso) * coef[active]
                weights = coef[active]
                directions = np.where(weights == 0, net_pull, weights)
                held = np.sign(directions) * lasso
                if np.abs(net_pull - held).max(initial=abs(residuals[row].mean())) > tolerance:
                    self._step(row, active, penalty, gap)
                    is_solved = False
            if is_solved:
                break
        else:
            warnings.warn(
                "The elastic net did not converge at one of its penalties, so its weights are "
                "approximate. If the values are raw intensities or counts, take logarithms.",
                ConvergenceWarning,
                stacklevel=1,
            )
        return Weights(self.coef.copy(), self.intercept.copy())

    def _step(self, row: int, active: np.ndarray, penalty: float, gap: float) -> None:
        features, coef = self.features[active], self.coef[row, active]
        new_coef, new_intercept = self._newton(row, features, coef, penalty, gap)
        before = self._objective(coef, penalty)
        for _ in range(_MAX_HALVINGS):  # A full step can overshoot where a class is rare.
            self.scores[row] = new_coef @ features + new_intercept
            self.log_probabilities = _log_probabilities(self.scores)
            if self._objective(new_coef, penalty) <= before:
                break
            new_coef = (new_coef + coef) / 2
            new_intercept = (new_intercept + self.intercept[row]) / 2
        self.coef[row, active], self.intercept[row] = new_coef, new_intercept

    def _newton(
        self, row: int, features: np.ndarray, coef: np.ndarray, penalty: float, gap: float
    ) -> tuple[np.ndarray, float]:
        own = row - len(self.coef)  # from the end, since the first of two classes has no row
        probabilities = np.exp(self.log_probabilities[own])
        variances = np.maximum(probabilities * (1 - probabilities), _SMALLEST_VARIANCE)
        response = self.scores[row] + (self.indicators[own] - probabilities) / variances
        shares, roots = variances / variances.sum(), np.sqrt(variances)
        centre, mean = features @ shares, response @ shares
        if len(coef):
            coef = enet_path(
                ((features - centre[:, None]) * roots).T,
                (response - mean) * roots,
                l1_ratio=self.l1_ratio,
                alphas=[penalty],
                precompute=False,
                coef_init=coef.copy(),
                check_input=False,
                random_state=self.rng,
                tol=gap,
                max_iter=100_000,
            )[1][:, 0]
        return coef, mean - centre @ coef

    def _objective(self, coef: np.ndarray, penalty: float) -> float:
        """Less the penalty on the other classes' weights, which a step leaves alone."""
        loss = -np.vdot(self.indicators, self.log_probabilities) / self.indicators.shape[1]
        size = self.l1_ratio * np.abs(coef).sum() + (1 - self.l1_ratio) * (coef @ coef) / 2
        return loss + penalty * size


def _log_probabilities(scores: np.ndarray) -> np.ndarray:
    """Classes x samples. SciPy's `log_softmax` takes several times as long on so few."""
    if len(scores) == 1:
        scores = np.concatenate([np.zeros_like(scores), scores])
    return scores - np.logaddexp.reduce(scores)
