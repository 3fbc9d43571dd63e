"""Shuffling labels so that, without signal, each shuffle is as likely as the observed labels."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd


class Pool(NamedTuple):
    """Units, each some `rows` that share a label, which may trade labels with one another.

    If `first_rows` is a table, each of its rows is a group of units, and the groups trade whole.
    """

    rows: np.ndarray
    unit_of_row: np.ndarray
    first_rows: np.ndarray


def exchangeable_pools(
    labels: np.ndarray,
    groups: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    sides: np.ndarray | None = None,
    *,
    whole_groups: bool = False,
) -> list[Pool]:
    """Groups with one label trade whole; in any other group, the classes trade among themselves.

    A group's samples of one class are replicates, and always keep one label.

    Only units of the same `strata` may trade. Fixed splits are given as `sides`, a row of flags for
    each sample. Then units must also be of one size and always lie on the same side, which keeps
    every fold's class counts.

    With `whole_groups`, groups that have equally many labels also trade whole. Otherwise a number
    that hardly changes between a patient's visits would hardly be shuffled.
    """
    n_samples = len(labels)
    strata = np.zeros(n_samples, int) if strata is None else strata
    if groups is None:
        groups = np.arange(n_samples)
    elif not whole_groups:
        groups = _part_by_strata(labels, groups, strata)
    sides = np.zeros((n_samples, 0), bool) if sides is None else sides

    pools, alike = defaultdict(list), defaultdict[tuple, list](list)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        classes = np.unique(labels[rows])
        owner = group if len(classes) > 1 else None
        units = [rows[labels[rows] == label] for label in classes]
        keys = [(tuple(sorted(set(strata[unit]))), sides[unit].tobytes()) for unit in units]
        for key, unit in zip(keys, units, strict=True):
            pools[owner, key].append(unit)
        if whole_groups and owner is not None:
            order = sorted(range(len(units)), key=keys.__getitem__)
            alike[tuple(sorted(keys))] += [units[place] for place in order]
    return [
        *(_pool(units) for units in pools.values() if len({labels[own[0]] for own in units}) > 1),
        *(_pool(units, len(keys)) for keys, units in alike.items() if len(units) > len(keys)),
    ]


def _pool(units: list[np.ndarray], *group_size: int) -> Pool:
    return Pool(
        np.concatenate(units),
        np.arange(len(units)).repeat([len(rows) for rows in units]),
        np.reshape([rows[0] for rows in units], (-1, *group_size)),
    )


def keep_units_whole(labellings: np.ndarray, pools: list[Pool]) -> bool:
    """Whether each of these labellings could have come from `shuffle_labels`."""
    return all(
        np.array_equal(labellings[:, rows], labellings[:, first_rows.ravel()[unit_of_row]])
        for rows, unit_of_row, first_rows in pools
    )


def shuffle_labels(labels: np.ndarray, pools: list[Pool], rng: np.random.Generator) -> np.ndarray:
    """Shuffle one labelling, or each row of a table of them."""
    shuffled = labels.copy()
    for rows, unit_of_row, first_rows in pools:
        places = np.broadcast_to(np.arange(len(first_rows)), (*labels.shape[:-1], len(first_rows)))
        sources = first_rows[rng.permuted(places, axis=-1)].reshape(*labels.shape[:-1], -1)
        shuffled[..., rows] = np.take_along_axis(shuffled, sources, axis=-1)[..., unit_of_row]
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
    is_mixed = pd.Series(labels).groupby(groups).transform("nunique") > 1
    parts = np.where(is_mixed, strata, -1)
    return np.unique([groups, parts], axis=1, return_inverse=True)[1].ravel()
