"""What a process needs to fit a sweep's folds: the data, and the tables made from them."""

import threading
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from vbgp_jax.evaluation._plan import Folds
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._warnings import Warnings, naming_model, warn_again, with_warnings
from vbgp_jax.internal.absurd import largest_size, warn_if_absurd
from vbgp_jax.internal.protocol import SweepTable, own_traits

# XLA rounds subnormal numbers to 0, which the squares of smaller values would come near.
_SMALLEST_SCALE = 1e-100


class Batch(NamedTuple):
    """Some folds of `models` that are fitted as one. `numbers` are their places in the plan."""

    name: str
    models: dict[str, Any]
    numbers: np.ndarray
    folds: Folds
    width: int
    config: dict[str, Any]  # scikit-learn's, which other threads and processes do not inherit


class Workspace:
    """Each table is made once in a process, and sent once to each of its devices."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._tables: dict[str, SweepTable | None] = {}
        self._warnings: dict[str, Warnings] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Problem]]:
        return Workspace, (self.problem,)

    def table(self, step: Any | None) -> SweepTable | None:
        """The data, as they are or as a step tabulates them. None if only lone fits will do."""
        key = "" if step is None else repr((type(step), step.get_params()))
        with self._lock, naming_model(None):
            if key not in self._tables:
                self._tables[key], self._warnings[key] = with_warnings(self._tabulate, step)
        warn_again(self._warnings[key])  # for each model that uses the table
        return self._tables[key]

    def _tabulate(self, step: Any | None) -> SweepTable | None:
        traits = own_traits(step)
        try:
            if traits is None or traits.tabulate is None:
                values, steps = check_array(np.asarray(self.problem.X), dtype=np.float64), None
            else:
                values, steps = traits.tabulate(step, self.problem.X)
            if steps is None or steps.glance_size is None:  # Otherwise logarithms are to come.
                warn_if_absurd(values, self.problem.column_names)
        except Exception:  # also a warning that the caller has made an error
            return None
        if 0 < largest_size(values) < _SMALLEST_SCALE:
            return None
        for known in filter(None, self._tables.values()):
            if np.array_equal(known.values, values, equal_nan=True):
                return known._replace(steps=steps)
        return SweepTable(values, steps, {})
