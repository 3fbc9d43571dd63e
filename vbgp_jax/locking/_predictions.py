"""`predict_samples`: the table of calls that ``vbgp predict`` writes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.internal.checks import check_count, check_share
from vbgp_jax.locking._explanation import Explanation, explain_prepared
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._samples import prepare, sample_index
from vbgp_jax.scoring.internal import confidences

NO_CALL = "no call"


def predict_samples(
    model: Any,
    X: ArrayLike,
    *,
    explain: int = 0,
    abstain: float | None = None,
    fill_missing: bool = False,
) -> pd.DataFrame:
    """Call the class of each new sample, as ``vbgp predict`` does.

    Parameters
    ----------
    model : fitted classifier or Pipeline
    X : array or DataFrame, samples x features
        The values before any transform, in the training table's units. A DataFrame's features are
        matched by name.
    explain : int
        For each sample, name this many of the features that moved its call most.
    abstain : float in (0, 1) or None
        Give "no call" if the called class has a probability below this. If the model has a
        threshold, the odds are first rescaled so that the threshold is at one half.
    fill_missing : bool
        If `X` lacks some of the model's features, warn and use their typical training values.
        A taxon gets 0. Otherwise that is an error.

    Returns
    -------
    DataFrame
        A row for each sample. The columns from ``toward`` on are there only with ``explain``.

        sample
            The sample's ID, from the index of `X`.
        predicted
            The class that was called, or "no call".
        p_<class>
            The probability of each class. The SVM has none.
        unlike_training
            True if the sample does not resemble the training samples, so that its call should not
            be trusted. The column is absent if the model has no record of its training samples, or
            had fewer than ten.
        toward, against, log_odds, baseline
            As in `~vbgp_jax.locking.Explanation`.
        feature_1, effect_1, feature_2, effect_2, ...
            The features with the largest effects on the log odds, and those effects. A positive
            effect speaks for ``toward``.
        other_effects
            The sum of the effects of all the other features. In a model of thousands of genes, this
            is often the largest part.

        ``vbgp predict`` adds the column ``lacking`` if any sample lacks a whole block. It names
        those blocks.
    """
    check_count("explain", explain, 0)
    locked = locked_classifier(model, X)
    if abstain is not None:
        _check_abstaining(locked, abstain)
    prepared = prepare(locked, X, fill_missing=fill_missing)
    table = _calls(locked, prepared, sample_index(X))
    if abstain is not None:
        called = pd.Index(locked.classes_).get_indexer(table["predicted"])
        point, probabilities = locked.operating_point, table.filter(regex="^p_").to_numpy()
        moved = () if point is None or point.cutoff is None else (point.positive, point.threshold_)
        confidence = confidences(probabilities, called, *moved)
        table["predicted"] = table["predicted"].astype(object).where(confidence >= abstain, NO_CALL)
    if explain:
        table = table.join(
            _largest_effects(explain_prepared(locked, prepared, table.index), explain)
        )
    return table


def _calls(locked: LockedModel, prepared: Any, samples: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame({"sample": samples.to_flat_index()})
    table["predicted"] = locked._last.predict(prepared)
    if hasattr(locked, "predict_proba"):
        table[[f"p_{label}" for label in locked.classes_]] = locked._last.predict_proba(prepared)
    if (is_unlike := locked._is_unlike_training(prepared)) is not None:
        table["unlike_training"] = is_unlike
    return table


def _check_abstaining(locked: LockedModel, abstain: float) -> None:
    check_share("abstain", abstain)
    if not hasattr(locked, "predict_proba"):
        raise ValueError("This model gives no probabilities, so it cannot abstain. Choose another.")
    if NO_CALL in locked.classes_.tolist():
        raise ValueError(f"One class is named {NO_CALL!r}. Rename it, and fit again.")


def _largest_effects(explanation: Explanation, n_shown: int) -> pd.DataFrame:
    columns = explanation._asdict()
    effects = columns.pop("effects")
    values, rows = effects.to_numpy(), np.arange(len(effects))
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :n_shown]
    for place, chosen in enumerate(order.T, 1):
        columns[f"feature_{place}"] = np.where(values[rows, chosen], effects.columns[chosen], "")
        columns[f"effect_{place}"] = values[rows, chosen]
    shown = np.take_along_axis(values, order, axis=1).sum(axis=1)
    return pd.DataFrame(columns | {"other_effects": values.sum(axis=1) - shown})
