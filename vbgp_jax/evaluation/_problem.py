"""The data of a sweep, checked once."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets

from vbgp_jax.data import Dataset
from vbgp_jax.internal.checks import check_choice, check_weights
from vbgp_jax.internal.columns import column_names
from vbgp_jax.internal.protocol import FEWEST_TELLING_VALUES


@dataclass(frozen=True, eq=False)
class Problem:
    """Labels and groups are held as numbers from 0, into `classes` and `group_names`.

    Batches and the sites to leave out are held as text. No fit depends on them.
    """

    X: pd.DataFrame | np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    groups: np.ndarray | None
    group_names: np.ndarray | None
    batches: np.ndarray | None
    sites: np.ndarray | None
    weights: np.ndarray | None

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any, batches: Any, sites: Any, weights: Any) -> Self:
        """As `from_input`, but X may be a Dataset, which fills in what is not given."""
        if not isinstance(X, Dataset):
            if y is None:
                raise ValueError("There are no labels. Pass y, or a Dataset in place of X.")
            return cls.from_input(X, y, groups, batches, sites, weights)
        if isinstance(sites, str):
            check_choice("leave_out", sites, list(X.samples.columns))
            sites = X.samples[sites]
        are_sites = sites is not None and np.array_equal(
            np.asarray(X.batches), np.asarray(sites, str)
        )
        if batches is None and not are_sites:
            batches = X.batches
        y, groups = X.y if y is None else y, X.groups if groups is None else groups
        return cls.from_input(X.X, y, groups, batches, sites, weights)

    @classmethod
    def from_input(
        cls, X: Any, y: Any, groups: Any, batches: Any, sites: Any, weights: Any
    ) -> Self:
        X = as_table(X)
        y = as_column(y, "y", X)
        if y.dtype == object:
            y = pd.Series(y).infer_objects().to_numpy()
        if y.dtype == object and not all(isinstance(label, str) for label in y):
            raise ValueError("The labels in y must be all text or all numbers. Use y.astype(str).")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}. At least two are needed."
            )
        codes = names = None
        if groups is not None:
            codes, names = pd.factorize(as_column(groups, "groups", X), sort=True)
        batches, sites = (
            None if column is None else as_column(column, name, X).astype(str)
            for name, column in {"batches": batches, "leave_out": sites}.items()
        )
        if weights is not None:
            weights = check_weights(as_column(weights, "sample_weight", X), len(X))
        return cls(X, labels, classes, codes, names, batches, sites, weights)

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
        """As text. Kept, since every stack of folds asks for them."""
        return column_names(self.X)

    def identical_rows(self) -> list[int]:
        """The samples that have an exact copy outside their own group."""
        values = np.asarray(self.X)
        if values.dtype.kind not in "iuf":
            return []
        units = pd.Series(np.arange(len(values)) if self.groups is None else self.groups)
        n_units = units.groupby(np.array([hash(row.tobytes()) for row in values])).transform(
            "nunique"
        )
        copied = np.flatnonzero(n_units > 1).tolist()
        return [row for row in copied if len(np.unique(values[row])) >= FEWEST_TELLING_VALUES]

    def digest(self) -> str:
        """The SHA-256 of everything here that a fit can depend on."""
        values = np.asarray(self.X)
        groups = None if self.groups is None else self.groups.tolist()
        layout = values.shape, values.dtype.str, self.features.tolist(), self.classes.tolist()
        digest = hashlib.sha256(repr((layout, self.labels.tolist(), groups)).encode())
        if isinstance(self.X, pd.DataFrame) and set(self.X.dtypes) != {values.dtype}:
            digest.update(repr([dtype.name for dtype in self.X.dtypes]).encode())
        if values.dtype == object:
            values = pd.util.hash_pandas_object(pd.DataFrame(self.X), index=False).to_numpy()
        digest.update(np.ascontiguousarray(values).data)
        if self.weights is not None:
            digest.update(self.weights.tobytes())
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
