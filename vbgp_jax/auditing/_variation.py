"""How the measurements vary: their main axes, and the share that a trait of the samples explains.

Traits are bases, as in `_association`. For a number or a time, "within classes" means beyond a
trend in its standings.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg, sparse, stats
from scipy.sparse.linalg import eigsh

from vbgp_jax.auditing._association import level_basis
from vbgp_jax.auditing._scale import ScaledBlock

_N_COMPONENTS = 2
# Beyond this many samples, iterating is much faster than reducing the whole matrix.
_MOST_FOR_DIRECT = 1000
_CELLS_AT_ONCE = 2_000_000
_NEGLIGIBLE = 1e-9


class Variation:
    """The centred measurements' inner products. Blocks have equal shares of a total of 1."""

    def __init__(self, blocks: list[ScaledBlock], contrasts: np.ndarray) -> None:
        self._tables = [block.values for block in blocks if block.kept.size]
        self.gram = np.zeros((len(contrasts), len(contrasts)))
        for values in self._tables:
            weight = len(self._tables) * sum(np.vdot(part, part) for part in _centred(values))
            for part in _centred(values):
                part /= np.sqrt(weight or 1)
                self.gram += part @ part.T
        self._contrasts = contrasts
        self._of_label = self._captured(self._contrasts)
        self._n_within = len(contrasts) - 1 - contrasts.shape[1]

    def components(self, ids: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
        """The samples' scores on the first principal components, and those components' shares."""
        n = len(ids)
        if n > _MOST_FOR_DIRECT and self._tables:
            start = np.random.default_rng(0).normal(size=n)
            shares, axes = eigsh(self.gram, _N_COMPONENTS, v0=start)
        else:
            largest = max(n - _N_COMPONENTS, 0), n - 1
            shares, axes = linalg.eigh(self.gram, subset_by_index=largest)
        is_real = shares > _NEGLIGIBLE
        shares, axes = shares[is_real][::-1], axes[:, is_real][:, ::-1]
        signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(shares))])
        names = [f"PC{number + 1}" for number in range(len(shares))]
        return pd.DataFrame(axes * signs * np.sqrt(shares * (n - 1)), ids, names), shares

    def share(self, basis: sparse.csr_array) -> float:
        """The adjusted R-squared of a trait, and at least 0."""
        n, n_directions = basis.shape
        return _adjusted(self._captured(basis), n_directions - 1, n - 1)

    def share_in_class(self, basis: sparse.csr_array) -> float:
        """The same of the variance that the label leaves. NaN if the trait adds nothing to it."""
        share, n_added = self._added(basis)
        return _adjusted(share, n_added, self._n_within)

    def overall_p_value(self, basis: sparse.csr_array) -> float:
        """Of the trait's moving the measurements within classes. NaN if nothing can tell."""
        share, n_added = self._added(basis)
        if not 0 < n_added < self._n_within - 1:
            return np.nan
        # Under the null a share is beta-distributed, and more narrowly in more dimensions.
        a, b = self._dimension_in_class * np.array([n_added, self._n_within - n_added]) / 2
        return float(stats.beta.sf(share, a, b))

    def any_feature_p_value(self, basis: sparse.csr_array) -> float:
        """The same of its moving even one feature, which is all that a sparse model needs."""
        beyond, (_, n_added) = self._label_beyond(basis), self._added(basis)
        if not 0 < n_added < self._n_within - 1:
            return np.nan
        largest, n_features = 0.0, 0
        for part in (part for values in self._tables for part in _centred(values)):
            total, of_label = _squares(part), _squares(self._contrasts.T @ part)
            added = _squares(basis.T @ part) + _squares(beyond.T @ part) - of_label
            within = np.maximum(total - of_label, _NEGLIGIBLE * total + np.finfo(float).tiny)
            largest, n_features = max(largest, (added / within).max()), n_features + len(total)
        chance = stats.beta.sf(largest, n_added / 2, (self._n_within - n_added) / 2)
        return float(min(n_features * chance, 1)) if n_features else 1.0

    @cached_property
    def _dimension_in_class(self) -> float:
        rest = self.gram - self._contrasts @ (self._contrasts.T @ self.gram)
        rest -= (rest @ self._contrasts) @ self._contrasts.T
        return _dimension(rest, self._n_within)

    def _captured(self, basis: np.ndarray | sparse.csr_array) -> float:
        return float(np.trace(basis.T @ (basis.T @ self.gram).T))

    def _label_beyond(self, basis: sparse.csr_array) -> np.ndarray:
        """A basis of what the label adds to the trait. It is small, however many the levels."""
        rest = self._contrasts - basis @ (basis.T @ self._contrasts)
        directions, sizes, _ = np.linalg.svd(rest, full_matrices=False)
        return directions[:, sizes**2 > _NEGLIGIBLE]

    def _added(self, basis: sparse.csr_array) -> tuple[float, int]:
        """The trait's plain share of what the label leaves, and its degrees of freedom there."""
        beyond = self._label_beyond(basis)
        n_added = basis.shape[1] - 1 + beyond.shape[1] - self._contrasts.shape[1]
        added = self._captured(basis) + self._captured(beyond) - self._of_label
        return added / max(1 - self._of_label, _NEGLIGIBLE), n_added


def effective_dimension(points: np.ndarray, labels: np.ndarray) -> float:
    """How many independent features would make classmates' distances vary as much as they do."""
    classes = level_basis(labels)
    residuals = points - classes @ (classes.T @ points)
    thin = residuals if len(points) < points.shape[1] else residuals.T
    return _dimension(thin @ thin.T, len(points) - classes.shape[1])


def _dimension(scatter: np.ndarray, n_free: int) -> float:
    """tr(S)^2 / tr(S^2) for the covariance S, from an unbiased estimate of the latter."""
    squared_trace = np.trace(scatter) ** 2
    if n_free < 2 or not squared_trace:
        return 1.0
    excess = max(np.vdot(scatter, scatter) / squared_trace - 1 / n_free, _NEGLIGIBLE)
    return max((n_free - 1) * (n_free + 2) / n_free**2 / excess, 1.0)


def _adjusted(share: float, n_used: int, n_free: int) -> float:
    if not 0 < n_used < n_free:
        return np.nan
    return float(np.clip(1 - (1 - share) * n_free / (n_free - n_used), 0, 1))


def _centred(values: np.ndarray) -> Iterator[np.ndarray]:
    """A few columns at a time, so that the table is never copied whole."""
    width = max(_CELLS_AT_ONCE // len(values), len(values))
    for start in range(0, values.shape[1], width):
        part = values[:, start : start + width]
        yield part - part.mean(axis=0)


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)
