"""`predict_samples`: the table that ``vbgp predict`` writes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.internal.checks import check_count, check_share
from vbgp_jax.internal.estimator import predict_with_sd
from vbgp_jax.locking._explanation import Breakdown, Explanation, explain_prepared
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._samples import prepare, sample_index
from vbgp_jax.locking._survival import checked_horizon, risks
from vbgp_jax.scoring.internal import confidences, prediction_interval
from vbgp_jax.studies.internal import refuse_for

NO_CALL = "no call"


def predict_samples(
    model: Any,
    X: ArrayLike,
    *,
    explain: int = 0,
    abstain: float | None = None,
    fill_missing: bool = False,
    horizon: float | None = None,
) -> pd.DataFrame:
    """Predict the class, the number or the survival of each new sample, as ``vbgp predict`` does.

    Parameters
    ----------
    model : fitted estimator or Pipeline
    X : array or DataFrame, samples x features
        The values before any transform, in the training table's units. A DataFrame's features are
        matched by name.
    explain : int
        For each sample, name this many of the features that moved its prediction most.
    abstain : float in (0, 1) or None
        For classes, give "no call" if the called class has a probability below this. If the model
        has a threshold, the odds are first rescaled so that the threshold is at one half.
    fill_missing : bool
        If `X` lacks some of the model's features, warn and use their typical training values.
        A taxon gets 0. Otherwise that is an error.
    horizon : float or None
        For survival, the time at which to give the probability of being event-free. The default is
        the model's. It may not be past the end of the training follow-up.

    Returns
    -------
    DataFrame
        A row for each sample, with the columns that suit the model. Those from ``toward`` on are
        there only with ``explain``.

        sample
            The sample's ID, from the index of `X`.
        predicted
            The class that was called, or "no call". Or else the number.
        p_<class>
            The probability of each class. The SVM has none.
        low, high
            The interval that should hold the true number for 90% of samples. It is absent if the
            model's ``predict`` has no ``return_std``.
        risk, risk_group
            A higher risk means an earlier event. The group is "high" above 0, which is the training
            samples' median, and otherwise "low".
        horizon, event_free
            A time, and the probability of being free of the event then.
        median_time
            When that probability falls to one half. It is NaN if that is past the end of the
            training follow-up. `~vbgp_jax.locking.survival_curves` gives the whole curves.
        unlike_training
            True if the sample does not resemble the training samples, so that its prediction should
            not be trusted. The column is absent if the model has no record of its training samples,
            or had fewer than ten.
        toward, against, log_odds, baseline
            As in `~vbgp_jax.locking.Explanation`. Numbers and risks have only the baseline.
        feature_1, effect_1, feature_2, effect_2, ...
            The features with the largest effects on the log odds, the number or the risk, and those
            effects. A positive effect speaks for ``toward``, or raises the number or the risk.
        other_effects
            The sum of the effects of all the other features. In a model of thousands of genes, this
            is often the largest part.

        ``vbgp predict`` adds the column ``lacking`` if any sample lacks a whole block. It names
        those blocks.
    """
    check_count("explain", explain, 0)
    locked = locked_classifier(model, X)
    refuse_for(locked.kind, abstain=abstain, horizon=horizon)
    if abstain is not None:
        _check_abstaining(locked, abstain)
    prepared = prepare(locked, X, fill_missing=fill_missing)
    if locked.kind == "survival":
        columns = risks(locked, prepared, checked_horizon(locked, horizon))
    elif locked.kind == "numbers":
        columns = _numbers(locked, prepared)
    else:
        columns = _calls(locked, prepared, abstain)
    table = pd.DataFrame({"sample": sample_index(X).to_flat_index()} | columns)
    if (is_unlike := locked._is_unlike_training(prepared)) is not None:
        table["unlike_training"] = is_unlike
    if explain:
        table = table.join(
            _largest_effects(explain_prepared(locked, prepared, table.index), explain)
        )
    return table


def _calls(locked: LockedModel, prepared: Any, abstain: float | None) -> dict[str, Any]:
    predicted = pd.Series(locked._last.predict(prepared))
    if not hasattr(locked, "predict_proba"):
        return {"predicted": predicted}
    probabilities = locked._last.predict_proba(prepared)
    if abstain is not None:
        called, point = pd.Index(locked.classes_).get_indexer(predicted), locked.operating_point
        moved = () if point is None or point.cutoff is None else (point.positive, point.threshold_)
        confidence = confidences(probabilities, called, *moved)
        predicted = predicted.astype(object).where(confidence >= abstain, NO_CALL)
    names = (f"p_{label}" for label in locked.classes_)
    return {"predicted": predicted, **dict(zip(names, probabilities.T, strict=True))}


def _numbers(locked: LockedModel, prepared: Any) -> dict[str, Any]:
    mean, sd = predict_with_sd(locked._last, prepared)
    if sd is None:
        return {"predicted": np.ravel(mean)}
    ends = prediction_interval(np.column_stack([mean, sd])).T
    return dict(zip(("predicted", "low", "high"), ends, strict=True))


def _check_abstaining(locked: LockedModel, abstain: float) -> None:
    check_share("abstain", abstain)
    if not hasattr(locked, "predict_proba"):
        raise ValueError("This model gives no probabilities, so it cannot abstain. Choose another.")
    if NO_CALL in locked.classes_.tolist():
        raise ValueError(f"One class is named {NO_CALL!r}. Rename it, and fit again.")


def _largest_effects(explanation: Explanation | Breakdown, n_shown: int) -> pd.DataFrame:
    columns = explanation._asdict()
    columns.pop("predicted", None)  # The table has it.
    effects = columns.pop("effects")
    values, rows = effects.to_numpy(), np.arange(len(effects))
    order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :n_shown]
    for place, chosen in enumerate(order.T, 1):
        columns[f"feature_{place}"] = np.where(values[rows, chosen], effects.columns[chosen], "")
        columns[f"effect_{place}"] = values[rows, chosen]
    shown = np.take_along_axis(values, order, axis=1).sum(axis=1)
    return pd.DataFrame(columns | {"other_effects": values.sum(axis=1) - shown})
