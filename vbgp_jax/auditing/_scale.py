"""Putting each block on a scale where distances between samples mean something."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from vbgp_jax.core.preparing import column_medians, fill_gaps
from vbgp_jax.internal.messages import quoted
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.preparation.internal import RELATIVE_METHODS, TREATMENTS, recognise
from vbgp_jax.studies.internal import ColumnRoles, Study

# Squares of larger values overflow.
_LARGEST_VALUE = 1e100
_METHODS = {
    "none": "as given",
    "log-share": "log2 of counts at equal depth",
    "log-cpm": "log-CPM",
    "tmm": "TMM log-CPM",
    "clr": "CLR",
    "rank": "ranks within each sample",
}


class ScaledBlock(NamedTuple):
    """One assay. `raw` has every feature, and NaN for gaps. `values` has the columns `kept`."""

    name: str
    assay: str  # the kind of its values, as `Preparation` names them
    raw: np.ndarray
    values: np.ndarray
    kept: np.ndarray  # positions in `raw`
    names: pd.Index
    scale: str

    @property
    def totals(self) -> np.ndarray:
        return self.raw.sum(axis=1, where=self.raw > 0)

    @property
    def place(self) -> str:
        """What a message adds to say which block it is about."""
        return f" in block {quoted(self.name)}" if self.name else ""


def scale_blocks(
    study: Study, preparation: Preparation | BlockPreparation | None
) -> list[ScaledBlock]:
    """The measurements of each block, without the covariates."""
    X = pd.DataFrame(study.X)
    return [
        _scale_block(name, X if len(columns) == X.shape[1] else X.iloc[:, columns], step)
        for name, columns, step in _locate_blocks(study.roles, X.columns, preparation)
        if len(columns)
    ]


def describe_scale(blocks: list[ScaledBlock]) -> str:
    if len({block.scale for block in blocks}) > 1:
        return ", ".join(f"{block.scale} for {quoted(block.name)}" for block in blocks)
    return blocks[0].scale if blocks else _METHODS["none"]


def _locate_blocks(
    roles: ColumnRoles, names: pd.Index, preparation: Preparation | BlockPreparation | None
) -> Iterator[tuple[str, np.ndarray, Preparation]]:
    names = names.astype(object)  # pandas would convert a list to Arrow's strings one by one.
    if isinstance(preparation, BlockPreparation):
        for name, (step, columns) in preparation.blocks.items():
            is_own = names.astype(str).astype(object).isin(list(map(str, columns)))
            yield name, np.flatnonzero(is_own & ~roles.is_covariate(names)), step
    else:
        for name, columns in (roles.blocks or {"": names}).items():
            yield name, np.flatnonzero(names.isin(columns)), preparation or Preparation()


def _scale_block(name: str, table: pd.DataFrame, step: Preparation) -> ScaledBlock:
    raw = _with_gaps(table, step.missing)
    assay = step.kind if step.kind not in (None, "other") else recognise(raw)
    if implied := TREATMENTS[assay].missing:
        raw = np.where(np.isin(raw, implied), np.nan, raw)
    automatic = clone(step).set_params(method="auto", kind=assay)
    values, kept, scale = _prepare(raw, [automatic] if step.method == "none" else [step, automatic])
    varies = values.max(axis=0) > values.min(axis=0)
    if not varies.all():
        values, kept = values.compress(varies, axis=1), kept[varies]
    return ScaledBlock(name, assay, raw, values, kept, table.columns[kept], scale)


def _with_gaps(table: pd.DataFrame, codes: ArrayLike) -> np.ndarray:
    """The table itself if it can be, since a copy may be large."""
    raw = table.to_numpy()
    raw = np.asarray(np.where(pd.isna(raw), np.nan, raw) if raw.dtype == object else raw, float)
    is_gap = (raw > _LARGEST_VALUE) | (raw < -_LARGEST_VALUE) | np.isin(raw, codes)
    return np.where(is_gap, np.nan, raw) if is_gap.any() else raw


def _prepare(raw: np.ndarray, steps: list[Preparation]) -> tuple[np.ndarray, np.ndarray, str]:
    """By the first step that accepts the values. What one refuses, the fit will report."""
    values, kept, method = np.array(raw, order="C"), np.arange(raw.shape[1]), "none"
    for step in map(clone, steps):
        is_relative = TREATMENTS[step.kind or "other"].method in RELATIVE_METHODS
        rows = (raw > 0 if is_relative else ~np.isnan(raw)).any(axis=1)
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            prepared = step.fit_transform(raw if rows.all() else raw[rows])
            kept, method = np.flatnonzero(step.support_), step.method_
            values = np.full((len(raw), len(kept)), np.nan)
            values[rows] = prepared
            break
    if np.isnan(values).any():
        values = fill_gaps(values, column_medians(values))
    return values, kept, _METHODS.get(method, method)
