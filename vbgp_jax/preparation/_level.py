"""A new site's level of a number or of survival, from its features and any known outcomes."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import kl_div

from vbgp_jax.core.preparing import Map, Target, align_level
from vbgp_jax.internal.estimator import predict_survival, predict_with_sd
from vbgp_jax.internal.outcomes import as_times, is_survival

# How far the level may differ between sites whose features do not, in the unit of `align_level`.
_UNSEEN_SPREAD = 0.2
# The features may mislead, so what they say of the level has heavy tails.
_DEGREES_OF_FREEDOM = 4
# Known outcomes are doubted if they move a site by half this, or leave this many standard errors.
_FURTHEST, _INCREDIBLE = 4, 5
_TINY = 1e-6


def at_level(
    model: Any,
    as_inputs: Callable[[np.ndarray], Any],
    target: Target,
    values: np.ndarray,
    is_measured: np.ndarray,
    blocks: np.ndarray,
    y: np.ndarray,
) -> tuple[Map, np.ndarray]:
    """The map and the mix. The whole site moves along the outcome, to suit the known part of y."""
    if len(target.class_sizes) < 2:
        raise ValueError("All the training samples had one outcome, so there is nothing to align.")
    with np.errstate(all="ignore"):
        matched, mix, variance = align_level(target, values, is_measured, blocks)
    if not (is_known := ~np.isnan(as_times(y)[1])).any():
        return matched, mix
    is_moved = blocks.any(axis=0) & (matched.gains > 0)
    direction = np.where(is_moved, target.class_means[1] - target.class_means[0], 0)
    aligned, deviance = (
        matched.apply(values[is_known]),
        _of_times if is_survival(y) else _of_numbers,
    )

    def misfit(move: float) -> float:
        return deviance(model, as_inputs(aligned + move * direction), y[is_known])

    def cost(move: float) -> float:
        width = _DEGREES_OF_FREEDOM * (variance + _UNSEEN_SPREAD**2)
        return misfit(move) + (_DEGREES_OF_FREEDOM + 1) * np.log1p(move**2 / width)

    with warnings.catch_warnings(action="ignore"):
        move = minimize_scalar(cost, bounds=(-_FURTHEST, _FURTHEST)).x
        is_doubted = abs(move) > _FURTHEST / 2 or misfit(move) > _INCREDIBLE**2
    if is_doubted:
        warnings.warn(
            "The known outcomes are far from what the model predicts for these samples. Check that "
            "they are in the same unit as in training.",
            stacklevel=5,
        )
    return matched._replace(shifts=matched.shifts + move * direction), mix


def _of_numbers(model: Any, X: Any, y: np.ndarray) -> float:
    """The squared mean error, in standard errors."""
    means, spread = predict_with_sd(model, X)
    if spread is not None:
        return np.sum(y - means) ** 2 / np.sum(spread**2)
    # Only the errors' own spread is left to judge by, and one error has none.
    return (len(y) - 1) * np.mean(y - means) ** 2 / (np.var(y - means) or 1)


def _of_times(model: Any, X: Any, y: np.ndarray) -> float:
    """The Poisson deviance of the number of events. Each sample adds its hazard until its time."""
    last = getattr(model, "last_time_", np.inf)
    times, places = np.unique(np.minimum(y["time"], last), return_inverse=True)
    if (curves := predict_survival(model, X, times)) is None:
        raise ValueError("This model gives only risks, which known times cannot correct. Omit y.")
    survival = curves[np.arange(len(y)), places]
    expected = -np.log(survival.clip(_TINY, 1 - _TINY)).sum()
    return 2 * kl_div(np.sum(y["event"] & (y["time"] <= last)), expected)
