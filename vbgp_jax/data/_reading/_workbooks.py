"""Workbooks: xlsx, xls and ods."""

import io
import re
import zipfile
from collections import Counter
from datetime import date, datetime
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from vbgp_jax.data._reading import _files
from vbgp_jax.data._reading._cells import GAP, UNCOMPUTED, as_text
from vbgp_jax.data._reading._margins import find_table
from vbgp_jax.data._reading._table import Table

_REMEDY = "save it as CSV, without a password"
# A formula, and then no value. One that gave empty text has none either, but has the type "str".
_BARE_FORMULA = re.compile(
    rb'<((?:\w+:)?)c( r="\w+")?(?![^>]*t="str")[^>]*><\1f\b[^>]*?(?:/>|>[^<]*</\1f>)'
    rb"\s*(?:<\1v\s*/>|<\1v></\1v>)?\s*</\1c>"
)
_SHARED = re.compile(rb't="s"[^>]*>\s*<[\w:]+>(\d+)')
_MARKED = rb'<\1c\2 t="str"><\1v>%b</\1v></\1c>' % UNCOMPUTED.encode()


class Workbook:
    def __init__(self, path: Path) -> None:
        content = _checked(path) if _files.signature(path)[:2] == b"PK" else path.open("rb")
        with _files.blaming(path.name, "a workbook", _REMEDY), content:
            self._book = CalamineWorkbook.from_filelike(content)
        self.titles = self._book.sheet_names
        sheets = self._book.sheets_metadata
        self.hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]

    def read(self, title: str, name: str, label: str | None) -> Table:
        try:
            sheet = self._book.get_sheet_by_name(title, load_merged_cells=False)
        except CalamineError as error:
            raise ValueError(
                f"{name} cannot be read: {error}. Clear any stray cell far from the table, or "
                f"{_REMEDY}."
            ) from error
        _files.check_shape(name, sheet.height, sheet.width)
        cells: Any = enumerate(sheet.iter_rows(preserve_errors=True), 1)
        rows = {n: GAP.join(map(_as_shown, row)) for n, row in cells if row.count("") < len(row)}
        return find_table(name, rows, label, ragged=False)


def _checked(path: Path) -> io.BytesIO:
    """The workbook, measured, and with its formulas that have no value marked as such."""
    with _files.blaming(path.name, "a workbook"):
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    _files.check_size(path.name, sum(member.file_size for member in archive.infolist()))
    with _files.blaming(path.name, "a workbook"):
        parts = {name: archive.read(name) for name in archive.namelist()}
        size = _text_size(parts)
    _files.check_size(path.name, size)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name, xml in parts.items():
            has_formula = "worksheets/" in name and (b"</f>" in xml or b":f>" in xml)
            copy.writestr(name, _BARE_FORMULA.sub(_MARKED, xml) if has_formula else xml)
    content.seek(0)
    return content


def _text_size(parts: dict[str, bytes]) -> int:
    """Any number of cells may share or repeat one long text, and each gets its own copy."""
    shared = b"".join(xml for name, xml in parts.items() if name.endswith("sharedStrings.xml"))
    sizes = list(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:]))
    uses = Counter(number for xml in parts.values() for number in _SHARED.findall(xml))
    size = sum(sizes[int(number)] * n for number, n in uses.items())
    for row in parts.get("content.xml", b"").split(b"<table:table-row"):
        cells = (cell for cell in row.split(b"<table:table-cell") if b'"string"' in cell)
        size += _repeats(b"rows", row) * sum(_repeats(b"columns", c) * len(c) for c in cells)
    return size


def _repeats(what: bytes, xml: bytes) -> int:
    return int(found[1]) if (found := re.search(rb'%b-repeated="(\d+)' % what, xml)) else 1


def _as_shown(cell: object) -> str:
    if type(cell) is float:  # Nearly all are.
        return repr(cell).removesuffix(".0")
    if type(cell) is date:
        cell = datetime(cell.year, cell.month, cell.day)
    text = cell.value if isinstance(cell, CellError) else as_text(cell).replace(GAP, " ")
    return text.upper() if isinstance(cell, bool) else text
