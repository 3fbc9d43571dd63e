"""From the arguments of a public function to one checked `Study`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vbgp_jax.data._dataset import Cohort, Dataset
from vbgp_jax.internal.checks import check_choice, check_weights
from vbgp_jax.studies.internal import ColumnRoles, Design, Study, as_column, as_table


def as_study(
    X: Any,
    y: Any,
    read_outcome: Callable[[np.ndarray], Any],
    *,
    groups: Any = None,
    batches: Any = None,
    leave_out: Any = None,
    sample_weight: Any = None,
) -> Study:
    """A `Dataset` or a `Cohort` as X fills in whatever is not given."""
    roles = X.roles if isinstance(X, Dataset) else ColumnRoles()
    if isinstance(X, Dataset) and isinstance(leave_out, str):
        check_choice("leave_out", leave_out, list(X.samples.columns))
        leave_out = X.samples[leave_out]
    if isinstance(X, Dataset | Cohort):
        are_sites = np.array_equal(np.asarray(X.batches, str), np.asarray(leave_out, str))
        batches = X.batches if batches is None and not are_sites else batches
        X, y, groups = X.X, X.y if y is None else y, X.groups if groups is None else groups
    if y is None:
        raise ValueError("There are no labels. Pass y, or data that were read with a label.")
    X = as_table(X)
    outcome = read_outcome(as_column(y, "y", X))
    given = {"groups": groups, "batches": batches, "leave_out": leave_out}
    groups, batches, sites = (c if c is None else as_column(c, n, X) for n, c in given.items())
    if sample_weight is not None:
        sample_weight = check_weights(as_column(sample_weight, "sample_weight", X), len(X))
    return Study(X, outcome, Design.of(len(X), groups, batches, sites, sample_weight), roles)
