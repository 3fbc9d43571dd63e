"""A digest of a model's settings that is the same in every process.

`repr` elides, pickles vary and name functions without their code, so none of them will do.
"""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, complex, str, bytes)
_WITHOUT_EFFECT = {"device", "n_jobs", "verbose"}


def fingerprint(model: Any, data_digest: str) -> str:
    """Equal for equal settings of an unfitted model on equal data."""
    return hashlib.sha256(repr((data_digest, _describe(model, ()))).encode()).hexdigest()[:32]


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _SCALARS):
        return value
    if id(value) in parents:
        return "cycle"

    def each(values: Any) -> list:
        return [_describe(item, (*parents, id(value))) for item in values]

    match value:
        case np.ndarray() if value.dtype != object:
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case np.ndarray() | list() | tuple():
            return each(value.ravel() if isinstance(value, np.ndarray) else value)
        case set() | frozenset():
            return sorted(each(value), key=repr)
        case Mapping():
            return sorted(each(value.items()), key=repr)
        case CodeType():
            return value.co_code, value.co_names, each(value.co_consts)
        case FunctionType() | type():
            return value.__module__, value.__qualname__, each(_definition(value))
        case _ if inspect.ismodule(value):
            return value.__name__
        case _ if hasattr(value, "get_params"):
            state = {name: v for name, v in vars(value).items() if name not in _WITHOUT_EFFECT}
            return each([type(value), state, _unstored_settings(value)])
    recipe = value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return recipe
    return each(list(part) if hasattr(part, "__next__") else part for part in recipe)


def _unstored_settings(model: Any) -> dict[str, Any]:
    return {name: v for name, v in model.get_params(deep=False).items() if name not in vars(model)}


def _definition(value: FunctionType | type) -> list:
    """What can change under an unchanged name: a closure, and code that the user can edit."""
    if isinstance(value, type):
        bases = [base for base in value.__mro__ if not _is_installed(base)]
        members = [member for base in bases for member in vars(base).values()]
        return [member.__code__ for member in members if isinstance(member, FunctionType)]
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    if _is_installed(value):
        return closure if "<locals>" in value.__qualname__ else []
    used = [value.__globals__.get(name) for name in value.__code__.co_names]
    constants = [item for item in used if isinstance(item, (*_SCALARS, FunctionType, np.ndarray))]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, constants]


def _is_installed(value: FunctionType | type) -> bool:
    module = value.__module__ or ""
    if module.partition(".")[0] in {"vbgp_jax", *sys.stdlib_module_names}:
        return True
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
