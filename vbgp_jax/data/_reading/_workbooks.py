"""Excel workbooks."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

from vbgp_jax.data._reading._cells import GAP, UNCOMPUTED, as_text
from vbgp_jax.data._reading._files import blaming, check_shape, check_size
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._text import find_table

_FORMULA = re.compile(rb"</(\w+:)?f>")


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
        rows: dict[int, list[object]] = {}
        blanks, size, width = set(), 0, 1
        cells = self._sheets[title].iter_rows()
        for number, row in enumerate(iter(lambda: self._next(cells), None), 1):
            values = [cell.value for cell in row]
            if None in values:
                # A formula that gave empty text is of the type "str".
                blanks |= {
                    (number, j)
                    for j, cell in enumerate(row)
                    if cell.value is None and cell.data_type == "n" and hasattr(cell, "row")
                }
            # One long text may be shared by any number of cells, so measure before joining them.
            size += sum(len(value) for value in values if isinstance(value, str))
            check_size(self._name, size)
            check_shape(self._name, len(rows), width := max(width, len(values)))
            if values:
                rows[number] = values
        for number, j in blanks & self._formulas(title) if blanks else ():
            rows[number][j] = UNCOMPUTED

        joined = {n: GAP.join(map(_as_shown, rows.pop(n))).rstrip(GAP) for n in list(rows)}
        gaps = max((row.count(GAP) for row in joined.values()), default=0)
        padded = {n: row + GAP * (gaps - row.count(GAP)) for n, row in joined.items() if row}
        return find_table(name, padded, notes, label=label, ragged=False)

    def _load(self, *, data_only: bool) -> dict[str, Any]:
        import openpyxl

        file = io.BytesIO(self._content)
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=data_only).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        return {sheet.title: sheet for sheet in sheets}

    def _next(self, rows: Any) -> Any:
        with blaming(self._name, "an xlsx"):
            return next(rows, None)

    def _formulas(self, title: str) -> set[tuple[int, int]]:
        """Where they are. That takes a second reading, which a book without any is spared."""
        with blaming(self._name, "an xlsx"):
            parts = (m for m in self._archive.namelist() if "worksheets/" in m)
            if not any(_FORMULA.search(self._archive.read(part)) for part in parts):
                return set()
            rows = enumerate(self._load(data_only=False)[title].iter_rows(), 1)
            return {(n, j) for n, row in rows for j, c in enumerate(row) if c.data_type == "f"}


def _as_shown(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else as_text(cell)
