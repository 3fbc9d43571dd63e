"""How often a call is right, where a given share of the samples is positive."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, logit


def predictive_values(rates: Mapping[str, float], prevalence: float) -> dict[str, float]:
    """From the sensitivity and the specificity, each with its `_low` and `_high`."""
    sensitivity, specificity = (
        np.array([rates[name + end] for end in ("", "_low", "_high")])
        for name in ("sensitivity", "specificity")
    )
    parts = {
        "ppv": (sensitivity, 1 - specificity[[0, 2, 1]], prevalence),
        "npv": (specificity, 1 - sensitivity[[0, 2, 1]], 1 - prevalence),
    }
    values: dict[str, float] = {}
    for name, (right, wrong, prior) in parts.items():
        shares = expit(logit(prior) + _log_ratio(right, wrong)).tolist()
        values |= dict(zip([name, f"{name}_low", f"{name}_high"], shares, strict=True))
    return values


def _log_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Of two independent rates, each as (estimate, low, high), by Donner and Zou's MOVER."""

    def lowest(top: np.ndarray, bottom: np.ndarray) -> float:
        product, room = top[0] * bottom[0], top[1] * (2 * top[0] - top[1])
        root = np.sqrt(np.maximum(product**2 - room * bottom[2] * (2 * bottom[0] - bottom[2]), 0))
        return np.log(room / (product + root)) if room > 0 else -np.inf

    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = np.log(above[0]) - np.log(below[0])
        bounds = lowest(above, below), -lowest(below, above)
    return np.full(3, np.nan) if np.isnan(estimate) else np.array([estimate, *bounds])
