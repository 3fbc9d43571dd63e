"""Penalised regressions along a falling penalty, for several training sets at once.

The fits are small, so NumPy's overhead would outweigh their arithmetic if they were made in turn.
They share one table, in which each training set gives the other samples no weight. Arrays run over
scores x training sets x features or samples. There is one score, but for three or more classes.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from vbgp_jax.internal.messages import TRY_A_TRANSFORM

# How far a fit may miss the conditions for a minimum. The lasso's is a share of its penalty.
_LASSO_TOLERANCE, _RIDGE_TOLERANCE = 0.01, 1e-6
# A feature takes part if it is expected to feel this share of the pull that it needs.
_NEARLY = 0.9
_FORCING = 0.2  # the share of the gradient that a Newton step may leave
_MAX_STEPS, _MAX_HALVINGS, _MAX_CONJUGATE_STEPS = 500, 40, 100
_SMALLEST_CURVATURE, _ROUNDING = 1e-10, 1e-14


class Fits(NamedTuple):
    """The regressions at one penalty. The weights are those of the first training set."""

    coef: np.ndarray
    intercept: np.ndarray
    scores: np.ndarray  # of all the training sets, for samples trained on or not


class Point(NamedTuple):
    """A loss and its derivatives, at some scores."""

    losses: np.ndarray  # one for each training set
    residuals: np.ndarray  # weighted, so that their product with a feature is the pull on it
    variances: np.ndarray  # near the diagonal of the Hessian
    times_hessian: Callable[[np.ndarray], np.ndarray]


class Loss(Protocol):
    def base_intercept(self) -> np.ndarray: ...

    def at(self, scores: np.ndarray) -> Point: ...


def shares_of(trains: list[np.ndarray], n_samples: int) -> np.ndarray:
    """Each sample's weight in a mean over each training set."""
    return np.array([np.bincount(train, minlength=n_samples) / len(train) for train in trains])


def newton_path(
    X: np.ndarray, loss: Loss, penalties: np.ndarray, l1_ratio: float
) -> Iterator[Fits]:
    """The fits at each of the evenly falling penalties, made on demand.

    Only the features that are likely to matter take part. One product with the whole table then
    shows whether any other should have. The path is smooth, so both the weights and the pulls on
    them are forecast in a straight line from the last two penalties.
    """
    rough = X.astype(np.float32)  # It only shows which features to try, and halves that work.

    def pulls_at(point: Point) -> np.ndarray:
        return _times(point.residuals.astype(np.float32), rough)

    intercept = loss.base_intercept()
    weights = earlier_weights = np.pad(intercept, [(0, 0), (0, 0), (0, X.shape[1])])
    pulls = earlier_pulls = pulls_at(loss.at(intercept.repeat(len(X), axis=2)))
    for penalty in penalties:
        lasso = penalty * l1_ratio
        is_chosen = _strongest(2 * pulls - earlier_pulls) >= _NEARLY * lasso
        is_chosen |= weights[..., 1:].any(axis=(0, 1))
        forecast_from, earlier_weights, earlier_pulls = earlier_weights, weights, pulls
        while True:
            chosen = np.flatnonzero(is_chosen)
            problem = _Problem(loss, X[:, chosen], lasso, penalty - lasso)
            places = np.append(0, 1 + chosen)
            last = weights.take(places, axis=2)
            start = problem.confine(2 * last - forecast_from.take(places, axis=2), np.sign(last))
            weights = np.zeros_like(weights)
            weights[..., places], point = problem.minimise(start)
            pulls = pulls_at(point)
            if not (is_missed := (_strongest(pulls) > lasso) & ~is_chosen).any():
                break
            is_chosen, forecast_from = is_chosen | is_missed, weights  # It goes on from here.
        scores = _times(weights[..., places], problem.features)
        yield Fits(weights[:, 0, 1:].copy(), weights[:, 0, 0].copy(), scores)


class _Problem:
    """The penalised loss on some features. The first of its weights is the intercept."""

    def __init__(self, loss: Loss, X: np.ndarray, lasso: float, ridge: float) -> None:
        self.loss, self.features = loss, np.vstack([np.ones(len(X)), X.T])
        is_penalised = np.arange(len(self.features)) > 0
        self.lasso, self.ridge = lasso * is_penalised, ridge * is_penalised
        self.is_smooth = self.lasso == 0
        self.tolerance = _LASSO_TOLERANCE * lasso or _RIDGE_TOLERANCE

    def confine(self, weights: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Stop at zero the weights that would pass the lasso's kink there."""
        return np.where((weights * signs > 0) | self.is_smooth, weights, 0)

    def minimise(self, weights: np.ndarray) -> tuple[np.ndarray, Point]:
        """Newton's method. Within a step the weights keep their signs, so the penalty is smooth."""
        point, objective = self._evaluate(weights)
        was_halved = False
        for _ in range(_MAX_STEPS):
            pulls = _times(point.residuals, self.features.T) - self.ridge * weights
            signs = np.sign(np.where(weights == 0, pulls, weights))
            is_in = (weights != 0) | self.is_smooth
            is_free = is_in | (np.abs(pulls) > self.lasso)
            descent = (pulls - self.lasso * signs) * is_free
            if np.abs(descent).max() <= self.tolerance:
                return weights, point
            if was_halved and np.abs(descent[is_in]).max() > self.tolerance:
                is_free = is_in  # Otherwise the same features would enter and leave in turn.

            step, was_halved = self._newton_step(point, descent, is_free), False
            for _ in range(_MAX_HALVINGS):
                trial = self.confine(weights + step, signs)
                point, reached = self._evaluate(trial)
                if not (is_worse := reached > objective + _ROUNDING).any():
                    break
                step[:, is_worse] /= 2
                was_halved = True
            weights, objective = trial, reached
        warnings.warn(
            "The regression did not converge at one of its penalties, so its weights are "
            f"approximate. {TRY_A_TRANSFORM}",
            ConvergenceWarning,
            stacklevel=1,
        )
        return weights, point

    def _evaluate(self, weights: np.ndarray) -> tuple[Point, np.ndarray]:
        point = self.loss.at(_times(weights, self.features))
        penalty = (np.abs(weights) @ self.lasso + weights**2 @ self.ridge / 2).sum(axis=0)
        return point, point.losses + penalty

    def _newton_step(self, point: Point, descent: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(is_free.any(axis=(0, 1)))
        features, ridge = self.features[used], self.ridge[used] + _SMALLEST_CURVATURE

        def times_hessian(direction: np.ndarray) -> np.ndarray:
            change = point.times_hessian(_times(direction, features))
            return _times(change, features.T) + ridge * direction

        scales = is_free.take(used, axis=2) / (_times(point.variances, features.T**2) + ridge)
        step = np.zeros_like(descent)
        step[..., used] = _conjugate_gradients(times_hessian, descent.take(used, axis=2), scales)
        return step


def _conjugate_gradients(
    multiply: Callable[[np.ndarray], np.ndarray], target: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Solve `multiply(x) = target` roughly. The `scales` precondition it, and 0 keeps x at 0."""
    solution, direction = np.zeros_like(target), scales * target
    size = np.vdot(target, direction)
    enough = _FORCING**2 * size
    for _ in range(_MAX_CONJUGATE_STEPS):
        product = multiply(direction)
        length = size / np.vdot(direction, product)
        solution += length * direction
        target = target - length * product
        scaled = scales * target
        size, earlier = np.vdot(target, scaled), size
        if size <= enough:
            break
        direction = scaled + size / earlier * direction
    return solution


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """As one product, where `@` would make one for each class."""
    return (rows.reshape(-1, len(matrix)) @ matrix).reshape(*rows.shape[:2], -1)


def _strongest(pulls: np.ndarray) -> np.ndarray:
    return np.abs(pulls).max(axis=(0, 1))
