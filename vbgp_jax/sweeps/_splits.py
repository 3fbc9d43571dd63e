"""Turning a `cv` argument into checked train and test rows."""

import copy
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import check_consistent_length, check_random_state

from vbgp_jax.internal.checks import check_count, require
from vbgp_jax.internal.protocol import to_members
from vbgp_jax.studies.internal import Study, evident_kind, outcome_of
from vbgp_jax.sweeps import _rows
from vbgp_jax.sweeps._dealing import deal_groups, deal_samples
from vbgp_jax.sweeps._sites import splits_by_site


class Splits(NamedTuple):
    """A row for each split: its `repeat`, its `fold` in that, and its rows, padded with -1."""

    repeat: np.ndarray
    fold: np.ndarray
    train: np.ndarray
    test: np.ndarray


class RepeatedStratifiedGroupKFold(BaseCrossValidator):
    """Repeated stratified folds that keep each group on one side.

    Without groups, the splits are those of scikit-learn's `RepeatedStratifiedKFold`. With them,
    the groups are dealt in random order, each to the fold that is shortest of its classes.
    (`StratifiedGroupKFold` deals them by size, so its repeats can all be the same.)

    Numbers are stratified by bands of their size, and survival times by their events.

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
        check_count("n_splits", n_splits, 2)
        check_count("n_repeats", n_repeats)
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the train and test rows of each split."""
        rng = check_random_state(self.random_state)
        if y is not None and evident_kind(y := np.asarray(y)) != "classes":
            y = outcome_of(y).strata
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


# Splitters that hold fixed rows, and so must be permuted as explicit splits are.
_FIXED = (PredefinedSplit, type(check_cv([])))
_STRATIFIED = (
    StratifiedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    RepeatedStratifiedGroupKFold,
)


def resolve_cv(cv: Any, study: Study, seed: int) -> Any:
    """A seeded splitter, or a list of explicit splits."""
    if study.design.sites is not None:
        if cv is not None:
            raise ValueError("leave_out makes the splits, one for each site. Pass no cv with it.")
        return splits_by_site(study, study.design.sites)
    if cv is None:
        cv = RepeatedStratifiedGroupKFold()
    elif isinstance(cv, Integral):
        cv = RepeatedStratifiedGroupKFold(n_splits=int(cv), n_repeats=1)
    elif isinstance(cv, _FIXED):
        cv = cv.split()
    if isinstance(cv, _STRATIFIED):
        study.outcome.check_folds(cv.get_n_splits() // getattr(cv, "n_repeats", 1), study.design)
    if hasattr(cv, "get_n_splits") or (hasattr(cv, "split") and not isinstance(cv, str)):
        return seeded_splitter(cv, seed)
    is_listed = isinstance(cv, Iterable) and not isinstance(cv, str)
    require("cv", cv, is_listed, "a number of folds, a splitter or (train, test) pairs")
    return list(cv)


def seeded_splitter(cv: Any, seed: int) -> Any:
    """A copy of a splitter, with `seed` if it shuffles and has none."""
    cv = copy.deepcopy(cv)
    if getattr(cv, "random_state", 0) is None and getattr(cv, "shuffle", True):
        cv.random_state = seed
    return cv


def uses_groups(cv: Any) -> bool:
    """False for the splitters that declare, as scikit-learn's do, that they ignore groups."""
    if not hasattr(cv, "get_metadata_routing"):
        return hasattr(cv, "split")
    return bool(cv.get_metadata_routing().consumes("split", ["groups"]))


def draw_splits(cv: Any, study: Study, labels: np.ndarray) -> Splits:
    """The splits for these labels, which may be a permutation of the study's."""
    # The copy keeps a RandomState from advancing, so a resumed sweep meets the same splits.
    cv = cv if isinstance(cv, list) else copy.deepcopy(cv)
    outcome = study.outcome.with_codes(labels)
    if type(cv) in (RepeatedStratifiedGroupKFold, RepeatedStratifiedKFold):
        splits = _deal(cv, study.design.groups, outcome.strata)
    elif isinstance(cv, list):
        splits = _gather(cv, len(labels))
    else:
        is_known = type(cv).__module__.startswith("sklearn.")
        groups = None if is_known and not uses_groups(cv) else study.design.groups
        y = outcome.strata if isinstance(cv, _STRATIFIED) else outcome.values
        splits = _gather(cv.split(study.X, y, groups), len(labels))
    _check_sides(splits, study)
    return splits


def _deal(cv: Any, groups: np.ndarray | None, strata: np.ndarray) -> Splits:
    """What `cv.split` yields, without Python work for each split."""
    n_folds, rng = cv.get_n_splits() // cv.n_repeats, check_random_state(cv.random_state)
    if groups is not None and type(cv) is RepeatedStratifiedGroupKFold:
        homes = deal_groups(strata, groups, n_folds, cv.n_repeats, rng)
    else:
        homes = deal_samples(strata, n_folds, cv.n_repeats, rng)
    repeat, fold = np.divmod(np.arange(cv.n_repeats * n_folds), n_folds)
    is_tested = homes[repeat] == fold[:, None]
    return Splits(repeat, fold, _rows.from_members(~is_tested), _rows.from_members(is_tested))


def _gather(pairs: Iterable, n_samples: int) -> Splits:
    """A repeat ends where a sample would be tested again."""
    trains, tests, places = [], [], []
    repeat, fold, tested = 0, 0, np.zeros(n_samples, bool)
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"Split {number} is not a (train, test) pair.")
        train, test = (_as_rows(number, rows, n_samples) for rows in pair)
        if tested[test].any():
            repeat, fold, tested = repeat + 1, 0, np.zeros(n_samples, bool)
        trains.append(train)
        tests.append(test)
        places.append((repeat, fold))
        tested[test], fold = True, fold + 1
    if not places:
        raise ValueError("cv holds no splits. If it is a generator, it has been used up.")
    repeats, folds = np.transpose(places)
    return Splits(repeats, folds, _rows.from_lists(trains), _rows.from_lists(tests))


def _check_sides(splits: Splits, study: Study) -> None:
    if shared := _first_on_both_sides(splits, np.arange(len(study.outcome.codes))):
        raise ValueError(
            f"The train and test rows of split {shared[0]} overlap: row {shared[1]} is in both. "
            "A model must not be tested on what it was trained on."
        )
    if study.design.groups is None or study.design.group_names is None:
        return
    if shared := _first_on_both_sides(splits, study.design.groups):
        raise ValueError(
            f"Group {study.design.group_names.tolist()[shared[1]]!r} is on both sides of split "
            f"{shared[0]}. Leave cv out, or use a splitter that respects groups, such as "
            "vbgp_jax.evaluation.RepeatedStratifiedGroupKFold."
        )


def _first_on_both_sides(splits: Splits, units: np.ndarray) -> list[int]:
    """The split and the unit, or nothing."""
    padded_units = np.append(units, -1)
    train, test = (to_members(padded_units[s], len(units)) for s in (splits.train, splits.test))
    return np.argwhere(train & test)[:1].ravel().tolist()


def _as_rows(number: int, rows: ArrayLike, n_samples: int) -> np.ndarray:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_samples,):
        rows = np.flatnonzero(rows)
    if not rows.size:
        raise ValueError(f"Split {number} has no train rows or no test rows.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_samples:
        raise ValueError(f"Split {number} must hold row numbers from 0 to {n_samples - 1}.")
    return rows.astype(np.int32)
