"""From the arguments of a public function to one checked `Study`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from vbgp_jax.data._dataset import Cohort, Dataset
from vbgp_jax.internal.checks import check_choice, check_weights
from vbgp_jax.internal.estimator import kind_of
from vbgp_jax.internal.outcomes import is_survival
from vbgp_jax.studies.internal import (
    KIND_WORDS,
    ColumnRoles,
    Design,
    Outcome,
    Study,
    as_column,
    as_table,
    evident_kind,
    outcome_of,
)

_STACKED = {
    "classes": "StackedGPClassifier",
    "numbers": "StackedGPRegressor",
    "survival": "StackedGPSurvival",
}


def outcome_reader(
    data: Any, y: Any, models: Iterable[Any], horizon: float | None = None
) -> Callable[[np.ndarray], Outcome]:
    """For `as_study`. Where y could be classes or numbers, a `Dataset` or the models tell."""
    own = data if isinstance(data, Dataset) and y is None else None
    predicted = {kind for model in models if (kind := kind_of(model))}

    def read(y: np.ndarray) -> Outcome:
        kind = (own and own.kind) or evident_kind(y)
        if not (own and own.kind) and not is_survival(y) and len(predicted) == 1:
            (kind,) = predicted  # What does not suit them is refused in their own words.
        if others := sorted(predicted - {kind}):
            raise ValueError(
                f"The outcome is {KIND_WORDS[kind]}, but a model predicts {KIND_WORDS[others[0]]}. "
                f"Use models such as {_STACKED[kind]}."
            )
        return outcome_of(y, kind, horizon, own.outcome_name if own else "")

    return read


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
