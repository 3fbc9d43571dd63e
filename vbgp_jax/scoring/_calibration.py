"""Whether stated probabilities can be taken at face value, as two numbers."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, log_expit

from vbgp_jax.scoring._inference import NORMAL_QUANTILE
from vbgp_jax.scoring._intervals import Estimate, t_quantile, worth

# Surer probabilities than these are rounding, and count as no surer.
_LARGEST_ODDS = 36.0
_MOST_STEPS, _TOLERANCE = 100, 1e-9
_MOST_LEVERAGE = 0.9
# An unseen mistake is taken to move the fit as much as this quantile of all the possible ones.
_UNSEEN = 0.1


def calibration(
    log_odds: np.ndarray, is_positive: np.ndarray, units: np.ndarray
) -> dict[str, float]:
    """The slope of the truth on the stated log odds, and the intercept with that slope held at 1.

    They should be 1 and 0. A slope is NaN if the classes do not overlap, since it is then infinite.
    """
    slope = intercept = Estimate()
    if 0 < is_positive.mean() < 1 and not np.isnan(log_odds).any():
        log_odds, ones = log_odds.clip(-_LARGEST_ODDS, _LARGEST_ODDS), np.ones((len(log_odds), 1))
        own, rest = log_odds[is_positive], log_odds[~is_positive]
        # How alike replicates are shows in all their scores, better than in a few mistakes.
        departures = log_odds - np.where(is_positive, own.mean(), rest.mean())
        shared = is_positive, units, len(units) / worth(departures, units)
        intercept = _first_coefficient(ones, log_odds, *shared)
        if own.min() < rest.max() and rest.min() < own.max():
            design = np.column_stack([(log_odds - log_odds.mean()) / log_odds.std(), ones])
            standard = _first_coefficient(design, 0 * log_odds, *shared)
            slope = Estimate(*np.divide(standard, log_odds.std()))
    return slope.named("calibration_slope") | intercept.named("calibration_intercept")


def _first_coefficient(
    design: np.ndarray, offset: np.ndarray, truth: np.ndarray, units: np.ndarray, inflation: float
) -> Estimate:
    """Of a logistic regression, within the outer bounds of three intervals.

    Wald's needs the regression to fit. The sandwich's does not, but needs mistakes, so it is given
    one more. The likelihood's follows the skew of a small cohort. Replicates multiply the variance
    by `inflation`.
    """
    weights = _fit(design, offset, truth)
    odds = design @ weights + offset
    covariance = np.linalg.pinv(_curvature(design, odds))
    pulls, wald = design @ covariance[0], covariance[0, 0]

    leverages = expit(odds) * expit(-odds) * np.sum(design @ covariance * design, axis=1)
    room = 1 - np.minimum(np.bincount(units, leverages), _MOST_LEVERAGE)
    influences = np.bincount(units, pulls * (expit(odds) - truth)) / room
    unseen = np.quantile(np.abs(pulls) * expit(np.abs(odds)), _UNSEEN, method="inverted_cdf")
    sandwich = influences @ influences + (inflation * unseen) ** 2
    half = max(NORMAL_QUANTILE * np.sqrt(inflation * wald), t_quantile(units) * np.sqrt(sandwich))

    limit = _deviance(odds, truth) + inflation * NORMAL_QUANTILE**2

    def excess(change: float) -> float:
        return _deviance(odds + change * pulls / wald, truth) - limit

    return Estimate(weights[0], *(weights[0] + _reach(excess, start) for start in (-half, half)))


def _reach(excess: Callable[[float], float], start: float) -> float:
    """From `start`, outward to where a convex function is no longer negative."""
    end = start
    while excess(end) < 0:
        end *= 2
    return start if end == start else float(brentq(excess, start, end))


def _fit(design: np.ndarray, offset: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Newton's method, with halved steps where very sure probabilities make it overshoot."""
    weights, odds = np.zeros(design.shape[1]), offset
    for _ in range(_MOST_STEPS):
        step = np.linalg.lstsq(_curvature(design, odds), (truth - expit(odds)) @ design, None)[0]
        step /= max(1, np.abs(design @ step).max() / _LARGEST_ODDS)
        before = _deviance(odds, truth)
        while _deviance(odds + design @ step, truth) > before * (1 + _TOLERANCE):
            step /= 2
        weights, odds = weights + step, odds + design @ step
        if np.abs(step).max() < _TOLERANCE**0.5:
            break
    return weights


def _curvature(design: np.ndarray, odds: np.ndarray) -> np.ndarray:
    return np.asarray(design.T * (expit(odds) * expit(-odds)) @ design)


def _deviance(odds: np.ndarray, truth: np.ndarray) -> float:
    return float(-2 * log_expit(np.where(truth, odds, -odds)).sum())
