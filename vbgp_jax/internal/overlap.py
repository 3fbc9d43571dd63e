"""Knowing training samples again, from too little to tell anyone's values or to confirm an ID."""

import hashlib
import math
from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy.stats import binom, rankdata

from vbgp_jax.internal.typicality import moments

# A sample has a digest only if another would have its values less often than this. Hundreds of
# plausible samples then share its 32 bits, so trying them all does not reveal it.
_LARGEST_CHANCE = 1e-12
_COMMON_SHARE, _MOST_FEATURES = 0.1, 300
# The share of all possible names that pass the sieve, and of new cohorts that it wrongly suspects.
_PASSING, _FALSE_ALARMS = 0.25, 1e-5


class Traces(NamedTuple):
    """What training samples leave behind.

    Attributes
    ----------
    digests : array of uint32
        Of the samples' values, sorted.
    sieve : array of uint8
        A Bloom filter of their IDs, alone and joined to their values. It is too full to say much
        about one name, but a cohort that shares samples passes it too often.
    """

    digests: Annotated[np.ndarray, "d"]
    sieve: Annotated[np.ndarray, "s"]

    @classmethod
    def of(cls, values: np.ndarray, ids: list[str], *, of_all: bool = False) -> Self:
        """Unless they are `of_all`, only the samples that `are_telling` have digests."""
        if not len(values):
            return cls(np.empty(0, "<u4"), np.empty(0, np.uint8))
        digested = values if of_all else values[are_telling(values)]
        return cls.of_hashes(_hash_values(digested), np.append(*_hash_names(values, ids)))

    @classmethod
    def of_hashes(cls, of_values: np.ndarray, of_names: np.ndarray) -> Self:
        bits = np.zeros(8 * math.ceil(len(of_names) / -math.log1p(-_PASSING) / 8), bool)
        bits[of_names % np.uint64(len(bits) or 1)] = True
        return cls(np.unique(of_values.astype("<u4")), np.packbits(bits))

    def may_name(self, ids: list[str]) -> np.ndarray:
        """True for every ID that it was given, and for about a quarter of all others."""
        bits = np.unpackbits(self.sieve).astype(bool)
        if not len(bits):
            return np.zeros(len(ids), bool)
        return bits[_hash(map(_encoded, ids)) % np.uint64(len(bits))]

    def find(self, values: np.ndarray, ids: list[str]) -> "Overlap":
        is_copy = np.isin(_hash_values(values).astype("<u4"), self.digests)
        nobody = Suspects(np.zeros_like(is_copy), 0)
        if not (ids and self.sieve.size):
            return Overlap(is_copy, nobody, nobody)
        bits = np.unpackbits(self.sieve).astype(bool)
        by_id, by_both = (bits[own % np.uint64(len(bits))] for own in _hash_names(values, ids))
        # A namesake passes with its ID, so only chance lets it pass with its values too.
        copies = _suspects(by_both, by_id & ~is_copy, bits.mean())
        return Overlap(is_copy, copies, _suspects(by_id, ~is_copy & ~copies.passed, bits.mean()))


class Suspects(NamedTuple):
    """The samples that `passed` the sieve, of which about `n_real` did not do so by chance."""

    passed: np.ndarray
    n_real: int


class Overlap(NamedTuple):
    """Known by their values alone, by their IDs and values together, and by their IDs alone."""

    is_copy: np.ndarray
    named_copies: Suspects
    namesakes: Suspects


def _suspects(passes: np.ndarray, is_tried: np.ndarray, chance: float) -> Suspects:
    """None, unless more pass than chance explains."""
    passed = passes & is_tried
    if binom.sf(passed.sum() - 1, is_tried.sum(), chance) >= _FALSE_ALARMS:
        return Suspects(np.zeros_like(passed), 0)
    return Suspects(passed, round((passed.sum() - chance * is_tried.sum()) / (1 - chance)))


def are_telling(values: np.ndarray) -> np.ndarray:
    """A value tells as much as its feature's steps are fine. A common one, like 0, does not."""
    some = _some(values)
    ordered = np.sort(some, axis=0)
    with np.errstate(all="ignore"):
        steps = np.diff(ordered, axis=0)
        finest = np.min(steps, axis=0, where=steps > 0, initial=np.inf)
        chances = np.fmin(finest / moments(some)[1], 1)
    n_alike = rankdata(some, "max", axis=0) - rankdata(some, "min", axis=0)
    is_common = n_alike > _COMMON_SHARE * len(some)
    return (
        np.prod(np.where(is_common, 1, np.maximum(chances, n_alike / len(some))), axis=1)
        < _LARGEST_CHANCE
    )


def _hash_names(values: np.ndarray, ids: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Of the IDs alone, and of each with its sample's values. Both are empty without `ids`."""
    names = list(map(_encoded, ids))
    return _hash(names), _hash(map(bytes.__add__, names, _as_bytes(values)))


def _encoded(name: str) -> bytes:
    return name.encode(errors="replace")


def _hash_values(values: np.ndarray) -> np.ndarray:
    return _hash(_as_bytes(values))


def _as_bytes(values: np.ndarray) -> list[bytes]:
    """In single precision, so that the last bits of a logarithm do not matter."""
    with np.errstate(over="ignore"):
        return [row.tobytes() for row in _some(values).astype("<f4") + 0]


def _some(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values[:, :: 1 + values.shape[1] // _MOST_FEATURES])


def _hash(contents: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(own).digest()[:8] for own in contents), "<u8")
