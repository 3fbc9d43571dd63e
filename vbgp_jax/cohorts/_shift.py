"""How far a cohort's values lie from the training samples'."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from vbgp_jax.internal.typicality import moments
from vbgp_jax.locking import LockedModel


def measure_shift(
    locked: LockedModel,
    prepared: Any,
    true: np.ndarray | None,
    absent: Collection[str],
    replicates: float,
) -> pd.DataFrame | None:
    """Each sample is held against its own class, so that another mix of classes is no shift.

    Without the `true` classes, the cohort is held against the mix that lies nearest to it.
    """
    if (record := locked.record) is None:
        return None
    columns, values = locked._scored(prepared)
    units = locked._units[columns]
    n_known = np.isfinite(values).sum(axis=0)
    if step := locked.alignment:
        absent = [*absent, *locked.inputs[step.gains_ == 0]]
    is_told = (record.spread > 0) & (n_known > 0) & ~locked.inputs[columns].isin(absent)
    shares, means = locked.shares.to_numpy()[columns], moments(values)[0]
    if true is None:
        weights = np.sqrt(shares[is_told]) / record.spread[is_told]
        mix = _nearest_mix((record.class_means - means)[:, is_told] * weights)
        gaps = means - mix @ record.class_means
    else:
        mix = np.bincount(true, minlength=len(record.class_sizes)) / len(true)
        gaps = moments(values - record.class_means[true])[0]
    in_training = record.replicates * np.sum(mix**2 / record.class_sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        table = pd.DataFrame(
            {
                "feature": locked.inputs[columns],
                "share": shares,
                "training_mean": record.means * units,
                "training_sd": record.spread * units,
                "cohort_mean": means * units,
                "shift": gaps / record.spread,
                "chance": np.sqrt(replicates / n_known + in_training),
            }
        )
    return table[is_told].sort_values("share", ascending=False, kind="stable", ignore_index=True)


def _nearest_mix(centres: np.ndarray) -> np.ndarray:
    """The shares of the `centres`, (K, P), whose mixture is nearest to 0."""
    rows = np.vstack([centres.T, np.ones(len(centres))])
    shares = nnls(rows, np.eye(1, len(rows), len(rows) - 1)[0])[0]
    return shares / shares.sum()
