"""Shuffling labels so that, without signal, each shuffle is as likely as the observed labels."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from vbgp_jax.evaluation import _rows
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._splits import Splits


class Block(NamedTuple):
    """Units, each some `rows` that share a label, which may trade labels with one another."""

    rows: np.ndarray
    unit_of_row: np.ndarray
    first_rows: np.ndarray


def exchangeable_blocks(problem: Problem, fixed: Splits | None) -> list[Block]:
    """Groups with one label trade whole; the rows of any other group trade among themselves.

    Under fixed splits, only units of one size that always lie on the same side may trade, which
    keeps every fold's class counts.
    """
    n_samples = len(problem.labels)
    groups = np.arange(n_samples) if problem.groups is None else problem.groups
    sides = np.zeros((n_samples, 0), bool)
    if fixed is not None:
        sides = _rows.to_members(_rows.concatenate([fixed.train, fixed.test]), n_samples).T

    blocks = defaultdict(list)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        if len(set(problem.labels[rows])) == 1:
            blocks[None, sides[rows].tobytes()].append(rows)
        else:
            for row in rows:
                blocks[group, sides[row].tobytes()].append(np.array([row]))

    mixed = [b for b in blocks.values() if len({problem.labels[rows[0]] for rows in b}) > 1]
    n_free = sum(len(rows) for block in mixed for rows in block)
    if fixed is not None and n_free < sides.any(axis=1).sum() / 2:
        n_splits, n_repeats = len(fixed.repeat), fixed.repeat[-1] + 1
        raise ValueError(
            f"These explicit splits ({n_splits}, in {n_repeats} repeats) leave only "
            f"{n_free} of {n_samples} labels free to be shuffled while every fold keeps its class "
            "counts. Pass a splitter as cv, so that each permutation can draw its own splits."
        )
    return [
        Block(
            np.concatenate(units),
            np.arange(len(units)).repeat([len(rows) for rows in units]),
            np.array([rows[0] for rows in units]),
        )
        for units in mixed
    ]


def shuffle_labels(labels: np.ndarray, blocks: list[Block], rng: np.random.Generator) -> np.ndarray:
    shuffled = labels.copy()
    for rows, unit_of_row, first_rows in blocks:
        shuffled[rows] = labels[first_rows[rng.permutation(len(first_rows))]][unit_of_row]
    return shuffled
