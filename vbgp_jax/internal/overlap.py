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
# A seal opens if this share of its bits agree, which chance gives once in 100 million times.
_SEAL_BITS, _AGREEING, _LARGEST_SCORE = 128, 0.75, 3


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
    def of(cls, values: np.ndarray, ids: list[str]) -> Self:
        return cls.of_hashes(
            _hash_values(values[_are_telling(values)]), np.append(*_hash_names(values, ids))
        )

    @classmethod
    def of_hashes(cls, of_values: np.ndarray, of_names: np.ndarray) -> Self:
        bits = np.zeros(8 * math.ceil(len(of_names) / -math.log1p(-_PASSING) / 8), bool)
        bits[of_names % np.uint64(len(bits) or 1)] = True
        return cls(np.unique(of_values.astype("<u4")), np.packbits(bits))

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


class Marks(NamedTuple):
    """What a few samples leave behind that must be known again one by one.

    Attributes
    ----------
    digests : array of uint32
        Of their values as they were read, sorted.
    seals : (samples with an ID, bytes) of uint8
        A rough sketch of each one's standardised values, under a key that its ID gives. Only the
        right ID with nearly the right values opens it, so rounding does not hide a sample.
    is_guessable : bool
        Whether the values are so few that trying them all, or an ID alone, could match.
    """

    digests: Annotated[np.ndarray, "d"]
    seals: Annotated[np.ndarray, "nb"]
    is_guessable: bool

    @classmethod
    def of(cls, values: np.ndarray, scores: np.ndarray, ids: list[str], rows: np.ndarray) -> Self:
        """Of those `rows` of a cohort."""
        seals = np.packbits(_seals(scores, ids)[rows if ids else []], axis=1)
        is_open = not _are_telling(values)[rows].all() or (
            len(seals) > 0 and scores.shape[1] < _SEAL_BITS
        )
        return cls(np.unique(_hash_values(values[rows]).astype("<u4")), seals, bool(is_open))

    def find(self, values: np.ndarray, scores: np.ndarray, ids: list[str]) -> np.ndarray:
        is_found = np.isin(_hash_values(values).astype("<u4"), self.digests)
        if ids:
            agreeing = _seals(scores, ids)[:, None] == np.unpackbits(self.seals, axis=1)
            is_found |= (agreeing.mean(axis=2) >= _AGREEING).any(axis=1)
        return is_found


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


def _are_telling(values: np.ndarray) -> np.ndarray:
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
    names = [name.encode(errors="replace") for name in ids]
    return _hash(names), _hash(map(bytes.__add__, names, _as_bytes(values)))


def _seals(scores: np.ndarray, ids: list[str]) -> np.ndarray:
    """For each ID, its own bits, flipped where the sample lies beyond one of some fixed planes."""

    def bits(key: str, n_rows: int) -> np.ndarray:
        stream = hashlib.shake_128(key.encode(errors="replace")).digest(n_rows * _SEAL_BITS // 8)
        return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(n_rows, _SEAL_BITS)

    some = _some(scores)[: len(ids)].clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    keys = np.array([bits(name, 1) for name in ids], bool).reshape(-1, _SEAL_BITS)
    return keys ^ (some @ (bits("", some.shape[1]) - 0.5) > 0)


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
