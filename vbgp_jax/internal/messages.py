"""Users' names, as messages show them."""

import logging
import re
from collections.abc import Callable, Collection, Iterable
from datetime import date, timedelta
from difflib import get_close_matches
from itertools import islice

logger = logging.getLogger("vbgp_jax")  # for notes, which the commands print

_LONGEST = 200
_DATE_OR_GENE = re.compile(
    r"(?:(?P<gene>MAR|SEP|OCT|DEC|APR|FEB|NOV)(?:CH?|T)?-?(?P<number>\d\d?))"
    r"|(?:(?P<day>\d\d?)[-. ]+(?P<month>[A-Z]{3})(?:[-. ]\d+)?)"
    r"|(?:\d{4}-(?P<iso_month>\d\d)-(?P<iso_day>\d\d)(?: 00:00:00)?)"
)
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]

TRY_A_TRANSFORM = (
    "If the values are raw intensities or counts, use --transform auto "
    "(Preparation(method='auto') in Python)."
)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or hide."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quoted(name: object) -> str:
    """Of a very long name both ends are kept, since paths differ at the last."""
    text = str(name)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 4]}...{text[-_LONGEST // 2 :]}"
    return f"'{printable(text)}'"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Collection[object], limit: int = 8) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(quoted, islice(names, limit))) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Offer the closest of `choices` to a misspelt name, or else list them."""
    names = [choice for choice in dict.fromkeys(choices) if choice]
    close = get_close_matches(name, names, n=1)
    return f"Did you mean {quoted(close[0])}?" if close else f"Choose from {listing(names, 12)}."


def respelling(absent: Iterable[str], present: Iterable[str]) -> str:
    """Say how names that were not found are there in another spelling, or else nothing."""
    names = list(islice(filter(None, absent), 20))
    known = list(dict.fromkeys(filter(None, present)))
    for respell, cause in _RESPELLINGS:
        spellings = {respell(name): name for name in known}
        for name in names:
            other = spellings.get(respell(name), name)
            # Two numbers may fall on one day of the year by chance.
            if other != name and not (respell is _as_date and (name + other).isdecimal()):
                return f"{quoted(name)} is there as {quoted(other)}. {cause} Spell them alike."
    return ""


def near_match(absent: Iterable[str], present: Iterable[str]) -> str:
    """The same, or else which longer names they are part of."""
    names = list(islice(filter(None, absent), 20))
    known = list(dict.fromkeys(filter(None, present)))
    if hint := respelling(names, known):
        return hint
    for name in names:
        part = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        longer = [other for other in known if other != name and part.search(other)]
        if longer and re.search(r"[^\W\d]", name):
            return f"{quoted(name)} is part of {listing(longer[::-1], 3)}. Use the full name."
    return ""


def _as_number(name: str) -> str:
    try:
        return f"{float(name):.2e}" if "E" in name else repr(float(name))
    except ValueError:
        return name


def _as_date(name: str) -> str:
    if len(name) == 5 and name.isdecimal() and name[0] in "34":  # The day's number, of our time.
        name = str(date(1899, 12, 30) + timedelta(int(name)))
    found = _DATE_OR_GENE.fullmatch(name.upper())
    if found is None:
        return name
    month = found["gene"] or found["month"] or _MONTHS[(int(found["iso_month"]) - 1) % 12]
    return f"{month} {int(found['number'] or found['day'] or found['iso_day'])}"


_RESPELLINGS: list[tuple[Callable[[str], str], str]] = [
    (str.casefold, "The letter case differs."),
    (_as_number, "A spreadsheet turns such names into numbers, and drops leading zeros."),
    (_as_date, "A spreadsheet turns such names into dates."),
    (
        lambda name: re.sub(r"^X(?=[\d._])", "", re.sub(r"[^\w.]", ".", name)),
        "R changes names in this way unless it reads with check.names = FALSE.",
    ),
    (
        lambda name: re.sub(r"^([A-Za-z]\w*\d)\.\d+$", r"\1", name),
        "The version after the dot differs.",
    ),
    (lambda name: re.sub(r"[\W_]", "", name.casefold()) or name, "The punctuation differs."),
]
