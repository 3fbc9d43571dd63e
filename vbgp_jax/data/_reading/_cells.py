"""What a cell holds: a name, a number, or nothing."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

# A row of text is kept as one string, with this character between its cells: a Python string
# for each of 30 million cells would take several times the time and memory.
GAP = "\x1f"
_UNUSED = "\x1e"
FORBIDDEN = ("\0", GAP, _UNUSED)

MISSING_LABELS = ("", "NA")
MISSING_VALUES = (*MISSING_LABELS, "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL")
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_DRESSED = re.compile(r"[-−(]?\d[\d.,'\s]*[-%)]?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MIN_HUNDREDS = 3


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
    return [clean(cell) for cell in row.split(GAP)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    return cell not in MISSING_VALUES and not is_number(cell)


def resembles_number(cell: str) -> bool:
    """Whether a cell was meant as a number, as 1,234.5 and (3) are."""
    return _DRESSED.fullmatch(cell) is not None


def decimal_mark(cells: Iterable[str], *, semicolons: bool = False) -> str:
    """Choose the mark that most numbers use.

    A number such as 1,234 may hold a thousands separator, so it counts only for the mark that is
    usual in its file. Parsing then stops at the first cell that has the other mark.
    """
    usual, other = ",." if semicolons else ".,"
    numbers = [cell for cell in cells if is_number(cell)]
    with_other = [cell for cell in numbers if other in cell]
    certain = any(not _GROUPED.fullmatch(cell) for cell in with_other)
    # Grouping would leave the numbers under 1,000 without a mark.
    fixed_decimals = other == "." and len(with_other) == len(numbers)
    majority = len(with_other) > sum(usual in cell for cell in numbers)
    return other if majority and (certain or fixed_decimals) else usual


def grouped_thousands(features: Iterable[Iterable[str]]) -> str | None:
    """A number such as 5.505, if the cells of these features show that it means 5505.

    They do if every mark has three digits after it, no number without one reaches 1,000, and
    features pass from the hundreds to marked numbers.
    """
    example, hundreds = None, 0
    for cells in features:
        numbers = [cell.lstrip("+-") for cell in cells if is_number(cell)]
        marked = [cell for cell in numbers if not (cell.isdecimal() and len(cell) <= 3)]
        if not all(map(_GROUPED.fullmatch, marked)):
            return None
        if marked:
            example = marked[0]
            hundreds += sum(len(cell) == 3 for cell in numbers)
    return example if hundreds >= _MIN_HUNDREDS else None


def parse(cells: str, decimal: str, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Parse cells joined by `GAP`. Returns their values, and which of them hold text instead."""
    # As one long column, since pandas pays dearly for each column of a wide table.
    column = pd.read_csv(
        io.BytesIO((cells + GAP).encode()),
        names=["cell"],
        sep=_UNUSED,
        lineterminator=GAP,
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=list(missing),
        decimal=decimal,
        low_memory=False,
    )["cell"]
    if column.dtype.kind in "iuf":
        return column.to_numpy(), np.zeros(len(column), dtype=bool)
    text = pd.Series(cells.split(GAP), dtype=object).str.strip()
    is_missing = text.isin(missing).to_numpy()
    if decimal == ",":
        text = text.str.translate(str.maketrans(",.", ".,"))
    values = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    return values, np.isnan(values) & ~is_missing
