"""A header over rows of cells, which can be read as text or as numbers."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._cells import GAP, UNUSED, as_text, clean, counts_rows, is_text, split
from vbgp_jax.data._reading._files import check_shape
from vbgp_jax.internal.messages import quoted, suggestion

_CHUNK_CELLS = 200_000
_PROBE_CELLS = 20_000
_FEW_COLUMNS = 8


class Table(ABC):
    """One file's cells, before it is known which of them are samples.

    Attributes
    ----------
    samples : Table or None
        What a format says of its own samples, with a row for each and its ID first. They are this
        table's rows if `samples_in_rows`, and its last columns otherwise.
    captions : dict
        Rows that describe the columns, such as those above the header, by their title.
    nulls : tuple of str
        The format's own words for a gap.
    label : str or None
        The column of classes, in a format that holds nothing else.
    decimal, usual_decimal : str
        The mark that the user named, if any, and the one that is usual in such a file.
    """

    def __init__(self, name: str, header: list[str], n_rows: int) -> None:
        if not n_rows:
            raise ValueError(f"{name} has no rows of data. Export it again.")
        check_shape(name, n_rows, len(header))
        self.name = name
        self.header = header
        self.n_rows = n_rows
        self.samples: Table | None = None
        self.samples_in_rows = False
        self.captions: dict[str, list[str]] = {}
        self.nulls: tuple[str, ...] = ()
        self.label: str | None = None
        self.decimal: str | None = None
        self.usual_decimal = "."

    @abstractmethod
    def row(self, row: int) -> list[str]: ...

    @abstractmethod
    def column(self, column: int) -> list[str]: ...

    @abstractmethod
    def numbers(
        self, rows: list[int], columns: list[int], missing: Collection[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values at ascending positions, and which of those cells hold text instead."""

    def cells(self, columns: list[int]) -> pd.DataFrame:
        """The text of several columns, which are labelled by their positions."""
        return pd.DataFrame({j: self.column(j) for j in columns}, range(self.n_rows), dtype=object)

    def is_row_index(self, column: int) -> bool:
        """Whether a column is the untitled 1, 2, 3, ... that R and pandas write."""
        return not self.header[column] and counts_rows(self.column(column))

    def place(self, row: int) -> str:
        return f"{self.name}, row {row + 1}"

    def title(self, column: int) -> str:
        """A column's name for messages, even if it has none."""
        return self.header[column] or f"column {column + 1}"

    def positions(self, name: str) -> list[int]:
        """The columns with this name, or failing that with this name in another letter case."""
        exact = [j for j, cell in enumerate(self.header) if cell == name]
        return exact or [j for j, cell in enumerate(self.header) if cell.lower() == name.lower()]

    def find(self, name: str, option: str) -> int:
        positions = self.positions(name)
        if not positions:
            raise ValueError(
                f"{self.name} has no column {quoted(name)} for the `{option}` option. "
                + suggestion(name, self.header)
            )
        if len(positions) > 1:
            raise ValueError(f"{self.name} has several columns {quoted(name)}. Rename all but one.")
        return positions[0]


class TextTable(Table):
    """Rows of text of equal width, by their line number in the file."""

    def __init__(self, name: str, header: list[str], rows: dict[int, str]) -> None:
        super().__init__(name, header, len(rows))
        self._lines = list(rows)
        self._rows = list(rows.values())
        self._columns: dict[int, list[str]] = {}

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._lines[row]}"

    def row(self, row: int) -> list[str]:
        return split(self._rows[row])

    def column(self, column: int) -> list[str]:
        if column not in self._columns:
            self._columns[column] = [clean(self._cut(r, column, column + 1)) for r in self._rows]
        return self._columns[column]

    def cells(self, columns: list[int]) -> pd.DataFrame:
        if len(columns) <= _FEW_COLUMNS:
            return super().cells(columns)
        frame = pd.read_csv(
            io.BytesIO(UNUSED.join([*self._rows, ""]).encode()),
            names=range(len(self.header)),
            usecols=columns,
            sep=GAP,
            lineterminator=UNUSED,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            na_filter=False,
            dtype=object,
        )
        cleaned = {}
        for j in columns:
            codes, distinct = pd.factorize(frame[j].to_numpy())
            cleaned[j] = np.array([clean(cell) for cell in distinct], object)[codes]
        return pd.DataFrame(cleaned, dtype=object)

    def numbers(
        self, rows: list[int], columns: list[int], missing: Collection[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        probe = map(self.row, rows[:: 1 + len(rows) * len(self.header) // _PROBE_CELLS])
        decimal = self.decimal or _cells.decimal_mark(
            [cells[j] for cells in probe for j in columns], self.usual_decimal
        )
        values = np.empty((len(rows), len(columns)))
        text = np.empty(values.shape, dtype=bool)
        for part in self._parts(rows[0], columns):
            start, stop = columns[part][0], columns[part][-1] + 1
            wanted = np.array(columns[part]) - start
            keep = slice(None) if len(wanted) == stop - start else wanted
            step = 1 + _CHUNK_CELLS // (stop - start)
            for first in range(0, len(rows), step):
                chunk = slice(first, first + step)
                cells = GAP.join([self._cut(self._rows[i], start, stop) for i in rows[chunk]])
                values[chunk, part], text[chunk, part] = (
                    flat.reshape(-1, stop - start)[:, keep]
                    for flat in _cells.parse(cells, decimal, missing)
                )
        return values, text

    def _parts(self, row: int, columns: list[int]) -> list[slice]:
        """Set apart the annotation at either end, since any text makes parsing slow."""
        cells = self.row(row)
        text = [j for j, cell in enumerate(cells) if is_text(cell)]
        bounds = np.unique(np.searchsorted(columns, [0, *text, *np.add(text, 1), len(cells)]))
        widest = np.diff(bounds).argmax()
        cuts = sorted({0, bounds[widest], bounds[widest + 1], len(columns)})
        return [slice(*pair) for pair in pairwise(cuts)]

    def _cut(self, row: str, start: int, stop: int) -> str:
        """Cells `start` to `stop` of a row, with as little splitting as will do."""
        width = len(self.header)
        if stop == 1:
            return row[: row.find(GAP)] if width > 1 else row
        if start == 1 and stop == width:
            return row[row.find(GAP) + 1 :]
        if stop < width // 2:
            return GAP.join(row.split(GAP, stop)[start:stop])
        if start > width // 2:
            return GAP.join(row.rsplit(GAP, width - start)[1 : 1 + stop - start])
        return row.split(GAP, start)[-1].rsplit(GAP, width - stop)[0]


class FrameTable(Table):
    """Typed columns, with the index first unless it is pandas's default."""

    def __init__(self, name: str, frame: pd.DataFrame) -> None:
        header = list(frame.columns)
        index = frame.index
        if index.name is not None or not index.equals(pd.RangeIndex(len(frame))):
            header = [*index.names, *header]
            frame = pd.concat([index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)
        super().__init__(name, [as_text(cell) for cell in header], len(frame))
        self._frame = frame

    def row(self, row: int) -> list[str]:
        return [as_text(cell) for cell in self._frame.iloc[row].tolist()]

    def column(self, column: int) -> list[str]:
        return [as_text(cell) for cell in self._frame.iloc[:, column].tolist()]

    def numbers(
        self, rows: list[int], columns: list[int], missing: Collection[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        block = self._frame.iloc[rows, columns]
        typed = np.array([dtype.kind in "iuf" for dtype in block.dtypes])
        values = np.empty(block.shape)
        text = np.zeros(block.shape, dtype=bool)
        values[:, typed] = block.iloc[:, typed].to_numpy(np.float64, na_value=np.nan)
        if not typed.all():
            cells = [as_text(cell) for cell in block.iloc[:, ~typed].to_numpy(object).ravel()]
            parsed = _cells.parse(GAP.join(cells), _cells.decimal_mark(cells), missing)
            values[:, ~typed], text[:, ~typed] = (flat.reshape(len(rows), -1) for flat in parsed)
        return values, text
