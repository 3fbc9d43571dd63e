"""The trimmed mean of M values of Robinson and Oshlack (2010), trimmed and weighted as in edgeR."""

from vbgp_jax.core._either import Array, cut, library, log2, map_rows

# The shares of genes that are left out at each end, by log ratio and by abundance.
_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05
_RESOLUTION = 2.0**-24


def average_library(counts: Array, totals: Array, mask: Array) -> Array:
    """The mean shares, at the mean depth. One sample, as in edgeR, would end up in model files."""
    xp, weights = library(counts), mask / mask.sum()
    return (weights / totals) @ xp.where(xp.isnan(counts), 0, counts) * (weights @ totals)


def log_factors(counts: Array, reference: Array, *, rounds: bool = True) -> Array:
    """The log2 of each sample's factor against the reference, from the genes that both have.

    Rare genes tie in large sets. Unless it `rounds` their keys, the last bit decides which stay.
    """
    xp = library(counts)

    def keys(values: Array) -> Array:
        return (
            (xp.round(values / _RESOLUTION) * _RESOLUTION).astype(xp.float32) if rounds else values
        )

    usual = reference / reference.sum()
    log_usual, usual_variance = log2(usual), (1 - usual) / reference

    def log_factor(sample: Array) -> Array:
        is_shared = (sample > 0) & (reference > 0)
        shares, n_shared = sample / xp.nansum(sample), is_shared.sum()
        ratios = xp.where(is_shared, log2(shares / usual), xp.inf)
        abundances = xp.where(is_shared, log2(shares) + log_usual, xp.inf)
        variances = (1 - shares) / sample + usual_variance
        is_kept = _is_central(keys(ratios), n_shared, _RATIO_TRIM) & (variances > 0)
        is_kept &= _is_central(keys(abundances), n_shared, _ABUNDANCE_TRIM)
        weights = xp.where(is_kept, 1 / variances, 0)
        total = weights.sum()
        return xp.where(total > 0, (weights * xp.where(is_kept, ratios, 0)).sum() / total, 0)

    return map_rows(log_factor, counts)


def _is_central(values: Array, n_values: Array, trim: float) -> Array:
    """Whether each value survives trimming. Ties go by their mean rank, so they stay together."""
    xp = library(values)
    n_trimmed = xp.floor(n_values * trim).astype(xp.int32)
    ranks = xp.stack([n_trimmed, n_values.astype(xp.int32) - n_trimmed])
    low, high, n_below_low, n_below_high = cut(values, ranks)
    mean_ranks = (n_below_low + 1 + n_below_high) / 2
    lies_above = (n_below_low == ranks) | (mean_ranks >= ranks + xp.asarray([1, 0.5]))
    start, stop = xp.where(lies_above, low, high)
    return (values >= start) & (values < stop)
