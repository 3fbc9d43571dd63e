"""Inner cross-validation along a whole path of models."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from vbgp_jax.internal.checks import is_count, require

Split = tuple[np.ndarray, np.ndarray]

_N_FOLDS = 10
_DEFAULT_CV = 5


def path_errors(
    predict_path: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
    X: np.ndarray,
    codes: np.ndarray,
    random_state: int | None,
) -> np.ndarray:
    """The cross-validated error rate at each step of a path.

    `predict_path(X_train, codes_train, X_test)` returns class codes, steps x test samples.
    """
    folds = stratified_folds(codes, np.random.default_rng(random_state))
    held_out = [folds == fold for fold in range(folds.max() + 1)]
    wrong = [predict_path(X[~test], codes[~test], X[test]) != codes[test] for test in held_out]
    return np.hstack(wrong).mean(axis=1)


def inner_splits(
    cv: Any, X: np.ndarray, codes: np.ndarray, random_state: int | None
) -> list[Split]:
    """The train and test rows that `cv` stands for, less the splits that train without a class."""
    cv = _DEFAULT_CV if cv is None else cv
    if is_count(cv, 2):
        folds = stratified_folds(codes, np.random.default_rng(random_state), int(cv))
        cv = [(folds != fold, folds == fold) for fold in range(folds.max() + 1)]
    elif hasattr(cv, "get_n_splits"):
        cv = cv.split(X, codes)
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
            "No inner split leaves every class in its training samples, so the model is not "
            "tuned. Tuning needs each class in at least two groups, or two samples if there are "
            "no groups.",
            stacklevel=3,
        )
    return usable


def stratified_folds(
    codes: np.ndarray, rng: np.random.Generator, n_folds: int = _N_FOLDS
) -> np.ndarray:
    """Each sample's fold, such that every class is in every training set.

    A class's only sample gets -1, and is never held out. scikit-learn's `StratifiedKFold` would
    hold it out, and refuses classes that are all smaller than the number of folds.
    """
    shuffled = rng.permutation(np.flatnonzero(np.bincount(codes)[codes] > 1))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    folds = np.full(len(codes), -1)
    folds[by_class] = np.arange(len(by_class)) % n_folds
    return folds
