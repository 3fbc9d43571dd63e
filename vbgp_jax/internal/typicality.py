"""Whether a sample is like the training samples, judged by their principal components.

A sample is unlike them if it lies too far away, or if too little of it lies along the components.
The second notices values in the wrong order even where all features have the same range.
"""

from typing import NamedTuple, Self

import numpy as np

_MOST_FEATURES, _MOST_COMPONENTS = 1000, 10
_N_FOLDS, _FEWEST_SAMPLES = 5, 10
# Each of the two limits is passed by about 1.5% of ordinary samples.
_N_DEVIATIONS = 2.2
_SOFTENING, _LARGEST_DEVIATE, _TINY = 0.2, 10, 1e-9


class Typicality(NamedTuple):
    """For evenly spaced features.

    Attributes
    ----------
    centre, scale : (P,)
    axes, variances : (components, P), (components + 1,)
        The last variance is that of every other direction.
    limits : (2,)
        Of the two `measures`.
    """

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, groups: np.ndarray | None) -> Self | None:
        """The limits come from held-out samples. None if there are too few for that."""
        units = np.arange(len(values)) if groups is None else groups
        if len(np.unique(units)) < _FEWEST_SAMPLES:
            units = np.arange(len(values))
        if len(values) < _FEWEST_SAMPLES:
            return None
        folds = np.unique(units, return_inverse=True)[1] % _N_FOLDS
        some = np.ascontiguousarray(_spaced(values))
        n_axes = min(_MOST_COMPONENTS, len(np.unique(units)) // 4, some.shape[1] // 2)
        held_out = np.vstack(
            [cls._fit(some[folds != f], n_axes)._measures(some[folds == f]) for f in set(folds)]
        )
        middle = np.median(held_out, axis=0)
        # The upper half alone, since very typical samples say nothing about the strange ones.
        spread = np.sqrt(2 * np.mean(np.maximum(held_out - middle, 0) ** 2, axis=0))
        reach = _N_DEVIATIONS * (1 + 2 / len(values)) * spread + _TINY
        return cls._fit(some, n_axes)._replace(limits=middle + reach)

    def is_unlike(self, values: np.ndarray) -> np.ndarray:
        return np.any(self._measures(_spaced(values)) > self.limits, axis=1)

    @classmethod
    def _fit(cls, values: np.ndarray, n_axes: int) -> Self:
        centre, sd = moments(values)
        softening = _SOFTENING * np.median(sd[sd > 0]) if sd.any() else 0
        scale = np.where(sd > 0, sd + softening, np.inf)
        scaled = _scaled(values, centre, scale)
        is_wide = scaled.shape[1] > len(scaled)
        squares, vectors = np.linalg.eigh(scaled @ scaled.T if is_wide else scaled.T @ scaled)
        squares, vectors = np.maximum(squares[::-1], _TINY), vectors[:, ::-1][:, :n_axes].T
        axes = vectors @ scaled / np.sqrt(squares[:n_axes, None]) if is_wide else vectors
        rest = squares[n_axes:].sum() / (scaled.shape[1] - n_axes)
        return cls(
            centre, scale, axes, np.append(squares[:n_axes], rest) / len(values), np.zeros(2)
        )

    def _measures(self, values: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance, and the share of a sample that is off the axes, as logs."""
        scaled = _scaled(values, self.centre, self.scale)
        along = (scaled @ self.axes.T) ** 2
        off = np.maximum(np.sum(scaled**2, axis=1) - along.sum(axis=1), _TINY)
        distance = np.column_stack([along, off]) @ (1 / self.variances)
        return np.log(np.column_stack([1 + distance, (1 + off) / (1 + along.sum(axis=1))]))


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, of the values that are known. Else both are 0."""
    # From a value of its own, a constant column's deviations are exactly 0.
    with np.errstate(all="ignore"):
        origin = np.nan_to_num(np.fmax.reduce(values, axis=0), posinf=0, neginf=0)
        shifted = values - origin
        is_gap = ~np.isfinite(shifted)
        shifted[is_gap] = 0
        unit = np.maximum(-shifted.min(axis=0), np.finfo(float).tiny)  # so that no square overflows
        shifted /= unit
    counts = np.maximum(len(values) - np.count_nonzero(is_gap, axis=0), 1)
    mean = shifted.sum(axis=0) / counts
    variance = np.einsum("ij,ij->j", shifted, shifted) / counts - mean**2
    return origin + unit * mean, unit * np.sqrt(np.maximum(variance, 0))


def _spaced(values: np.ndarray) -> np.ndarray:
    return values[:, :: -(-values.shape[1] // _MOST_FEATURES)]


def _scaled(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        scaled = ((values - centre) / scale).clip(-_LARGEST_DEVIATE, _LARGEST_DEVIATE)
    return np.where(np.isnan(scaled), 0, scaled)
