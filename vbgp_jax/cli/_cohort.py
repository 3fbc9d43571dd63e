"""What `predict`, `validate` and `describe` share: opening a model, and reading samples for it."""

from pathlib import Path
from typing import Any

import numpy as np

from vbgp_jax.cli._blocks import Tables
from vbgp_jax.cli._options import Reading, split
from vbgp_jax.cli._terminal import read_aloud, say
from vbgp_jax.data import Cohort, read_features
from vbgp_jax.data.internal import MissingFeaturesError
from vbgp_jax.internal.messages import quoted
from vbgp_jax.locking.internal import Fitted, stated_at_fit
from vbgp_jax.persistence import load_model


def open_model(path: Path) -> Fitted:
    model = load_model(path)
    if not (hasattr(model, "predict") and hasattr(model, "feature_names_in_")):
        raise ValueError(
            f"{path} holds no classifier with feature names. Make one with vbgp fit, or fit one to "
            "a DataFrame."
        )
    fitted = Fitted.of(model)
    if fitted.point is not None and stated_at_fit(fitted) is None:
        say(
            f"Warning: An earlier release took {quoted(fitted.classes[fitted.point.positive])} as "
            "the class to detect, for this model's threshold or prevalence. If that is wrong, fit "
            "again with --positive."
        )
    return fitted


def allows_absent_blocks(fitted: Fitted, tables: Tables) -> bool:
    first_step = [*fitted.head, fitted.last][0]
    return getattr(first_step, "keep_absent", False) and tables.are_named_for(first_step)


def read_cohort(fitted: Fitted, tables: Tables, reading: Reading, **options: Any) -> Cohort:
    """Read the samples, and tell the user what was read. The `options` are the reader's."""
    first_step = [*fitted.head, fitted.last][0]
    codes = [*np.ravel(getattr(first_step, "missing", ())).tolist(), *split(reading.missing)]
    if any(map(tables.preparation, tables.files)):
        say("Note: Each block is prepared as in training, whatever follows its file's name.")
    files = tables.for_model(fitted.model)
    options |= tables.reading(reading.arguments() | {"missing": codes}, files)
    options["allow_absent"] = allows_absent_blocks(fitted, tables)
    options["allow_scrambled"] = fitted.record is not None and fitted.record.typicality is not None
    try:
        return read_aloud(read_features, files, fitted.model, **options)
    except MissingFeaturesError as error:
        if not error.are_some_there:
            raise
        raise ValueError(
            f"{error.lack} {fitted.share_in_words(error.absent)} {error.remedy} Or go on with "
            "typical training values in their place, with --fill-missing."
        ) from error
