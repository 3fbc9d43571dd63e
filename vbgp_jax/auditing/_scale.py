"""Putting each block on a scale where distances between samples mean something."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from vbgp_jax.data import Dataset
from vbgp_jax.internal.messages import quoted
from vbgp_jax.preparation import BlockPreparation, Preparation
from vbgp_jax.preparation.internal import fill, glance, medians

# The total of fewer features is a measurement in itself, and no library size.
_FEWEST_IN_LIBRARY = 20
_LARGEST_LOGARITHM = 50
_SMALLEST_TOP_COUNT = 10
# The ratio of the 99th percentile to the median that marks an unlogged scale.
_SKEWED = 20
# Squares of larger values overflow.
_LARGEST_VALUE = 1e100
_METHODS = {"none": "as given", "log-cpm": "log-CPM", "tmm": "TMM log-CPM", "clr": "CLR"}
_DEFAULTS = Preparation().get_params()


class ScaledBlock(NamedTuple):
    """One assay. `raw` has every feature, and NaN for gaps. `values` has the columns `kept`."""

    name: str
    assay: str  # "counts", "intensities", "amounts" (unlogged, with no useful total) or "other"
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
    data: Dataset, preparation: Preparation | BlockPreparation | None
) -> list[ScaledBlock]:
    """The measurements of each block, without the covariates."""
    X = pd.DataFrame(data.X)
    return [
        _scale_block(name, X if len(columns) == X.shape[1] else X.iloc[:, columns], step)
        for name, columns, step in _locate_blocks(data, X.columns, preparation)
        if len(columns)
    ]


def describe_scale(blocks: list[ScaledBlock]) -> str:
    if len({block.scale for block in blocks}) > 1:
        return ", ".join(f"{block.scale} for {quoted(block.name)}" for block in blocks)
    return blocks[0].scale if blocks else _METHODS["none"]


def _locate_blocks(
    data: Dataset, names: pd.Index, preparation: Preparation | BlockPreparation | None
) -> Iterator[tuple[str, np.ndarray, Preparation]]:
    is_measured = ~names.isin(data.covariates)
    if isinstance(preparation, BlockPreparation):
        for name, (step, columns) in preparation.blocks.items():
            is_own = names.astype(str).isin(list(map(str, columns)))
            yield name, np.flatnonzero(is_own & is_measured), step
    else:
        for name, columns in data.blocks.items():
            yield name, np.flatnonzero(names.isin(columns)), preparation or Preparation()


def _scale_block(name: str, table: pd.DataFrame, step: Preparation) -> ScaledBlock:
    raw = _with_gaps(table, step)
    assay = _recognise(raw)
    prepared = None
    if step.method != "none" or (assay == "other" and step.get_params() != _DEFAULTS):
        # What a preparation refuses, the fit will report. The audit goes on without it.
        with suppress(ValueError):
            prepared = _prepare(table, step)
    values, kept, scale = prepared or _choose_scale(raw, assay, step)
    varies = values.max(axis=0) > values.min(axis=0)
    if not varies.all():
        values, kept = values.compress(varies, axis=1), kept[varies]
    return ScaledBlock(name, assay, raw, values, kept, table.columns[kept], scale)


def _with_gaps(table: pd.DataFrame, step: Preparation) -> np.ndarray:
    """The table itself if it can be, since a copy may be large."""
    raw = table.to_numpy()
    raw = np.asarray(np.where(pd.isna(raw), np.nan, raw) if raw.dtype == object else raw, float)
    is_gap = (raw > _LARGEST_VALUE) | (raw < -_LARGEST_VALUE) | np.isin(raw, step.missing)
    # Far below the smallest intensity, as in MaxQuant's tables, 0 means "not seen".
    if (positive := glance(raw)).size and np.quantile(positive, 0.001) > _LARGEST_LOGARITHM:
        is_gap |= raw == 0
    return np.where(is_gap, np.nan, raw) if is_gap.any() else raw


def _recognise(raw: np.ndarray) -> str:
    positive = glance(raw)
    if not positive.size:
        return "other"
    least, middle, high = np.quantile(positive, [0, 0.5, 0.99])
    has_negatives, has_library = (raw < 0).any(), raw.shape[1] >= _FEWEST_IN_LIBRARY
    are_counts = not has_negatives and least < _LARGEST_LOGARITHM and not (positive % 1).any()
    if has_library and are_counts and high >= _SMALLEST_TOP_COUNT:
        return "counts"
    if high > _LARGEST_LOGARITHM and (not has_negatives or high > _SKEWED * middle):
        return "intensities" if has_library else "amounts"
    return "amounts" if not has_negatives and high > _SKEWED * middle else "other"


def _prepare(table: pd.DataFrame, step: Preparation) -> tuple[np.ndarray, np.ndarray, str]:
    own = clone(step)
    with warnings.catch_warnings(action="ignore"):
        values = np.asarray(own.fit_transform(table.to_numpy()))
    return values, np.flatnonzero(own.support_), _METHODS.get(own.method, own.method)


def _choose_scale(
    raw: np.ndarray, assay: str, step: Preparation
) -> tuple[np.ndarray, np.ndarray, str]:
    values, scale = np.array(raw, order="C"), _METHODS["none"]
    if step.floor is not None or step.ceiling is not None:
        np.clip(values, step.floor, step.ceiling, out=values)
    if assay != "other" and (positive := glance(values)).size:
        np.maximum(values, 0, out=values)
        if assay == "counts":
            # Counts per million would set a shallow library's zeros far from its ones.
            totals = np.maximum(values.sum(axis=1, where=values > 0, keepdims=True), 1)
            values *= np.median(totals) / totals
            values += 1
            scale = "log2 of counts at equal depth"
        else:
            # The offset keeps zeros, and noise around them, from dominating.
            values += np.quantile(positive, 0.05) if (values == 0).any() else 0
            scale = "log2"
        np.log2(values, out=values)
    if np.isnan(values).any():
        fill(values, medians(values))
    return values, np.arange(raw.shape[1]), scale
