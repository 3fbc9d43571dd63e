"""A header over rows of cells, which can be read as text or as numbers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vbgp_jax.data._reading._cells import GAP, as_text, clean, counts_rows, split
from vbgp_jax.data._reading._files import check_shape
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._numbers import Notation, Parsed, parse
from vbgp_jax.data._reading._vocabulary import NO_VALUE
from vbgp_jax.internal.messages import quoted, suggestion

Rows = dict[int, str]  # by their line number in the file
Places = Any  # a list or an array of ascending positions
_CHUNK_CELLS = 20_000
_FEW_COLUMNS = 8
_MOST_CODES = 20


@dataclass(eq=False, repr=False)
class Table(ABC):
    """One file's cells, and whatever its format, its layout or the user says about them."""

    name: str
    header: list[str]
    n_rows: int
    captions: dict[str, list[str]] = field(default_factory=dict)  # rows about the columns
    margin: set[int] = field(default_factory=set)  # columns about the rows
    categories: set[str] = field(default_factory=set)  # titles that are declared to be so
    samples_in_rows: bool | None = None
    label: str | None = None  # the title of the classes, if there is no other choice
    own_id: str = ""  # the format's title for the samples' IDs
    id: str | None = None  # the user's, which may instead be that of the features' names
    notation: Notation = field(default_factory=Notation)
    missing: Sequence[str] = ()
    long: Sequence[str] = ()
    block: str = ""
    notes: Notes = field(default_factory=Notes)

    def __post_init__(self) -> None:
        if not self.n_rows:
            raise ValueError(f"{self.name} has no rows of data. Export it again.")
        check_shape(self.name, self.n_rows, len(self.header))

    @abstractmethod
    def row(self, row: int) -> list[str]: ...

    @abstractmethod
    def column(self, column: int) -> list[str]: ...

    @abstractmethod
    def unparsed(self, rows: Places, columns: Places) -> pa.Array:
        """The text of one row after another. What is a number already has none."""

    def numbers(self, rows: Places, columns: Places, gaps: list[str], marks: Notation) -> Parsed:
        values, text = (np.zeros((len(rows), len(columns)), kind) for kind in (float, bool))
        step, places = 1 + _CHUNK_CELLS // len(self.header), np.array(columns)

        def fill(first: int) -> None:
            chunk = slice(first, first + step)
            found, is_text = parse(self.unparsed(rows[chunk], places), marks, gaps)
            values[chunk] = found.reshape(-1, len(columns))
            text[chunk].flat[np.flatnonzero(is_text)] = True  # Untouched zeros take no memory.

        with ThreadPoolExecutor(2) as pool:  # Arrow lets go of the interpreter's lock.
            list(pool.map(fill, range(0, len(rows), step)))
        pa.default_memory_pool().release_unused()
        return values, text

    def cells(self, columns: Places) -> pd.DataFrame:
        """The text of several columns, which are labelled by their positions."""
        return pd.DataFrame({j: self.column(j) for j in columns}, range(self.n_rows), dtype=object)

    def describe(self, columns: pd.DataFrame) -> None:
        """Take captions for the last columns, from a table with a row for each."""
        blanks = [""] * (len(self.header) - len(columns))
        self.captions = {as_text(t): [*blanks, *map(as_text, c)] for t, c in columns.items()}
        self.categories |= {as_text(t) for t, c in columns.items() if c.dtype == "category"}

    def describe_samples(self, samples: pd.DataFrame) -> None:
        """The same, if the format says that they are the samples. The index has the IDs' title."""
        self.describe(samples)
        self.margin = set(range(len(self.header) - len(samples)))
        self.own_id, self.samples_in_rows = samples.index.name, False

    def declare_text(self, columns: Iterable[int]) -> None:
        """A few whole numbers that a file calls text are codes. Many are ages, saved carelessly."""
        for j in columns:
            codes = set(filterfalse(NO_VALUE.fullmatch, set(self.column(j))))
            if 0 < len(codes) <= _MOST_CODES and all(map(str.isdecimal, codes)):
                self.categories.add(self.header[j])

    def sideways(self, titles: Collection[str] = (), columns: Places = ()) -> "Table":
        """A row for each column, or for these: its name, its captions and the rows so titled."""
        corner = "" if self.margin else self.header[0]
        names, fields = [corner, *self.column(0)] if titles else [], dict(self.captions)
        for k in (k for title in titles for k in _places(title, names)[:1]):
            fields.setdefault(names[k], ["", *(self.row(k - 1) if k else self.header)[1:]])
        frame = pd.DataFrame(fields, pd.Index(self.header, name=self.own_id or "samples"))
        return self.part(frame.iloc[columns or slice(None)])

    def part(self, frame: pd.DataFrame) -> "Table":
        """Some of these cells, which are read as these are."""
        part = FrameTable(self.name, frame)
        for name in ("categories", "label", "notation", "missing", "notes"):
            setattr(part, name, getattr(self, name))
        return part

    def is_row_index(self, column: int) -> bool:
        """Whether a column is the untitled 1, 2, 3, ... that R and pandas write."""
        return not self.header[column] and counts_rows(self.column(column))

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def title(self, column: int) -> str:
        """A column's name for messages, even if it has none."""
        return self.header[column] or f"column {column + 1}"

    def in_block(self, feature: str) -> str:
        return f"{self.block}:{feature}" if self.block else feature

    def positions(self, title: str | None) -> list[int]:
        """The columns with this title. Those of the margin come before any feature's."""
        found = _places(title, self.header) if title else []
        return [j for j in found if j in self.margin] or found

    def caption(self, title: str | None) -> str | None:
        titles = list(self.captions)
        return next((titles[k] for k in _places(title, titles)), None) if title else None

    def find(self, title: str, option: str) -> int:
        positions = self.positions(title)
        if not positions:
            raise ValueError(
                f"{self.name} has no column {quoted(title)} for the `{option}` option. "
                + suggestion(title, [*self.captions, *self.header])
            )
        if len(positions) > 1:
            raise ValueError(
                f"{self.name} has several columns {quoted(title)}. Rename all but one."
            )
        return positions[0]


def _places(title: str, titles: list[str]) -> list[int]:
    """Where a title is, or else is in another letter case, or is one of the two in a corner."""
    parts = (own.lower().replace("\n", "  ").split("  ") for own in titles)
    exact = [k for k, own in enumerate(titles) if own == title]
    return exact or [k for k, own in enumerate(parts) if title.lower() in map(str.strip, own)]


class TextTable(Table):
    """Rows of text of equal width."""

    def __init__(self, name: str, header: list[str], rows: Rows) -> None:
        super().__init__(name, header, len(rows))
        self._lines, self._rows = np.fromiter(rows, int), list(rows.values())
        self._columns: dict[int, list[str]] = {}

    def place(self, row: int) -> str:
        return self.name if self.long else f"{self.name}, row {self._lines[row]}"

    def row(self, row: int) -> list[str]:
        return split(self._rows[row])

    def column(self, column: int) -> list[str]:
        if column not in self._columns:  # Split from the nearer end, and no further than needed.
            back = len(self.header) - column
            left = (row.split(GAP, column + 1)[column] for row in self._rows)
            right = (row.rsplit(GAP, back)[-back] for row in self._rows)
            self._columns[column] = list(map(clean, left if column < back else right))
        return self._columns[column]

    def cells(self, columns: Places) -> pd.DataFrame:
        if len(columns) <= _FEW_COLUMNS:
            return super().cells(columns)
        coded = self.unparsed(range(self.n_rows), columns).dictionary_encode()
        cells = np.array(list(map(clean, coded.dictionary.to_pylist())), object)[coded.indices]
        return pd.DataFrame(cells.reshape(self.n_rows, -1), columns=columns, dtype=object)

    def unparsed(self, rows: Places, columns: Places) -> pa.Array:
        lines = pa.array([self._rows[row] for row in rows], pa.large_string())
        is_wanted = np.zeros((len(rows), len(self.header)), bool)
        is_wanted[:, columns] = True
        return pc.split_pattern(lines, GAP).values.filter(is_wanted.ravel())


class FrameTable(Table):
    """Typed columns, with the index first unless it is pandas's default."""

    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        header, index = list(frame.columns), frame.index
        if index.name is not None or not index.equals(pd.RangeIndex(len(frame))):
            header = [*index.names, *header]
            frame = pd.concat([index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)
        super().__init__(name, [as_text(cell) for cell in header], len(frame))
        self._frame = frame
        self._is_typed = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])

    def row(self, row: int) -> list[str]:
        return [as_text(cell) for cell in self._frame.iloc[row].tolist()]

    def column(self, column: int) -> list[str]:
        return [as_text(cell) for cell in self._frame.iloc[:, column].tolist()]

    def unparsed(self, rows: Places, columns: Places) -> pa.Array:
        cells = self._frame.iloc[:, columns].iloc[rows].to_numpy(object)
        cells = np.where(self._is_typed[columns], "", cells)
        return pa.array(map(as_text, cells.flat), pa.large_string())

    def numbers(self, rows: Places, columns: Places, gaps: list[str], marks: Notation) -> Parsed:
        typed, places = self._is_typed[columns], np.array(columns)
        values, text = (np.zeros((len(rows), len(columns)), kind) for kind in (float, bool))
        values[:, typed] = self._frame.iloc[rows, places[typed]].to_numpy(float, na_value=np.nan)
        if not typed.all():
            values[:, ~typed], text[:, ~typed] = super().numbers(rows, places[~typed], gaps, marks)
        return values, text
