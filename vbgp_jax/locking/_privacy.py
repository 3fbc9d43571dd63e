"""Whether a fitted model can be shared."""

from typing import Any

from vbgp_jax.internal.estimator import Estimator
from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.record import FEWEST_IN_BLOCK
from vbgp_jax.locking._model import LockedModel


def sharing_in_words(model: LockedModel) -> str:
    if held := model.held_samples:
        return f"The model holds {held}. Share its file only as you would share the data."
    if not isinstance(model.classifier, Estimator):
        return "The model is another library's, and may hold training samples."
    return "The model holds no training sample."


def check_enough_patients(model: LockedModel) -> None:
    refuse_lone_patients(model._lone)
    if model._rests_on_one:
        raise ValueError(
            "Only one patient has an event, or an outcome unlike the others', so a saved model "
            "would give away that patient's values. Check the outcome, or add patients."
        )
    if model.record is not None and model.record.has_rare_block:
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
