"""--class-weight and --sample-weight."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.catalogue import STACKED
from vbgp_jax.cli._options import Weighing, split
from vbgp_jax.cli._terminal import say
from vbgp_jax.cli._training import sheet_column
from vbgp_jax.data import Dataset
from vbgp_jax.internal.messages import listing, quoted, suggestion


def apply_weights(
    weighing: Weighing, classifiers: Mapping[str, Any], data: Dataset
) -> np.ndarray | None:
    """Give the models that take them their class weights, and return the samples' weights."""
    if weighing == Weighing():
        return None
    takers = [name for name, model in classifiers.items() if "class_weight" in model.get_params()]
    if not takers:
        raise ValueError(
            f"Only the model {STACKED} takes weights, and panels do. Choose one, or leave them out."
        )
    if weighing.class_weight is not None:
        classes = np.unique(data.y).tolist()
        for name in takers:
            classifiers[name].set_params(class_weight=_by_class(weighing.class_weight, classes))
        if len(classifiers) > len(takers):
            say(f"Note: --class-weight applies to {', '.join(takers)} only.")
    if weighing.sample_weight is None:
        return None
    column = sheet_column(data, "--sample-weight", weighing.sample_weight, "weight")
    weights = pd.to_numeric(column, errors="coerce").astype(float)
    if len(wrong := column.index[~(np.isfinite(weights) & (weights >= 0))]):
        raise ValueError(
            f"Column {quoted(column.name)} must hold numbers of at least 0, but does not for "
            f"{listing(wrong)}. Correct them."
        )
    return weights.to_numpy()


def _by_class(text: str, classes: list[str]) -> str | dict[str, float]:
    if text.strip().lower() == "balanced":
        return "balanced"
    weights = {}
    for item in split([text]):
        label, _, number = (part.strip() for part in item.rpartition("="))
        weights[label] = float(pd.to_numeric(number, errors="coerce"))
        if not label or not 0 < weights[label] < np.inf:
            raise ValueError(
                "--class-weight takes balanced, or classes with positive numbers, as in "
                f"{classes[0]}=3, not {quoted(item)}."
            )
        if label not in classes:
            raise ValueError(
                f"--class-weight names {quoted(label)}, which is no class. "
                + suggestion(label, classes)
            )
    return weights
