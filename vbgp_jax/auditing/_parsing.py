"""Recognising numbers and dates in a sample sheet, also where they are written as text."""

import re
import warnings

import numpy as np
import pandas as pd

# The share of the cells that must be numbers or dates. The rest, such as "n.d.", are gaps.
_MOST = 0.8
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d{{4}}-\d\d"
    rf"|(?:\d\d?[- ]?)?{_MONTH}[- ]?(?:\d\d?,? )?\d{{2,4}})(?:[ T]\d\d?:\d\d.*)?"
)
_NUMBER = r"^(?P<before>[^\d<>]*?)[<>=\s]*(?P<number>(?:(?<!\w)-)?\d+(?:[.,]\d+)?)(?P<after>\D*)$"
_RUN = re.compile(r"run|order|inject|acqui|sequence|position", re.IGNORECASE)
_ORDER = re.compile(rf"{_RUN.pattern}|day|week|time", re.IGNORECASE)


def names_a_run(name: object) -> bool:
    """Samples that were run in the order of their outcomes are a fault, and no copy of those."""
    return _RUN.search(str(name)) is not None


def names_an_order(name: object) -> bool:
    return _ORDER.search(str(name)) is not None


def as_days(cells: pd.Series) -> np.ndarray | None:
    """Days since 1970, if the text holds dates."""
    is_date = cells.str.fullmatch(_DATE, case=False, na=False)
    if is_date.sum() < _MOST * cells.count():
        return None
    year_first = cells[is_date].str.match(r"\d{4}").all()
    readings = []
    for day_first in [False] if year_first else [True, False]:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(
                cells.where(is_date), errors="coerce", format="mixed", dayfirst=day_first, utc=True
            )
        if dates.count() >= _MOST * cells.count():
            readings.append((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1))
    # Taking days for months scatters a study's dates over the year.
    return min(readings, key=pd.Series.std).to_numpy(float) if readings else None


def as_numbers(cells: pd.Series, name: object) -> np.ndarray | None:
    """The numbers in text such as "<5" or "61 years".

    Only the column's `name` can tell the run order "R12" from the sample ID "S12".
    """
    plain = pd.to_numeric(cells, errors="coerce")
    if plain.count() == cells.count():
        return plain.to_numpy(float)
    parts = cells.str.extract(_NUMBER)
    wording = parts["before"] + "#" + parts["after"]
    if not wording.count():
        return None
    usual = wording.mode()[0]
    is_code = not usual.startswith("#") and not names_an_order(name)
    if is_code or (wording == usual).sum() < _MOST * cells.count():
        return None
    return parts["number"].where(wording == usual).str.replace(",", ".").to_numpy(float)
