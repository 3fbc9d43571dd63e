"""Shuffling labels so that, without signal, each shuffle is as likely as the observed labels."""

from collections import defaultdict

import numpy as np

from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._splits import Split, number_repeats

# A list of units, each some rows that share a label, which may trade labels with one another.
Block = list[np.ndarray]


def exchangeable_blocks(problem: Problem, fixed_splits: list[Split] | None) -> list[Block]:
    """Groups with one label trade whole; the rows of any other group trade among themselves.

    Under fixed splits, only units of one size that always lie on the same side may trade, which
    keeps every fold's class counts.
    """
    n_samples = len(problem.labels)
    groups = np.arange(n_samples) if problem.groups is None else problem.groups
    sides = np.zeros((n_samples, 2 * len(fixed_splits or [])), bool)
    for number, (train, test) in enumerate(fixed_splits or []):
        sides[train, 2 * number] = sides[test, 2 * number + 1] = True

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
    if fixed_splits and n_free < sides.any(axis=1).sum() / 2:
        n_repeats = max(repeat for repeat, _ in number_repeats(fixed_splits)) + 1
        raise ValueError(
            f"These explicit splits ({len(fixed_splits)}, in {n_repeats} repeats) leave only "
            f"{n_free} of {n_samples} labels free to be shuffled while every fold keeps its class "
            "counts. Pass a splitter as cv, so that each permutation can draw its own splits."
        )
    return mixed


def shuffle_labels(labels: np.ndarray, blocks: list[Block], rng: np.random.Generator) -> np.ndarray:
    shuffled = labels.copy()
    for block in blocks:
        for rows, source in zip(block, rng.permutation(len(block)), strict=True):
            shuffled[rows] = labels[block[source][0]]
    return shuffled
