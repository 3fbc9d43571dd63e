"""Columns that are a number's or a survival time's outcome over again."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from vbgp_jax.internal.outcomes import is_survival

# A rank correlation that allows for other units, a logarithm, rounding and a typo.
_SAME = 0.98
# A few rows rule out nearly every feature, which spares ranking the whole table.
_PROBE_ROWS, _WORTH_A_LOOK = 40, 0.85
_CHANCE = 1e-3


def find_leaks(X: pd.DataFrame, y: np.ndarray) -> dict[str, list]:
    """The columns of `X` that repeat the "response", the "time" or the "event", if any do."""
    parts = {"time": y["time"], "event": y["event"]} if is_survival(y) else {"response": y}
    found = {part: _copies(X, own.astype(float)) for part, own in parts.items()}
    return {part: names for part, names in found.items() if names}


def _copies(X: pd.DataFrame, target: np.ndarray) -> list:
    order = np.argsort(target, kind="stable")
    rows = order[np.linspace(0, len(order) - 1, min(len(order), _PROBE_ROWS)).astype(int)]
    likely = np.flatnonzero(_agreement(X.iloc[rows].to_numpy(float), target[rows]) > _WORTH_A_LOOK)
    values = X.iloc[:, likely].to_numpy(float)
    return [
        X.columns[likely[j]]
        for j in np.flatnonzero(_agreement(values, target) >= _SAME)
        if _is_beyond_chance(target[~np.isnan(values[:, j])], X.shape[1])
    ]


def _agreement(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The size of each column's rank correlation, over the rows in which it has a value."""
    targets = np.where(np.isnan(values), np.nan, target[:, None])
    middle = (np.count_nonzero(~np.isnan(values), axis=0) + 1) / 2
    a, b = (
        np.nan_to_num(pd.DataFrame(own).rank().to_numpy() - middle) for own in (values, targets)
    )
    lengths = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    return np.abs((a * b).sum(axis=0)) / np.maximum(lengths, 1e-9)


def _is_beyond_chance(target: np.ndarray, n_columns: int) -> bool:
    """Whether the target has so many orders that no column should come this near to its own."""
    ties = np.unique(target, return_counts=True)[1]
    log_orders = gammaln(len(target) + 1) - gammaln(ties + 1).sum()
    # Up to about 2^n orders of distinct values differ only by swaps of neighbours.
    return bool(log_orders - (len(ties) - 1) * np.log(2) > np.log(n_columns / _CHANCE))
