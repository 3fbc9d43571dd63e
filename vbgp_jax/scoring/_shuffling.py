"""Shuffling labels so that, without signal, each shuffle is as likely as the observed labels."""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

# Fewer mixed groups than this, with more samples a class than this, are sites and not patients.
_FEW_GROUPS, _MOST_REPLICATES = 10, 6


class Pool(NamedTuple):
    """Units, each some `rows` that share a label, which may trade labels with one another."""

    rows: np.ndarray
    unit_of_row: np.ndarray
    first_rows: np.ndarray


def exchangeable_pools(
    labels: np.ndarray,
    groups: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    sides: np.ndarray | None = None,
) -> list[Pool]:
    """Groups with one label trade whole; the rows of any other group trade among themselves.

    Only units of the same `strata` may trade. Fixed splits are given as `sides`, a row of flags for
    each sample. Then units must also be of one size and always lie on the same side, which keeps
    every fold's class counts.
    """
    n_samples = len(labels)
    strata = np.zeros(n_samples, int) if strata is None else strata
    groups = np.arange(n_samples) if groups is None else _part_by_strata(labels, groups, strata)
    sides = np.zeros((n_samples, 0), bool) if sides is None else sides

    pools = defaultdict(list)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        if len(set(labels[rows])) == 1:
            pools[None, frozenset(strata[rows]), sides[rows].tobytes()].append(rows)
        else:
            for row in rows:
                pools[group, frozenset([strata[row]]), sides[row].tobytes()].append(np.array([row]))
    return [
        Pool(
            np.concatenate(units),
            np.arange(len(units)).repeat([len(rows) for rows in units]),
            np.array([rows[0] for rows in units]),
        )
        for units in pools.values()
        if len({labels[rows[0]] for rows in units}) > 1
    ]


def independent_pools(
    labels: np.ndarray, groups: np.ndarray | None, strata: np.ndarray | None
) -> list[Pool]:
    """As `exchangeable_pools`, but a patient's replicates of one class trade together."""
    if groups is None or mixed_groups(labels, groups) != "replicates":
        return exchangeable_pools(labels, groups, strata)
    groups = groups if strata is None else _part_by_strata(labels, groups, strata)
    patients = np.where(_is_mixed(labels, groups), groups, -1)
    return exchangeable_pools(labels, combine(groups, labels), combine(patients, strata))


def mixed_groups(
    labels: np.ndarray, groups: np.ndarray | None
) -> Literal["replicates", "sites"] | None:
    """What groups probably are that mix classes and hold several samples of one, if any do."""
    if groups is None:
        return None
    cells = pd.crosstab(groups, labels).to_numpy()
    mixed = cells[np.count_nonzero(cells, axis=1) > 1]
    if not mixed.size or mixed.max() == 1:
        return None
    are_sites = len(mixed) < _FEW_GROUPS and mixed[mixed > 0].mean() > _MOST_REPLICATES
    return "sites" if are_sites else "replicates"


def shuffle_labels(labels: np.ndarray, pools: list[Pool], rng: np.random.Generator) -> np.ndarray:
    """Shuffle one labelling, or each row of a table of them."""
    shuffled = labels.copy()
    for rows, unit_of_row, first_rows in pools:
        shuffled[..., rows] = rng.permuted(labels[..., first_rows], axis=-1)[..., unit_of_row]
    return shuffled


def effective_size(labels: np.ndarray, pools: list[Pool]) -> float:
    """How many independent samples in equal classes the units that can trade are worth."""
    counts = (np.unique(labels[pool.first_rows], return_counts=True)[1] for pool in pools)
    return float(sum(map(balanced_size, counts)))


def balanced_size(class_sizes: np.ndarray) -> float:
    return len(class_sizes) ** 2 / float(np.sum(1 / class_sizes))


def combine(*columns: np.ndarray | None) -> np.ndarray | None:
    """A number for each combination of the columns' values, or None if there is no column."""
    given = [pd.factorize(c, use_na_sentinel=False)[0] for c in columns if c is not None]
    return np.unique(given, axis=1, return_inverse=True)[1].ravel() if given else None


def _part_by_strata(labels: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """A pair that straddles two batches counts as two samples, which errs on the safe side."""
    parts = np.where(_is_mixed(labels, groups), strata, -1)
    return np.unique([groups, parts], axis=1, return_inverse=True)[1].ravel()


def _is_mixed(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1
