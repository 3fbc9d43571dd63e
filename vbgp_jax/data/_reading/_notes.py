"""What reading tells the user."""

import copy
import warnings
from collections.abc import Collection
from typing import Self

from vbgp_jax.internal.messages import count, listing


class SamplesLeftOutWarning(UserWarning):
    """Reading left out samples that the caller did not ask it to leave out."""


class Notes:
    """All that reading left out or changed, in the order in which it happened."""

    def __init__(self) -> None:
        self._notes: dict[str, type[UserWarning] | None] = {}
        self._prefix = ""

    def about(self, block: str) -> Self:
        """The same notes, for adding those of one block."""
        view = copy.copy(self)
        view._prefix = block and f"Block {block}: "
        return view

    def add(self, note: str, warning: type[UserWarning] | None = None) -> None:
        self._notes[self._prefix + note] = warning

    def extend(self, others: Self) -> None:
        for note, warning in others._notes.items():
            self.add(note, warning)

    def warn(self, note: str) -> None:
        """Note a guess, or something that was read as it stands but may well be a mistake."""
        self.add(note, UserWarning)

    def left_out(
        self, noun: str, why: str, names: Collection[str], warning: type[UserWarning] | None = None
    ) -> None:
        if names:
            self.add(f"Left out {count(len(names), noun)} {why}: {listing(names)}.", warning)

    def publish(self) -> tuple[str, ...]:
        """Warn the reader's caller of lost samples and doubts, and return every note."""
        for note, warning in self._notes.items():
            if warning is not None:
                warnings.warn(note, warning, stacklevel=3)
        return tuple(self._notes)
