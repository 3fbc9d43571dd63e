"""Numbers and names as people read them."""

import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

_ABSENT = "–"


def percent(share: float, digits: int = 1) -> str:
    return _ABSENT if math.isnan(share) else f"{share:.{digits}%}"


def decimal(value: float, digits: int = 3) -> str:
    return _ABSENT if math.isnan(value) else f"{value:.{digits}f}"


def p_value(p: float) -> str:
    """Two significant digits, and more where those would hide that p is above 0.05."""
    return _ABSENT if math.isnan(p) else f"{p:.{4 if 0.05 < p < 0.0505 else 2}g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[Any]) -> str:
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last


def label(name: Any, width: int, lines: int = 1) -> str:
    """A name cut to fit a plot. The middle goes, since names tend to differ at their ends."""
    # Control characters cannot be written in SVG.
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    keep = width * lines // 2
    short = text
    while len(wrapped := textwrap.wrap(short, width)) > lines:
        keep -= 1
        short = f"{text[:keep]}…{text[-keep:]}"
    return "\n".join(wrapped)


def model_labels(names: list[str], width: int, lines: int) -> list[str]:
    """Labels for names that, like those of `grid`, may be long and mostly alike."""
    if len(names) > 1 and max(map(len, names)) > width:
        parts = [re.split(r"(?<=\()|(?<=, )", name) for name in names]
        shared = set.intersection(*map(set, parts))
        names = [
            re.sub("…+", "…", "".join("…" if part in shared else part for part in own))
            for own in parts
        ]
    return [label(name, width, lines) for name in names]
