"""The samples' classes, and which samples are independent of each other."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from vbgp_jax.data import Dataset
from vbgp_jax.internal.messages import quoted


class Labelling(NamedTuple):
    """`labels` are positions in `classes`. A sample that stands alone has a group of its own."""

    ids: pd.Index
    classes: np.ndarray
    labels: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        classes, labels = np.unique(np.asarray(data.y).astype(str), return_inverse=True)
        groups = np.arange(len(labels))
        if data.groups is not None:
            groups = np.unique(np.asarray(data.groups).astype(str), return_inverse=True)[1]
        return cls(pd.DataFrame(data.X).index, classes, labels, groups)

    def joining(self, a: np.ndarray, b: np.ndarray) -> Self:
        """With each row of `a` in one group with its row of `b`."""
        size = self.groups.max() + 1
        links = sparse.coo_array((np.ones(len(a)), (self.groups[a], self.groups[b])), (size, size))
        return self._replace(groups=connected_components(links, directed=False)[1][self.groups])

    def by_class(self, values: np.ndarray, summary: str) -> pd.Series:
        """A summary of each class's known values, by its quoted name, the largest first."""
        known = pd.Series(values).groupby(self.labels).agg(summary).dropna()
        return known.rename(lambda label: quoted(self.classes[label])).sort_values(
            ascending=False, kind="stable"
        )
