"""Saving and loading a model, one step of its pipeline at a time."""

from itertools import pairwise
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from vbgp_jax.data import Dataset
from vbgp_jax.data.internal import Schema
from vbgp_jax.internal.archive import DamagedFileError, read_archive, write_archive
from vbgp_jax.internal.versions import __version__
from vbgp_jax.locking import LockedModel, ThresholdedClassifier
from vbgp_jax.locking.internal import (
    at_operating_point,
    check_enough_patients,
    unwrapped,
    with_confidence,
    wrapped,
)
from vbgp_jax.persistence._state import (
    ESTIMATORS,
    UnsoundError,
    declared_fields,
    find_class,
    is_complete,
    restore_state,
)
from vbgp_jax.persistence._upgrades import FORMAT_VERSION, UPGRADES
from vbgp_jax.persistence._values import (
    Arrays,
    decode_setting,
    decode_state,
    encode_setting,
    encode_state,
)
from vbgp_jax.preparation import Alignment

_FILE_KIND = "vbgp_jax model"
# A number for each training sample. Files of release 0.2.0 have these, but none is written now.
BY_SAMPLE = "factors_", "held_out_proba_"


def save_model(model: Any, path: str | PathLike[str], *, data: Dataset | None = None) -> None:
    """Write a fitted model, whole or not at all, to a file that holds no pickle and no code.

    Most models hold no training sample. `VBGPClassifier`, `SpikeSlabClassifier` and the SVM need
    theirs to predict, so their files are made readable by their owner alone. Share such a file only
    as you would share the data.

    Parameters
    ----------
    model : LockedModel, estimator or Pipeline
        One of this package's estimators, a `Preparation` or `BlockPreparation`, or a
        `Pipeline` of them.
    path : path
        By convention it ends in ".vbgp". A file that is there is replaced.
    data : Dataset, optional
        What `read_dataset` gave for the fit. The file then remembers how the study was read. That
        lets `read_features` find the blocks and covariates, and tell samples from other columns.

    Raises
    ------
    ValueError
        If the model's record shows a class of one patient, a single event, or a block that fewer
        than four have. The file would give them away.
    """
    locked = wrapped(model)
    is_pipeline = type(locked.model) is Pipeline
    arrays: Arrays = {}
    named = locked.model.steps if is_pipeline else [("", locked.model)]
    header: dict[str, Any] = {"written_by": __version__, "pipeline": is_pipeline}
    name, last = named[-1]
    if last.__class__ is ThresholdedClassifier:
        header["operating_point"] = last.get_params(deep=False)
        del header["operating_point"]["classifier"]
    named = [*named[:-1], (name, unwrapped(last))]
    header["steps"] = [_store_step(name, estimator, arrays) for name, estimator in named]
    if schema := locked.schema if data is None else data._schema:
        header["schema"] = schema.to_json()
    check_enough_patients(locked)
    file, private = Path(path).expanduser(), bool(locked.held_samples)
    write_archive(file, _FILE_KIND, FORMAT_VERSION, header, arrays, private=private)


def load_model(path: str | PathLike[str]) -> LockedModel:
    """Read a file from `save_model` or ``vbgp fit``, of this release or any earlier one.

    Returns
    -------
    LockedModel
        It stands in for the estimator or pipeline that was saved. It predicts on the CPU, wherever
        it was fitted.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or is from a newer release.
    """
    header, arrays = read_archive(Path(path).expanduser(), _FILE_KIND, FORMAT_VERSION)
    try:
        for upgrade in UPGRADES[header["version"] - 1 :]:
            upgrade(header, arrays)
        steps = [(step["name"], _restore_step(step, arrays)) for step in header["steps"]]
        for (_, before), (_, after) in pairwise(steps):
            if len(before.get_feature_names_out()) != after.n_features_in_:
                raise UnsoundError("its steps do not fit together")
        name, model = steps[-1]
        if alignment := next((own for _, own in steps if isinstance(own, Alignment)), None):
            steps[-1] = name, with_confidence(model, alignment.confidence_)
        if header["pipeline"]:
            was_given_frames = len(steps) > 1 and hasattr(model, "feature_names_in_")
            model = Pipeline(steps).set_output(transform="pandas" if was_given_frames else None)
        if "operating_point" in header:
            model = at_operating_point(model, _checked_point(header["operating_point"], model))
        schema = Schema.from_json(header["schema"]) if "schema" in header else None
        return wrapped(LockedModel(model, schema, written_by=str(header["written_by"])))
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = error if isinstance(error, UnsoundError) else "its contents make no model"
        raise DamagedFileError(
            f"{path} is damaged: {cause}. Get another copy of it, or fit the model again."
        ) from error


def _checked_point(stored: dict[str, Any], model: Any) -> dict[str, Any]:
    numbers = [stored["shift"], stored["cutoff"] or 0]
    if stored["positive"] not in range(len(model.classes_)) or not np.isfinite(numbers).all():
        raise ValueError("the operating point is not one of this model's")
    return stored


def _store_step(name: str, estimator: Any, arrays: Arrays) -> dict[str, Any]:
    estimator = estimator.model if isinstance(estimator, LockedModel) else estimator
    title = type(estimator).__name__
    if title not in ESTIMATORS or type(estimator) is not find_class(title, ESTIMATORS):
        raise ValueError(
            f"A model file cannot hold a {title} from {type(estimator).__module__}. It holds one "
            f"of this package's {', '.join(ESTIMATORS)}, or a Pipeline of them. Of a search, "
            "save its best_estimator_."
        )
    fields, state = declared_fields(type(estimator)), vars(estimator)
    kept = [key for key in fields if key in state and key not in BY_SAMPLE]
    if not is_complete(fields, state):
        raise ValueError(f"This {title} is not fitted. Call fit before save_model.")
    settings = estimator.get_params()
    blocks = settings.pop("blocks") if title == "BlockPreparation" else None
    if not isinstance(settings.get("cv"), Integral | None):
        settings["cv"] = None  # Splits mean nothing without the training samples.
    step = {
        "name": name,
        "class": title,
        "settings": {key: encode_setting(value) for key, value in settings.items()},
        "state": {key: encode_state(state[key], arrays) for key in kept},
    }
    if blocks is not None:
        step["blocks"] = [
            _store_step(block, fitted, arrays) | {"columns": encode_setting(blocks[block][1])}
            for block, fitted in estimator.preparations_.items()
        ]
    return step


def _restore_step(step: dict[str, Any], arrays: Arrays) -> Any:
    settings = {key: decode_setting(value) for key, value in step["settings"].items()}
    state = {key: decode_state(value, arrays) for key, value in step["state"].items()}
    if step["class"] == "BlockPreparation":
        fitted = {block["name"]: _restore_step(block, arrays) for block in step["blocks"]}
        settings["blocks"] = {
            block["name"]: (clone(fitted[block["name"]]), list(block["columns"]))
            for block in step["blocks"]
        }
    estimator = find_class(step["class"], ESTIMATORS)(**settings)
    restore_state(estimator, state)
    if step["class"] == "BlockPreparation":
        estimator.preparations_ = fitted
    return estimator
