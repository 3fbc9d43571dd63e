"""Model files. docs/formats.md describes them.

A file must open in every later release. When an estimator's settings or fitted state change, in
name or in meaning: update `_KINDS`, add a function to `_UPGRADES`, which raises the format version,
and run tests/fixtures/models/make.py. The files of earlier versions stay there, and are tested.
"""

from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from vbgp_jax import __version__
from vbgp_jax._archive import DamagedFileError, read_archive, write_archive
from vbgp_jax.data._dataset import Dataset
from vbgp_jax.data._schema import Schema
from vbgp_jax.locking._thresholded import ThresholdedClassifier, at_operating_point

Arrays = dict[str, np.ndarray]


def _add_assay_settings(step: dict, arrays: Arrays) -> None:
    if step["class"] == "Preparation":
        step["settings"] |= {"floor": None, "ceiling": None, "detected": None, "impute": "median"}


# The first edits one step of a version 1 file, and the file's arrays, into version 2; and so on.
_UPGRADES: tuple[Callable[[dict, Arrays], None], ...] = (_add_assay_settings,)
FORMAT_VERSION = 1 + len(_UPGRADES)
_FILE_KIND = "vbgp_jax model"


class _Kind(NamedTuple):
    module: str
    state: str  # The attributes that every fit sets, besides `n_features_in_`.
    optional_state: str = ""
    per_feature: str = "feature_importances_"  # An array as long as `n_features_in_` claims.
    is_sound: Callable[[dict[str, Any]], bool] = lambda state: True

    def required(self) -> list[str]:
        return ["n_features_in_", *self.state.split()]

    def allowed(self) -> list[str]:
        return [
            *self.required(),
            "feature_names_in_",
            "_largest",
            "_record",
            *self.optional_state.split(),
        ]


def _is_sound_logistic(state: dict[str, Any]) -> bool:
    n_classes, coef, intercept = len(state["classes_"]), state["coef_"], state["intercept_"]
    n_rows = 1 if n_classes == 2 else n_classes
    has_shape = (coef.shape, intercept.shape) == ((n_rows, state["n_features_in_"]), (n_rows,))
    return bool(has_shape and np.isfinite(coef).all() and np.isfinite(intercept).all())


def _is_sound_panel(state: dict[str, Any]) -> bool:
    references, n_features = state["references_"], state["n_features_in_"]
    return bool(
        _is_sound_logistic(state)
        and state["_posterior"].weights.shape == (1, *state["coef_"].shape)
        and np.array_equal(references, state["_posterior"].references)
        and np.isin(references, range(-1, n_features)).all()
    )


def _is_sound_forest(state: dict[str, Any]) -> bool:
    varying, mean, scale = state["varying_"], state["mean_"], state["scale_"]
    return bool(
        (varying.dtype, varying.shape) == (bool, (state["n_features_in_"],))
        and mean.shape == scale.shape == (varying.sum(),)
        and np.isfinite([mean, scale]).all()
        and (scale > 0).all()
        and state["trees_"].are_sound(len(mean), len(state["classes_"]))
    )


_LINEAR = "classes_ coef_ intercept_ feature_importances_"
_LOGISTIC = _Kind(
    "baselines", f"{_LINEAR} penalty_ cv_penalties_ cv_losses_", is_sound=_is_sound_logistic
)
_ITERATED = "classes_ feature_importances_ n_iter_ history_ _centre _scale _posterior"

# These two tables hold every class that a file can name.
_KINDS = {
    "Preparation": _Kind(
        "preparation",
        "offset_ medians_ support_ _scale",
        "detected_ half_minima_ reference_ factors_ _centring",
        per_feature="support_",
    ),
    "BlockPreparation": _Kind(
        "preparation", "covariate_fills_ support_ _owners", per_feature="support_"
    ),
    "VBGPClassifier": _Kind(
        "estimators", f"{_ITERATED} _fitted_kernel", "length_scale_ mixing_weights_"
    ),
    "SpikeSlabClassifier": _Kind(
        "estimators",
        f"{_ITERATED} coef_ intercept_ clip_range_ inclusion_probabilities_ member_weights_ gain_ "
        "converged_",
    ),
    "StackedGPClassifier": _Kind(
        "estimators",
        "classes_ coef_ feature_importances_ block_shares_ member_weights_ gain_ held_out_proba_ "
        "converged_ n_iter_ _roles _n_blocks _centre _scale _limits _posterior",
    ),
    "PanelClassifier": _Kind(
        "estimators",
        "classes_ support_ coef_ intercept_ clip_range_ references_ feature_importances_ "
        "converged_ n_iter_ _roles _centre _scale _floors _posterior",
        is_sound=_is_sound_panel,
    ),
    "ShrinkageDA": _Kind(
        "baselines",
        f"{_LINEAR} priors_ correlation_shrinkage_ variance_shrinkage_ prior_shrinkage_ "
        "cat_scores_ scores_ local_fdr_ support_",
    ),
    "PAM": _Kind("baselines", f"{_LINEAR} threshold_ support_ cv_thresholds_ cv_errors_"),
    "PLSLDA": _Kind("baselines", f"{_LINEAR} n_components_ cv_errors_"),
    "PseudoInverseLDA": _Kind("baselines", f"{_LINEAR} rank_"),
    "DefaultSVM": _Kind(
        "baselines",
        "classes_ varying_ mean_ scale_ gamma_ support_vectors_ dual_coef_ intercept_",
        per_feature="varying_",
    ),
    "LogisticElasticNet": _LOGISTIC,
    "LogisticRidge": _LOGISTIC,
    "RandomForest": _Kind(
        "baselines",
        "classes_ varying_ mean_ scale_ trees_ feature_importances_ max_features_ "
        "cv_max_features_ cv_losses_",
        is_sound=_is_sound_forest,
    ),
}
_RECORD_MODULES = {
    "Scale": "preparation._scale",
    "TrainingSet": "core",
    "Posterior": "core",
    "SpikeSlabPosterior": "core",
    "StackedPosterior": "core._stacked_posterior",
    "Doubt": "core._missing_blocks",
    "Formulas": "core._panel",
    "Trees": "baselines._trees",
    "TrainingRecord": "_record",
    "Typicality": "_typicality",
}


def save_model(model: Any, path: str | PathLike[str], *, data: Dataset | None = None) -> None:
    """Write a fitted model, whole or not at all, to a file that holds no pickle and no code.

    Parameters
    ----------
    model : estimator or Pipeline
        One of this package's classifiers, a `Preparation` or `BlockPreparation`, or a
        `Pipeline` of them.
    path : path
        By convention it ends in ".vbgp". A file that is there is replaced.
    data : Dataset, optional
        What `read_dataset` gave for the fit. The file then remembers how it was read, so that
        `read_features` finds the blocks and covariates, and takes nothing else for a sample.
    """
    is_pipeline = type(model) is Pipeline
    arrays: Arrays = {}
    named = model.steps if is_pipeline else [("", model)]
    header: dict[str, Any] = {"written_by": __version__, "pipeline": is_pipeline}
    name, last = named[-1]
    if type(last) is ThresholdedClassifier:
        header["operating_point"] = last.get_params(deep=False)
        named = [*named[:-1], (name, header["operating_point"].pop("classifier"))]
    header["steps"] = [_store_step(name, estimator, arrays) for name, estimator in named]
    if schema := getattr(model if data is None else data, "_schema", None):
        header["schema"] = schema.to_json()
    write_archive(Path(path).expanduser(), _FILE_KIND, FORMAT_VERSION, header, arrays)


def load_model(path: str | PathLike[str]) -> Any:
    """Read a file from `save_model` or ``vbgp fit``, of this release or any earlier one.

    Returns
    -------
    estimator or Pipeline
        Fitted. It predicts on the CPU, wherever it was fitted.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or is from a newer release.
    """
    header, arrays = read_archive(Path(path).expanduser(), _FILE_KIND, FORMAT_VERSION)
    try:
        for upgrade in _UPGRADES[header["version"] - 1 :]:
            for step in header["steps"]:
                for part in step, *step.get("blocks", ()):
                    upgrade(part, arrays)
        steps = [(step["name"], _restore_step(step, arrays)) for step in header["steps"]]
        model = steps[-1][1]
        if header["pipeline"]:
            was_given_frames = len(steps) > 1 and hasattr(model, "feature_names_in_")
            model = Pipeline(steps).set_output(transform="pandas" if was_given_frames else None)
        if "operating_point" in header:
            model = at_operating_point(model, _checked_point(header["operating_point"], model))
        model._written_by = str(header["written_by"])
        if "schema" in header:
            model._schema = Schema.from_json(header["schema"])
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged: its contents make no model.") from error
    return model


def _checked_point(stored: dict[str, Any], model: Any) -> dict[str, Any]:
    numbers = [stored["shift"], stored["cutoff"] or 0]
    if stored["positive"] not in range(len(model.classes_)) or not np.isfinite(numbers).all():
        raise ValueError("the operating point is not one of this model's")
    return stored


def _store_step(name: str, estimator: Any, arrays: Arrays) -> dict[str, Any]:
    title = type(estimator).__name__
    kind = _KINDS.get(title)
    if kind is None or type(estimator) is not _find(kind.module, title):
        raise ValueError(
            f"A model file cannot hold a {title} from {type(estimator).__module__}. It holds one "
            f"of this package's {', '.join(_KINDS)}, or a Pipeline of them. Of a search, save its "
            "best_estimator_."
        )
    state = vars(estimator)
    if not set(kind.required()) <= set(state):
        raise ValueError(f"This {title} is not fitted. Call fit before save_model.")
    settings = estimator.get_params()
    blocks = settings.pop("blocks") if title == "BlockPreparation" else None
    if not isinstance(settings.get("cv"), Integral | None):
        settings["cv"] = None  # Splits mean nothing without the training samples.
    step = {
        "name": name,
        "class": title,
        "settings": {key: _setting(value) for key, value in settings.items()},
        "state": {key: _encode(state[key], arrays) for key in kind.allowed() if key in state},
    }
    if blocks is not None:
        step["blocks"] = [
            _store_step(block, fitted, arrays) | {"columns": _setting(blocks[block][1])}
            for block, fitted in estimator.preparations_.items()
        ]
    return step


def _restore_step(step: dict[str, Any], arrays: Arrays) -> Any:
    kind = _KINDS[step["class"]]
    if not set(kind.required()) <= set(step["state"]) <= set(kind.allowed()):
        raise ValueError(f"wrong fields for a {step['class']}")
    settings = {key: _restore_setting(value) for key, value in step["settings"].items()}
    state = {key: _decode(value, arrays) for key, value in step["state"].items()}
    lengths = {len(state[key]) for key in (kind.per_feature, "feature_names_in_") if key in state}
    if lengths != {state["n_features_in_"]}:
        raise ValueError("the declared number of features is not that of the arrays")
    if not kind.is_sound(state):
        raise ValueError(f"the arrays make no {step['class']}")
    if step["class"] == "BlockPreparation":
        fitted = {block["name"]: _restore_step(block, arrays) for block in step["blocks"]}
        state["preparations_"] = fitted
        settings["blocks"] = {
            block["name"]: (clone(fitted[block["name"]]), list(block["columns"]))
            for block in step["blocks"]
        }
    estimator = _find(kind.module, step["class"])(**settings)
    vars(estimator).update(state)
    return estimator


def _find(module: str, name: str) -> Any:
    """Imported only now, so that a model that needs no JAX loads without it."""
    return getattr(import_module(f"vbgp_jax.{module}"), name)


def _setting(value: Any) -> Any:
    if isinstance(value, np.random.RandomState):  # The fit has used it up.
        return None
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    if isinstance(value, Mapping):  # JSON's own keys can only be text.
        return {"items": [[_scalar(key), _setting(item)] for key, item in value.items()]}
    if isinstance(value, slice):
        return {"slice": [_scalar(end) for end in (value.start, value.stop, value.step)]}
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    return [_scalar(item) for item in value] if is_list else _scalar(value)


def _restore_setting(stored: Any) -> Any:
    match stored:
        case {"items": items}:
            return {key: _restore_setting(item) for key, item in items}
        case {"slice": ends}:
            return slice(*ends)
    return tuple(stored) if isinstance(stored, list) else stored


def _scalar(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise ValueError(
            f"A model file cannot hold {value!r}. Use text or numbers for labels and settings."
        )
    return value


def _encode(value: Any, arrays: Arrays) -> Any:
    """The JSON for a value. Its arrays of numbers are added to `arrays`, and named in it."""
    match value:
        case np.ndarray() if value.dtype.hasobject:
            return {"objects": [_scalar(item) for item in value]}
        case np.ndarray() | np.generic():
            key = f"array_{len(arrays)}"
            arrays[key] = np.asarray(value)
            return {"array": key}
        case dict():
            return {"named": {name: _scalar(item) for name, item in value.items()}}
        case pd.DataFrame():
            columns = value.reset_index().items()
            return {"table": {name: _encode(c.to_numpy(), arrays) for name, c in columns}}
        case tuple() if type(value).__name__ in _RECORD_MODULES:
            fields = value._asdict().items()  # type: ignore[attr-defined]
            encoded = {name: _encode(field, arrays) for name, field in fields}
            return {"record": type(value).__name__, "fields": encoded}
    return _scalar(value)


def _decode(stored: Any, arrays: Arrays) -> Any:
    match stored:
        case {"objects": items}:
            return np.array(items, dtype=object)
        case {"array": key}:
            return arrays.pop(key)[()]  # Used twice, a small file could make a huge table.
        case {"named": items}:
            return {name: _scalar(item) for name, item in items.items()}
        case {"table": columns}:
            # pandas would repeat a scalar down the whole table.
            table = pd.DataFrame({n: np.atleast_1d(_decode(c, arrays)) for n, c in columns.items()})
            return table.set_index(table.columns[0])
        case {"record": name, "fields": fields}:
            record = _find(_RECORD_MODULES[name], name)
            return record(**{key: _decode(field, arrays) for key, field in fields.items()})
    return _scalar(stored)
