"""The groups that a classifier's `fit` is given."""

from typing import Any

import numpy as np
import pandas as pd


def number_groups(groups: Any, n_samples: int) -> np.ndarray:
    column = np.asarray(groups, object)
    if column.shape != (n_samples,) or pd.isna(column).any():
        raise ValueError(
            f"groups must hold a value for each of the {n_samples} samples, with none missing. "
            "Give a sample that has no replicate a group of its own."
        )
    return pd.factorize(column)[0]
