"""Splits that leave out one site at a time."""

import warnings

import numpy as np
import pandas as pd

from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.internal.messages import listing, quoted


def splits_by_site(problem: Problem, sites: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    names = np.unique(sites)
    if len(names) < 2:
        raise ValueError(
            f"All samples are from one site, {quoted(names[0])}, so none can be left out. "
            "Choose a column with several values, or cross-validate without leaving one out."
        )
    if len(names) == len(sites):
        raise ValueError(
            "Every sample has a site of its own. Choose the column that names the site or study."
        )
    _check_groups(problem, sites)
    for name in names:
        _check_training_classes(problem, name, problem.labels[sites != name])
    return [(np.flatnonzero(sites != name), np.flatnonzero(sites == name)) for name in names]


def _check_groups(problem: Problem, sites: np.ndarray) -> None:
    if problem.groups is None or problem.group_names is None:
        return
    n_sites = pd.Series(sites).groupby(problem.groups).nunique()
    if len(spread := n_sites.index[n_sites > 1]):
        raise ValueError(
            f"Group {quoted(problem.group_names[spread[0]])} has samples at several sites, so it "
            "would be in both training and test. Keep its samples of one site, or if these are "
            "different patients with one ID, give each an ID of its own."
        )


def _check_training_classes(problem: Problem, site: str, training: np.ndarray) -> None:
    absent = np.delete(problem.classes, np.unique(training))
    if not len(absent):
        return
    cause = f"Only site {quoted(site)} has samples of {listing(absent)}"
    if len(problem.classes) - len(absent) < 2:
        raise ValueError(
            f"{cause}, so without it there is nothing to learn. Give that column as the batch "
            "(--batch, or batches= in Python) instead of leaving it out."
        )
    warnings.warn(f"{cause}. When it is left out, those samples are all missed.", stacklevel=5)
