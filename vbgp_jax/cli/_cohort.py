"""What `predict`, `validate` and `describe` share: opening a model, and reading samples for it."""

from pathlib import Path
from typing import Any

import numpy as np

from vbgp_jax.cli._blocks import Tables
from vbgp_jax.cli._options import Reading, split
from vbgp_jax.cli._terminal import read_aloud, say, warn
from vbgp_jax.data import Cohort, read_features
from vbgp_jax.data.internal import MissingFeaturesError
from vbgp_jax.internal.messages import quoted
from vbgp_jax.locking import LockedModel
from vbgp_jax.locking.internal import locked_classifier, share_in_words
from vbgp_jax.persistence import load_model
from vbgp_jax.preparation import BlockPreparation, Preparation


def open_model(path: Path) -> LockedModel:
    model = load_model(path)
    if not (hasattr(model, "predict") and hasattr(model, "feature_names_in_")):
        raise ValueError(
            f"{path} holds no classifier with feature names. Make one with vbgp fit, or fit one to "
            "a DataFrame."
        )
    locked = locked_classifier(model)
    if (point := locked.operating_point) and locked._stated_positive is None:
        warn(
            f"An earlier release took {quoted(locked.classes_[point.positive])} as "
            "the class to detect, for this model's threshold or prevalence. If that is wrong, fit "
            "again with --positive."
        )
    return locked


def allows_absent_blocks(locked: LockedModel, tables: Tables) -> bool:
    first = next(iter(locked.preparation), None)
    return isinstance(first, BlockPreparation) and first.keep_absent and tables.are_named_for(first)


def read_cohort(locked: LockedModel, tables: Tables, reading: Reading, **options: Any) -> Cohort:
    """Read the samples, and tell the user what was read. The `options` are the reader's."""
    first = next(iter(locked.preparation), None)
    trained = np.ravel(first.missing).tolist() if isinstance(first, Preparation) else []
    codes = [*trained, *split(reading.missing)]
    if any(map(tables.preparation, tables.files)):
        say("Note: Each block is prepared as in training, whatever follows its file's name.")
    files = tables.for_model(locked)
    options |= tables.reading(reading.arguments() | {"missing": codes}, files)
    options["allow_absent"] = allows_absent_blocks(locked, tables)
    options["allow_scrambled"] = locked.record is not None and locked.record.typicality is not None
    try:
        return read_aloud(read_features, files, locked, **options)
    except MissingFeaturesError as error:
        if not error.are_some_there:
            raise
        raise ValueError(
            f"{error.lack} {share_in_words(locked, error.absent)} {error.remedy} Or go on with "
            "typical training values in their place, or 0 for a taxon, with --fill-missing."
        ) from error
