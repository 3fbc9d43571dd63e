"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from vbgp_jax.data._reading._cells import GAP, UNCOMPUTED, as_text
from vbgp_jax.data._reading._files import blaming, check_shape, check_size
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._text import find_table

# The end of a formula, and then no value.
_BARE_FORMULA = re.compile(rb"</(\w+:)?f>\s*(</|<(\w+:)?v\s*(/>|></))")


class Workbook:
    def __init__(self, path: Path) -> None:
        self._name, self._content = path.name, path.read_bytes()
        with blaming(path.name, "an xlsx"):
            self._archive = zipfile.ZipFile(io.BytesIO(self._content))
        check_size(path.name, sum(member.file_size for member in self._archive.infolist()))
        with blaming(path.name, "an xlsx"):
            self._sheets = self._load(data_only=True)
        self.titles = list(self._sheets)
        self.hidden = [t for t, sheet in self._sheets.items() if sheet.sheet_state != "visible"]

    def read(self, title: str, name: str, label: str | None, notes: Notes) -> Table:
        rows: dict[int, str | Sequence[object]] = {}
        size = width = 0
        with closing(self._rows(title)) as stream:
            for number, row in enumerate(stream, 1):
                if row.count(None) == len(row):
                    continue
                # Any number of cells may share one long text, so it stays shared until measured.
                length = sum(len(cell) for cell in filter(None, row) if isinstance(cell, str))
                check_size(self._name, size := size + length)
                rows[number] = kept = row if length > 8 * len(row) else _join(row)
                width = max(width, kept.count(GAP) if isinstance(kept, str) else len(row))
                check_shape(self._name, len(rows), width)
        text = {n: row if isinstance(row, str) else _join(row) for n, row in rows.items()}
        gaps = max((row.count(GAP) for row in text.values()), default=0)
        padded = {n: row + GAP * (gaps - row.count(GAP)) for n, row in text.items() if row}
        return find_table(name, padded, notes, label=label, ragged=False)

    def _rows(self, title: str) -> Generator[Sequence[object], None, None]:
        with blaming(self._name, "an xlsx"):
            parts = (part for part in self._archive.namelist() if "worksheets/" in part)
            if not any(_BARE_FORMULA.search(self._archive.read(part)) for part in parts):
                yield from self._sheets[title].iter_rows(values_only=True)
                return
            typed = self._load(data_only=False)[title]
            for stored, row in zip(self._sheets[title].iter_rows(), typed.iter_rows(), strict=True):
                yield list(map(_value, stored, row))

    def _load(self, *, data_only: bool) -> dict[str, Any]:
        import openpyxl

        file = io.BytesIO(self._content)
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=data_only).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        return {sheet.title: sheet for sheet in sheets}


def _value(stored: Any, typed: Any) -> object:
    """A formula that gave empty text has no value either, but is of the type "str"."""
    is_bare = typed.data_type == "f" and stored.value is None and stored.data_type == "n"
    return UNCOMPUTED if is_bare else stored.value


def _join(row: Sequence[object]) -> str:
    return GAP.join(["" if cell is None else _as_shown(cell) for cell in row]).rstrip(GAP)


def _as_shown(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else as_text(cell)
