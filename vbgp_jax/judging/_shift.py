"""Whether a cohort has moved from the training samples."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from vbgp_jax.cohorts.internal import measure_shift
from vbgp_jax.locking import LockedModel
from vbgp_jax.locking.internal import prepare

# In training standard deviations, and in multiples of what chance gives.
_NOTABLE, _BEYOND_CHANCE = 0.4, 2
_ORDINARY_RATE, _SURPRISING = 0.05, 0.01


class Shift(NamedTuple):
    """In training standard deviations. `n_unlike` counts samples unlike the training ones."""

    size: float
    chance: float
    is_large: bool
    n_unlike: int | None = None


def find_shift(locked: LockedModel, X: pd.DataFrame, fill_missing: bool) -> Shift | None:
    """Of samples that have no labels. It gives no warning, since predicting them does."""
    with warnings.catch_warnings(action="ignore"):
        prepared = prepare(locked, X, fill_missing=fill_missing)
    table = measure_shift(locked, prepared, None, locked.features.difference(X.columns), 1)
    return weigh_shift(table, locked._is_unlike_training(prepared), 1)


def weigh_shift(table: pd.DataFrame | None, is_unlike: Any, replicates: float) -> Shift | None:
    """From the `table` of `measure_shift`. The features count by their shares of the model."""
    if table is None or not table["share"].any():
        return None
    size, usual = np.sqrt(np.average(table[["shift", "chance"]] ** 2, 0, table["share"]))
    is_large = bool(size > max(_NOTABLE, _BEYOND_CHANCE * usual))
    if is_unlike is None:
        return Shift(size, usual, is_large)
    n_unlike = int(is_unlike.sum())
    # A patient's replicates tend to be marked together.
    marked, tried = np.round(np.divide([n_unlike, len(is_unlike)], replicates))
    are_many = bool(stats.binom.sf(marked - 1, tried, _ORDINARY_RATE) < _SURPRISING)
    return Shift(size, usual, is_large or are_many, n_unlike)
