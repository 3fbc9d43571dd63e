"""Taking a table's columns by name, as floats."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from vbgp_jax.internal.messages import listing, near_match

AS_OWN_FLOATS: dict[str, Any] = {
    "dtype": np.float64,
    "order": "C",
    "copy": True,
    "ensure_all_finite": False,
}


def is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def column_names(X: Any) -> pd.Index | None:
    """As text. Columns that are merely numbered from 0 have none."""
    if not isinstance(X, pd.DataFrame) or X.columns.equals(pd.RangeIndex(X.shape[1])):
        return None
    return X.columns.to_flat_index().astype(str)


def fitted_names(estimator: Any) -> np.ndarray | None:
    """scikit-learn sets them only in a fit to a table that has names."""
    return getattr(estimator, "feature_names_in_", None)


def with_text_names(X: Any) -> Any:
    """scikit-learn takes columns that are named by numbers, such as Entrez IDs, by position."""
    names = column_names(X)
    return X if names is None or X.columns.equals(names) else X.set_axis(names, axis=1)


def take_rows(X: Any, rows: np.ndarray) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def like(table: Any, values: np.ndarray) -> Any:
    """The values, with the table's names if it has any."""
    is_frame = isinstance(table, pd.DataFrame)
    return pd.DataFrame(values, table.index, table.columns) if is_frame else values


def numbered(n_features: int) -> pd.Index:
    """What scikit-learn calls columns that have no names."""
    return pd.Index([f"x{number}" for number in range(n_features)])


def names_after(steps: Iterable[Any], names: pd.Index, n_outputs: int) -> pd.Index:
    """What fitted steps pass on. Another library's may not name them, so then they are numbered."""
    with suppress(AttributeError, ValueError):
        for step in steps:
            names = pd.Index(step.get_feature_names_out(names))
    return names if len(names) == n_outputs else numbered(n_outputs)


def as_floats(X: pd.DataFrame, estimator: Any) -> np.ndarray:
    """A copy. On 60,000 columns, scikit-learn's checks of a DataFrame take longer than the work."""
    values = X.to_numpy()
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    return check_array(values, estimator=estimator, **AS_OWN_FLOATS)


def positions(wanted: ArrayLike, names: pd.Index) -> np.ndarray:
    """Where each of the model's features is among the columns."""
    # With pandas' own type for text, `isin` takes fifty times as long.
    features, names = pd.Index(wanted, dtype=object), names.astype(object)
    absent = features[~features.isin(names)]
    if len(absent):
        advice = near_match(absent, names[~names.isin(features)])
        raise ValueError(
            f"X lacks {len(absent):,} of the model's {len(features):,} features: "
            f"{listing(absent, 5)}. "
            + (advice or "Add them, or fit a model without them. Samples must be rows.")
        )
    used = np.flatnonzero(names.isin(features))
    repeated = names[used][names[used].duplicated()].append(features[features.duplicated()])
    if len(repeated):
        raise ValueError(
            "Features cannot be matched by name, since some share one: "
            f"{listing(repeated.unique(), 5)}. Give each its own name."
        )
    return used[names[used].get_indexer(features)]


def places_among(names: pd.Index, others: pd.Index) -> np.ndarray:
    """-1 for a name that is not there. Equal lists may repeat a name."""
    return np.arange(len(names)) if names.equals(others) else others.get_indexer(names)


def check_unclaimed(places: np.ndarray, is_claimed: np.ndarray, names: pd.Index | None) -> None:
    """A column has one role, in one block or as a covariate."""
    if len(taken := places[is_claimed[places] | pd.Index(places).duplicated()]):
        twice = pd.unique(taken if names is None else names[taken])
        raise ValueError(
            f"Some columns are given twice: {listing(twice, 5)}. Name each once, in one block or "
            "among the covariates."
        )
