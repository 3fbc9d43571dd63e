"""The models of a sweep: naming them, and preparing a copy for each fold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from vbgp_jax.internal.columns import take_rows
from vbgp_jax.internal.protocol import inherited_traits, own_traits, steps_of
from vbgp_jax.preparation.internal import PreparingStep
from vbgp_jax.scoring.internal import Aim
from vbgp_jax.studies.internal import Classes, Design, Study, refuse_for
from vbgp_jax.sweeps._plan import Folds
from vbgp_jax.sweeps._splits import RepeatedStratifiedGroupKFold, seeded_splitter, uses_groups


def grid(estimator: BaseEstimator, /, **values: Sequence[Any]) -> dict[str, BaseEstimator]:
    """A named copy of `estimator` for every combination of settings, for `cross_validate`.

    Parameters
    ----------
    estimator : classifier or pipeline
    **values : lists
        The values of each setting, named as for `set_params`.

    Examples
    --------
    >>> from vbgp_jax import VBGPClassifier
    >>> list(grid(VBGPClassifier(), max_iter=[10, 20]))
    ['VBGPClassifier(max_iter=10)', 'VBGPClassifier(max_iter=20)']
    """
    models = {}
    for settings in ParameterGrid(values):
        listed = ", ".join(f"{name}={settings[name]}" for name in values)
        name = " ".join(f"{estimator.__class__.__name__}({listed})".split())
        if name in models:
            raise ValueError(f"Two settings are both called {name}. Remove the repeated value.")
        models[name] = clone(clone(estimator).set_params(**settings))
    return models


def name_models(models: Any) -> dict[str, Any]:
    """Unfitted copies of one estimator or a dict of them, by name."""
    named = dict(models) if isinstance(models, Mapping) else {models.__class__.__name__: models}
    if not named:
        raise ValueError("There are no models. Pass an estimator, or a dict of them.")
    for name, model in named.items():
        if not isinstance(name, str):
            raise ValueError(f"Models must be named by strings, not by {name!r}.")
        if isinstance(model, type) or not (hasattr(model, "fit") and _will_predict(model)):
            raise ValueError(
                f"Model {name!r} must be an instance of a scikit-learn estimator, not {model!r}. "
                "Pass several as a dict of them."
            )
    return {name: own_copy(model) for name, model in named.items()}


def own_copy(model: Any) -> Any:
    """Unfitted. A panel of ranks is told to take them in pairs, or it would need every feature."""
    first, *_ = steps_of(model := clone(model))
    prefix, classifier = last_step(model)
    if not (panel_size(model) and classifier.pairs is None and isinstance(first, PreparingStep)):
        return model
    if ranked := [name for name, own in first._by_block().items() if own.method == "rank"]:
        are_all = len(ranked) == len(first._by_block())
        model.set_params(**{f"{prefix}pairs": are_all or ranked})
    return model


class FoldCopy(NamedTuple):
    """A copy of a model that is ready to fit, and the fold's data."""

    model: Any
    X: Any
    y: np.ndarray
    arguments: dict[str, np.ndarray]  # for `fit`
    X_test: Any


def copy_for_fold(model: Any, study: Study, folds: Folds, number: int) -> FoldCopy:
    train, test = (rows[rows >= 0] for rows in (folds.train[number], folds.test[number]))
    # Checking thousands of column names can take longer than a fit.
    traits = own_traits(model)
    X = np.asarray(study.X) if traits and traits.inputs is None else study.X
    model = seeded_copy(model, int(folds.seed[number]))
    training = take_rows(X, train), study.outcome.levels[folds.labels[number, train]]
    arguments = ready_to_fit(model, *training, study.design.take(train))
    return FoldCopy(model, *training, arguments, take_rows(X, test))


def last_step(model: Any) -> tuple[str, Any]:
    """The classifier at the end of any pipelines, and what starts the names of its settings."""
    if not isinstance(model, Pipeline):
        return "", model
    name, step = model.steps[-1]
    prefix, classifier = last_step(step)
    return f"{name}__{prefix}", classifier


def active_steps(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def output_names(step: Any, study: Study, columns: np.ndarray) -> pd.Index | None:
    """Of a step that passes on these columns. None unless it is set to give a DataFrame."""
    own = getattr(step, "_sklearn_output_config", {})  # which nothing public reads
    if own.get("transform", get_config()["transform_output"]) == "default":
        return None
    names = study.column_names
    return "x" + pd.Index(columns).astype(str) if names is None else names[columns]


def panel_size(model: Any) -> int | None:
    """How many features the model chooses, if it is a panel."""
    classifier = last_step(model)[1]
    traits = own_traits(classifier)
    size = getattr(classifier, traits.size) if traits and traits.size else None
    return int(size) if isinstance(size, Integral) else None


def without_size(model: Any) -> Any:
    """A copy of a panel that is the same for all its sizes. None for any other model."""
    if panel_size(model) is None:
        return None
    prefix, classifier = last_step(model)
    return clone(model).set_params(**{prefix + classifier.__sweep__.size: None})


def takes_weights(model: Any) -> bool:
    return has_fit_parameter(last_step(model)[1], "sample_weight")


def aimed(study: Study, models: Iterable[Any], positive: Any, aim: Aim) -> Study:
    """With the class to detect, and what is asked of these models' test for it."""
    if not isinstance(study.outcome, Classes):
        refuse_for(study.outcome.kind, positive=positive, **aim._asdict())
        return study
    weights = [
        study.design.weights,
        *(getattr(last_step(m)[1], "class_weight", None) for m in models),
    ]
    is_weighted = any(own is not None for own in weights)
    return replace(study, outcome=study.outcome.aimed(positive, aim, is_weighted=is_weighted))


def ready_to_fit(model: Any, X: Any, y: np.ndarray, design: Design) -> dict[str, np.ndarray]:
    """Give the model's inner splits the groups, and return the arguments that its `fit` takes."""
    prefix, classifier = last_step(model)
    arguments = {}
    if design.groups is not None:
        _group_inner_splits(model, X, y, design.groups)
        if _takes_groups(classifier):
            arguments["groups"] = design.groups
    if design.weights is not None and takes_weights(model):
        arguments["sample_weight"] = design.weights
    prefix = "" if get_config()["enable_metadata_routing"] else prefix
    return {prefix + name: value for name, value in arguments.items()}


def seeded_copy(model: Any, seed: int) -> Any:
    """A clone in which every unset `random_state`, an inner splitter's too, is `seed`."""
    model = clone(model)
    changes: dict[str, Any] = {}
    for path, value in model.get_params().items():
        name = path.rpartition("__")[2]
        if name == "random_state" and value is None:
            changes[path] = seed
        elif name == "cv" and hasattr(value, "get_n_splits"):
            changes[path] = seeded_splitter(value, seed)
        elif name in ("param_grid", "param_distributions"):
            changes[path] = _seeded_candidates(value, seed)
    model.set_params(**changes)  # FrozenEstimator's returns nothing.
    return model


def _group_inner_splits(model: Any, X: Any, y: np.ndarray, groups: np.ndarray) -> None:
    """Make the cross-validation inside a model, or inside its steps, respect the groups too.

    Explicit splits reach the estimators that take no groups. A splitter that
    ignores groups is the user's choice, and stays.
    """
    if type(model) is Pipeline:
        for _, step in model.steps:
            _group_inner_splits(step, X, y, groups)
    if not hasattr(model, "get_params") or _leaves_one_out(model) or _takes_groups(model):
        return
    cv = model.get_params(deep=False).get("cv", "absent")
    # Only scikit-learn's estimators are known to take splits in place of a number.
    takes_splits = type(model).__module__.startswith("sklearn.")
    if takes_splits and (cv is None or isinstance(cv, Integral)):
        n_splits = min(int(cv or 5), len(set(groups)))
        cv = RepeatedStratifiedGroupKFold(n_splits=n_splits, n_repeats=1, random_state=0)
    if hasattr(cv, "get_n_splits") and uses_groups(cv):
        model.set_params(cv=list(cv.split(X, y, groups)))


def _takes_groups(model: Any) -> bool:
    """Another library's `groups` can mean something else, such as groups of features."""
    return inherited_traits(model) is not None and has_fit_parameter(model, "groups")


def _leaves_one_out(model: Any) -> bool:
    """For these, None is no number of folds: splits would change their method and their score."""
    return isinstance(model, RidgeClassifierCV | RidgeCV) and model.cv is None


def _will_predict(model: Any) -> bool:
    """A StackingClassifier, also as a last step, hides `predict` until it has a final estimator."""
    if hasattr(model, "predict"):
        return True
    return (
        isinstance(model, BaseEstimator)
        and is_classifier(model)
        and hasattr(type(model), "predict")
    )


def _seeded_candidates(value: Any, seed: int) -> Any:
    """A search's settings, which may be estimators themselves."""
    if isinstance(value, dict):
        return {name: _seeded_candidates(values, seed) for name, values in value.items()}
    if isinstance(value, list):
        return [_seeded_candidates(candidate, seed) for candidate in value]
    return seeded_copy(value, seed) if isinstance(value, BaseEstimator) else value
