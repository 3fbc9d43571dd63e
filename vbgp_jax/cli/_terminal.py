"""What the commands print. Results go to standard output, and all else to standard error."""

import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import TextIO

_WIDEST = 100


def say(message: str) -> None:
    """One line on standard error."""
    _write(" ".join(message.splitlines()), sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}")


def show(text: str = "") -> None:
    """Text on standard output, as it is."""
    _write(text, sys.stdout)


def show_paragraph(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    show(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False))


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
