"""The default splitter, which deals out all the folds of its repeats at once."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, StratifiedKFold
from sklearn.utils import check_consistent_length, check_random_state, check_scalar


class RepeatedStratifiedGroupKFold(BaseCrossValidator):
    """Repeated stratified folds that keep each group on one side.

    Without groups, the splits are those of scikit-learn's `RepeatedStratifiedKFold`. With them,
    the groups are dealt in random order, each to the fold that is shortest of its classes.
    (`StratifiedGroupKFold` deals them by size, so its repeats can all be the same.)

    Parameters
    ----------
    n_splits, n_repeats : int
    random_state : int, numpy.random.RandomState or None
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        n_splits: int = 5,
        n_repeats: int = 10,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=2)
        self.n_repeats = check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
        self.random_state = random_state

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the train and test rows of each split."""
        rng = check_random_state(self.random_state)
        if groups is None:
            folds = StratifiedKFold(self.n_splits, shuffle=True, random_state=rng)
            for _ in range(self.n_repeats):
                yield from folds.split(X, y)
            return
        check_consistent_length(X, y, groups)
        members, labels = (np.unique(np.ravel(v), return_inverse=True)[1] for v in (groups, y))
        for homes in deal_groups(labels, members, self.n_splits, self.n_repeats, rng):
            for fold in range(self.n_splits):
                yield np.flatnonzero(homes != fold), np.flatnonzero(homes == fold)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits in all repeats."""
        return self.n_splits * self.n_repeats


def deal_samples(
    labels: np.ndarray, n_folds: int, n_repeats: int, rng: np.random.RandomState
) -> np.ndarray:
    """The fold that tests each sample in each repeat, as `RepeatedStratifiedKFold` has it."""
    classes = [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]
    # The classes queue up in order of appearance, and the folds take a place each in turn.
    places = np.split(np.arange(len(labels)), np.cumsum([len(rows) for rows in classes])[:-1])
    hands = [np.sort(own % n_folds) for own in places]
    homes = np.empty((n_repeats, len(labels)), int)
    for repeat in homes:
        for rows, hand in zip(classes, hands, strict=True):
            repeat[rows] = rng.permutation(hand)
    return homes


def deal_groups(
    labels: np.ndarray,
    members: np.ndarray,
    n_folds: int,
    n_repeats: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    """The same for samples that are `members` of groups, which are numbered from 0."""
    counts = np.zeros((members.max() + 1, labels.max() + 1), int)
    np.add.at(counts, (members, labels), 1)
    if len(counts) < n_folds:
        raise ValueError(f"{len(counts)} groups are too few for {n_folds} folds.")
    weights, repeats = counts / counts.sum(axis=0) ** 2, np.arange(n_repeats)
    held = np.zeros((n_repeats, n_folds, counts.shape[1]))
    homes = np.empty((n_repeats, len(counts)), int)
    for groups in np.transpose([rng.permutation(len(counts)) for _ in repeats]):
        # This adds least to the squares of the folds' shares of each class. Ties go by size.
        folds = np.lexsort([held.sum(axis=2), (held * weights[groups, None]).sum(axis=2)])[:, 0]
        homes[repeats, groups] = folds
        held[repeats, folds] += counts[groups]
    return homes[:, members]
