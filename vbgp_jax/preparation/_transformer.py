"""From one assay's measurements to a classifier's features, as a scikit-learn transformer."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.internal.absurd import REFUSED_GAP, find_absurd_in_new, largest_size
from vbgp_jax.internal.columns import (
    AS_OWN_FLOATS,
    as_floats,
    column_names,
    input_names,
    positions,
)
from vbgp_jax.internal.protocol import FoldSteps, SweepTraits
from vbgp_jax.preparation import _checks, _imputation, _tmm
from vbgp_jax.preparation._recognition import GLANCE_SIZE, TREATMENTS, Choice, choose, glance
from vbgp_jax.preparation._scale import Scale, warn_if_unsuited

# The settings that release 0.1.0 lacked, at the values that behave as it did.
_LATER_SETTINGS = dict.fromkeys(["floor", "ceiling", "detected", "kind"]) | {"impute": "median"}
# A smaller share of a sample's total is rounding error, and counts as zero.
_SMALLEST_SHARE = 1e-15
# More than any instrument reports.
_LARGEST_MEASUREMENT = 1e12


class Preparation(TransformerMixin, BaseEstimator):
    """Clip, normalise, take logarithms, fill in missing values, and filter the features.

    Everything is learned from the training samples, in `fit`. So in a `Pipeline` a test sample
    cannot influence its own model, and a new sample's values do not depend on the other new
    samples. After a fit to a DataFrame, a new DataFrame's features are matched by name, in any
    order. Its other columns are ignored.

    The steps run in this order: `missing`, `floor` and `ceiling`, `detected`, imputation by
    "half-min", the transform in `method`, imputation by the median, and `top`.

    Parameters
    ----------
    method : {"auto", "none", "log2", "log-share", "log-cpm", "tmm", "clr"}
        The transform. The notes below give the details.

        - "auto" recognises the kind of the training values, and prepares them as that kind needs.
          It is the commands' default.
        - "none" leaves the values as they are.
        - "log2" is log2(x + `offset_`).
        - "log-share" is log2(x / the sample's total + `offset_`).
        - "log-cpm" is log2(1 + counts per million).
        - "tmm" is the same, with each sample's total multiplied by its TMM factor.
        - "clr" is the natural logarithm of each proportion, less the sample's mean logarithm.

    top : int or None
        Keep at most this many features: those of highest variance after the other steps.
    missing : number or sequence of numbers
        What stands for a missing value besides NaN, such as 0 in proteomics.
    floor, ceiling : float or None
        A value beyond one of these is set to it. Give them in the table's own units, before the
        transform. Missing values stay missing.
    detected : float in (0, 1] or None
        Keep the features that are present in at least this share of the training samples. A value
        is present unless it is missing, zero, or at or below the floor.
    impute : {"median", "half-min"}
        What fills a gap. "median" is the feature's median in training. "half-min" is half of its
        smallest positive training value, but no less than the floor. A feature with no positive
        training value gets its median. With no transform, "half-min" refuses values that are
        negative or look logged.
    kind : str or None
        What the values are, if you know: one of the kinds in the notes. "auto" then follows it.
        With another method it changes no value, but there is no warning that the two do not suit.

    Attributes
    ----------
    kind_, method_, missing_, floor_
        The settings in use. They differ from the parameters only under "auto".
    offset_ : float
        What is added before the logarithm, which is usually 1. Under "log2" it is the lower
        quartile of the positive training values if that is less, because adding 1 would flatten
        such small values. Under "log-share" it is the lower quartile of the positive shares.
        Under "clr" it is what replaces a proportion of 0.
    reference_, factors_ : (features,), (training samples,)
        Under "tmm", the reference counts, and the training samples' factors. A model file leaves
        out the factors.
    half_minima_ : (features,)
        Under "half-min", what replaces a missing value. Where it is NaN, the median does.
    detected_ : (features,) bool
        The features that pass the detection filter, if there is one.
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
        In three cases:

        - There is no transform, but "auto" would take logarithms of the training values.
        - There is a transform, but the training values look logged already.
        - After the transform, the median new sample has a mean or a spread unlike the training
          samples'. A small cohort is allowed a larger difference.

    Notes
    -----
    **Kinds.** "auto" chooses in `fit`, and new samples get that choice whatever they look like.
    A compiled sweep chooses once for all its folds, from the values alone.

    - "counts", whole or estimated, get "log-share".
    - "abundances", such as TPM or relative abundances, get "log2".
    - "intensities" get "log2", and 0 is a missing value.
    - "signed intensities" get "log2", and a floor at the power of ten nearest to their noise.
    - "logged", "proportions", "categories" and "other" values get no transform.

    **Totals.** A sample's total, or library size, is its sum over all the features that `fit` was
    given. It includes those that `detected` and `top` later drop. It leaves out missing values,
    and any extra genes in a new cohort.

    **TMM.** The reference is the average training sample: the mean shares, at the mean depth. The
    factors are scaled so that those of the training samples have a geometric mean of 1. A new
    sample gets the same reference and the same scaling. The factors equal those of
    ``calcNormFactors`` in edgeR 3.40.2, if that is given the same reference as ``refColumn``. By
    default it takes one of the samples, which a model file would give away. The logarithms differ
    from those of edgeR's ``cpm(log = TRUE)``, because here 1 is added to the counts per million.

    **CLR.** Each sample is first divided by its total. A proportion under 1e-15 counts as zero.
    A zero becomes half of the smallest positive proportion in the training samples. With
    `detected`, a sample's mean logarithm is taken over the detected features only, so that many
    rare taxa do not decide it.

    **Absurd values.** A value such as 1e200 raises a ValueError. To find one, the training values
    are sorted by size, without the zeros. If a value in the upper half is over 100 million times
    the one before it, that value and all larger ones are absurd. Sizes under 1 count as 1 here.
    So a long tail passes, and so does a table that is huge throughout. One feature may be huge
    throughout too, unless it would make up a sample's whole total to 15 digits.

    A new value is absurd if it is over 100 million times the largest training value. The
    classifiers make the same checks on their own input, and warn at 100,000 times.
    """

    reference_: np.ndarray
    _centring: float
    _reference_is_a_sample = False  # as it is in a file of release 0.2.0
    _choice: Choice | None = None  # that "auto" made
    _scale: Scale | None  # A panel's few features have none.
    _largest: float | None = None  # of the training values; release 0.1.0 did not keep it

    def __init__(
        self,
        *,
        method: str = "none",
        top: int | None = None,
        missing: float | Sequence[float] = (),
        floor: float | None = None,
        ceiling: float | None = None,
        detected: float | None = None,
        impute: str = "median",
        kind: str | None = None,
    ) -> None:
        self.method = method
        self.top = top
        self.missing = missing
        self.floor = floor
        self.ceiling = ceiling
        self.detected = detected
        self.impute = impute
        self.kind = kind

    @property
    def kind_(self) -> str | None:
        return self.kind if self._choice is None else self._choice.kind

    @property
    def method_(self) -> str:
        return self.method if self._choice is None else TREATMENTS[self._choice.kind].method

    @property
    def missing_(self) -> tuple[float, ...]:
        implied = () if self._choice is None else TREATMENTS[self._choice.kind].missing
        return tuple(dict.fromkeys([*np.ravel(self.missing).tolist(), *implied]))

    @property
    def floor_(self) -> float | None:
        return self.floor if self._choice is None else self._choice.floor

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
        self._rescale(values, reset=False)
        _imputation.fill(values, self.medians_)
        if self._scale is not None:
            self._scale.warn_if_different(values)
        return self._select(values)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names of the features kept."""
        check_is_fitted(self, "support_")
        return input_names(self, input_features)[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = self.method not in ("none", "auto")
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(_LATER_SETTINGS | state)

    def _fit(self, X: ArrayLike) -> np.ndarray:
        # A refit must leave nothing of the last one, even if it fails.
        learned = "support_ detected_ half_minima_ reference_ factors_ _centring"
        for name in *learned.split(), "_reference_is_a_sample":
            self.__dict__.pop(name, None)
        values = self._read_training(X)
        self._largest = largest_size(values)
        if self.detected is not None:
            self.detected_ = self._detect(values, self.detected)
        if self.impute == "half-min":
            self.half_minima_ = _imputation.half_minima(values, self.floor_)
        self.offset_ = self._learn_offset(values)
        self._rescale(values, reset=True)
        self.medians_ = _imputation.medians(values)
        _imputation.fill(values, self.medians_)

        variances = values.var(axis=0)
        self._scale = Scale.of(values, variances)
        order = np.argsort(-variances, kind="stable")
        if self.detected is not None:
            order = order[self.detected_[order]]
        self.support_ = np.zeros(len(variances), bool)
        self.support_[order[: self.top]] = True
        return values

    def _learn_offset(self, values: np.ndarray) -> float:
        """Among shares it is a few reads at a usual depth, which keeps 0 reads close to 1."""
        if self.method_ not in ("log2", "log-share"):
            return 1.0
        positive = glance(values / _totals(values) if self.method_ == "log-share" else values)
        return min(1.0, float(np.quantile(positive, 0.25))) if positive.size else 1.0

    def _settled(self, X: ArrayLike) -> Self:
        """An unfitted copy, with what "auto" chooses for `X` as its settings."""
        if self.method != "auto":
            return clone(self)
        own = clone(self)
        own._choose(as_floats(pd.DataFrame(X), self))
        chosen = {"method": own.method_, "kind": own.kind_, "floor": own.floor_}
        return clone(self).set_params(missing=own.missing_, **chosen)

    def _narrowed(self, outputs: np.ndarray) -> Self | None:
        """A copy that reads only what the outputs of this mask need. None if that is everything."""
        if self.method_ in _checks.RELATIVE_METHODS:
            return None
        kept, narrow = np.flatnonzero(self.support_)[outputs], copy(self)
        by_column = "feature_names_in_", "support_", "medians_", "half_minima_", "detected_"
        narrow.__dict__.update({n: getattr(self, n)[kept] for n in by_column if hasattr(self, n)})
        narrow.n_features_in_, narrow._scale = len(kept), None
        return narrow

    def _held_samples(self) -> str | None:
        return "one training sample's counts" if self._reference_is_a_sample else None

    def _library_shares(self) -> pd.Series:
        """Each feature's typical share of a sample's total, if the method divides by that."""
        if self.method_ not in _checks.RELATIVE_METHODS:
            return pd.Series(dtype=float)
        unlogged = np.maximum(np.exp2(self.medians_) - self.offset_, 0)
        sizes = np.exp(self.medians_) if self.method_ == "clr" else unlogged
        return pd.Series(np.nan_to_num(sizes) / (np.nansum(sizes) or 1), self.feature_names_in_)

    def _can_tabulate(self) -> bool:
        """Whether `core._preparation` knows all that a fold must learn for these settings."""
        is_plain = self.method not in ("tmm", "clr")
        return is_plain and self.detected is None and self.impute == "median"

    def _tabulate(self, X: ArrayLike) -> tuple[np.ndarray, FoldSteps]:
        """The steps that take each sample alone. `core._preparation` does the rest in each fold."""
        own = clone(self)
        values = own._read_training(X)
        if is_share := own.method_ == "log-share":
            values /= _totals(values)
        learns_offset = is_share or (own.method_ == "log2" and ((values > 0) & (values < 1)).any())
        if not learns_offset:
            own.offset_ = 1.0
            own._rescale(values, reset=False)
        return values, FoldSteps(
            glance_size=GLANCE_SIZE if learns_offset else None,
            imputes=bool(np.isnan(values).any()),
            top=None if self.top is None else int(self.top),
            check_scale=Scale.warn_if_folds_differ,
        )

    __sweep__ = SweepTraits(
        revision=1, tabulate=_tabulate, can_tabulate=_can_tabulate, later_settings=_LATER_SETTINGS
    )

    def _read_training(self, X: ArrayLike) -> np.ndarray:
        _checks.check_settings(vars(self))
        values = self._read(X, reset=True)
        _checks.check_limits(values, self.floor_, self.ceiling)
        if self.impute == "half-min" and self.method_ == "none":
            _imputation.check_unlogged(values)
        if self.kind_ is None:
            warn_if_unsuited(values, self.method_)
        return values

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        """A checked and clipped copy, in training's order, with NaN for all that is missing."""
        names = column_names(X)
        if names is not None and (reset or hasattr(self, "feature_names_in_")):
            if reset:
                self.feature_names_in_, self.n_features_in_ = names.to_numpy(object), len(names)
            elif not np.array_equal(names, self.feature_names_in_):
                X = X.iloc[:, positions(self.feature_names_in_, names)]
            values = as_floats(X, self)
        else:
            values = validate_data(self, X, reset=reset, **AS_OWN_FLOATS)
        if reset:
            self._choose(values)
        for code in self.missing_:
            values[values == code] = np.nan
        if self.floor_ is not None:
            np.maximum(values, self.floor_, out=values)
        if self.ceiling is not None:
            np.minimum(values, self.ceiling, out=values)

        samples = X.index if isinstance(X, pd.DataFrame) else None
        places = _checks.Places(samples, getattr(self, "feature_names_in_", None))
        _checks.check_values(
            values, self.method_, places, is_panel=not reset and self._scale is None
        )
        if reset:
            absurd = _checks.find_absurd_in_training(values, self.method_)
        else:
            absurd = find_absurd_in_new(values, REFUSED_GAP, self._largest_trained())
        if absurd is not None:
            limit = "floor" if values[absurd.first] < 0 else "ceiling"
            raise ValueError(
                f"{_checks.describe_absurd(absurd, values, places)} Correct it. Or else fit with "
                f"the missing option, if it stands for no value, or with the {limit} option."
            )
        return values

    def _choose(self, values: np.ndarray) -> None:
        self.__dict__.pop("_choice", None)
        if self.method == "auto":
            measured = np.where(np.isin(values, self.missing), np.nan, values)
            self._choice = choose(measured, self.kind, self.floor)

    def _largest_trained(self) -> float:
        if self._largest is not None:
            return self._largest
        typical = np.exp2(self.medians_) if self.method_ == "log2" else self.medians_
        return max(largest_size(typical), _LARGEST_MEASUREMENT)

    def _detect(self, values: np.ndarray, share: float) -> np.ndarray:
        is_present = (values != 0) & (values > (-np.inf if self.floor_ is None else self.floor_))
        shares = is_present.mean(axis=0)
        if shares.max() < share:
            raise ValueError(
                f"No feature is detected in {share:.0%} of the training samples; the most is "
                f"{shares.max():.0%}. Lower the detected option."
            )
        return shares >= share

    def _rescale(self, values: np.ndarray, *, reset: bool) -> None:
        """In place, from the units of the input to those of the output."""
        if self.impute == "half-min":
            np.copyto(values, self.half_minima_, where=np.isnan(values))
        if self.method_ == "clr":
            self._take_log_ratios(values, reset=reset)
        elif self.method_ != "none":
            if self.method_ == "log-share":
                values /= _totals(values)
            elif self.method_ == "log-cpm":
                values /= _totals(values) / 1e6
            elif self.method_ == "tmm":
                values /= _totals(values) * self._tmm_factors(values, reset=reset)[:, None] / 1e6
            values += self.offset_
            np.log2(values, out=values)

    def _tmm_factors(self, counts: np.ndarray, *, reset: bool) -> np.ndarray:
        if not reset:
            return np.exp2(_tmm.log_factors(counts, self.reference_) - self._centring)
        self.reference_ = _tmm.average_library(counts)
        logarithms = _tmm.log_factors(counts, self.reference_)
        self._centring = float(logarithms.mean())
        self.factors_ = np.exp2(logarithms - self._centring)
        return self.factors_

    def _take_log_ratios(self, values: np.ndarray, *, reset: bool) -> None:
        """Zeros are replaced among proportions, so that counts of any depth give the same."""
        values /= _totals(values)
        if reset:
            self.offset_ = float(values.min(where=values >= _SMALLEST_SHARE, initial=1)) / 2
        values[values < _SMALLEST_SHARE] = self.offset_
        np.log(values, out=values)
        counted = ~np.isnan(values) & (True if self.detected is None else self.detected_)
        n_counted = np.maximum(counted.sum(axis=1, keepdims=True), 1)
        values -= values.sum(axis=1, where=counted, keepdims=True) / n_counted

    def _select(self, values: np.ndarray) -> np.ndarray:
        return values if self.support_.all() else values.compress(self.support_, axis=1)


def _totals(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, where=~np.isnan(values), keepdims=True)
