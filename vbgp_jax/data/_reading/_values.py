"""The chosen cells, as a checked frame of samples x features."""

import re
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._cells import MISSING_VALUES, grouped_thousands, resembles_number
from vbgp_jax.data._reading._layout import MIN_COUNTED_ROWS
from vbgp_jax.data._reading._messages import Notes, count, listing, quoted
from vbgp_jax.data._reading._table import Table, TextTable

_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|\d{4}-\d\d-\d\d 00:00:00")
_PLAINLY = "Save numbers plainly, with one kind of decimal mark and no thousands separators."
_PROBE_CELLS = 50_000
_PROBE_COLUMNS = 200


class Block(NamedTuple):
    """The names of a table's samples and features, by ascending position."""

    table: Table
    samples_in_rows: bool
    samples: dict[int, str]
    features: dict[int, str]

    def cell(self, sample: int, feature: int) -> tuple[str, str]:
        """The text of a cell, counted within the block, and the words that point to it."""
        i, j = list(self.samples)[sample], list(self.features)[feature]
        row, column = (i, j) if self.samples_in_rows else (j, i)
        text = self.table.row(row)[column]
        names = f"sample {quoted(self.samples[i])}, feature {quoted(self.features[j])}"
        return text, f"{self.table.place(row)} ({names}) holds {quoted(text)}"


def read_values(block: Block, missing: list[str], notes: Notes, *, prune: bool) -> pd.DataFrame:
    """Read the numbers. With `prune`, features that are no measurements are left out."""
    if not block.features:
        raise ValueError(f"{block.table.name} has no features. Check that it is the right file.")
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").to_numpy(np.float64)
    words = [*MISSING_VALUES, *compress(missing, np.isnan(codes))]
    samples, features = list(block.samples), list(block.features)
    if block.samples_in_rows:
        values, text = block.table.numbers(samples, features, words)
    else:
        values, text = (array.T for array in block.table.numbers(features, samples, words))

    keep = ~_annotation(block, values, text, notes) if prune else np.ones(len(features), bool)
    if (text.any(axis=0) & keep).any():
        raise _not_a_number(block, *np.argwhere(text & keep)[0])
    if isinstance(block.table, TextTable):
        _check_thousands(block)
    for code in codes[~np.isnan(codes)]:
        values[values == code] = np.nan
    if not np.isfinite(values).all():
        _check_gaps(block, values, keep, missing, notes, for_model=not prune)
    names = list(compress(block.features.values(), keep))
    if dates := [name for name in names if _DATE.fullmatch(name)]:
        notes.add(f"A spreadsheet seems to have turned gene names into dates: {listing(dates)}.")
    frame = pd.DataFrame(
        values if keep.all() else values[:, keep], list(block.samples.values()), names, copy=False
    )
    return _merge_repeats(frame, notes)


def _annotation(block: Block, values: np.ndarray, text: np.ndarray, notes: Notes) -> np.ndarray:
    """Mark the features that hold text and no number, or that only number the rows."""
    wordy = np.asarray(text.any(axis=0))
    wordy[wordy] = np.isnan(values[:, wordy]).all(axis=0)
    if wordy.all():
        raise _not_a_number(block, *np.argwhere(text)[0])
    for feature in np.flatnonzero(wordy):
        sample = int(text[:, feature].argmax())
        if resembles_number(block.cell(sample, int(feature))[0]):
            raise _not_a_number(block, sample, int(feature))
    noun, names = "column" if block.samples_in_rows else "row", block.features.values()
    notes.left_out(noun, "of text", list(compress(names, wordy)))
    if not block.samples_in_rows or len(values) < MIN_COUNTED_ROWS:
        return wordy
    # In a table sorted by class, the row number would be a perfect predictor.
    counter = np.zeros_like(wordy)
    rising = np.asarray((values[1:] > values[:-1]).all(axis=0))
    counter[rising] = np.median(np.diff(values[:, rising], axis=0), axis=0) == 1
    notes.left_out(noun, "of row numbers", list(compress(names, counter)))
    rising[rising] = (np.floor(values[:, rising]) == values[:, rising]).all(axis=0)
    if serial := list(compress(names, rising & ~counter)):
        notes.warn(
            f"The whole numbers of {listing(serial)} rise with every row, as IDs do. In a table "
            "sorted by class, they give the labels away: use the `id` or the `drop` option."
        )
    return wordy | counter


def _check_thousands(block: Block) -> None:
    """Stop if what was read as a decimal mark separates thousands, judging by spread cells."""
    table, samples, features = block.table, list(block.samples), list(block.features)
    rows, columns = (samples, features) if block.samples_in_rows else (features, samples)
    rows = rows[:: 1 + len(rows) // (10 + _PROBE_CELLS // len(table.header))]
    columns = columns[:: 1 + len(columns) // _PROBE_COLUMNS]
    cells = [[row[j] for j in columns] for row in map(table.row, rows)]
    if example := grouped_thousands(zip(*cells, strict=True) if block.samples_in_rows else cells):
        raise ValueError(
            f"{table.name} seems to separate thousands: it has numbers such as {quoted(example)}, "
            f"and whole numbers only under 1,000. {_PLAINLY}"
        )


def _not_a_number(block: Block, sample: int, feature: int) -> ValueError:
    text, place = block.cell(sample, feature)
    remedy = (
        _PLAINLY
        if resembles_number(text)
        else "Correct it, name it in the `missing` option, or use the `drop` option."
    )
    return ValueError(f"{place}, which cannot be read as a number. {remedy}")


def _check_gaps(
    block: Block,
    values: np.ndarray,
    keep: np.ndarray,
    missing: list[str],
    notes: Notes,
    *,
    for_model: bool,
) -> None:
    if np.isinf(values).any():
        _, place = block.cell(*np.argwhere(np.isinf(values))[0])
        raise ValueError(
            f"{place}, which is infinite. If it is the logarithm of 0, give the values before the "
            "logarithm, or name it in the `missing` option."
        )
    gaps = np.isnan(values)[:, keep]
    if empty := list(compress(block.samples.values(), gaps.all(axis=1))):
        raise ValueError(
            f"{block.table.name} has no values for {listing(empty)}. Fill them in, or use the "
            "`drop` option."
        )
    if gaps.any():
        counting = f", counting {listing(missing)} as missing" if missing else ""
        notes.add(f"Missing values: {gaps.sum():,} of {gaps.size:,}{counting}.")
    n_features = gaps.shape[1]
    filled = n_features - gaps.sum(axis=1)
    # Proteomics often lacks half of its values, so samples are judged mainly against each other.
    few = filled < max(np.median(filled) / 3, n_features / 10)
    if sparse := list(compress(block.samples.values(), few)):
        notes.warn(
            f"Few values for {count(len(sparse), 'sample')}, at most {filled[few].max():,} of "
            f"{n_features:,}: {listing(sparse)}. Fill them in, or use the `drop` option."
        )
    if void := list(compress(compress(block.features.values(), keep), gaps.all(axis=0))):
        note = f"No sample has a value for {count(len(void), 'feature')}: {listing(void)}."
        if for_model and len(void) > n_features * (0.75 if missing else 0.25):
            notes.warn(f"{note} The model has {n_features:,}, so its predictions may be poor.")
        else:
            notes.add(note)


def _merge_repeats(frame: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """Average features of one name: unlike numbering them, that does not depend on their order."""
    if frame.columns.is_unique:
        return frame
    repeated = frame.columns.duplicated(keep=False)
    means = frame.loc[:, repeated].T.groupby(level=0, sort=False).mean().T
    notes.add(f"Averaged the features that share a name: {listing(list(means.columns))}.")
    first = ~frame.columns.duplicated()
    values = frame.to_numpy()[:, first]
    values[:, repeated[first]] = means.to_numpy()
    return pd.DataFrame(values, frame.index, frame.columns[first], copy=False)
