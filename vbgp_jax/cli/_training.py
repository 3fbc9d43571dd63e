"""What `compare` and `fit` both do before their first fit."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from vbgp_jax.cli._terminal import read_aloud, say
from vbgp_jax.data import Dataset, read_dataset
from vbgp_jax.preparation import Preparation


def read_training(table: str, *, positive: str | None, **options: Any) -> Dataset:
    """Read the data, and tell the user what was read."""
    data = read_aloud(read_dataset, table, **options)
    sizes = pd.Series(data.y).value_counts().sort_index()
    classes = ", ".join(f"{label}: {size}" for label, size in sizes.items())
    say(f"Read {len(data.y):,} samples ({classes}) x {data.X.shape[1]:,} features.")
    if lone := sizes.index[sizes == 1].tolist():
        say(f"Warning: Only one sample is labelled {' or '.join(map(repr, lone))}. Is that a typo?")
    if positive is not None and positive not in sizes:
        raise ValueError(f"--positive {positive!r} is not one of the classes, {list(sizes.index)}.")
    return data


def make_preparation(method: str, top: int | None, missing: list[str]) -> Preparation:
    """The numbers in `missing` stay with the model: a new cohort's would pass for measurements."""
    codes = pd.to_numeric(pd.Series(missing), errors="coerce").dropna()
    return Preparation(method=str(method), top=top, missing=tuple(codes.tolist()))


def join(preparation: Preparation, classifier: Any) -> Pipeline:
    return Pipeline([("preparation", preparation), ("classifier", classifier)])
