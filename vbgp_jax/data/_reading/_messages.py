"""What reading tells the user."""

import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice


class SamplesLeftOutWarning(UserWarning):
    """Reading left out samples that the caller did not ask it to leave out."""


class Notes:
    """All that reading left out or changed, in the order in which it happened."""

    def __init__(self) -> None:
        self._notes: list[str] = []
        self._warnings: list[UserWarning] = []

    def add(self, note: str) -> None:
        self._notes.append(note)

    def warn(self, note: str) -> None:
        """Note something that was read as it stands, but may well be a mistake."""
        self.add(note)
        self._warnings.append(UserWarning(note))

    def left_out(self, noun: str, why: str, names: Collection[str], *, warn: bool = False) -> None:
        if names:
            self.add(f"Left out {count(len(names), noun)} {why}: {listing(names)}.")
            if warn:
                self._warnings.append(SamplesLeftOutWarning(self._notes[-1]))

    def publish(self) -> tuple[str, ...]:
        """Warn the reader's caller of lost samples and doubts, and return every note."""
        for warning in self._warnings:
            warnings.warn(warning, stacklevel=3)
        return tuple(self._notes)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listing(names: Collection[str], limit: int = 8) -> str:
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(quoted, islice(names, limit))) + rest


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Offer the closest of `choices` to a misspelt name, or else list them."""
    names = [choice for choice in dict.fromkeys(choices) if choice]
    close = get_close_matches(name, names, n=1)
    return f"Did you mean {quoted(close[0])}?" if close else f"Choose from {listing(names, 12)}."
