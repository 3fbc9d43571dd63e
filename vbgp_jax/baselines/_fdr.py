"""Local false discovery rates and higher criticism, under a null fitted to the scores.

The estimator is that of Strimmer (2008), BMC Bioinformatics 9:303, with the tuning constants that
reproduce R's fdrtool.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, minimize_scalar
from scipy.special import erf, ndtri

_SMALLEST_P = 2.0**-52
_GRID_SIZE = 512


class Null(NamedTuple):
    """Each feature's p-value under a centred normal, and the share of features that follow it."""

    p_values: np.ndarray
    share: float


def normalise_scores(scores: np.ndarray) -> np.ndarray:
    """Make chi-squared-like scores roughly normal: their cube roots, less the mode of those."""
    roots = np.cbrt(scores)
    if _iqr(roots) == 0:
        return roots - np.median(roots)
    bandwidth = 0.9 * len(roots) ** -0.2 * min(roots.std(ddof=1), _iqr(roots) / 1.34)

    def grid(margin: int) -> np.ndarray:
        reach = margin * bandwidth
        return np.linspace(roots.min() - reach, roots.max() + reach, _GRID_SIZE)

    # Binned as in R: an exact kernel sum can move the mode by a grid point, and the fdr with it.
    bins, candidates = grid(7), grid(3)
    position = np.interp(roots, bins, np.arange(_GRID_SIZE))
    left = np.minimum(position.astype(int), _GRID_SIZE - 2)
    weights = np.bincount(left, left + 1 - position, _GRID_SIZE)
    weights += np.bincount(left + 1, position - left, _GRID_SIZE)
    kernel = np.exp(-0.5 * ((bins - bins[0]) / bandwidth) ** 2)
    density = np.convolve(weights, np.r_[kernel[:0:-1], kernel], mode="valid")
    return roots - candidates[np.interp(candidates, bins, density).argmax()]


def fit_null(z: np.ndarray) -> Null:
    """Fit a truncated normal to the small `z`. If there is nothing to fit, all are called null."""
    all_null = Null(np.ones(len(z)), 1.0)
    sizes = np.abs(z)
    pilot_sd = _iqr(z) / (2 * ndtri(0.75))
    if pilot_sd == 0:
        return all_null
    cutoff = _cutoff(sizes, pilot_sd)
    small = sizes[sizes <= cutoff]
    if not small.any():
        return all_null
    mean_square = np.mean(small**2)

    def negative_log_likelihood(log_sd: float) -> float:
        sd = np.exp(log_sd)
        return log_sd + mean_square / (2 * sd**2) + np.log(_half_normal_cdf(cutoff, sd))

    bounds = np.log([pilot_sd / 1000, pilot_sd * 1000])
    sd = np.exp(minimize_scalar(negative_log_likelihood, bounds=bounds, options={"xatol": 1e-9}).x)
    share = min(1.0, len(small) / len(z) / float(_half_normal_cdf(cutoff, sd)))
    return Null(_p_values(sizes, sd), share)


def local_fdr(null: Null) -> np.ndarray:
    """The null's share over the density of the p-values, by a constrained Grenander estimate."""
    p_values, share = null
    knots, counts = np.unique(p_values[p_values < 1], return_counts=True)
    # The null alone bounds the distribution function from both sides.
    ceiling = 1 - share * (1 - knots)
    heights = np.clip(np.cumsum(counts) / len(p_values), share * knots, ceiling)
    heights[-1:] = ceiling[-1:]
    widths = np.diff(knots, prepend=0, append=1)
    slopes = np.diff(heights, prepend=0, append=1) / widths
    density = isotonic_regression(slopes, weights=widths, increasing=False).x
    segment = np.where(p_values > _SMALLEST_P, np.searchsorted(knots, p_values, side="right"), 0)
    return share / np.maximum(density[segment], share)


def higher_criticism(p_values: np.ndarray) -> np.ndarray:
    """How many standard errors each p-value lies from its rank (Donoho and Jin 2008)."""
    ranks = np.searchsorted(np.sort(p_values), p_values, side="right") / len(p_values)
    variances = ranks * (1 - ranks) / len(p_values)
    smallest = variances.min(where=variances > 0, initial=1)
    return np.abs(ranks - p_values) / np.sqrt(np.maximum(variances, smallest))


def _cutoff(sizes: np.ndarray, pilot_sd: float) -> float:
    """Lower the cutoff for as long as that lowers the estimated share of non-nulls below it."""
    levels = 0.05 * np.arange(19)
    tails = np.mean(_p_values(sizes, pilot_sd) >= levels[:, None], axis=1)
    pilot_share = np.quantile(np.minimum(1, tails / (1 - levels)), 0.1)

    def non_null_share(cutoff: float) -> float:
        below = float(np.mean(sizes < cutoff))
        null = float(pilot_share * _half_normal_cdf(cutoff, pilot_sd))
        return max(0, 1 - null / below) if below else 0

    cutoff = np.quantile(sizes, min(pilot_share, 0.99))
    while non_null_share(0.9 * cutoff) < non_null_share(cutoff):
        cutoff *= 0.9
    return cutoff


def _half_normal_cdf(size: float | np.ndarray, sd: float) -> np.ndarray:
    return erf(size / (sd * np.sqrt(2)))


def _p_values(sizes: np.ndarray, sd: float) -> np.ndarray:
    return np.maximum(1 - _half_normal_cdf(sizes, sd), _SMALLEST_P)


def _iqr(values: np.ndarray) -> float:
    lower, upper = np.quantile(values, [0.25, 0.75])
    return upper - lower
