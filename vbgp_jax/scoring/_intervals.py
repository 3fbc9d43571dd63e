"""95% intervals for one fixed model, which hold in small cohorts and near a perfect score.

A cohort's own variance is smallest just when it was lucky, so no interval rests on that alone.
Samples are independent between their `units`, which are numbers. benchmarks/intervals.py measures
the coverage.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, gammaincinv, logit, stdtrit

from vbgp_jax.scoring._inference import LEVEL, NORMAL_QUANTILE, variance_of_sum

_TAIL = LEVEL / 2
_NEGLIGIBLE = 1e-12
_LESS_SURE = 0.25


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan

    def named(self, name: str) -> dict[str, float]:
        return dict(zip([name, f"{name}_low", f"{name}_high"], map(float, self), strict=True))


def t_quantile(units: np.ndarray) -> float:
    """For a variance that was estimated from these units."""
    return float(stdtrit(max(np.count_nonzero(np.bincount(units)) - 1, 1), 1 - _TAIL))


def worth(values: np.ndarray, units: np.ndarray) -> float:
    """How many independent samples would give as good a mean (Korn and Graubard 1998).

    Replicates that disagree are worth more than one sample. A few mistakes say little about that,
    so one more unit is imagined, whose samples are all copies of the most extreme.
    """
    sizes, deviations = np.bincount(units), values - values.mean()
    typical = float(sizes @ sizes) / len(units)  # the size of a random sample's unit
    extreme = max(float(np.abs(deviations).max()), _NEGLIGIBLE**0.5)
    together = np.sum(np.bincount(units, deviations) ** 2) + (typical * extreme) ** 2
    apart = deviations @ deviations + typical * extreme**2
    return len(units) / float(np.clip(together / apart, 1, typical))


def rate(flags: np.ndarray, units: np.ndarray) -> Estimate:
    """Clopper and Pearson's interval. Wilson's covers as little as 84% near 0 and 1."""
    if not len(flags):
        return Estimate()
    share, size = float(flags.mean()), worth(flags, units)
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0.0
    return Estimate(share, low, betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1.0)


def mean_of_rates(flags: np.ndarray, classes: np.ndarray, units: np.ndarray) -> Estimate:
    """Newcombe's square-and-add of the classes' own intervals.

    Classes can share units, as in a paired study. A positive correlation then widens the interval.
    """
    members = [classes == label for label in np.unique(classes)]
    rates, lows, highs = np.transpose([rate(flags[own], units[own]) for own in members])
    sums = np.array(
        [np.bincount(units, own * (flags - mean)) for own, mean in zip(members, rates, strict=True)]
    )
    sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), _NEGLIGIBLE)
    correlations = np.maximum(sums @ sums.T, np.eye(len(rates)))
    down, up = (np.sqrt(d @ correlations @ d) / len(rates) for d in (rates - lows, highs - rates))
    return Estimate(rates.mean(), max(rates.mean() - down, 0), min(rates.mean() + up, 1))


def mean_loss(values: np.ndarray, if_wrong: np.ndarray, units: np.ndarray) -> Estimate:
    """A gamma interval, whose top allows for one more mistake (after Fay and Feuer 1997).

    A few mistakes bring most of a loss, and a small cohort may have none. `if_wrong` is what each
    sample would have cost, had its call been wrong. The next mistake is as costly as the worst so
    far, and at least as costly as one among the less sure calls.
    """
    mean, n_units = float(values.mean()), np.count_nonzero(np.bincount(units))
    if np.isnan(mean) or n_units < 2:
        return Estimate(mean)
    variance = variance_of_sum((values - mean) / len(values), units)
    variance *= (t_quantile(units) / NORMAL_QUANTILE) ** 2
    cost = max(values.max(), np.quantile(if_wrong, _LESS_SURE, method="inverted_cdf"))
    unseen = cost / worth(values, units)
    low = _gamma_quantile(mean, variance, _TAIL)
    high = _gamma_quantile(mean + max(unseen - mean / n_units, 0), variance + unseen**2, 1 - _TAIL)
    return Estimate(mean, low, high)


def _gamma_quantile(mean: float, variance: float, share: float) -> float:
    if not variance > _NEGLIGIBLE * mean**2:
        return mean
    return float(gammaincinv(mean**2 / variance, share) * variance / mean)


class Curve(NamedTuple):
    """One class against the rest, with the share of its pairs that each sample wins."""

    is_own: np.ndarray
    placements: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, is_own: np.ndarray) -> "Curve":
        placements = np.empty(len(keys))
        for side in is_own, ~is_own:
            others = np.sort(keys[~side])
            below = sum(np.searchsorted(others, keys[side], end) for end in ("left", "right"))
            placements[side] = below / (2 * len(others))
        return cls(is_own, np.where(is_own, placements, 1 - placements))

    @property
    def sides(self) -> tuple[np.ndarray, np.ndarray]:
        return self.is_own, ~self.is_own


def auc(curves: Sequence[Curve], units: np.ndarray) -> Estimate:
    """The mean area, within the outer bounds of two intervals that fail in different cohorts.

    DeLong's, on the logit scale, fits any shape of score but needs many misranked pairs. Newcombe's
    (2006) needs none, but assumes a shape.
    """
    area = float(np.mean([curve.placements[curve.is_own].mean() for curve in curves]))
    sizes = [[worth(c.placements[side], units[side]) for side in c.sides] for c in curves]
    low, high = _newcombe_low(area, sizes), 1 - _newcombe_low(1 - area, sizes)
    if 0 < area < 1 and (variance := delong_variance(curves, units)) > 0:
        quantile = max(t_quantile(units[side]) for curve in curves for side in curve.sides)
        half = quantile * np.sqrt(variance) / (area * (1 - area))
        low, high = min(low, expit(logit(area) - half)), max(high, expit(logit(area) + half))
    return Estimate(area, low, high)


def delong_variance(curves: Sequence[Curve], units: np.ndarray) -> float:
    """Of the mean area. Each unit's part in every curve is added up first (Obuchowski 1997)."""
    influence = np.zeros(len(units))
    for curve in curves:
        for side in curve.sides:
            own, n_units = curve.placements[side], np.count_nonzero(np.bincount(units[side]))
            if n_units < 2:
                return np.nan
            influence[side] += (own - own.mean()) / (len(own) * np.sqrt(1 - 1 / n_units))
    return float(np.sum(np.bincount(units, influence / len(curves)) ** 2))


def _newcombe_low(area: float, sizes: list[list[float]]) -> float:
    """The lowest true area whose own variance (Hanley and McNeil's) could have given this one."""
    # A misranked pair lowers the curves of both its classes.
    weight = min(1, 2 / len(sizes)) / len(sizes)

    def excess(true: float) -> float:
        shape = (1 - true) / (2 - true) + true / (1 + true)
        spread = weight * sum((1 + ((m + n) / 2 - 1) * shape) / (m * n) for m, n in sizes)
        return (area - true) ** 2 - NORMAL_QUANTILE**2 * true * (1 - true) * spread

    return float(brentq(excess, 0, min(area, 1 - _NEGLIGIBLE))) if area > _NEGLIGIBLE else 0.0
