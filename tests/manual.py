"""Reading the examples of the README and the manual, and holding their output to the real one."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(page for page in ROOT.glob("docs/**/*.md") if "generated" not in page.parts),
]
_NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?"


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(script):
    """The arguments of each `vbgp` in a shell script."""
    lines = re.split(r"\n|&&", script.replace("\\\n", " "))
    words = (shlex.split(line, comments=True) for line in lines)
    return [own[1:] for own in words if own[:1] == ["vbgp"]]


def assert_shown(shown, printed, *, tolerance):
    """`shown` is an excerpt of `printed`, but for line breaks and small differences in numbers."""
    rest = " ".join(printed.split())
    for part in re.split(r"^\.\.\.$", shown, flags=re.MULTILINE):
        part = " ".join(part.split())
        found = re.search(f"({_NUMBER})".join(map(re.escape, re.split(_NUMBER, part))), rest)
        assert found, f"This is not in the output:\n{part}\n\nThe output is:\n{printed}"
        for stated, real in zip(re.findall(_NUMBER, part), found.groups(), strict=True):
            last_digit = 10.0 ** -len(stated.partition(".")[2])
            assert float(real) == pytest.approx(float(stated), tolerance, 1.5 * last_digit), printed
        rest = rest[found.end() :]
