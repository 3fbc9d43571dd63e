"""What a sweep keeps of one fitted model."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_selection import RFE
from sklearn.pipeline import Pipeline

N_RANKED = 200


class Outcome(NamedTuple):
    """One model's result on one fold's test rows.

    `scores`, rows x classes, are probabilities, else decision values, else NaN. `ranking` has a row
    (feature, rank) for each feature whose rank is at most `N_RANKED`.
    """

    predicted: np.ndarray
    scores: np.ndarray
    has_probabilities: bool
    ranking: np.ndarray


class Failure(NamedTuple):
    cause: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}")


def evaluate(model: Any, X: Any, classes: np.ndarray, *, by_argmax: bool) -> Outcome:
    """Predict the rows X. `by_argmax` says that `predict` would only repeat `predict_proba`."""
    has_probabilities = hasattr(model, "predict_proba")
    scores = np.full((len(X), len(classes)), np.nan)
    if has_probabilities:
        scores[:] = 0  # for a class that the training rows lack
        scores[:, _class_numbers(model.classes_, classes)] = model.predict_proba(X)
        if not np.isfinite(scores).all():
            raise ValueError("predict_proba returned NaN or infinity")
    elif hasattr(model, "decision_function"):
        values = np.asarray(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        is_pairwise = len(classes) > 2 and "ovo" in map(str, model.get_params().values())
        if values.shape == scores.shape and not is_pairwise:
            scores[:] = values
    predicted = scores.argmax(axis=1) if by_argmax else _class_numbers(model.predict(X), classes)
    return Outcome(
        predicted.astype(np.int32), scores, has_probabilities, np.empty((0, 2), np.int32)
    )


def rank_features(model: Any, features: pd.Index) -> np.ndarray:
    """The `ranking` of an `Outcome`. Ties all take their last rank, and a weight of 0 has none."""
    weights = _input_weights(model, features)
    if weights is None:
        return np.empty((0, 2), np.int32)
    order = np.argsort(-weights)
    best = order[:N_RANKED]
    ranks = np.searchsorted(-weights[order], -weights[best], side="right")
    is_ranked = (weights[best] > 0) & (ranks <= N_RANKED)
    return np.column_stack([best, ranks])[is_ranked].astype(np.int32)


def _input_weights(model: Any, features: pd.Index) -> np.ndarray | None:
    """A weight for each input feature, followed by name through a pipeline's steps."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        inputs = features.astype(str)
        try:
            names = _names_after([step for _, step in model.steps[:-1]], inputs)
        except (AttributeError, ValueError):  # A step that cannot name its output has still fitted.
            return None
        weights = _input_weights(model[-1], names)
        if weights is None or names.equals(inputs):
            return weights
        return (
            pd.Series(weights, names)
            .groupby(level=0)
            .max()
            .reindex(inputs, fill_value=0)
            .to_numpy()
        )
    if isinstance(model, RFE):
        return _input_weights(Pipeline([("select", model), ("fit", model.estimator_)]), features)
    weights = getattr(model, "feature_importances_", None)
    if weights is None and isinstance(getattr(model, "coef_", None), np.ndarray):
        weights = np.abs(np.atleast_2d(model.coef_)).max(axis=0)
    if weights is None or np.shape(weights) != features.shape:
        return None
    return np.asarray(weights, float)


def _names_after(steps: list[Any], names: pd.Index) -> pd.Index:
    """A step that names nothing is taken to keep its columns, which later lengths must bear out."""
    for step in steps:
        if isinstance(step, Pipeline):
            names = _names_after([inner for _, inner in step.steps], names)
        elif hasattr(step, "get_feature_names_out"):
            names = pd.Index(step.get_feature_names_out(names))
    return names


def _class_numbers(labels: Any, classes: np.ndarray) -> np.ndarray:
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    try:
        return np.array([numbers[label] for label in np.ravel(labels).tolist()])
    except KeyError as error:
        raise ValueError(f"the model predicts {error}, which is not a class of y") from None
