"""Whether stated probabilities can be taken at face value, as two numbers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from vbgp_jax.scoring._inference import NORMAL_QUANTILE

# Surer probabilities than these are rounding, and count as no surer.
_LARGEST_ODDS = 36.0


def calibration(
    log_odds: np.ndarray, is_positive: np.ndarray, units: np.ndarray | None
) -> dict[str, float]:
    """The slope of the truth on the stated log odds, and the intercept with that slope held at 1.

    They should be 1 and 0. A slope is NaN if the classes do not overlap, since it is then infinite.
    """
    fits = dict.fromkeys(["calibration_slope", "calibration_intercept"], (np.nan, np.nan))
    if 0 < is_positive.mean() < 1 and not np.isnan(log_odds).any():
        log_odds, ones = log_odds.clip(-_LARGEST_ODDS, _LARGEST_ODDS), np.ones((len(log_odds), 1))
        fits["calibration_intercept"] = _logistic(ones, log_odds, is_positive, units)
        own, rest = log_odds[is_positive], log_odds[~is_positive]
        if own.min() < rest.max() and rest.min() < own.max():
            design = np.column_stack([(log_odds - log_odds.mean()) / log_odds.std(), ones])
            slope, error = _logistic(design, 0 * log_odds, is_positive, units)
            fits["calibration_slope"] = slope / log_odds.std(), error / log_odds.std()
    return {
        name + end: float(value + sign * NORMAL_QUANTILE * error)
        for name, (value, error) in fits.items()
        for end, sign in [("", 0), ("_low", -1), ("_high", 1)]
    }


def _logistic(
    design: np.ndarray, offset: np.ndarray, truth: np.ndarray, units: np.ndarray | None
) -> tuple[float, float]:
    """The first coefficient and its standard error, which is a sandwich's if there are `units`."""

    def gradients(weights: np.ndarray) -> np.ndarray:
        return design * (expit(design @ weights + offset) - truth)[:, None]

    def curvature(weights: np.ndarray) -> np.ndarray:
        odds = design @ weights + offset
        return design.T * (expit(odds) * expit(-odds)) @ design

    weights = minimize(
        lambda weights: -log_expit(np.where(truth, 1, -1) * (design @ weights + offset)).sum(),
        np.zeros(design.shape[1]),
        method="trust-exact",
        jac=lambda weights: gradients(weights).sum(axis=0),
        hess=curvature,
        options={"gtol": 1e-8},
    ).x
    first = np.linalg.pinv(curvature(weights))[0]
    variance = first[0]
    if units is not None:
        variance = np.sum(np.bincount(units, gradients(weights) @ first) ** 2)
    return float(weights[0]), float(np.sqrt(variance))
