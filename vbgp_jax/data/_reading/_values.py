"""The chosen cells, as a checked frame of samples x features."""

import re
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._cells import MISSING_VALUES, grouped_thousands, resembles_number
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._samples import ANNOTATION, MIN_COUNTED_ROWS
from vbgp_jax.data._reading._table import Table, TextTable
from vbgp_jax.internal.messages import count, listing, quoted

_DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(\.\d+)?")
_PLAINLY = (
    "Save numbers plainly, with one kind of decimal mark and no thousands separators, or give the "
    "mark in the `decimal` option."
)
_MIN_SUMMED = 5
_PROBE_CELLS = 50_000
_PROBE_COLUMNS = 200

IfEmpty = Literal["refuse", "skip", "keep"]


class Selection(NamedTuple):
    """The names of a table's samples and features, by ascending position."""

    table: Table
    samples_in_rows: bool
    samples: dict[int, str]
    features: dict[int, str]

    def cell(self, sample: int, feature: int) -> tuple[str, str]:
        """The text of a cell, counted among these, and the words that point to it."""
        i, j = list(self.samples)[sample], list(self.features)[feature]
        row, column = (i, j) if self.samples_in_rows else (j, i)
        text = self.table.row(row)[column]
        names = f"sample {quoted(self.samples[i])}, feature {quoted(self.features[j])}"
        return text, f"{self.table.place(row)} ({names}) holds {quoted(text)}"

    def numbers(self, missing: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The values, samples x features, and which of those cells hold text instead."""
        codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").to_numpy(float)
        words = [*MISSING_VALUES, *compress(missing, np.isnan(codes))]
        samples, features = list(self.samples), list(self.features)
        if self.samples_in_rows:
            values, text = self.table.numbers(samples, features, words)
        else:
            values, text = (array.T for array in self.table.numbers(features, samples, words))
        for code in codes[~np.isnan(codes)]:
            values[values == code] = np.nan
        return values, text


def read_values(
    chosen: Selection,
    missing: list[str],
    notes: Notes,
    *,
    prune: bool,
    if_empty: IfEmpty = "refuse",
) -> pd.DataFrame:
    """Read the numbers. With `prune`, features that are no measurements are left out.

    `if_empty` says what becomes of a sample without any value.
    """
    if not chosen.features:
        raise ValueError(f"{chosen.table.name} has no features. Check that it is the right file.")
    values, text = chosen.numbers(missing)
    if if_empty == "skip" and not (is_kept := (~np.isnan(values) | text).any(axis=1)).all():
        chosen = chosen._replace(samples=dict(compress(chosen.samples.items(), is_kept)))
        values, text = values[is_kept], text[is_kept]
    keep = ~_annotation(chosen, values, text, notes) if prune else np.ones(values.shape[1], bool)
    if (text.any(axis=0) & keep).any():
        raise _not_a_number(chosen, *np.argwhere(text & keep)[0])
    if isinstance(chosen.table, TextTable) and chosen.table.decimal is None:
        _check_thousands(chosen, notes)
    if not np.isfinite(values).all():
        _check_gaps(chosen, values, keep, missing, notes, for_model=not prune)
        is_empty = np.isnan(values)[:, keep].all(axis=1) & (if_empty == "refuse")
        if empty := list(compress(chosen.samples.values(), is_empty)):
            raise ValueError(
                f"{chosen.table.name} has no values for {listing(empty)}. Fill them in, or use the "
                "`drop` option."
            )
    names = list(compress(chosen.features.values(), keep))
    if dates := [name for name in names if _DATE.fullmatch(name)]:
        notes.add(f"A spreadsheet seems to have turned gene names into dates: {listing(dates)}.")
    frame = pd.DataFrame(
        values if keep.all() else values[:, keep], list(chosen.samples.values()), names, copy=False
    )
    return _merge_repeats(frame, notes)


def _annotation(
    chosen: Selection, values: np.ndarray, text: np.ndarray, notes: Notes
) -> np.ndarray:
    """Mark the features that hold text and no number, or that only count or sum the others."""
    wordy = np.asarray(text.any(axis=0))
    wordy[wordy] = np.isnan(values[:, wordy]).all(axis=0)
    if wordy.all():
        raise _not_a_number(chosen, *np.argwhere(text)[0])
    for feature in np.flatnonzero(wordy):
        sample = int(text[:, feature].argmax())
        if resembles_number(chosen.cell(sample, int(feature))[0]):
            raise _not_a_number(chosen, sample, int(feature))
    noun, names = "column" if chosen.samples_in_rows else "row", chosen.features.values()
    notes.left_out(noun, "of text", list(compress(names, wordy)))
    counters = _counters(chosen, values, notes) if chosen.samples_in_rows else np.zeros_like(wordy)
    notes.left_out(
        noun, "of row numbers or constants", list(compress(names, counters)), UserWarning
    )
    totals = _totals(values, ~wordy & ~counters)
    notes.left_out(noun, "with the sum of the others", list(compress(names, totals)), UserWarning)
    return wordy | counters | totals


def _counters(chosen: Selection, values: np.ndarray, notes: Notes) -> np.ndarray:
    """Mark row numbers, and constants on both sides of the IDs, as mothur writes them."""
    names, positions = list(chosen.features.values()), list(chosen.features)
    marked = np.zeros(len(names), bool)
    if positions[:2] == [0, 2] and len(names) > _MIN_SUMMED and len(values) > 2:
        marked[:2] = (values[:, :2] == values[0, :2]).all() and (values[0, :2] > 0).all()
    if len(values) < MIN_COUNTED_ROWS:
        return marked
    rising = np.flatnonzero((values[1:] > values[:-1]).all(axis=0))
    rising = rising[(np.floor(values[:, rising]) == values[:, rising]).all(axis=0)]
    # In a table sorted by class, the row number would be a perfect predictor. An age may rise too.
    for k in rising[np.median(np.diff(values[:, rising], axis=0), axis=0) == 1]:
        is_from_one = chosen.table.row(0)[positions[k]] in ("0", "1", "2")
        marked[k] = is_from_one or ANNOTATION.fullmatch(names[k]) is not None
    if serial := [names[k] for k in rising if not marked[k]]:
        notes.warn(
            f"The whole numbers of {listing(serial)} rise with every row, as IDs do. If they are "
            "IDs in a table sorted by class, they give the labels away: use the `drop` option."
        )
    return marked


def _totals(values: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Mark the feature, if any, that is the sum of all the others in every sample."""
    marked = np.zeros_like(measured)
    first = np.nan_to_num(values[0])
    largest = np.where(measured, first, 0).argmax()
    if measured.sum() > _MIN_SUMMED and len(values) > 2 and values[0, largest] > 0:
        marked[largest] = all(
            np.isclose(np.nansum(row[measured]) / 2, row[largest], rtol=1e-4, atol=0)
            for row in values
        )
    return marked


def _check_thousands(chosen: Selection, notes: Notes) -> None:
    """Stop if what was read as a decimal mark separates thousands, judging by spread cells."""
    table, samples, features = chosen.table, list(chosen.samples), list(chosen.features)
    rows, columns = (samples, features) if chosen.samples_in_rows else (features, samples)
    rows = rows[:: 1 + len(rows) // (10 + _PROBE_CELLS // len(table.header))]
    columns = columns[:: 1 + len(columns) // _PROBE_COLUMNS]
    cells = [[row[j] for j in columns] for row in map(table.row, rows)]
    example, are_grouped = grouped_thousands(
        zip(*cells, strict=True) if chosen.samples_in_rows else cells
    )
    if are_grouped:
        raise ValueError(
            f"{table.name} seems to separate thousands: it has numbers such as {quoted(example)}, "
            f"and whole numbers only under 1,000. {_PLAINLY}"
        )
    if example and table.usual_decimal not in example:
        notes.warn(
            f"Every number in {table.name} has three digits after its mark, as {quoted(example)} "
            f"has. They were read as decimals, not thousands. {_PLAINLY}"
        )


def _not_a_number(chosen: Selection, sample: int, feature: int) -> ValueError:
    text, place = chosen.cell(sample, feature)
    if text == _cells.UNCOMPUTED:
        remedy = _cells.RECOMPUTE
    elif _DATE.fullmatch(text):
        remedy = "The cell is a date or a time. In the spreadsheet, format it as a number again."
    elif resembles_number(text):
        remedy = _PLAINLY
    else:
        remedy = "Correct it, name it in the `missing` option, or use the `drop` option."
    return ValueError(f"{place}, which cannot be read as a number. {remedy}")


def _check_gaps(
    chosen: Selection,
    values: np.ndarray,
    keep: np.ndarray,
    missing: list[str],
    notes: Notes,
    *,
    for_model: bool,
) -> None:
    if np.isinf(values).any():
        _, place = chosen.cell(*np.argwhere(np.isinf(values))[0])
        raise ValueError(
            f"{place}, which is infinite. If it is the logarithm of 0, give the values before the "
            "logarithm, or name it in the `missing` option."
        )
    gaps = np.isnan(values)[:, keep]
    if gaps.any():
        counting = f", counting {listing(missing)} as missing" if missing else ""
        notes.add(f"Missing values: {gaps.sum():,} of {gaps.size:,}{counting}.")
    n_features = gaps.shape[1]
    filled = n_features - gaps.sum(axis=1)
    # Proteomics often lacks half of its values, so samples are judged mainly against each other.
    few = filled < max(np.median(filled) / 3, n_features / 10)
    if sparse := list(compress(chosen.samples.values(), few)):
        notes.warn(
            f"Few values for {count(len(sparse), 'sample')}, at most {filled[few].max():,} of "
            f"{n_features:,}: {listing(sparse)}. Fill them in, or use the `drop` option."
        )
    if void := list(compress(compress(chosen.features.values(), keep), gaps.all(axis=0))):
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
