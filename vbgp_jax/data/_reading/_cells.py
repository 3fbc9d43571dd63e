"""What a cell holds: a name, a number, or nothing."""

import math
import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd

# A row of text is kept as one string, with this character between its cells: a Python string
# for each of 30 million cells would take several times the time and memory.
GAP = "\x1f"
UNCOMPUTED = "(a formula with no stored value)"
RECOMPUTE = "Open the workbook in a spreadsheet program, and save it again."
MISSING_VALUES = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL")

GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}(?P<by>[.,'’\s])\d{3}((?P=by)\d{3})*((?!(?P=by))[.,]\d+)?")
_NUMBER = re.compile(rf"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|{GROUPED.pattern}")
_DRESSED = re.compile(r"[-−(]?\d[\d.,'\s]*[-%)]?")
_QUANTITY = re.compile(rf"(?!0\d+$|\d{{16,}}$)({_NUMBER.pattern})")


def clean(text: str) -> str:
    """Remove only the differences that cannot be seen: outer spaces and the coding of accents."""
    return unicodedata.normalize("NFC", text.strip())


def as_text(value: object) -> str:
    """Spell a cell of a typed format as its user would."""
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return clean(str(value))


def split(row: str) -> list[str]:
    return list(map(str.strip if row.isascii() else clean, row.split(GAP)))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return cell not in MISSING_VALUES and not is_number(cell)


def is_name(cell: str) -> bool:
    """Whether a cell is text, or digits that a number would not keep, such as 007."""
    return _QUANTITY.fullmatch(cell) is None and cell not in MISSING_VALUES


def resembles_number(cell: str) -> bool:
    """Whether a cell was meant as a number, as 12,34.5 and (3) are."""
    return _DRESSED.fullmatch(cell) is not None or cell == UNCOMPUTED


def counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def are_apart(cells: list[str]) -> bool:
    """Whether those that are filled are mostly distinct."""
    return mostly_distinct(list(filter(None, cells)))


def mostly_distinct(cells: Collection[str]) -> bool:
    return 2 * len(set(cells) - {""}) > len(cells)
