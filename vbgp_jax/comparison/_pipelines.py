"""Models by name, each behind the preparation that suits the study."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from vbgp_jax.catalogue import make_model
from vbgp_jax.comparison._sheet import require_weighing
from vbgp_jax.data import Dataset
from vbgp_jax.internal.checks import require
from vbgp_jax.internal.messages import listing, logger, quoted, suggestion
from vbgp_jax.internal.protocol import LARGEST_PANEL
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.preparation.internal import RELATIVE_METHODS, choice_in_words, settled
from vbgp_jax.studies.internal import refuse_for
from vbgp_jax.sweeps.internal import panel_size


def make_pipelines(
    data: Dataset, names: list[str], asked: Any, class_weight: Any, device: str | None
) -> tuple[dict[str, Pipeline], Any]:
    """And their preparation, in which "auto" is settled for the whole study.

    `compare` and `fit` both come here, so what is cross-validated is what is saved.
    """
    kind = data.outcome.kind
    classifiers = {name: make_model(name, kind=kind, device=device) for name in names}
    n_features = data.X.shape[1] - len(data.covariates)
    for size in map(panel_size, classifiers.values()):
        if size is not None and size not in range(1, min(n_features, LARGEST_PANEL) + 1):
            raise ValueError(
                f"There can be no panel of {size}: a panel has 1 to {LARGEST_PANEL} features, and "
                f"the data have {n_features:,}. Choose another size."
            )
    refuse_for(kind, class_weight=class_weight)
    if class_weight is not None:
        _check_classes(class_weight, pd.unique(data.y).tolist())
        for name in (takers := require_weighing(names)):
            classifiers[name].set_params(class_weight=class_weight)
        if len(names) > len(takers):
            logger.info(f"Note: The class weights apply to {', '.join(takers)} only.")
    preparation = settled(_by_block(data, asked), data.X)
    logger.info(choice_in_words(preparation))
    return {name: _join(preparation, own) for name, own in classifiers.items()}, preparation


def _check_classes(class_weight: Any, classes: list[Any]) -> None:
    for label in class_weight if isinstance(class_weight, Mapping) else ():
        if label not in classes:
            advice = suggestion(str(label), map(str, classes))
            raise ValueError(f"There is a weight for {quoted(label)}, which is no class. {advice}")


def _by_block(data: Dataset, asked: Any) -> Any:
    roles = data.roles
    by_block = asked if isinstance(asked, Mapping) else dict.fromkeys(roles.blocks, asked)
    is_valid = all(isinstance(own, Preparation | None) for own in by_block.values())
    choices = f"a Preparation, or a dict of them for the blocks {listing(roles.blocks)}"
    require("preparation", asked, is_valid and by_block.keys() <= roles.blocks.keys(), choices)

    tables = data._schema.tables if data._schema else {}

    def prepare(block: str) -> Preparation:
        """Numbers that were read as missing stay so: a new cohort's would pass for measurements."""
        step = clone(by_block.get(block) or Preparation(method="auto"))
        marks = pd.Series(tables[block].missing if block in tables else ())
        codes = pd.to_numeric(marks, errors="coerce").dropna().tolist()
        return step.set_params(missing=(*codes, *np.ravel(step.missing).tolist()))

    if roles.is_plain:
        return prepare("")
    blocks = {name or "table": (prepare(name), columns) for name, columns in roles.blocks.items()}
    return BlockPreparation(blocks, covariates=data.covariates)


def _join(preparation: Any, classifier: Any) -> Pipeline:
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
    blocks = own._by_block()
    counted = [name for name, step in blocks.items() if step.method in RELATIVE_METHODS]
    for step in map(blocks.__getitem__, counted):
        if step.kind is None:  # The user named this transform.
            warnings.warn(
                f"A panel cannot use {step.method}, which needs every feature. It takes log2 "
                "ratios to one steady feature instead, and that feature counts toward its size.",
                stacklevel=1,
            )
        step.set_params(method="log2")
    panel.set_params(relative=counted if 0 < len(counted) < len(blocks) else bool(counted))
    return own
