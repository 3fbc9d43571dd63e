"""How a file writes its numbers, and parsing them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vbgp_jax.data._reading._cells import GROUPED, MISSING_VALUES, is_name, is_number

Parsed = tuple[np.ndarray, np.ndarray]  # the values, and which of the cells hold text instead

AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_MARK = re.compile("[.,]")
_SWAPPED = str.maketrans(",.", ".,")
_RESPELT = str.maketrans("−－．", "--.")
_FEW_CELLS = 500
_MIN_HUNDREDS = 3
_MIN_FIXED_DECIMALS = 20


class Notation(NamedTuple):
    """If the `decimal` mark `is_certain`, the other one separates thousands.

    `doubt` is a number such as 5.505, whose mark may not be the decimal one after all.
    """

    decimal: str = "."
    is_certain: bool = False
    doubt: str = ""


def find_notation(features: Sequence[Sequence[str]], usual: Notation) -> Notation:
    """Judge by some cells of each feature. Parsing then stops at a cell that disagrees."""
    mark, other = usual.decimal, usual.decimal.translate(_SWAPPED)
    numbers = [cell for cells in features for cell in cells if cell != "0" and is_number(cell)]
    marks = list(filter(None, (_MARK.findall(c) for c in numbers if not AMBIGUOUS.fullmatch(c))))
    votes = Counter(m[-1] if m.count(m[-1]) == 1 else m[-1].translate(_SWAPPED) for m in marks)
    is_grouped = any(len(found) > 1 for found in marks)
    if is_grouped or usual.is_certain:
        decimal = other if votes[other] > votes[mark] else mark
        return Notation(decimal, is_grouped or decimal == mark)
    example, are_thousands = _thousands(features)
    if are_thousands:
        return Notation(mark, True) if other in example else Notation(mark, doubt=example)
    # 1,234 is a decimal only if no number but 0 lacks the mark, as those under 1,000 would.
    n_other = sum(other in cell for cell in numbers)
    is_fixed = n_other == len(numbers) >= (_MIN_FIXED_DECIMALS if other == "," else 1)
    if n_other > sum(mark in cell for cell in numbers) and (votes[other] or is_fixed):
        return Notation(other, doubt=example)
    return Notation(mark)


def _thousands(features: Sequence[Sequence[str]]) -> tuple[str, bool]:
    """A number such as 5.505 if every mark could separate thousands, and whether they do.

    They do if features pass from whole hundreds of several sizes to marked numbers under ten.
    """
    example, hundreds = "", set[str]()
    for cells in features:
        numbers = [cell.lstrip("+-") for cell in cells if is_number(cell)]
        marked = [cell for cell in numbers if not (cell.isdecimal() and len(cell) <= 3)]
        if not all(map(AMBIGUOUS.fullmatch, marked)):
            return "", False
        if marked and len(example := min(marked, key=len)) == len("1.000"):
            hundreds.update(cell for cell in numbers if len(cell) == 3)
    return example, len(hundreds) >= _MIN_HUNDREDS


def typed(cells: Collection[str], usual: Notation, *, as_text: bool = False) -> np.ndarray:
    """Numbers if that is plainly all that there is, and otherwise text. A gap is NaN."""
    if not as_text and not any(map(is_name, cells)):
        notation = find_notation([list(cells)[:1000]], usual)
        values, text = parse(pa.array(list(cells), pa.large_string()), notation, MISSING_VALUES)
        if not (text.any() or notation.doubt):
            return values.astype(int) if all(map(str.isdecimal, cells)) else values.copy()
    return np.array([cell or np.nan for cell in cells], object)


def parse(cells: pa.Array, notation: Notation, gaps: Collection[str]) -> Parsed:
    if b" " in cells.buffers()[2].to_pybytes():
        cells = pc.utf8_trim_whitespace(cells)
    if pc.any(is_gap := pc.is_in(cells, pa.array(gaps, cells.type))).as_py():
        cells = pc.if_else(is_gap, None, cells)
    if notation.decimal == ",":
        *others, text = cells.buffers()
        swapped = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
        cells = pa.Array.from_buffers(cells.type, len(cells), [*others, swapped])
    return _floats(cells, notation.is_certain)


def _floats(cells: pa.Array, is_certain: bool) -> Parsed:
    """Arrow takes plain numbers, all or none. Halving finds the few cells that are not."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(cells), bool)
    if (half := len(cells) // 2) > _FEW_CELLS:
        left, right = _floats(cells[:half], is_certain), _floats(cells[half:], is_certain)
        return np.append(left[0], right[0]), np.append(left[1], right[1])
    found = [_float(cell or "nan", is_certain) for cell in cells.to_pylist()]
    return np.array(found, float), np.array([value is None for value in found])


def _float(cell: str, is_certain: bool) -> float | None:
    found = GROUPED.fullmatch(cell := cell.translate(_RESPELT))
    if found and found["by"] != "." and (is_certain or not AMBIGUOUS.fullmatch(cell)):
        cell = cell.replace(found["by"], "")
    with suppress(ValueError):
        return None if "_" in cell else float(cell)
    return None
