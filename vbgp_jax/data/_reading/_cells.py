"""What a cell holds: a name, a number, or nothing."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

# A row of text is kept as one string, with this character between its cells: a Python string
# for each of 30 million cells would take several times the time and memory.
GAP = "\x1f"
UNUSED = "\x1e"
FORBIDDEN = ("\0", GAP, UNUSED)
UNCOMPUTED = "(a formula with no stored value)"
RECOMPUTE = "Open the workbook in a spreadsheet program, and save it again."

MISSING_LABELS = ("", "NA")
MISSING_VALUES = (*MISSING_LABELS, "NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL")
TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_DRESSED = re.compile(r"[-−(]?\d[\d.,'\s]*[-%)]?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_QUANTITY = re.compile(rf"(?!0\d+$|\d{{16,}}$){_NUMBER.pattern}")
_MIN_HUNDREDS = 3
_MIN_FIXED_DECIMALS = 20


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
    """Whether a cell was meant as a number, as 1,234.5 and (3) are."""
    return _DRESSED.fullmatch(cell) is not None or cell == UNCOMPUTED


def counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def decimal_mark(cells: Collection[str], usual: str = ".") -> str:
    """Choose the mark that most numbers use. Parsing then stops at a cell with the other.

    A number such as 1,234 may hold a thousands separator, so it counts for the mark that is not
    `usual` in its file only if no number but 0 lacks one, as those under 1,000 would.
    """
    other = "," if usual == "." else "."
    if other not in "".join(cells):
        return usual
    numbers = [cell for cell in cells if cell != "0" and is_number(cell)]
    with_other = [cell for cell in numbers if other in cell]
    certain = any(not _GROUPED.fullmatch(cell) for cell in with_other)
    fixed = len(with_other) == len(numbers) >= (_MIN_FIXED_DECIMALS if other == "," else 1)
    majority = len(with_other) > sum(usual in cell for cell in numbers)
    return other if majority and (certain or fixed) else usual


def grouped_thousands(features: Iterable[Iterable[str]]) -> tuple[str, bool]:
    """A number such as 5.505 if every mark could separate thousands, and whether they do.

    They do if features pass from whole hundreds of several sizes to marked numbers under ten.
    """
    example, hundreds = "", set[str]()
    for cells in features:
        numbers = [cell.lstrip("+-") for cell in cells if is_number(cell)]
        marked = [cell for cell in numbers if not (cell.isdecimal() and len(cell) <= 3)]
        if not all(map(_GROUPED.fullmatch, marked)):
            return "", False
        if marked and len(example := min(marked, key=len)) == len("1.000"):
            hundreds.update(cell for cell in numbers if len(cell) == 3)
    return example, len(hundreds) >= _MIN_HUNDREDS


def parse(cells: str, decimal: str, missing: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
    """Parse cells joined by `GAP`. Returns their values, and which of them hold text instead."""
    encoded = cells.encode()
    if decimal == "." and (plain := _parse_plain(encoded)) is not None:
        return plain, np.zeros(len(plain), dtype=bool)
    # As one long column, since pandas pays dearly for each column of a wide table.
    column = pd.read_csv(
        io.BytesIO(encoded + GAP.encode()),
        names=["cell"],
        sep=UNUSED,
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


def _parse_plain(cells: bytes) -> np.ndarray | None:
    """Arrow is the faster, and up to 15 digits gives the very bits that pandas does."""
    if cells.translate(None, b"0123456789.-" + GAP.encode()):
        return None
    ends = np.append(np.flatnonzero(np.frombuffer(cells, np.uint8) == ord(GAP)), len(cells))
    offsets = np.append(0, ends - np.arange(len(ends)))
    lengths = np.diff(offsets)
    if lengths.min() > 0 and lengths.max() <= 15:
        buffers = map(pa.py_buffer, [offsets, cells.translate(None, GAP.encode())])
        texts = pa.LargeStringArray.from_buffers(len(ends), *buffers)
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64() if b"." in cells else pa.int64()).to_numpy()
    return None
