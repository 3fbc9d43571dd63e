"""What the commands print. Results go to standard output, and all else to standard error."""

import functools
import logging
import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from vbgp_jax.internal.messages import logger, printable

_WIDEST = 100
# The readers name their arguments as Python does, as in "the `samples_sheet` option".
_ARGUMENT = re.compile(r"`([a-z_]+)`(?=(,? (and )?`[a-z_]+`)* option)")

# One line on standard error. --quiet leaves only the second kind.
say, complain = logger.info, logger.warning


def warn(message: object) -> None:
    complain(f"Warning: {message}")


def is_quiet() -> bool:
    return not logger.isEnabledFor(logging.INFO)


@contextmanager
def speaking() -> Iterator[None]:
    """Print the package's notes, and each of Python's warnings once."""
    handler, level, warn_once = _Lines(), logger.level, functools.cache(warn)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = True


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = " ".join(record.getMessage().splitlines())
        _write(_ARGUMENT.sub(lambda found: "--" + found[1].replace("_", "-"), line), sys.stderr)


def read_aloud(reader: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Call a reader, and say each of its notes once: as a warning, if it warned of it."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        data = reader(*args, **options)
    warned = [str(warning.message) for warning in caught]
    for note in dict.fromkeys([*data.notes, *warned]):
        warn(note) if note in warned else say(f"Note: {note}")
    return data


def show(text: str = "") -> None:
    """Text on standard output, as it is."""
    _write(text, sys.stdout)


def show_paragraph(text: str, *, hanging: bool = False) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    breaks: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    show(textwrap.fill(text, width, subsequent_indent="    " * hanging, **breaks))


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    text = "\n".join(map(printable, text.split("\n")))
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
