"""A response or a time in the sample sheet. A cell is a plain number, or else an error."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._numbers import AMBIGUOUS, find_notation, parse
from vbgp_jax.data._reading._sheet import Field
from vbgp_jax.internal.messages import listing, quoted

_WITH_UNIT = re.compile(r"(.*\d)\s*([^\W\d_][^\d+*<>]*?|%)(?:(?<=\w\w)s)?\.?(?: 00:00:00)?")
_DATE = re.compile(r"(\d{4}|\d\d?)([-/.])\d\d?\2\d{1,4}\b.*|\d+[-. ]+[^\W\d]{3}|.*\d:\d\d(:\d\d)?")
_PACKED_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_BOUND = re.compile(r"[<>≤≥].*\d.*|.*\d\s*[+*]|.*\d\s*(-|–|to)\s*\d.*")
_GAP_CODES = [sign * (10**n - 1) for n in range(2, 7) for sign in (1, -1)]
_EARLIEST_DATE = 10_000  # A spreadsheet counts the days since 1900.
_OR_A_GAP = "If it stands for a gap, name it in the `missing` option."
_PLAINLY = "Save plain numbers with one kind of decimal mark, or give the `decimal` option."
_SEPARATED = f"may have a thousands separator. {_PLAINLY}"


def read_quantities(field: Field) -> pd.Series:
    """By sample ID, with NaN for a gap."""
    cells, is_time = _without_unit(field), field.option == "time"
    notation = find_notation([list(cells)], field.table.notation)
    found, is_text = parse(pa.array(list(cells), pa.large_string()), notation, [""])
    values = pd.Series(found, cells.index)
    if (wrong := (cells != "") & (is_text | ~np.isfinite(values))).any():
        raise field.refusal(wrong, _why_not(cells[wrong].iloc[0], field))
    # One column is little to judge by, so even a lone 930 casts doubt on 1.051 and 2.473.
    is_marked = cells.str.contains("[.,]").astype(bool)
    is_doubtful = (
        cells[is_marked].map(AMBIGUOUS.fullmatch).notna().all() and not notation.is_certain
    )
    if notation.doubt or (
        is_doubtful and values[~is_marked].max() > 2 * values[is_marked].abs().max()
    ):
        raise field.refusal(is_marked, _SEPARATED)
    is_named_date = re.search(r"(?<![a-z])date", field.name.lower()) is not None
    are_packed = cells[cells != ""].map(_PACKED_DATE.fullmatch).notna().all()
    if is_time and (are_packed or (is_named_date and values.min() > _EARLIEST_DATE)):
        raise field.refusal(cells != "", _why_not("2000-01-01", field))
    if is_time and (values < 0).any():
        raise field.refusal(values < 0, f"is negative, as no time can be. Correct it. {_OR_A_GAP}")
    rest = values[~values.isin(_GAP_CODES)]
    reach = rest.max() - rest.min()
    if len(codes := values[(values > rest.max() + reach) | (values < rest.min() - reach)]):
        field.table.notes.warn(
            f"{field.subject} is {codes.iloc[0]:g} for {listing(list(codes.index), 3)}, far from "
            f"the other values. {_OR_A_GAP}"
        )
    return values


def _without_unit(field: Field) -> pd.Series:
    """Such as "months", if every cell has the same."""
    parts = {cell: _WITH_UNIT.fullmatch(cell) for cell in field.cells if cell}
    numbers = {cell: part[1] if part else cell for cell, part in parts.items()}
    units = {
        part[2].lower() if part else "": cell
        for cell, part in reversed(parts.items())
        if _cells.is_number(numbers[cell]) and not _DATE.fullmatch(cell.removesuffix(" 00:00:00"))
    }
    if len(units) > 1:
        raise ValueError(
            f"In {field.table.name}, {quoted(field.title)} mixes units, or has remarks: "
            f"{listing(units.values(), 4)}. Give plain numbers, all in one unit."
        )
    if not any(units):
        return field.cells
    field.table.notes.add(f"{field.subject} is in the unit {listing(units)}.")
    return field.cells.map(lambda c: numbers[c] if c and _cells.is_number(numbers[c]) else c)


def _why_not(cell: str, field: Field) -> str:
    is_time = field.option == "time"
    if cell == _cells.UNCOMPUTED:
        return f"is not a number. {_cells.RECOMPUTE}"
    if _DATE.fullmatch(cell):
        remedy = "Give the time from the start of follow-up as a number, such as months. " * is_time
        return f"is a date. {remedy}If a spreadsheet has made a date of a number, type that again."
    if _BOUND.fullmatch(cell):
        remedy = "Give one number, or leave the sample out with the `drop` option."
        if is_time:
            remedy = "Give one time. If follow-up ended then, mark it as censored in the events."
        return f"is a limit or a range, and not a number. {remedy}"
    if AMBIGUOUS.fullmatch(cell):
        return _SEPARATED
    if _cells.resembles_number(cell):
        return f"cannot be read as a number. {_PLAINLY}"
    if not (is_time or field.cells.map(_cells.is_number).any()):
        return "is not a number. For classes, use the `label` option instead."
    return f"is not a number. Correct it. {_OR_A_GAP}"
