"""From a table of new samples to the classifier's input, even if it lacks some features."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.internal.columns import column_names, fitted_names, like, positions, with_text_names
from vbgp_jax.internal.messages import listing, near_match
from vbgp_jax.locking._model import LockedModel


class Stages(NamedTuple):
    """Samples as they were `read`, as the preparation gives them, and as the classifier gets them.

    The last is a DataFrame or an array, whichever the classifier was fitted to.
    """

    read: Any
    unaligned: Any
    prepared: Any


def prepare(model: LockedModel, X: Any, *, fill_missing: bool = False) -> Any:
    return prepare_in_stages(model, X, fill_missing).prepared


def prepare_in_stages(model: LockedModel, X: Any, fill_missing: bool) -> Stages:
    X, absent = read, _ = match_features(model, X, fill_missing)
    if len(absent) and model.preparation:
        X = _with_totals(model, X.copy(), absent)
    for step in model.preparation:
        X = step.transform(X)
    unaligned = X
    if model.alignment:
        unaligned, X = model.alignment._widened(X), model.alignment.transform(X)
    is_absent = model.inputs.isin(absent)
    if is_absent.any() and not (model.record is None and model.preparation):
        X = like(X, _filled(model, np.asarray(X, float), is_absent))
    return Stages(read, unaligned if model.alignment else X, X)


def share_in_words(model: LockedModel, absent: Collection[str]) -> str:
    if not hasattr(model.classifier, "feature_importances_"):
        return "This model does not tell how much any feature carries."
    is_lost = model.inputs.isin(absent)
    if model._panel is not None:
        is_lost |= np.append(is_lost, False)[model._panel.references_]
    subject = "It carries" if len(absent) == 1 else "They carry"
    words = f"{subject} {model.shares[is_lost].sum():.1%} of the model."
    libraries = (step._library_shares() for step in model._assays)
    if of_total := max((own[own.index.isin(absent)].sum() for own in libraries), default=0):
        words += f" That is also about {of_total:.0%} of a sample's total, which scales the rest."
    return words


def sample_index(X: Any) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(X))


def match_features(model: LockedModel, X: Any, fill_missing: bool) -> tuple[Any, pd.Index]:
    """The model's features in their order, with NaN for those that are absent."""
    features, names = model.features, column_names(X)
    if names is None or fitted_names(model) is None:
        return X, features[:0]
    if names.equals(features):
        _warn_of_gaps_in_references(model, X := with_text_names(X))
        return X, features[:0]
    if fill_missing and model.schema and (taxa := model.schema.absent_taxa(features, names)):
        warnings.warn(f"Taxa that X lacks count as 0: {listing(taxa, 5)}.", stacklevel=5)
        X = pd.concat([with_text_names(X), pd.DataFrame(0.0, X.index, taxa)], axis=1)
        names = X.columns
    absent, present = features[~features.isin(names)], features[features.isin(names)]
    if len(absent) and len(present):
        lack = (
            f"{len(absent):,} of the model's {len(features):,} features: {listing(absent, 5)}. "
            f"{share_in_words(model, absent)} {near_match(absent, names[~names.isin(features)])}"
        ).strip()
        if not fill_missing:
            raise ValueError(f"X lacks {lack} To go on without, pass fill_missing=True.")
        warnings.warn(f"Typical training values stand in for {lack}", stacklevel=5)
    own = X.iloc[:, positions(present if len(present) else features, names)]
    _warn_of_gaps_in_references(model, own := own.set_axis(present, axis=1))
    return own.reindex(columns=features), absent


def _warn_of_gaps_in_references(model: LockedModel, X: pd.DataFrame) -> None:
    if (panel := model._panel) is None:
        return
    gaps = X.loc[:, X.columns.isin(model.inputs[panel._steady])].isna()
    if len(lacking := X.index[gaps.any(axis=1)]):
        warnings.warn(
            f"The panel's reference, {listing(gaps.columns[gaps.any()])}, is missing in "
            f"{listing(lacking, 5)}. Every ratio of such a sample is a guess, so do not trust its "
            "call.",
            stacklevel=6,
        )


def _with_totals(model: LockedModel, X: pd.DataFrame, absent: pd.Index) -> pd.DataFrame:
    """Absent counts get their typical shares, or the other features would seem too large."""
    if not model._assays:
        raise ValueError("To fill in features, begin the pipeline with a Preparation.")
    for shares in (step._library_shares() for step in model._assays):
        is_absent = shares.index.isin(absent)
        if is_absent.any() and (rest := shares[~is_absent].sum()):
            totals = X[shares.index[~is_absent]].sum(axis=1, min_count=1).to_numpy(float) / rest
            X.loc[:, shares.index[is_absent]] = np.outer(totals, shares[is_absent])
    return X


def _filled(model: LockedModel, values: np.ndarray, is_absent: np.ndarray) -> np.ndarray:
    """A preparation may have taken the gaps for values too low to detect."""
    if model._panel is not None:
        model._panel._require_steady(is_absent, model.inputs)
        return model._panel._fill(values, is_absent)
    if model.record is None:
        raise ValueError(
            "This model has no record of its training values to fill in. Make it with lock_model."
        )
    typical = np.zeros(len(is_absent))
    typical[model._recorded] = model.record.means
    # A whole block that the preparation left empty is one that the classifier can do without.
    return np.where(is_absent & ~(np.isnan(values) & bool(model.preparation)), typical, values)
