"""A fitted model taken apart: its preparation, its classifier, its operating point and record."""

import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from vbgp_jax.internal.columns import column_names, positions, with_text_names
from vbgp_jax.internal.messages import listing, near_match
from vbgp_jax.internal.record import TrainingRecord
from vbgp_jax.locking._narrowing import narrowed
from vbgp_jax.locking._thresholded import ThresholdedClassifier
from vbgp_jax.preparation import BlockPreparation, Preparation


@dataclass(frozen=True, eq=False)
class Fitted:
    """The `model` reads the `features`. Its `head` turns them into the classifier's `inputs`."""

    model: Any
    whole: Any = None  # the model before it was narrowed

    @classmethod
    def of(cls, model: Any) -> Self:
        """As narrow as the model can be."""
        if not hasattr(model, "predict"):
            raise ValueError(
                f"This needs a fitted classifier, not {type(model).__name__}. Open a model file "
                "with load_model."
            )
        check_is_fitted(model)
        return cls(narrowed(model), model)

    @property
    def head(self) -> list[Any]:
        steps = self.model.steps[:-1] if isinstance(self.model, Pipeline) else []
        return [step for _, step in steps if step not in (None, "passthrough")]

    @property
    def last(self) -> Any:
        return self.model[-1] if isinstance(self.model, Pipeline) else self.model

    @property
    def point(self) -> ThresholdedClassifier | None:
        return self.last if isinstance(self.last, ThresholdedClassifier) else None

    @property
    def classifier(self) -> Any:
        return self.last if self.point is None else self.point.classifier

    @property
    def classes(self) -> np.ndarray:
        return self.last.classes_

    @property
    def record(self) -> TrainingRecord | None:
        return getattr(self.classifier, "_record", None)

    @property
    def positive(self) -> int | None:
        """If the user named one."""
        return self.point.positive if self.point else self.record and self.record.positive

    @property
    def prevalence(self) -> float | None:
        return None if self.point is None else self.point.basis["prevalence"]

    @cached_property
    def features(self) -> pd.Index:
        names = getattr(self.model, "feature_names_in_", None)
        return _numbered(self.model.n_features_in_) if names is None else pd.Index(names)

    @cached_property
    def inputs(self) -> pd.Index:
        names = self.features
        with suppress(AttributeError, ValueError):  # Another library's step may not name them.
            for step in self.head:
                names = pd.Index(step.get_feature_names_out(names))
        n_inputs = self.classifier.n_features_in_
        return names if len(names) == n_inputs else _numbered(n_inputs)

    @cached_property
    def shares(self) -> pd.Series:
        """Each input's share of the model. They are equal if the classifier does not tell."""
        weights = getattr(self.classifier, "feature_importances_", np.ones(len(self.inputs)))
        return pd.Series(weights / (weights.sum() or 1), self.inputs)

    @cached_property
    def units(self) -> np.ndarray:
        """What 1 of each input is in the user's own unit. Only covariates were rescaled."""
        if self.head and isinstance(last := self.head[-1], BlockPreparation):
            return last._units()
        return np.ones(len(self.inputs))

    @property
    def preparations(self) -> list[Preparation]:
        """Of each block, if the head begins with one of this package's."""
        first = next(iter(self.head), None)
        if isinstance(first, BlockPreparation):
            return list(first.preparations_.values())
        return [first] if isinstance(first, Preparation) else []

    def share_in_words(self, absent: Collection[str]) -> str:
        subject = "It carries" if len(absent) == 1 else "They carry"
        if not hasattr(self.classifier, "feature_importances_"):
            return "This model does not tell how much any feature carries."
        references = getattr(self.classifier, "references_", np.full(len(self.inputs), -1))
        is_absent = np.append(self.inputs.isin(absent), False)
        share = self.shares[is_absent[:-1] | is_absent[references]].sum()
        words = f"{subject} {share:.1%} of the model."
        libraries = (step._library_shares() for step in self.preparations)
        if of_total := max((own[own.index.isin(absent)].sum() for own in libraries), default=0):
            words += (
                f" That is also about {of_total:.0%} of a sample's total, which scales the rest."
            )
        return words

    def prepare(self, X: Any, *, fill_missing: bool = False) -> Any:
        """The classifier's input, as a DataFrame or an array, whichever it was fitted to."""
        X, absent = self._aligned(X, fill_missing)
        if len(absent) and self.head:
            X = self._with_totals(X, absent)
        for step in self.head:
            X = step.transform(X)
        is_absent = self.inputs.isin(absent)
        if not is_absent.any() or (self.record is None and self.head):
            return X
        values = self._filled(np.asarray(X, float), is_absent)
        return pd.DataFrame(values, X.index, X.columns) if isinstance(X, pd.DataFrame) else values

    def scored(self, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
        """The inputs that the record describes, and their values."""
        values = np.asarray(prepared, float)
        if hasattr(self.classifier, "_scored"):
            return self.classifier._scored(values)
        return np.arange(values.shape[1]), values

    @cached_property
    def recorded(self) -> np.ndarray:
        """The places among the `inputs` of the record's columns."""
        return self.scored(np.zeros((1, len(self.inputs))))[0]

    def is_unlike_training(self, prepared: Any) -> np.ndarray | None:
        if self.record is None or self.record.typicality is None:
            return None
        is_unlike = self.record.typicality.is_unlike(self.scored(prepared)[1])
        if hasattr(self.classifier, "_is_too_shallow"):
            is_unlike |= self.classifier._is_too_shallow(np.asarray(prepared, float))
        return is_unlike

    def _aligned(self, X: Any, fill_missing: bool) -> tuple[Any, pd.Index]:
        """The model's features in their order, with NaN for those that are absent."""
        features, whole = self.features, getattr(self.whole, "feature_names_in_", ())
        if column_names(X) is None and len(features) < len(whole) == np.shape(X)[-1]:
            X = pd.DataFrame(np.asarray(X), columns=whole)
        names = column_names(X)
        if names is None or not hasattr(self.model, "feature_names_in_"):
            return X, features[:0]
        if names.equals(features):
            self._warn_of_gaps_in_references(X := with_text_names(X))
            return X, features[:0]
        absent, present = features[~features.isin(names)], features[features.isin(names)]
        if len(absent) and len(present):
            lack = (
                f"{len(absent):,} of the model's {len(features):,} features: {listing(absent, 5)}. "
                f"{self.share_in_words(absent)} {near_match(absent, names[~names.isin(features)])}"
            ).strip()
            if not fill_missing:
                raise ValueError(f"X lacks {lack} To go on without, pass fill_missing=True.")
            warnings.warn(f"Typical training values stand in for {lack}", stacklevel=4)
        own = X.iloc[:, positions(present if len(present) else features, names)]
        self._warn_of_gaps_in_references(own := own.set_axis(present, axis=1))
        return own.reindex(columns=features), absent

    def _warn_of_gaps_in_references(self, X: pd.DataFrame) -> None:
        references = np.unique(getattr(self.classifier, "references_", [-1]))
        gaps = X.loc[:, X.columns.isin(self.inputs[references[references >= 0]])].isna()
        if len(lacking := X.index[gaps.any(axis=1)]):
            warnings.warn(
                f"The panel's reference, {listing(gaps.columns[gaps.any()])}, is missing in "
                f"{listing(lacking, 5)}. Every ratio of such a sample is a guess, so do not trust "
                "its call.",
                stacklevel=5,
            )

    def _with_totals(self, X: pd.DataFrame, absent: pd.Index) -> pd.DataFrame:
        """Absent counts get their typical shares, or the other features would seem too large."""
        if not self.preparations:
            raise ValueError("To fill in features, begin the pipeline with a Preparation.")
        for shares in (step._library_shares() for step in self.preparations):
            is_absent = shares.index.isin(absent)
            if is_absent.any() and (rest := shares[~is_absent].sum()):
                totals = X[shares.index[~is_absent]].sum(axis=1, min_count=1).to_numpy(float) / rest
                X.loc[:, shares.index[is_absent]] = np.outer(totals, shares[is_absent])
        return X

    def _filled(self, values: np.ndarray, is_absent: np.ndarray) -> np.ndarray:
        """A preparation may have taken the gaps for values too low to detect."""
        if hasattr(self.classifier, "_fill"):
            return self.classifier._fill(values, is_absent)
        if self.record is None:
            raise ValueError(
                "This model has no record of its training values to fill in. Make it with "
                "lock_model."
            )
        typical = np.zeros(len(is_absent))
        typical[self.recorded] = self.record.means
        # A whole block that the preparation left empty is one that the classifier can do without.
        return np.where(is_absent & ~(np.isnan(values) & bool(self.head)), typical, values)


def sample_index(X: Any) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(X))


def _numbered(n_features: int) -> pd.Index:
    return pd.Index([f"x{number}" for number in range(n_features)])
