"""Which samples had the event. To guess wrongly would turn every result upside down."""

import re
import shlex
from difflib import SequenceMatcher

import pandas as pd

from vbgp_jax.data._reading._options import resolve
from vbgp_jax.data._reading._sheet import Field, unify
from vbgp_jax.data._reading._vocabulary import DEATH, EVENT_FREE, NEGATION, YES, in_words
from vbgp_jax.internal.messages import count, listing, quoted

_WHOLE = re.compile(r"(\d+)[.,]0+")
_STATED = re.compile(r"([01]) ?: ?(\D.*)")  # as cBioPortal's "1:DECEASED"
_FLAGS = {"1": True, "0": False, "true": True, "false": False}
_WORDS = {"event": True, "censored": False}
_MOST_SHOWN = 3


def read_events(field: Field, named: str | None) -> pd.Series:
    """1, 0 or NaN, by sample ID. The user may have `named` the values that are the event."""
    cells = field.cells.map(_plain)
    wanted = list(map(_plain, resolve([named or ""], set(cells))))
    cells = unify(cells, "value", field.table.notes, wanted)
    sizes = cells[cells != ""].value_counts()
    present = sorted(sizes.index)
    if named is None:
        wanted = _certain(field, present)
    else:
        _check_named(field, wanted, present)
    others = [value for value in present if value not in wanted]
    events, censored = (
        f"{listing(own) or 'nothing'} ({count(sizes[own].sum(), 'sample')})"
        for own in (wanted, others)
    )
    note = f"In {quoted(field.title)}, took {events} as the event, and {censored} as censored."
    if named is not None and len(others) > 1:
        field.table.notes.warn(f"{note} Check that none of those is the event, or a gap.")
    else:
        field.table.notes.add(note)
    return cells.isin(wanted).astype(float).where(cells != "")


def _plain(cell: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(cell)) else cell


def _certain(field: Field, present: list[str]) -> list[str]:
    """The values that are the event, if the column leaves no doubt."""
    lower = {value: value.lower() for value in present}
    stated = list(filter(None, map(_STATED.fullmatch, present)))
    ones = [part[0] for part in stated if part[1] == "1"]
    if len(stated) == len(present) and not any(EVENT_FREE.search(in_words(v)) for v in ones):
        return ones
    if set(lower.values()) <= set(_WORDS):
        return [value for value in present if _WORDS[lower[value]]]
    doubt = "it is not certain which is the event"
    if set(lower.values()) <= set(_FLAGS):
        if not EVENT_FREE.search(in_words(field.name)):
            return [value for value in present if _FLAGS[lower[value]]]
        doubt = "its name suggests that 1 or true may mean no event"
    raise ValueError(
        f"In {field.table.name}, {quoted(field.title)} holds {listing(present)}, and {doubt}. "
        + _how_to_say(field, present)
    )


def _how_to_say(field: Field, present: list[str]) -> str:
    deaths = [value for value in present if _is_death(value)]
    choices = [f"{field.title}={value}" for value in deaths[:1] or present[:_MOST_SHOWN]]
    flags = " or ".join(f"--event {shlex.quote(choice)}" for choice in choices)
    several = " Join several values with commas." * (len(present) > 2)
    return f"Name the event's value, as in {flags} (event={choices[0]!r} in Python).{several}"


def _check_named(field: Field, wanted: list[str], present: list[str]) -> None:
    column = f"{quoted(field.title)} in {field.table.name}"
    if absent := [value for value in wanted or [""] if value not in present]:
        raise ValueError(
            f"No sample has {listing(absent)} under {column}, which holds {listing(present)}. "
            + _how_to_say(field, present)
        )
    if strays := [v for v in present if v not in wanted and any(_is_like(v, w) for w in wanted)]:
        flag = shlex.quote(f"{field.title}={','.join([*wanted, *strays])}")
        raise ValueError(
            f"{column} also holds {listing(strays)}, which may mean the same as {listing(wanted)}. "
            f"If so, use --event {flag}. If not, write 'censored' in its place."
        )


def _is_death(value: str) -> bool:
    return bool(DEATH.search(in_words(value))) and not EVENT_FREE.search(in_words(value))


def _is_like(value: str, named: str) -> bool:
    """Whether it is a synonym, a slip of the pen, or the `named` value with a remark."""
    own, other = in_words(value), in_words(named)
    if bool(NEGATION.search(own)) != bool(NEGATION.search(other)):
        return False
    if (DEATH.fullmatch(other) and _is_death(value)) or all(map(YES.fullmatch, (own, other))):
        return True
    if other and re.match(rf"{re.escape(other)}\b", own):
        return not (value.startswith("-") or value[-1] in "+-")
    is_worded = own[:1] == other[:1] and not re.search(r"\d", own + other)
    return is_worded and SequenceMatcher(None, own, other).ratio() >= 0.75
