"""A study's values, with all that is known of their rows and columns."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from vbgp_jax.internal.columns import column_names
from vbgp_jax.internal.copies import number_copies
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._outcome import Outcome
from vbgp_jax.studies._roles import ColumnRoles

Kind = TypeVar("Kind", bound=Outcome, covariant=True)


@dataclass(frozen=True, eq=False)
class Study(Generic[Kind]):
    """What every layer works on, whether a user gave files or arrays."""

    X: pd.DataFrame | np.ndarray
    outcome: Kind
    design: Design
    roles: ColumnRoles = field(default_factory=ColumnRoles)

    @property
    def samples(self) -> pd.Index:
        return self.X.index if isinstance(self.X, pd.DataFrame) else pd.RangeIndex(len(self.X))

    @property
    def features(self) -> pd.Index:
        return (
            self.X.columns if isinstance(self.X, pd.DataFrame) else pd.RangeIndex(self.X.shape[1])
        )

    @cached_property
    def column_names(self) -> pd.Index | None:
        """As text. Kept, since every bundle of folds asks for them."""
        return column_names(self.X)

    def identical_rows(self) -> list[int]:
        """The samples that have an exact copy outside their own group."""
        values = np.asarray(self.X)
        if values.dtype.kind not in "iuf":
            return []
        n_units = pd.Series(self.design.units).groupby(number_copies(values)).transform("nunique")
        return np.flatnonzero(n_units > 1).tolist()

    def digest(self) -> str:
        """The SHA-256 of everything here that a fit can depend on."""
        values = np.asarray(self.X)
        outcome, design = self.outcome, self.design
        groups = None if design.groups is None else design.groups.tolist()
        layout = values.shape, values.dtype.str, self.features.tolist(), outcome.levels.tolist()
        digest = hashlib.sha256(repr((layout, outcome.codes.tolist(), groups)).encode())
        if isinstance(self.X, pd.DataFrame) and set(self.X.dtypes) != {values.dtype}:
            digest.update(repr([dtype.name for dtype in self.X.dtypes]).encode())
        if values.dtype == object:
            values = pd.util.hash_pandas_object(pd.DataFrame(self.X), index=False).to_numpy()
        digest.update(np.ascontiguousarray(values).data)
        if outcome.kind != "classes":  # What is stored of a fit depends on the horizon.
            digest.update(repr((outcome.kind, outcome.details.get("horizon"))).encode())
        if design.weights is not None:
            digest.update(design.weights.tobytes())
        return digest.hexdigest()


def as_table(X: Any) -> pd.DataFrame | np.ndarray:
    if issparse(X):
        raise ValueError("X is sparse. Pass X.toarray() instead.")
    values = np.ascontiguousarray(X)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"X must be a table of samples x features, but has shape {values.shape}.")
    if not isinstance(X, pd.DataFrame):
        return values
    if values.dtype == object or any(dtype != values.dtype for dtype in set(X.dtypes)):
        return X
    # One row-major block, from which a fold's rows are cheap to take.
    return pd.DataFrame(values, index=X.index, columns=X.columns, copy=False)


def as_column(values: Any, name: str, X: pd.DataFrame | np.ndarray) -> np.ndarray:
    column = np.asarray(values)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if name == "y" and column.shape == (len(X), 2):
        raise ValueError(
            "y has two columns. If they are events and times, join them with "
            "vbgp_jax.data.survival_outcome(event, time). Otherwise choose one."
        )
    if column.shape != (len(X),):
        raise ValueError(
            f"X has {len(X)} rows, but {name} has shape {column.shape}: the lengths must match. "
            "X is samples x features; transpose it if its samples are in columns."
        )
    has_ids = isinstance(values, pd.Series | pd.DataFrame)
    if has_ids and isinstance(X, pd.DataFrame) and _is_reordered(values.index, X.index):
        raise ValueError(
            f"{name} lists the samples in another order than X. Pass {name}.loc[X.index]."
        )
    missing = np.flatnonzero(pd.isna(np.asarray(values, object)))  # NumPy would make NaN text.
    if missing.size:
        raise ValueError(
            f"{name} has missing values (NaN), first in row {missing[0]}. Fill them in, or leave "
            "those samples out."
        )
    return column


def _is_reordered(ids: pd.Index, expected: pd.Index) -> bool:
    """Numbers may be left over from filtering rows, so they count only if they are the same set."""
    known = set(expected)
    if pd.api.types.is_numeric_dtype(ids) and (isinstance(ids, pd.RangeIndex) or set(ids) != known):
        return False
    return any(a in known and str(a) != str(b) for a, b in zip(ids, expected, strict=True))
