"""From one assay's measurements to a classifier's features, as a scikit-learn transformer."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from vbgp_jax.core import preparing
from vbgp_jax.internal.absurd import largest_size
from vbgp_jax.internal.columns import AS_OWN_FLOATS, as_floats, fitted_names, positions
from vbgp_jax.internal.protocol import SweepTraits
from vbgp_jax.preparation import _checks
from vbgp_jax.preparation._base import PreparingStep
from vbgp_jax.preparation._recognition import TREATMENTS, Choice, choose, rechoose
from vbgp_jax.preparation._scale import Scale, warn_if_unsuited
from vbgp_jax.preparation._sweep_table import SweepTable

# These settings are spent in reading the values. The core must know every other one.
_READING = "missing", "ceiling", "kind"
# The attribute that holds each field of the core's `Rescaling`, if that step is taken.
_LEARNED = {
    "detected": "detected_",
    "half_minima": "half_minima_",
    "offset": "offset_",
    "reference": "reference_",
    "centring": "_centring",
    "factors": "factors_",
    "medians": "medians_",
}
# More than any instrument reports.
_LARGEST_MEASUREMENT = 1e12


class Preparation(PreparingStep):
    """Clip, normalise, take logarithms, fill in missing values, and filter the features.

    Everything is learned from the training samples, in `fit`. So in a `Pipeline` a test sample
    cannot influence its own model, and a new sample's values do not depend on the other new
    samples. After a fit to a DataFrame, a new DataFrame's features are matched by name, in any
    order. Its other columns are ignored.

    The steps run in this order: `missing`, `floor` and `ceiling`, `detected`, imputation by
    "half-min", the transform in `method`, imputation by the median, and `top`.

    Parameters
    ----------
    method : {"auto", "none", "log2", "log-share", "log-cpm", "tmm", "clr", "rank"}
        The transform. The notes below give the details.

        - "auto" recognises the kind of the training values, and prepares them as that kind needs.
          It is the commands' default.
        - "none" leaves the values as they are.
        - "log2" is log2(x + `offset_`).
        - "log-share" is log2(x / the sample's total + `offset_`).
        - "log-cpm" is log2(1 + counts per million).
        - "tmm" is the same, with each sample's total multiplied by its TMM factor.
        - "clr" is the natural logarithm of each proportion, less the sample's mean logarithm.
        - "rank" is each value's rank within its own sample, from 1 for the lowest.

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
    If it is the only step before the classifier, a sweep chooses once for all its folds, from the
    values alone.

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

    **Ranks.** Tied values get their middle rank. Each feature has a usual rank, from the order of
    the features in the training samples, and `medians_` holds it. A gap gets that rank, and the
    known values share out the others. So a sample may lack many genes, even all the faint ones.

    **Absurd values.** A value such as 1e200 raises a ValueError. To find one, the training values
    are sorted by size, without the zeros. If a value in the upper half is over 100 million times
    the one before it, that value and all larger ones are absurd. Sizes under 1 count as 1 here.
    So a long tail passes, and so does a table that is huge throughout. One feature may be huge
    throughout too, unless it would make up a sample's whole total to 15 digits.

    A new value is absurd if it is over 100 million times the largest training value. The
    classifiers make the same checks on their own input, and warn at 100,000 times.
    """

    __saved__ = """offset_: medians_:P? _scale [detected_:P] [half_minima_:P?] [reference_:P]
        [factors_] [_centring:] [_choice] [_largest] [_reference_is_a_sample]"""
    offset_: float
    medians_: np.ndarray
    factors_: np.ndarray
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

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Prepare new samples. The result is float64, samples x features kept."""
        check_is_fitted(self, "support_")
        values, learned = self._read(X, reset=False), self._learned()
        with np.errstate(all="ignore"):
            if self.method_ == "tmm":
                rounds = not self._reference_is_a_sample  # A released model predicts as it did.
                factors = preparing.tmm_factors(values, learned, rounds=rounds)
                learned = learned._replace(factors=factors)
            values = preparing.rescale(values, self.method_, learned)
            if self._scale is not None:
                self._scale.warn_if_different(np.array(list(map(preparing.profile, values))))
        return self._select(values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.method in preparing.LOG_METHODS
        return tags

    def _fit(self, X: ArrayLike) -> np.ndarray:
        # A refit must leave nothing of the last one, even if it fails.
        for name in *_LEARNED.values(), "support_", "_reference_is_a_sample":
            self.__dict__.pop(name, None)
        values = self._read_training(X)
        steps, self._largest = self._steps(), largest_size(values)
        assay = preparing.read(values, steps)
        with np.errstate(all="ignore"):
            learned, prepared = preparing.learn_from_all(assay, steps)
            self._scale = Scale.of(learned.profiles, learned.variances.mean())
        if assay.is_detected is not None and not learned.support.any():
            raise ValueError(
                f"No feature is detected in {self.detected:.0%} of the training samples; the most "
                f"is {assay.is_detected.mean(axis=0).max():.0%}. Lower --detected (detected= in "
                "Python)."
            )
        for field, value in learned.rescaling._asdict().items():
            if value is not None:
                setattr(self, _LEARNED[field], value if np.ndim(value) else float(value))
        self.support_ = learned.support
        return self._select(prepared)

    def _learned(self) -> preparing.Rescaling:
        return preparing.Rescaling(**{f: getattr(self, n, None) for f, n in _LEARNED.items()})

    def _steps(self) -> preparing.Steps:
        settings = {name: v for name, v in self.get_params().items() if name not in _READING}
        settings.update(method=self.method_, floor=self.floor_)
        return preparing.Steps(**settings)

    def _settled(self, X: ArrayLike) -> Self:
        own = clone(self)
        if self.method != "auto":
            return own
        own._choose(as_floats(pd.DataFrame(X), self))
        chosen = {"method": own.method_, "kind": own.kind_, "floor": own.floor_}
        return clone(self).set_params(missing=own.missing_, **chosen)

    def _suited(self, X: Any) -> Self:
        own = {"method": self.method_, "kind": self.kind_, "floor": self.floor_}
        settled = clone(self).set_params(missing=self.missing_, **own)
        implied = TREATMENTS[self.kind_ or "other"].missing
        codes = tuple(code for code in self.missing_ if code not in implied)
        values, is_logging = as_floats(pd.DataFrame(X), self), self.method_ != "none"
        values[np.isin(values, codes)] = np.nan
        kind = rechoose(values, self.kind_, is_logging, is_panel=self._is_panel)
        if kind is None or self.method_ == "rank":
            return settled
        # Limits in the training table's units mean nothing here.
        afresh = {"floor": None, "ceiling": None, "impute": "median"}
        return settled.set_params(method="auto", kind=kind, missing=codes, **afresh)._settled(X)

    def _for_site(self, X: Any) -> Self:
        own = self._suited(X).fit(X)
        own.support_ = self.support_
        if own.n_features_in_ < self.n_features_in_:
            own.support_ = self.support_[
                pd.Index(self.feature_names_in_).isin(own.feature_names_in_)
            ]
        if self._is_panel:
            own._scale = None
        return own

    def _are_measured(self, X: Any) -> np.ndarray:
        return self._are_known(pd.DataFrame(X)).any(axis=0)

    def _are_known(self, X: pd.DataFrame) -> np.ndarray:
        """For each cell, whether it is not missing."""
        values = as_floats(X, self)
        return ~(np.isnan(values) | np.isin(values, self.missing_))

    @property
    def _is_panel(self) -> bool:
        return hasattr(self, "_scale") and self._scale is None

    def _narrowed(self, outputs: np.ndarray, are_paired: np.ndarray) -> Self | None:
        needs_ranks = self.method_ == "rank" and not are_paired[outputs].all()
        if needs_ranks or self.method_ in preparing.RELATIVE_METHODS:
            return None
        kept, narrow = np.flatnonzero(self.support_)[outputs], copy(self)
        by_column = "feature_names_in_", "support_", "medians_", "half_minima_", "detected_"
        narrow.__dict__.update({n: getattr(self, n)[kept] for n in by_column if hasattr(self, n)})
        narrow.n_features_in_, narrow._scale = len(kept), None
        return narrow

    def _by_block(self) -> dict[str, Self]:
        return {"": self}

    def _assays(self) -> list[Self]:
        return [self]

    def _library_shares(self) -> pd.Series:
        """Each feature's typical share of a sample's total, if the method divides by that."""
        if self.method_ not in preparing.RELATIVE_METHODS:
            return pd.Series(dtype=float)
        unlogged = np.maximum(np.exp2(self.medians_) - self.offset_, 0)
        sizes = np.exp(self.medians_) if self.method_ == "clr" else unlogged
        return pd.Series(np.nan_to_num(sizes) / (np.nansum(sizes) or 1), self.feature_names_in_)

    def _tabulate(self, X: ArrayLike) -> SweepTable:
        assay, steps = clone(self)._assay(X)
        return SweepTable(preparing.Table((assay,)), (steps,))

    def _assay(self, X: ArrayLike) -> tuple[preparing.Assay, preparing.Steps]:
        """All of a sweep's samples, and the steps that are left for each fold."""
        values = self._read_training(X)
        with np.errstate(all="ignore"):
            return preparing.tabulate(values, self._steps())

    __sweep__ = SweepTraits(revision=2, tabulate=_tabulate)

    def _read_training(self, X: ArrayLike) -> np.ndarray:
        _checks.check_settings(vars(self))
        values = self._read(X, reset=True)
        _checks.check_limits(values, self.floor_, self.ceiling)
        if self.impute == "half-min" and self.method_ == "none":
            _checks.check_unlogged(values)
        if self.kind_ is None:
            warn_if_unsuited(values, self.method_)
        return values

    def _read(self, X: Any, *, reset: bool) -> np.ndarray:
        """A checked and clipped copy, in training's order, with NaN for all that is missing."""
        if (names := self._names_to_match(X, reset=reset)) is not None:
            if not reset and not np.array_equal(names, self.feature_names_in_):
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
        places = _checks.Places(samples, fitted_names(self))
        is_panel = not reset and self._is_panel
        _checks.check_values(values, self.method_, places, is_panel=is_panel)
        trained = None if reset else self._largest_trained()
        _checks.refuse_absurd(values, self.method_, places, trained)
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

    def _select(self, values: np.ndarray) -> np.ndarray:
        return values if self.support_.all() else values.compress(self.support_, axis=1)
