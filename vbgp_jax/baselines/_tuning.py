"""Inner cross-validation along a whole path of models."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from vbgp_jax.baselines._base import CheckedData
from vbgp_jax.internal.checks import is_count, require

Split = tuple[np.ndarray, np.ndarray]

_N_FOLDS = 10
_DEFAULT_CV = 5


def path_errors(
    predict_path: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    training: CheckedData,
    random_state: int | None,
) -> np.ndarray | None:
    """The cross-validated error rate at each step of a path, or None if nothing can be held out.

    `predict_path(X_train, codes_train, X_test)` returns class codes, steps x test samples.
    """
    X, codes, splits = training.X, training.codes, inner_splits(_N_FOLDS, training, random_state)
    wrong = [predict_path(X[train], codes[train], X[test]) != codes[test] for train, test in splits]
    return np.hstack(wrong).mean(axis=1) if wrong else None


def inner_splits(cv: Any, training: CheckedData, random_state: int | None) -> list[Split]:
    """The train and test rows that `cv` stands for, less the splits that train without a class."""
    X, codes, _, groups = training
    cv = _DEFAULT_CV if cv is None else cv
    if is_count(cv, 2):
        rng = np.random.default_rng(random_state)
        folds = stratified_folds(codes, rng, int(cv), groups)
        cv = [(folds != fold, folds == fold) for fold in range(folds.max() + 1)]
    elif hasattr(cv, "get_n_splits"):
        cv = cv.split(X, codes) if groups is None else cv.split(X, codes, groups)
    is_listed = isinstance(cv, Iterable) and not isinstance(cv, str)
    require("cv", cv, is_listed, "2 or more folds, a splitter or (train, test) pairs")
    rows = np.arange(len(codes))
    try:
        splits = [(rows[train], rows[test]) for train, test in cv]
    except (IndexError, TypeError) as error:
        raise ValueError(
            f"cv must be (train, test) pairs of row numbers from 0 to {len(rows) - 1}. Make the "
            "splits from the samples that are given to fit."
        ) from error
    n_classes = len(set(codes))
    usable = [(a, b) for a, b in splits if len(b) and len(set(codes[a])) == n_classes]
    if not usable:
        warnings.warn(
            "No inner split leaves enough to train on, so the model is not tuned. Tuning needs at "
            "least two groups, or two samples if there are no groups. That holds for each class, "
            "and for the events of a survival study.",
            stacklevel=3,
        )
    return usable


def held_out(splits: list[Split]) -> tuple[np.ndarray, np.ndarray]:
    """The places of the test samples in an array of splits x samples."""
    tests = [test for _, test in splits]
    return np.arange(len(tests)).repeat(list(map(len, tests))), np.concatenate(tests)


def stratified_folds(
    codes: np.ndarray, rng: np.random.Generator, n_folds: int, groups: np.ndarray | None
) -> np.ndarray:
    """Each sample's fold. Groups stay whole, and those with the same classes are dealt in turn.

    A class's only group, or only sample, gets -1 and is never held out. scikit-learn's splitters
    would hold it out, and refuse classes that are all smaller than the number of folds.
    """
    units = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    has_class = np.zeros((units.max() + 1, codes.max() + 1), bool)
    has_class[units, codes] = True
    is_needed = has_class[:, has_class.sum(axis=0) == 1].any(axis=1)
    shuffled = rng.permutation(np.flatnonzero(~is_needed))
    by_class = shuffled[np.lexsort(has_class[shuffled].T)]
    folds = np.full(len(has_class), -1)
    folds[by_class] = np.arange(len(by_class)) % n_folds
    return folds[units]
