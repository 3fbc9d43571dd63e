"""What the commands print. Results go to standard output, and all else to standard error."""

import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable
from typing import Any, TextIO

from vbgp_jax._messages import printable

_WIDEST = 100


def say(message: str) -> None:
    """One line on standard error."""
    _write(" ".join(message.splitlines()), sys.stderr)


def read_aloud(reader: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a reader, and say each of its notes once: as a warning, if it warned of it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data = reader(*args, **options)
    warned = [str(warning.message) for warning in caught]
    for note in dict.fromkeys([*data.notes, *warned]):
        say(f"{'Warning' if note in warned else 'Note'}: {note}")
    return data


def show(text: str = "") -> None:
    """Text on standard output, as it is."""
    _write(text, sys.stdout)


def show_paragraph(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    show(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False))


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    text = "\n".join(map(printable, text.split("\n")))
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
