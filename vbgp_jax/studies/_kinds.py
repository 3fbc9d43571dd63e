"""Which kind of outcome some values are."""

from typing import Any

import numpy as np

from vbgp_jax.internal.checks import check_choice
from vbgp_jax.internal.outcomes import Kind, is_survival
from vbgp_jax.studies._classes import Classes
from vbgp_jax.studies._numbers import Numbers
from vbgp_jax.studies._outcome import Outcome
from vbgp_jax.studies._times import Times

KIND_WORDS = {"classes": "classes", "numbers": "numbers", "survival": "survival times"}


def evident_kind(y: np.ndarray) -> Kind:
    """Text and whole numbers are taken for classes, as scikit-learn takes them."""
    if is_survival(y):
        return "survival"
    return "numbers" if y.dtype.kind == "f" and np.any(y[np.isfinite(y)] % 1) else "classes"


def outcome_of(
    y: np.ndarray, kind: Kind | None = None, horizon: float | None = None, name: str = ""
) -> Outcome:
    kind = kind or evident_kind(y)
    check_choice("kind", kind, list(KIND_WORDS))
    refuse_for(kind, horizon=horizon)
    if kind == "survival":
        return Times.of(y, horizon, name)
    return Numbers.of(y, name) if kind == "numbers" else Classes.of(y)


def refuse_for(kind: Kind, **settings: Any) -> None:
    """Any that was given, and is for another kind. All but the horizon are for classes."""
    for name, value in settings.items():
        if value is not None and kind != (own := "survival" if name == "horizon" else "classes"):
            raise ValueError(
                f"--{name.replace('_', '-')} ({name}= in Python) is for {KIND_WORDS[own]}, but the "
                f"outcome is {KIND_WORDS[kind]}. Leave it out."
            )
