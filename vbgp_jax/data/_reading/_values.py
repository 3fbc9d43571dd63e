"""The chosen cells, as a checked frame of samples x features."""

from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._names import stem
from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._cells import MISSING_VALUES, resembles_number
from vbgp_jax.data._reading._likeness import spaced
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._numbers import Notation, find_notation
from vbgp_jax.data._reading._samples import MIN_COUNTED_ROWS
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import ANNOTATION, DATE, SAMPLE_FIELD
from vbgp_jax.internal.messages import count, listing, quoted

_PLAINLY = (
    "Give the decimal mark in the `decimal` option, or save plain numbers, with one kind of mark "
    "and no thousands separators."
)
_FILL_IN = "Fill them in, or use the `drop` option."
_MIN_SUMMED = 5
_PROBE_CELLS = 20_000
_PROBE_COLUMNS = 200
_NUMBERS_PER_TEXT = 5  # at most, in a margin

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

    def numbers(self) -> tuple[np.ndarray, np.ndarray, Notation]:
        """The values, samples x features, which cells hold text instead, and the notation."""
        table, samples, features = self.table, list(self.samples), list(self.features)
        rows, columns = (samples, features) if self.samples_in_rows else (features, samples)
        some_rows = rows[:: 1 + len(rows) // (5 + _PROBE_CELLS // len(table.header))]
        probe = table.unparsed(some_rows, columns[:: 1 + len(columns) // _PROBE_COLUMNS])
        cells = np.array([c.strip() for c in probe.to_pylist()], object).reshape(len(some_rows), -1)
        notation = find_notation(list(cells.T if self.samples_in_rows else cells), table.notation)
        codes = pd.to_numeric(list(table.missing), errors="coerce").astype(float)
        words = [*MISSING_VALUES, *compress(table.missing, np.isnan(codes))]
        values, text = table.numbers(rows, columns, words, notation)
        for code in codes[~np.isnan(codes)]:
            values[values == code] = np.nan
        return (values, text, notation) if self.samples_in_rows else (values.T, text.T, notation)


def read_values(chosen: Selection, fields: list[int] | None, if_empty: IfEmpty) -> pd.DataFrame:
    """Read the numbers. `if_empty` says what becomes of a sample without any value.

    In training, what is no measurement is left out, and `fields` places the IDs and the labels.
    """
    name, notes = chosen.table.name, chosen.table.notes
    if not chosen.features:
        raise ValueError(f"{name} has no features. Check that it is the right file.")
    values, text, notation = chosen.numbers()
    if if_empty == "skip" and not (is_kept := (~np.isnan(values) | text).any(axis=1)).all():
        chosen = chosen._replace(samples=dict(compress(chosen.samples.items(), is_kept)))
        values, text = values[is_kept], text[is_kept]
    keep = np.ones(values.shape[1], bool)
    if fields is not None:
        keep = _measurements(chosen, values, text, fields)
    if (text.any(axis=0) & keep).any():
        raise _not_a_number(chosen, *np.argwhere(text & keep)[0])
    if notation.doubt:
        doubt = f"{name} may separate thousands, as in {quoted(notation.doubt)}."
        if chosen.table.notation.decimal in notation.doubt:
            raise ValueError(f"{doubt} It has whole numbers only under 1,000. {_PLAINLY}")
        notes.warn(f"{doubt} Every number is like that, and was read as a decimal. {_PLAINLY}")
    if not np.isfinite(values.sum()):
        _check_gaps(chosen, values, keep, for_model=fields is None)
        is_empty = np.isnan(values)[:, keep].all(axis=1) & (if_empty == "refuse")
        if empty := listing(list(compress(chosen.samples.values(), is_empty))):
            raise ValueError(f"{name} has no values for {empty}. {_FILL_IN}")
    names = list(compress(chosen.features.values(), keep))
    if dates := list(filter(DATE.fullmatch, names)):
        notes.add(f"A spreadsheet seems to have turned gene names into dates: {listing(dates)}.")
    values, ids = values if keep.all() else values[:, keep], list(chosen.samples.values())
    return _merge_repeats(pd.DataFrame(values, ids, names, copy=False), notes)


def _measurements(chosen: Selection, values: Any, text: Any, fields: list[int]) -> np.ndarray:
    """Mark the features that hold numbers, lie in the block, and do not count or sum the others."""
    keep, places = np.ones(values.shape[1], bool), list(chosen.features)
    noun = "column" if chosen.samples_in_rows else "row"

    def leave_out(marked: Any, why: str, warning: type[UserWarning] | None = UserWarning) -> None:
        names = list(compress(chosen.features.values(), marked & keep))
        chosen.table.notes.left_out(noun, why, names, warning)
        keep[marked] = False

    wordy, edges = text.any(axis=0), list(fields)
    read_line = chosen.table.column if chosen.samples_in_rows else chosen.table.row
    wordy[wordy] = np.isnan(values[:, wordy]).all(axis=0)
    for feature in np.flatnonzero(wordy).tolist():
        line = read_line(places[feature])
        words = [line[place] for place in compress(chosen.samples, text[:, feature])]
        if wordy.all() or resembles_number(words[0]):
            raise _not_a_number(chosen, text[:, feature].argmax(), feature)
        # An undetected feature has one word throughout, or limits such as <0.5.
        if len(set(words)) > 1 and {"<", ">"}.isdisjoint(words[0]):
            edges.append(places[feature])
    leave_out(wordy, "of text", None)
    if chosen.samples_in_rows:
        leave_out(_counters(chosen, values), "of row numbers or constants")
    outside = _outside(chosen.features, edges) & keep
    if 3 * outside.sum() <= keep.sum():  # Otherwise there is no block to speak of.
        leave_out(outside, "of numbers about the samples, which the `covariates` option can add")
    leave_out(_totals(values, keep), "with the sum of the others")
    return keep


def _outside(features: dict[int, str], edges: list[int]) -> np.ndarray:
    """Mark what lies among the samples' annotation, whose text is at the `edges`, at either end."""
    places, names = np.array(list(features)), list(features.values())
    marked = np.zeros(len(places), bool)
    for way in (1, -1):
        depths = np.sort([np.sum(way * places < way * edge) for edge in edges])
        limits = np.minimum(_NUMBERS_PER_TEXT * np.arange(1, len(edges) + 1), len(places) // 2)
        marked[::way][: (depth := int(depths[depths <= limits].max(initial=0)))] = True
        for k in range(len(places))[::way][: depth + _NUMBERS_PER_TEXT]:
            marked[k] |= SAMPLE_FIELD.fullmatch(names[k]) is not None
    # G1 belongs with G2 and G3, wherever it lies.
    stems = {stem(names[k]) for k in spaced(np.flatnonzero(~marked).tolist())}
    marked[marked] = [stem(name) not in stems for name in compress(names, marked)]
    return marked


def _counters(chosen: Selection, values: np.ndarray) -> np.ndarray:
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
        chosen.table.notes.warn(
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
        pairs = ((np.nansum(row[measured]) / 2, row[largest]) for row in values)
        marked[largest] = all(np.isclose(*pair, rtol=1e-4, atol=0) for pair in pairs)
    return marked


def _not_a_number(chosen: Selection, sample: int, feature: int) -> ValueError:
    text, place = chosen.cell(sample, feature)
    if text == _cells.UNCOMPUTED:
        remedy = _cells.RECOMPUTE
    elif DATE.fullmatch(text):
        remedy = "The cell is a date or a time. In the spreadsheet, format it as a number again."
    elif resembles_number(text):
        remedy = _PLAINLY
    else:
        remedy = "Correct it, name it in the `missing` option, or use the `drop` option."
    return ValueError(f"{place}, which cannot be read as a number. {remedy}")


def _check_gaps(chosen: Selection, values: np.ndarray, keep: np.ndarray, for_model: bool) -> None:
    missing, notes = chosen.table.missing, chosen.table.notes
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
            f"{n_features:,}: {listing(sparse)}. {_FILL_IN}"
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
