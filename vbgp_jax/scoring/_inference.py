"""Inference from cross-validation, whose folds are not independent."""

import numpy as np
from scipy import stats

LEVEL = 0.05
NORMAL_QUANTILE = stats.norm.ppf(1 - LEVEL / 2)
# Overlapping training sets about double a score's variance (Nadeau and Bengio 2003).
OVERLAP = 2
# Scores that differ by rounding alone are ties.
_TIE = 1e-12
_N_SIGN_FLIPS = 4999


def corrected_variance(fold_values: np.ndarray, test_to_train: float, *, one_pass: bool) -> float:
    """The variance of a mean over folds (Nadeau and Bengio 2003). More repeats do not remove it.

    With many repeats it is still too small for a model that selects features. `one_pass` counts
    the folds as no more than those that test each sample once.
    """
    if len(fold_values) < 2:
        return np.nan
    n_folds = min(len(fold_values), 1 + 1 / test_to_train) if one_pass else len(fold_values)
    return (1 / n_folds + test_to_train) * float(np.var(fold_values, ddof=1))


def rate_interval(
    rate: float, fold_values: np.ndarray, test_to_train: float, n_units: float
) -> tuple[float, float]:
    """A 95% Wilson interval, for as many samples as the corrected variance is worth.

    That number is capped at the `n_units` that were tested, so agreeing folds still leave doubt.
    """
    known = fold_values[~np.isnan(fold_values)]
    variance = corrected_variance(known, test_to_train, one_pass=True)
    size = n_units
    if variance > 0 and 0 < rate < 1:
        few_folds = (NORMAL_QUANTILE / _t_quantile(len(known))) ** 2
        size = min(n_units, few_folds * rate * (1 - rate) / variance)
    return wilson(rate, size)


def interval_over_sites(rates: np.ndarray, n_samples: int) -> tuple[float, float]:
    """For the mean rate of all such sites. A few that agree still leave much doubt."""
    rate, variance = float(rates.mean()), float(rates.var(ddof=1)) / len(rates)
    size = min(n_samples, rate * (1 - rate) / variance) if variance > 0 else n_samples
    return wilson(rate, size * (NORMAL_QUANTILE / _t_quantile(len(rates))) ** 2)


def paired_test(
    differences: np.ndarray, test_to_train: float, n_units: float, *, one_pass: bool = False
) -> tuple[float, float, float, float]:
    """The mean difference, its 95% interval and the two-sided p-value of the corrected t test."""
    known = differences[~np.isnan(differences)]
    if len(known) < 2:
        return float(known[0]) if len(known) else np.nan, np.nan, np.nan, np.nan
    mean = float(known.mean())
    error = np.sqrt(corrected_variance(known, test_to_train, one_pass=one_pass))
    if error < _TIE:  # Agreeing folds still leave doubt: at least McNemar's, for the units tested.
        error = np.sqrt(abs(mean) / n_units)
    p_value = 2 * stats.t.sf(abs(mean) / max(error, _TIE), len(known) - 1)
    half = _t_quantile(len(known)) * error
    return mean, mean - half, mean + half, float(p_value)


def sign_flip_p_value(differences: np.ndarray) -> float:
    """Two-sided, for independent paired differences. For those of one size it is McNemar's test."""
    differences = differences[differences != 0]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_N_SIGN_FLIPS, len(differences)))
    return permutation_p_value(-abs(differences.sum()), -np.abs(signs @ differences))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment, over the p-values that are not NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def permutation_p_value(loss: float, permuted_losses: np.ndarray) -> float:
    """(1 + b) / (1 + B). A permutation that has no score counts toward b, against the model."""
    if np.isnan(loss):
        return np.nan
    return (1 + np.count_nonzero(~(permuted_losses > loss + _TIE))) / (1 + len(permuted_losses))


def variance_of_sum(deviations: np.ndarray, units: np.ndarray) -> float:
    """Of deviations from their own mean, which are independent between the `units`."""
    n_units = len(np.unique(units))
    squares = float(np.sum(np.bincount(units, deviations) ** 2))
    return squares * n_units / (n_units - 1) if n_units > 1 else np.nan


def wilson(rate: float, size: float) -> tuple[float, float]:
    spread = NORMAL_QUANTILE**2 / size
    centre, half = rate + spread / 2, np.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    low, high = np.clip([(centre - half) / (1 + spread), (centre + half) / (1 + spread)], 0, 1)
    return float(np.minimum(low, rate)), float(np.maximum(high, rate))


def _t_quantile(n_folds: int) -> float:
    return stats.t.ppf(1 - LEVEL / 2, n_folds - 1)
