"""What a fitted model holds of single patients."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.record import FEWEST_IN_BLOCK
from vbgp_jax.locking._thresholded import ThresholdedClassifier


def held_samples(model: Any) -> str:
    """In words, such as "all the training samples". Empty if it holds none."""
    held = [step._held_samples() for step in _steps(model) if hasattr(step, "_held_samples")]
    held += [
        f"the values of the only patient in class {listing([c])}" for c in _lone_classes(model)
    ]
    return " and ".join(dict.fromkeys(filter(None, held)))


def sharing_in_words(model: Any) -> str:
    if held := held_samples(model):
        return f"The model holds {held}. Share its file only as you would share the data."
    return "The model holds no training sample."


def check_enough_patients(model: Any) -> None:
    refuse_lone_patients(_lone_classes(model))
    if any(step._record.has_rare_block for step in _steps(model) if hasattr(step, "_record")):
        raise ValueError(
            f"Fewer than {FEWEST_IN_BLOCK} patients have one of the blocks, so a saved model would "
            "give away their values. Leave that block out."
        )


def refuse_lone_patients(classes: list[Any]) -> None:
    """Such a class's mean is that patient, and so, nearly, are its weights."""
    if classes:
        raise ValueError(
            f"Only one patient is labelled {listing(classes)}, so a saved model would give away "
            "that patient's values. Correct the label if it is a typo, or leave that class out."
        )


def _lone_classes(model: Any) -> list[Any]:
    classifiers = (step for step in _steps(model) if hasattr(step, "_record"))
    return [
        c for own in classifiers for c in np.compress(own._record.class_patients < 2, own.classes_)
    ]


def _steps(model: Any) -> Iterator[Any]:
    """The model, and all that is fitted within it."""
    yield model
    if isinstance(model, Pipeline):
        inner = [step for _, step in model.steps]
    elif isinstance(model, ThresholdedClassifier):
        inner = [model.classifier]
    else:
        inner = list(getattr(model, "preparations_", {}).values())
    for step in inner:
        yield from _steps(step)
