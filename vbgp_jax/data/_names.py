"""Remembering the names of rows and columns that were no samples, without keeping anyone's ID."""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby

_WORD = re.compile(r"[^\W\d_]+")
_FEWEST_ALIKE = 3


def stem(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def shape(name: str) -> str:
    return stem(_WORD.sub("a", name))


def disguises(names: Sequence[str], ids: Sequence[str]) -> list[str | None]:
    """For each of the `names`, which lay among the samples with these `ids`.

    A second column for each sample becomes its `outline`. Any other name becomes its `fingerprint`,
    or None if it is built as the IDs are, and so is probably a sample's.
    """
    counts = Counter(word for name in names for word in set(_WORD.findall(name)))
    words = {word for word, n in counts.items() if n >= max(len(ids) / 2, _FEWEST_ALIKE)}
    words -= {word for name in ids for word in _WORD.findall(name)}
    n_stems = Counter(map(shape, set(map(stem, ids))))

    def disguise(name: str) -> str | None:
        if words.intersection(_WORD.findall(name)):
            return outline(name, words)
        return fingerprint(name) if n_stems[shape(name)] < _FEWEST_ALIKE else None

    return list(map(disguise, names))


def is_among(name: str, disguises: Collection[str]) -> bool:
    """A file of format 2 has the stems themselves."""
    words = {word for own in disguises if "*" in own for word in _WORD.findall(own)}
    return not {fingerprint(name), outline(name, words), stem(name)}.isdisjoint(disguises)


def outline(name: str, words: Collection[str]) -> str:
    """Such as "* Detection Pval" for "case_12 Detection Pval"."""
    parts = (part if part in words else "*" for part in re.findall(rf"{_WORD.pattern}|\d+", name))
    return " ".join(part for part, _ in groupby(parts))


def fingerprint(name: str) -> str:
    """Its shape and one byte, so that one in 256 names of that shape has the same."""
    return f"{shape(name)}#{zlib.crc32(stem(name).encode(errors='replace')) % 256}"
