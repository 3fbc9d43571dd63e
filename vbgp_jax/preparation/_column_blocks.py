"""Which columns are aligned together, and which are left alone."""

from typing import Any

import numpy as np

from vbgp_jax.internal.columns import column_names
from vbgp_jax.internal.estimator import Estimator
from vbgp_jax.preparation._base import PreparingStep


def column_blocks(steps: list[Any], X: Any) -> np.ndarray:
    """For each column of X, the number of its block, or -1 for a covariate."""
    first, names = steps[0], column_names(X)
    blocks = first._block_numbers(X) if isinstance(first, PreparingStep) else np.zeros(X.shape[1])
    is_covariate = Estimator.or_default(steps[-1])._are_covariates(names, X.shape[1])
    return np.where(is_covariate, -1, blocks).astype(int)


def as_flags(blocks: np.ndarray) -> np.ndarray:
    return blocks == np.arange(max(blocks.max(), 0) + 1)[:, None]
