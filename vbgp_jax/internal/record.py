"""What a model remembers of its training samples, without their values or their IDs."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from vbgp_jax.internal.groups import typical_size
from vbgp_jax.internal.typicality import Typicality, moments
from vbgp_jax.internal.versions import versions

# A sample is known by its values alone only if another would have them less often than this.
_LARGEST_CHANCE = 1e-8
_COMMON_SHARE, _MOST_FEATURES = 0.1, 300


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
        The class that the user stated.
    replicates : float
        The `typical_size` of the groups.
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
    replicates: float = 1.0

    @classmethod
    def of(
        cls, values: np.ndarray, labels: np.ndarray, ids: list[str], groups: np.ndarray | None
    ) -> Self:
        """`labels` are class numbers, all of which occur."""
        sizes, unnamed = np.bincount(labels), _value_digests(values[_are_telling(values)], [])
        return cls(
            sizes,
            np.array([moments(values[labels == label])[0] for label in range(len(sizes))]),
            moments(values)[1],
            Typicality.of(values, groups) if values.size else None,
            np.union1d(unnamed, _value_digests(values, ids) if ids else unnamed),
            np.unique(_id_digests(ids)),
            versions(),
            sources={},
            positive=None,
            replicates=typical_size(groups),
        )

    @property
    def means(self) -> np.ndarray:
        return self.class_sizes / self.class_sizes.sum() @ self.class_means

    def knows_values(self, values: np.ndarray, ids: list[str]) -> np.ndarray:
        """Values that many samples could have count only together with their ID."""
        digests = _value_digests(values, []), *([_value_digests(values, ids)] if ids else [])
        return np.asarray(np.isin(digests, self.value_digests).any(axis=0))

    def knows_ids(self, ids: Iterable[str]) -> np.ndarray:
        return np.isin(_id_digests(ids), self.id_digests)


def sample_ids(X: Any, rows: Any = slice(None)) -> list[str]:
    """Empty unless the samples have names. Numbers are mostly those of the rows."""
    if not isinstance(X, pd.DataFrame) or pd.api.types.is_numeric_dtype(X.index):
        return []
    return list(map(str, X.index[rows]))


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


def _value_digests(values: np.ndarray, ids: list[str]) -> np.ndarray:
    """In single precision, so that the last bits of a logarithm do not matter."""
    with np.errstate(over="ignore"):
        rows = _some(values).astype("<f4") + 0
    names = (name.encode(errors="replace") for name in ids or [""] * len(rows))
    return _digests(name + row.tobytes() for name, row in zip(names, rows, strict=True))


def _some(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values[:, :: 1 + values.shape[1] // _MOST_FEATURES])


def _id_digests(ids: Iterable[str]) -> np.ndarray:
    return _digests(name.encode(errors="replace") for name in ids)


def _digests(contents: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(own).digest()[:8] for own in contents), "<u8")
