"""Joining the preparation that the flags ask for to each classifier."""

import warnings
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from vbgp_jax.cli._blocks import Tables
from vbgp_jax.cli._options import Preparing, Reading, split
from vbgp_jax.cli._terminal import say
from vbgp_jax.data import Dataset
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.preparation.internal import RELATIVE_METHODS, choice_in_words, settled


def make_preparation(data: Dataset, tables: Tables, preparing: Preparing, reading: Reading) -> Any:
    """With "auto" settled for the whole study, and the choice told to the user."""
    preparation = settled(_as_asked(data, tables, preparing, reading), data.X)
    say(choice_in_words(preparation))
    return preparation


def _as_asked(data: Dataset, tables: Tables, preparing: Preparing, reading: Reading) -> Any:
    """The numbers in `missing` stay with the model: a new cohort's would pass for measurements."""
    codes = pd.to_numeric(pd.Series(split(reading.missing)), errors="coerce").dropna().tolist()

    def prepare(block: str) -> Preparation:
        settings = vars(preparing) | tables.preparation(block)
        settings["missing"] = (*codes, *settings.get("missing", ()))
        method, impute = (str(settings.pop(name)) for name in ("transform", "impute"))
        kind = "other" if method == "none" else None  # It was asked for, so needs no warning.
        return Preparation(method=method, impute=impute, kind=kind, **settings)

    if list(data.blocks) == [""] and not data.covariates:
        return prepare("")
    blocks = {name or "table": (prepare(name), columns) for name, columns in data.blocks.items()}
    return BlockPreparation(blocks, covariates=data.covariates)


def join(preparation: Any, classifier: Any) -> Pipeline:
    """A classifier that knows of blocks is told of them, by the names of their columns."""
    settings = classifier.get_params()
    if "relative" in settings:
        preparation = _for_panel(preparation, classifier)
    if not (isinstance(preparation, BlockPreparation) and "blocks" in settings):
        return Pipeline([("preparation", preparation), ("classifier", classifier)])
    names, (_, columns) = list(preparation.blocks), next(iter(preparation.blocks.values()))
    is_lone_table = len(names) == 1 and not all(str(c).startswith(f"{names[0]}:") for c in columns)
    classifier.set_params(
        blocks=None if is_lone_table else names, covariates=list(preparation.covariates) or None
    )
    keeping = clone(preparation).set_params(keep_absent="without" in settings)
    pipeline = Pipeline([("preparation", keeping), ("classifier", classifier)])
    return pipeline.set_output(transform="pandas")


def _for_panel(preparation: Any, panel: Any) -> Any:
    """A library size takes every gene. A panel takes ratios to one of its own instead."""
    own = clone(preparation)
    blocks = own.blocks if isinstance(own, BlockPreparation) else {"": (own, ())}
    counted = [name for name, (step, _) in blocks.items() if step.method in RELATIVE_METHODS]
    for step in (blocks[name][0] for name in counted):
        if step.kind is None:  # The user named this transform.
            warnings.warn(
                f"A panel cannot use {step.method}, which needs every feature. It takes log2 "
                "ratios to one steady feature instead, and that feature counts toward its size.",
                stacklevel=1,
            )
        step.set_params(method="log2")
    panel.set_params(relative=counted if 0 < len(counted) < len(blocks) else bool(counted))
    return own
