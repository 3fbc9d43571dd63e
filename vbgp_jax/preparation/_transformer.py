"""Logarithms, imputation and a variance filter, as one scikit-learn transformer."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax._sweeping import FoldSteps, SweepTraits
from vbgp_jax.preparation._scale import GLANCE_SIZE, Scale, glance, warn_if_unsuited

_METHODS = ("none", "log2", "log-cpm")
_AS_OWN_FLOATS: dict[str, Any] = {
    "dtype": np.float64,
    "order": "C",
    "copy": True,
    "ensure_all_finite": False,
}


class Preparation(TransformerMixin, BaseEstimator):
    """Take logarithms, fill in missing values, and keep the features that vary most.

    All that is learned is learned in `fit`, so in a `Pipeline` no test fold reaches its training,
    and a new sample's values do not depend on the others in its batch. After a fit to a DataFrame,
    a DataFrame's features are matched by name, in any order, and other columns are ignored.

    Parameters
    ----------
    method : {"none", "log2", "log-cpm"}
        "log2" is log2(x + `offset_`). "log-cpm" is log2(1 + counts per million), where a sample's
        library size is its sum over all the input features.
    top : int or None
        Keep at most this many features: those of highest variance after the other two steps.
    missing : number or sequence of numbers
        What stands for a missing value besides NaN, such as 0 in proteomics.

    Attributes
    ----------
    offset_ : float
        What is added before the logarithm. It is 1, unless under "log2" the lower quartile of the
        positive training values is less: 1 would flatten values in such small units.
    medians_ : (features,)
        What replaces a missing value, on the transformed scale. It is NaN for a feature that no
        training sample has, and that feature comes out as 0 in every sample.
    support_ : (features,) bool
        The features kept. They stay in their order.
    n_features_in_, feature_names_in_
        As in scikit-learn. Names that are numbers, such as Entrez IDs, are held as text.

    Warns
    -----
    ScaleWarning
        In `fit`, if the values look raw without a logarithm, or logged already with one. In
        `transform`, if the samples are on another scale than the training samples.
    """

    def __init__(
        self,
        *,
        method: str = "none",
        top: int | None = None,
        missing: float | Sequence[float] = (),
    ) -> None:
        self.method = method
        self.top = top
        self.missing = missing

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from `X`, samples x features. The labels `y` are never used."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> np.ndarray:
        """Learn from `X`, and return it prepared."""
        return self._select(self._fit(X))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Prepare new samples. The result is float64, samples x features kept."""
        check_is_fitted(self, "support_")
        values = self._read(X, reset=False)
        self._take_logarithms(values)
        self._impute(values)
        self._scale.warn_if_different(values)
        return self._select(values)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the features kept."""
        check_is_fitted(self, "support_")
        known = getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = known if known is not None else _numbered(self.n_features_in_)
        names = np.asarray(input_features, dtype=object)
        if known is not None and not np.array_equal(names, known):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        return names[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = self.method != "none"
        return tags

    def _fit(self, X: ArrayLike) -> np.ndarray:
        self.__dict__.pop("support_", None)  # A refit that fails must not leave half of each fit.
        self._check_settings()
        values = self._read(X, reset=True)
        warn_if_unsuited(values, self.method)
        self.offset_ = 1.0
        if self.method == "log2" and (positive := glance(values)).size:
            self.offset_ = min(1.0, float(np.quantile(positive, 0.25)))
        self._take_logarithms(values)
        self.medians_ = _medians(values)
        self._impute(values)
        variances = values.var(axis=0)
        self._scale = Scale.of(values, variances)
        self.support_ = np.zeros(len(variances), bool)
        self.support_[np.argsort(-variances, kind="stable")[: self.top]] = True
        return values

    def _tabulate(self, X: ArrayLike) -> tuple[np.ndarray, FoldSteps]:
        """The steps that take each sample alone. `core._preparation` does the rest in each fold."""
        own = clone(self)
        own._check_settings()
        values = own._read(X, reset=True)
        warn_if_unsuited(values, self.method)
        learns_offset = self.method == "log2" and ((values > 0) & (values < 1)).any()
        if not learns_offset:
            own.offset_ = 1.0
            own._take_logarithms(values)
        return values, FoldSteps(
            glance_size=GLANCE_SIZE if learns_offset else None,
            imputes=bool(np.isnan(values).any()),
            top=None if self.top is None else int(self.top),
            check_scale=Scale.warn_if_folds_differ,
        )

    __sweep__ = SweepTraits(revision=1, tabulate=_tabulate)

    def _check_settings(self) -> None:
        if self.method not in _METHODS:
            raise ValueError(f"method must be one of {_METHODS}, not {self.method!r}.")
        top = self.top
        is_count = isinstance(top, Integral) and not isinstance(top, bool) and top >= 1
        if top is not None and not is_count:
            raise ValueError(f"top must be None or a whole number of at least 1, not {top!r}.")
        if np.asarray(self.missing).dtype.kind not in "iuf":
            raise ValueError(f"missing must be a number or a list of them, not {self.missing!r}.")

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        """A checked copy, with the features in training's order and NaN for all that is missing."""
        is_named = isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))
        # On 60,000 columns, scikit-learn's checks of a DataFrame take longer than the work.
        if is_named and (reset or hasattr(self, "feature_names_in_")):
            names = X.columns.to_flat_index().astype(str)
            if reset:
                self.feature_names_in_, self.n_features_in_ = names.to_numpy(object), len(names)
            elif not np.array_equal(names, self.feature_names_in_):
                X = X.iloc[:, _positions(self.feature_names_in_, names)]
            values = X.to_numpy()
            if values.dtype == object:
                values = np.where(pd.isna(values), np.nan, values)
            values = check_array(values, estimator=self, **_AS_OWN_FLOATS)
        else:
            values = validate_data(self, X, reset=reset, **_AS_OWN_FLOATS)
        for code in np.ravel(self.missing):
            values[values == code] = np.nan
        samples = X.index if isinstance(X, pd.DataFrame) else None
        _check_values(
            values, self.method, _Names(samples, getattr(self, "feature_names_in_", None))
        )
        return values

    def _take_logarithms(self, values: np.ndarray) -> None:
        if self.method == "log-cpm":
            values /= values.sum(axis=1, where=~np.isnan(values), keepdims=True) / 1e6
        if self.method != "none":
            values += self.offset_
            np.log2(values, out=values)

    def _impute(self, values: np.ndarray) -> None:
        np.copyto(values, self.medians_, where=np.isnan(values))
        # Dropping these instead would give each fold another shape, for JAX to compile anew.
        values[:, np.isnan(self.medians_)] = 0

    def _select(self, values: np.ndarray) -> np.ndarray:
        return values if self.support_.all() else values.compress(self.support_, axis=1)


class _Names(NamedTuple):
    samples: pd.Index | None
    features: np.ndarray | None

    def sample(self, row: int) -> str:
        return f"row {row}" if self.samples is None else f"sample {str(self.samples[row])!r}"

    def first_cell(self, mask: np.ndarray) -> str:
        row, column = divmod(int(mask.argmax()), mask.shape[1])
        name = f"column {column}" if self.features is None else f"feature {self.features[column]!r}"
        return f"{self.sample(row)}, {name}"


def _check_values(values: np.ndarray, method: str, names: _Names) -> None:
    lowest, highest = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    if np.isinf([lowest, highest]).any():
        raise ValueError(
            f"X contains infinity, first in {names.first_cell(np.isinf(values))}. If it is the "
            "logarithm of 0, give the values before the logarithm."
        )
    if np.isnan(highest).any():
        sample = names.sample(int(np.isnan(highest).argmax()))
        raise ValueError(f"Every value is missing (NaN) in {sample}. Leave that sample out.")
    if method != "none" and lowest.min() < 0:
        negative = values < 0
        raise ValueError(
            f"Negative values in data have no logarithm: {negative.sum():,} of {values.size:,}, "
            f"first in {names.first_cell(negative)}. The {method} transform needs unlogged values. "
            "If these are logged or standardised already, fit with no transform; if they are raw "
            "intensities, first raise the low ones to a floor, such as 20."
        )
    if method == "log-cpm" and values.shape[1] == 1:
        raise ValueError("With n_features=1, every count per million is the same. Use log2.")
    if method == "log-cpm" and highest.min() == 0:
        raise ValueError(
            f"There are no counts in {names.sample(int(highest.argmin()))}, so it has no counts "
            "per million. Leave that sample out."
        )


def _positions(wanted: np.ndarray, names: pd.Index) -> np.ndarray:
    """Where each of the model's features is among the columns."""
    features = pd.Index(wanted)
    absent = features[~features.isin(names)]
    if len(absent):
        raise ValueError(
            f"X lacks {len(absent):,} of the model's {len(features):,} features: "
            f"{_first_few(absent)}. Add them, or fit a model without them. Samples must be rows."
        )
    used = np.flatnonzero(names.isin(features))
    repeated = names[used][names[used].duplicated()].append(features[features.duplicated()])
    if len(repeated):
        raise ValueError(
            f"Features cannot be matched by name, since some share one: {_first_few(repeated)}. "
            "Give each its own name."
        )
    return used[names[used].get_indexer(features)]


def _medians(values: np.ndarray) -> np.ndarray:
    """`np.nanmedian` of each column, several times faster. Sorting puts NaN last."""
    ordered = values.T.copy()
    ordered.sort()
    known = len(values) - np.isnan(ordered).sum(axis=1)
    features = np.arange(len(ordered))
    return (ordered[features, (known - 1) // 2] + ordered[features, known // 2]) / 2


def _numbered(n_features: int) -> list[str]:
    return [f"x{number}" for number in range(n_features)]


def _first_few(names: pd.Index) -> str:
    return ", ".join(map(repr, names[:5])) + (", ..." if len(names) > 5 else "")
