"""What the training samples offer in place of a missing value."""

import numpy as np

from vbgp_jax.preparation._recognition import recognise


def medians(values: np.ndarray) -> np.ndarray:
    """`np.nanmedian` of each column, several times faster. Sorting puts NaN last."""
    ordered = values.T.copy()
    ordered.sort()
    known = len(values) - np.isnan(ordered).sum(axis=1)
    features = np.arange(len(ordered))
    return (ordered[features, (known - 1) // 2] + ordered[features, known // 2]) / 2


def half_minima(values: np.ndarray, floor: float | None) -> np.ndarray:
    """Half of each column's smallest positive value, but at least `floor`. NaN if it has none."""
    halves = np.fmin.reduce(values, axis=0, where=values > 0, initial=np.nan) / 2
    return halves if floor is None else np.maximum(halves, floor)


def check_unlogged(values: np.ndarray) -> None:
    """Half of a logarithm is a square root, and the base that would mend that is unknown."""
    has_negatives = (values < 0).any()
    if has_negatives or recognise(values) == "logged":
        cause = "some of these are negative" if has_negatives else "these look like logarithms"
        raise ValueError(
            f"Imputing by half-min needs unlogged values, but {cause}. Give the values before the "
            "logarithm, with the log2 transform, or impute by the median."
        )


def fill(values: np.ndarray, typical: np.ndarray) -> None:
    """In place. A feature that no training sample has becomes 0 in every sample."""
    np.copyto(values, typical, where=np.isnan(values))
    # Dropping these instead would give each fold another shape, for JAX to compile anew.
    values[:, np.isnan(typical)] = 0
