"""The trimmed mean of M values of Robinson and Oshlack (2010), trimmed and weighted as in edgeR."""

import numpy as np

# The shares of genes that are left out at each end, by log ratio and by abundance.
_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05


def average_library(counts: np.ndarray) -> np.ndarray:
    """The mean shares, at the mean depth. One sample, as in edgeR, would end up in model files."""
    counts = np.nan_to_num(counts)
    totals = counts.sum(axis=1)
    return np.mean(counts / totals[:, None], axis=0) * totals.mean()


def log_factors(counts: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The log2 of each sample's factor against the reference, from the genes that both have."""
    return np.array([_log_factor(sample, reference) for sample in counts])


def _log_factor(sample: np.ndarray, reference: np.ndarray) -> float:
    shared = (sample > 0) & (reference > 0)
    if not shared.any():
        return 0.0
    counts = np.stack([sample[shared], reference[shared]])
    shares = counts / [[np.nansum(sample)], [reference.sum()]]
    ratios, abundances = np.log2(shares[0] / shares[1]), np.log2(shares).mean(axis=0)
    variances = np.sum((1 - shares) / counts, axis=0)
    kept = _is_central(ratios, _RATIO_TRIM) & _is_central(abundances, _ABUNDANCE_TRIM)
    kept &= variances > 0
    return np.average(ratios[kept], weights=1 / variances[kept]) if kept.any() else 0.0


def _is_central(values: np.ndarray, trim: float) -> np.ndarray:
    """Whether each value survives trimming. Ties go by their mean rank, so they stay together."""
    ordered, n_trimmed = np.sort(values), int(len(values) * trim)
    low, high = ordered[n_trimmed], ordered[-1 - n_trimmed]

    def mean_rank(value: float) -> float:
        return (ordered.searchsorted(value) + ordered.searchsorted(value, "right") + 1) / 2

    above = values >= low if mean_rank(low) >= n_trimmed + 1 else values > low
    below = values <= high if mean_rank(high) <= len(values) - n_trimmed else values < high
    return above & below
