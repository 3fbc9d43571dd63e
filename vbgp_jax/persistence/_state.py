"""The classes that a model file may name, and the check of the state that each declares.

An estimator lists its fitted attributes in `__saved__`, and inherits those of its bases. Each is
written as name:shape, in square brackets if it may be absent. A record, which is a named tuple,
gives a field's shape as `Annotated[Array, shape]`. What a shape cannot say goes in `_is_sound`.

Each character of a shape is an axis, so "coef_:KP" is (K, P), and "gain_:" is one number. P counts
the features, C the classes, and K is C for three or more classes and otherwise 1. Any other capital
stands for one length throughout an estimator, and a small letter for one throughout a record. The
numbers must be finite, except that "!" allows infinity, and "?" also NaN. A field without a shape
is a record, or is not needed to predict. The training record takes the capitals C, R and T.
"""

from importlib import import_module
from typing import Any, NamedTuple, Protocol, get_type_hints, runtime_checkable

import numpy as np


def _by_name(homes: dict[str, str]) -> dict[str, str]:
    return {name: module for module, names in homes.items() for name in names.split()}


ESTIMATORS = _by_name(
    {
        "preparation": "Preparation BlockPreparation Alignment",
        "estimators": "VBGPClassifier SpikeSlabClassifier StackedGPClassifier PanelClassifier "
        "StackedGPRegressor StackedGPSurvival PanelRegressor PanelSurvival",
        "baselines": "ShrinkageDA PAM PLSLDA PseudoInverseLDA DefaultSVM LogisticElasticNet "
        "LogisticRidge RandomForest LinearElasticNet LinearRidge CoxElasticNet CoxRidge",
    }
)
RECORDS = _by_name(
    {
        "core": "TrainingSet Posterior SpikeSlabPosterior",
        "core.internal": "Scaling StackedPosterior Curves RankedSamples Doubt Formulas "
        "LatentPosterior LatentFormulas",
        "estimators.internal": "StandardScores NormalScores",
        "preparation.internal": "Choice Scale",
        "baselines.internal": "Trees",
        "internal.record": "TrainingRecord NumbersRecord TimesRecord SiteRecord Marks Traces "
        "Typicality",
    }
)


class UnsoundError(ValueError):
    """It says in words what is wrong with a model's arrays."""


class Field(NamedTuple):
    shape: str | None
    is_required: bool = True


@runtime_checkable
class _SelfChecking(Protocol):
    def _is_sound(self) -> Any: ...


def find_class(name: str, homes: dict[str, str]) -> Any:
    """Imported only now, so that a model that needs no JAX loads without it."""
    return getattr(import_module(f"vbgp_jax.{homes[name]}"), name)


def declared_fields(cls: type) -> dict[str, Field]:
    if issubclass(cls, tuple):
        hints = get_type_hints(cls, include_extras=True).items()
        return {name: Field(*getattr(hint, "__metadata__", [None])) for name, hint in hints}
    fields = {}
    for word in " ".join(vars(base).get("__saved__", "") for base in cls.__mro__[::-1]).split():
        name, has_shape, shape = word.strip("[]").partition(":")
        fields[name] = Field(shape if has_shape else None, not word.startswith("["))
    return fields


def is_complete(fields: dict[str, Field], state: dict[str, Any]) -> bool:
    return all(name in state for name, field in fields.items() if field.is_required)


def restore_state(estimator: Any, state: dict[str, Any]) -> None:
    """Raise ValueError unless these attributes make a working estimator."""
    fields = declared_fields(type(estimator))
    if not (is_complete(fields, state) and state.keys() <= fields.keys()):
        raise ValueError("its fields are not those of a model")
    vars(estimator).update(state)
    lengths = {"P": state["n_features_in_"], "1": 1, "2": 2, "K": 1}
    if "classes_" in state:
        n_classes = max(len(state["classes_"]), 2)
        lengths |= {"C": n_classes, "K": 1 if n_classes == 2 else n_classes}
    _check(estimator, state, lengths)


def _check(owner: Any, state: dict[str, Any], lengths: dict[str, int]) -> None:
    fields, own_lengths = declared_fields(type(owner)), dict[str, int]()
    for name, value in state.items():
        if (shape := fields[name].shape) is None:
            if isinstance(value, tuple):
                _check(value, value._asdict(), lengths)  # type: ignore[attr-defined]
            continue
        array, axes = np.asarray(value), shape.rstrip("!?")
        expected = [
            (own_lengths if axis.islower() else lengths).setdefault(axis, length)
            for axis, length in zip(axes, array.shape, strict=False)
        ]
        if array.ndim != len(axes) or list(array.shape) != expected:
            raise UnsoundError(f"the array {name.strip('_')} has the wrong size")
        if array.dtype.kind == "f" and "?" not in shape and _lacks_numbers(array, "!" in shape):
            raise UnsoundError(f"{name.strip('_')} holds NaN or infinity")
    if isinstance(owner, _SelfChecking) and not owner._is_sound():
        raise UnsoundError("its arrays do not agree")


def _lacks_numbers(array: np.ndarray, may_be_infinite: bool) -> bool:
    return bool(np.isnan(array).any() if may_be_infinite else not np.isfinite(array).all())
