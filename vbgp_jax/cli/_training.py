"""What `compare` and `fit` both do before their first fit."""

import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from vbgp_jax.cli._blocks import Tables
from vbgp_jax.cli._options import Preparing, Reading, RoleOptions, split
from vbgp_jax.cli._terminal import read_aloud, say
from vbgp_jax.data import Dataset, read_dataset
from vbgp_jax.evaluation.internal import panel_size
from vbgp_jax.internal.messages import count, listing, quoted, suggestion
from vbgp_jax.internal.protocol import LARGEST_PANEL
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.preparation.internal import RELATIVE_METHODS


def read_training(
    tables: Tables, roles: RoleOptions, reading: Reading, positive: str | None
) -> Dataset:
    """Read the data, and tell the user what was read."""
    files = tables.for_training()
    data = read_aloud(
        read_dataset, files, **vars(roles), **tables.reading(reading.arguments(), files)
    )
    sizes = pd.Series(data.y).value_counts().sort_index()
    widths = pd.Series({name: len(columns) for name, columns in data.blocks.items()})
    blocks = f" ({_tally(widths)})" if any(widths.index) else ""
    say(f"Read {len(data.y):,} samples ({_tally(sizes)}) x {widths.sum():,} features{blocks}.")
    if covariates := list(data.features.loc[data.covariates, "feature"].unique()):
        say(f"Read {count(len(covariates), 'covariate')}: {listing(covariates, 20)}.")
    if data.batches is not None:
        say(f"Read the batches ({_tally(pd.Series(data.batches).value_counts().sort_index())}).")
    if lone := sizes.index[sizes == 1].tolist():
        say(f"Warning: Only one sample is labelled {listing(lone)}. Is that a typo?")
    if positive is not None and positive not in sizes:
        raise ValueError(
            f"--positive {quoted(positive)} is not one of the classes, {listing(sizes.index, 20)}."
        )
    return data


def warn_of_default_positive(data: Dataset) -> None:
    from vbgp_jax.report.internal import positive_warning  # Its package needs matplotlib.

    if warning := positive_warning(sorted(set(data.y.tolist()))):
        say(f"Warning: {warning}")


def _tally(sizes: pd.Series) -> str:
    return ", ".join(f"{name}: {size:,}" for name, size in sizes.items())


def make_preparation(data: Dataset, tables: Tables, preparing: Preparing, reading: Reading) -> Any:
    """The numbers in `missing` stay with the model: a new cohort's would pass for measurements."""
    codes = pd.to_numeric(pd.Series(split(reading.missing)), errors="coerce").dropna().tolist()

    def prepare(block: str) -> Preparation:
        settings = vars(preparing) | tables.preparation(block)
        settings["missing"] = (*codes, *settings.get("missing", ()))
        method, impute = (str(settings.pop(name)) for name in ("transform", "impute"))
        return Preparation(method=method, impute=impute, **settings)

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
    for name in counted:
        warnings.warn(
            f"A panel cannot use {blocks[name][0].method}, which needs every feature. It takes "
            "log2 ratios to one steady feature instead, and that feature counts toward its size.",
            stacklevel=1,
        )
        blocks[name][0].set_params(method="log2")
    panel.set_params(relative=counted if 0 < len(counted) < len(blocks) else bool(counted))
    return own


def check_panels(classifiers: Iterable[Any], data: Dataset) -> None:
    """Refuse a size that every fit would."""
    n_features = data.X.shape[1] - len(data.covariates)
    for size in filter(lambda size: size is not None, map(panel_size, classifiers)):
        if size not in range(1, min(n_features, LARGEST_PANEL) + 1):
            raise ValueError(
                f"There can be no panel of {size}: a panel has 1 to {LARGEST_PANEL} features, and "
                f"the data have {n_features:,}. Choose another size."
            )


def sheet_column(data: Dataset, flag: str, name: str, noun: str, advice: str = "") -> pd.Series:
    """A column of the sample sheet that has a `noun` for every sample."""
    if name not in data.samples:
        choices = suggestion(name, map(str, data.samples.columns))
        raise ValueError(
            f"{flag} {quoted(name)} is no column of the sample sheet{advice}. {choices}"
        )
    column = data.samples[name]
    if len(lacking := column.index[column.isna()]):
        raise ValueError(
            f"Column {quoted(name)} has no {noun} for {listing(lacking)}. Fill it in, or leave "
            "those samples out with --drop."
        )
    return column
