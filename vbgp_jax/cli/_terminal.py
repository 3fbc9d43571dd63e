"""What the commands print. Results go to standard output, and all else to standard error."""

import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable
from typing import Any, TextIO

from vbgp_jax.internal.messages import printable

_WIDEST = 100

_TRANSFORM = "If the values are raw intensities or counts, use --transform auto."
# The library's advice names Python's settings. Each pattern has what flags can do in its place.
_ADVICE = {
    r"Expectation propagation still moved .*": (
        f"The fit did not converge, so its probabilities are approximate. {_TRANSFORM} Otherwise "
        "keep fewer features with --top, or use another model."
    ),
    r"; see history_\. (Raise jitter|If X holds raw).*": (
        f". {_TRANSFORM} Otherwise use another model, such as spike-slab."
    ),
    r"If the values are raw intensities or counts, take logarithms\.": _TRANSFORM,
    r"with device='cpu'": "with --device cpu",
    r"X holds the extreme value": "The data hold the extreme value",
    r"use the missing or ceiling option of Preparation": (
        "give it to --missing if it stands for no value"
    ),
    r"Use method='auto', or keep them.*": "Use --transform auto.",
    r"fit with no transform": "use --transform none",
    r"the floor option, such as a floor of 20": "--floor, such as --floor 20",
    r"the (floor|ceiling|missing|detected) option": r"--\1",
    r"([Uu]se|with|leave out) the (log2|log-share|log-cpm|tmm|clr) transform": r"\1 --transform \2",
    r"Block '.*--(transform|floor|ceiling|detected).*": (
        r"\g<0> For one block, write the setting after its file, as in NAME=FILE:log2,floor=20."
    ),
}


def in_flags(message: object) -> str:
    """A warning or an error of the library's, with advice that the command line can follow."""
    text = str(message)
    for pattern, replacement in _ADVICE.items():
        text = re.sub(pattern, replacement, text)
    return text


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


def show_paragraph(text: str, *, hanging: bool = False) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST)
    breaks: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    show(textwrap.fill(text, width, subsequent_indent="    " * hanging, **breaks))


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    text = "\n".join(map(printable, text.split("\n")))
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
