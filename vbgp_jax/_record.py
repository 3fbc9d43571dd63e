"""What a model remembers of its training samples, without their values or their IDs."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from vbgp_jax._typicality import Typicality, moments
from vbgp_jax._versions import versions

# If more of the training samples are copies of one another, equal values mean nothing.
_MOST_COPIES = 0.1


class TrainingRecord(NamedTuple):
    """Of the values that a classifier's score is made from, after any preparation.

    Attributes
    ----------
    class_sizes : (classes,)
    class_means, spread : (classes, P), (P,)
    value_digests, id_digests : arrays of uint64
        Sorted, and enough to know a sample again.
    sources : dict
        The SHA-256 of each training file, by name.
    positive : int or None
        The class that the user named.
    """

    class_sizes: np.ndarray
    class_means: np.ndarray
    spread: np.ndarray
    typicality: Typicality | None
    value_digests: np.ndarray
    id_digests: np.ndarray
    versions: dict[str, str]
    sources: dict[str, str]
    positive: int | None

    @classmethod
    def of(
        cls, values: np.ndarray, labels: np.ndarray, ids: Iterable[str], groups: np.ndarray | None
    ) -> Self:
        """`labels` are class numbers, all of which occur."""
        sizes, digests = np.bincount(labels), np.unique(_value_digests(values))
        return cls(
            sizes,
            np.array([moments(values[labels == label])[0] for label in range(len(sizes))]),
            moments(values)[1],
            Typicality.of(values, groups) if values.size else None,
            digests if len(digests) >= (1 - _MOST_COPIES) * len(values) else digests[:0],
            np.unique(_id_digests(ids)),
            versions(),
            sources={},
            positive=None,
        )

    @property
    def means(self) -> np.ndarray:
        return self.class_sizes / self.class_sizes.sum() @ self.class_means

    def knows_values(self, values: np.ndarray) -> np.ndarray:
        return np.isin(_value_digests(values), self.value_digests)

    def knows_ids(self, ids: Iterable[str]) -> np.ndarray:
        return np.isin(_id_digests(ids), self.id_digests)


def sample_ids(X: Any) -> list[str]:
    """Empty unless the samples have names. Numbers are mostly those of the rows."""
    if not isinstance(X, pd.DataFrame) or pd.api.types.is_numeric_dtype(X.index):
        return []
    return list(map(str, X.index))


def _value_digests(values: np.ndarray) -> np.ndarray:
    """In single precision, so that the last bits of a logarithm do not matter."""
    with np.errstate(over="ignore"):
        return _digests(row.tobytes() for row in np.nan_to_num(values).astype("<f4") + 0)


def _id_digests(ids: Iterable[str]) -> np.ndarray:
    return _digests(name.encode(errors="replace") for name in ids)


def _digests(contents: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(own).digest()[:8] for own in contents), "<u8")
