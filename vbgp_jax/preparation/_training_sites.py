"""Fitting a model to several sites, on the scale of the largest.

Each site is prepared on its own, so that its gaps, offsets and library sizes are its own.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from vbgp_jax.core import preparing
from vbgp_jax.internal.columns import as_floats, like, places_among, take_rows
from vbgp_jax.internal.estimator import kind_of
from vbgp_jax.internal.outcomes import bands, is_survival
from vbgp_jax.internal.protocol import steps_of
from vbgp_jax.preparation._base import PreparingStep
from vbgp_jax.preparation._column_blocks import as_flags, column_blocks
from vbgp_jax.preparation._scale import ScaleWarning

# With only two, much of the difference between an old site and a young one would be erased.
_N_BANDS = 6


class Harmonised(NamedTuple):
    """The prepared values, `before` and `after` each site is brought to the first one's scale."""

    before: Any
    after: Any


def number_sites(sites: np.ndarray, train: np.ndarray) -> np.ndarray:
    """From each sample's site, as a number, to its rank by training samples. The largest is 0."""
    sizes = np.bincount(sites[train], minlength=sites.max() + 1)
    return np.argsort(np.argsort(-sizes, kind="stable"))[sites]


def memberships(model: Any, y: np.ndarray, n_bands: int = 2) -> np.ndarray:
    """A row for each sample, with a 1 for its class, or for its band of a number or a time."""
    labels = bands(y, n_bands) if is_survival(y) or kind_of(model) == "numbers" else y
    return (labels[:, None] == np.unique(labels)).astype(float)


def fit_across_sites(
    model: Any, X: Any, y: np.ndarray, cohorts: np.ndarray, train: np.ndarray, **arguments: Any
) -> Harmonised:
    """Fit to the rows `train`, whose outcomes are `y`, on the scale of cohort 0.

    What is returned has all the rows. It is NaN in any cohort that has no training row.
    """
    is_ours, blocks = _starts_with_ours(model), column_blocks(steps_of(model), X)
    flags = cohorts[train] == np.arange(cohorts.max() + 1)[:, None]
    if is_ours:
        before, is_measured = _prepare_each(model[0], X, cohorts, [train[own] for own in flags])
        blocks = blocks[model[0].support_]
    else:
        before, is_measured = X, np.ones((len(flags), X.shape[1]), bool)
    values = as_floats(pd.DataFrame(before), model)
    known = np.where(is_measured[cohorts], values, np.nan)[train]
    members = memberships(model, y, _N_BANDS)
    with np.errstate(all="ignore"):
        gains, shifts = preparing.harmonise(known, members, flags, as_flags(blocks))
    after = like(before, gains[cohorts] * values + shifts[cohorts])
    fitted = (model[1:] if is_ours else model).fit(take_rows(after, train), y, **arguments)
    if is_ours:
        model.steps[1:] = fitted.steps
    return Harmonised(before, after)


def after_preparation(model: Any, X: Any) -> Any:
    """What the classifier is given, from what `fit_across_sites` returns."""
    for step in steps_of(model)[_starts_with_ours(model) : -1]:
        X = step.transform(X)
    return X


def _starts_with_ours(model: Any) -> bool:
    return isinstance(model, Pipeline) and isinstance(model[0], PreparingStep)


def _prepare_each(
    step: PreparingStep, X: Any, cohorts: np.ndarray, trains: list[np.ndarray]
) -> tuple[Any, np.ndarray]:
    """Fit the step to cohort 0. Returns every row's output, and those that each cohort measures."""
    first = take_rows(X, trains[0])
    step.set_params(**step._settled(X)._suited(first).get_params(deep=False))
    is_frame = isinstance(step.fit_transform(first), pd.DataFrame)
    outputs = pd.Index(step.get_feature_names_out())
    values = np.full((len(X), len(outputs)), np.nan)
    is_measured = np.zeros((len(trains), len(outputs)), bool)
    for cohort, train in ((c, own) for c, own in enumerate(trains) if len(own)):
        trained, rows = take_rows(X, train), np.flatnonzero(cohorts == cohort)
        own = step._for_site(trained) if cohort else step
        places = places_among(pd.Index(own.get_feature_names_out()), outputs)
        with warnings.catch_warnings(action="ignore", category=ScaleWarning):
            values[np.ix_(rows, places)] = own.transform(take_rows(X, rows))
        is_measured[cohort] = own._are_measured(trained)[step.support_]
    if is_frame:
        return pd.DataFrame(values, pd.DataFrame(X).index, outputs), is_measured
    return values, is_measured
