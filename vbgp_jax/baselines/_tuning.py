"""Inner cross-validation along a whole path of models."""

from collections.abc import Callable

import numpy as np

_N_FOLDS = 10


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


def stratified_folds(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold, such that every class is in every training set.

    A class's only sample gets -1, and is never held out. scikit-learn's `StratifiedKFold` would
    hold it out, and refuses classes that are all smaller than the number of folds.
    """
    shuffled = rng.permutation(np.flatnonzero(np.bincount(codes)[codes] > 1))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    folds = np.full(len(codes), -1)
    folds[by_class] = np.arange(len(by_class)) % _N_FOLDS
    return folds
