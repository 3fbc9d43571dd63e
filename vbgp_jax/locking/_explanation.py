"""Each prediction, or each call's log odds, as a baseline plus one effect for each feature."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.internal.columns import like
from vbgp_jax.locking._model import LockedModel, locked_classifier
from vbgp_jax.locking._samples import prepare, sample_index
from vbgp_jax.preparation import Preparation

_SMALLEST_PROBABILITY, _SMALLEST_SCORE, _ROUNDING = 1e-300, 1e-9, 1e-5


class Explanation(NamedTuple):
    """Why each sample got its call. `explain` returns it.

    For each sample, the baseline and the effects of all the features add up to the log odds.

    Attributes
    ----------
    toward, against : Series of labels
        The two classes that are compared. With two classes, `toward` is the positive class, or the
        second if none was named. With more, it is the class that was called, and `against` is the
        likeliest of the others.
    log_odds : Series
        The natural logarithm of the probability of `toward` divided by that of `against`.
    baseline : Series
        The part of the log odds that does not come from how this sample differs from the average
        training sample.
    effects : DataFrame, samples x features
        How much each feature added to the log odds. A positive effect speaks for `toward`.
    """

    toward: pd.Series
    against: pd.Series
    log_odds: pd.Series
    baseline: pd.Series
    effects: pd.DataFrame


class Breakdown(NamedTuple):
    """Why each sample got its number, or its risk. `explain` returns it for such a model.

    For each sample, the baseline and the effects of all the features add up to the prediction.

    Attributes
    ----------
    predicted : Series
        The number in the response's unit, or a survival model's risk.
    baseline : Series
        The part that does not come from how this sample differs from the average training sample.
    effects : DataFrame, samples x features
        How much each feature added. A positive effect speaks for a higher number, or for an earlier
        event.
    """

    predicted: pd.Series
    baseline: pd.Series
    effects: pd.DataFrame


def explain(model: Any, X: ArrayLike, *, fill_missing: bool = False) -> Explanation | Breakdown:
    """Find how much each feature moved each sample's call, number or risk.

    For a panel or a linear model, an effect is the feature's weight times its distance from its
    training mean. For the stacked model, it is the height of the feature's curve.

    `SpikeSlabClassifier` and `VBGPClassifier` score on the probit scale. All of a sample's terms
    are then multiplied by one factor, which turns their sum into log odds.

    Parameters
    ----------
    model, X, fill_missing
        As for `predict_samples`.

    Returns
    -------
    Explanation or Breakdown
        The first is for classes, and the second for numbers and survival.

    Raises
    ------
    ValueError
        For a forest, the SVM, or `VBGPClassifier` with a nonlinear kernel. Their scores are not a
        sum over the features.
    """
    locked = locked_classifier(model, X)
    return explain_prepared(locked, prepare(locked, X, fill_missing=fill_missing), sample_index(X))


def explain_prepared(
    locked: LockedModel, prepared: Any, samples: pd.Index
) -> Explanation | Breakdown:
    return (_of_calls if locked.kind == "classes" else _of_numbers)(locked, prepared, samples)


def _of_numbers(locked: LockedModel, prepared: Any, samples: pd.Index) -> Breakdown:
    model, values, columns = locked._last, np.asarray(prepared, float), locked._recorded
    predicted = np.ravel(model.predict(prepared))
    if (own := locked._declared._terms(values)) is not None:
        baseline, effects = own[0][:, 0], own[1][:, 0]
    else:
        typical = np.tile(_typical(locked), (len(values), 1))
        baseline = np.ravel(model.predict(like(prepared, typical)))
        effects = (values - typical) * np.ravel(getattr(locked.classifier, "coef_", np.nan))
        # Another library's weights may act through a link, as in a Poisson regression.
        size = np.abs(effects).sum(axis=1) + np.abs(baseline)
        if not np.all(np.abs(baseline + effects.sum(axis=1) - predicted) <= _ROUNDING * size):
            raise ValueError(
                "This model's predictions are no sum over the features, so they cannot be "
                "explained. Use a panel, the stacked model, or a linear model."
            )
    return Breakdown(
        pd.Series(predicted, samples),
        pd.Series(baseline, samples),
        pd.DataFrame(effects[:, columns], samples, locked.inputs[columns]),
    )


def _of_calls(locked: LockedModel, prepared: Any, samples: pd.Index) -> Explanation:
    baselines, terms = _terms(locked, prepared)
    probabilities, rows = locked.classifier.predict_proba(prepared), np.arange(len(samples))
    toward, against = _contrast(locked, prepared)
    identity = np.eye(len(locked.classes_))
    signs = identity[toward] - identity[against]
    weights = signs[:, 1:] if len(identity) == 2 else signs
    baseline, effects = np.sum(weights * baselines, axis=1), np.einsum("mk,mkp->mp", weights, terms)

    # A probit's scores are not log odds, but have their sign. So all terms are stretched alike.
    scores = baseline + effects.sum(axis=1)
    pair = probabilities[rows, np.array([toward, against])]
    is_told = (pair.min(axis=0) > _SMALLEST_PROBABILITY) & (np.abs(scores) > _SMALLEST_SCORE)
    stretch = np.ones(len(rows))
    stretch[is_told] = np.log(pair[0, is_told] / pair[1, is_told]) / scores[is_told]
    stretch *= locked._confidence
    point, columns = locked.operating_point, locked._recorded
    shift = 0 if point is None else point.shift * signs[:, point.positive]
    return Explanation(
        pd.Series(locked.classes_[toward], samples),
        pd.Series(locked.classes_[against], samples),
        pd.Series(stretch * scores + shift, samples),
        pd.Series(stretch * baseline + shift, samples),
        pd.DataFrame(stretch[:, None] * effects[:, columns], samples, locked.inputs[columns]),
    )


def _contrast(locked: LockedModel, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
    if len(locked.classes_) == 2:
        toward = np.full(len(prepared), 1 if locked.positive is None else locked.positive)
        return toward, 1 - toward
    toward = pd.Index(locked.classes_).get_indexer(locked._last.predict(prepared))
    is_called = toward[:, None] == np.arange(len(locked.classes_))
    return toward, np.where(is_called, -1, locked._last.predict_proba(prepared)).argmax(axis=1)


def _terms(locked: LockedModel, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
    """`decision_function` as a baseline, (M, K), plus a term for each input, (M, K, P)."""
    classifier, values = locked.classifier, np.asarray(prepared, float)
    if (own := locked._declared._terms(values)) is not None:
        return own
    if not all(hasattr(classifier, name) for name in ("coef_", "intercept_", "predict_proba")):
        raise ValueError(
            "This model's log odds are no sum over the features, so its calls cannot be explained. "
            "Use a panel, the stacked model, or a linear model that gives probabilities."
        )
    typical = _typical(locked)
    baseline = classifier.coef_ @ typical + classifier.intercept_
    return np.tile(baseline, (len(values), 1)), (values - typical)[:, None] * classifier.coef_


def _typical(locked: LockedModel) -> np.ndarray:
    """A file of release 0.1.0 has no record, but has its preparation's medians."""
    if locked.record is not None:
        return locked.record.means
    if locked.preparation and isinstance(last := locked.preparation[-1], Preparation):
        return np.nan_to_num(last.medians_[last.support_])
    raise ValueError(
        "This model has no record of its training samples to measure effects from. Make it with "
        "lock_model."
    )
