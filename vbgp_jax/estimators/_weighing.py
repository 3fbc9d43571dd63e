"""How much each training sample counts, and which are held out together."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from vbgp_jax.internal.checks import check_positive, require
from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.protocol import Bundle


def check_class_weight(class_weight: Any) -> None:
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_positive(f"class_weight[{label!r}]", weight)
    else:
        is_named = isinstance(class_weight, str | None) and class_weight in (None, "balanced")
        require("class_weight", class_weight, is_named, "None, 'balanced' or a dict by class")


def weigh_classes(
    class_weight: Any, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The samples' weights times those of their classes, which `labels` number."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    else:
        totals = np.bincount(labels, weights)
        factors = 1 / np.where(totals > 0, totals, 1)
    return weights * factors[labels]


def warn_of_lone_groups(classes: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> None:
    if lone := [name for k, name in enumerate(classes) if np.ptp(groups[labels == k]) == 0]:
        warnings.warn(
            f"All samples of {listing(lone)} are in one group, so nothing can predict them when "
            "they are held out, and the probabilities are not calibrated. Leave out the groups if "
            "the samples are independent.",
            stacklevel=5,
        )


def merge_copies(
    numbers: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first of each set of copies with one label, the sets' weights, and each row's set.

    A copy would give away its twin's label when that is held out, so it only adds to its weight.
    """
    keys = numbers.astype(np.int64) * (labels.max() + 1) + labels
    _, firsts, sets = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, np.bincount(sets, weights), sets


def weigh_folds(
    numbers: np.ndarray, bundle: Bundle, folds: np.ndarray, class_weight: Any
) -> np.ndarray:
    """The weights that lone fits would give the training rows of these folds of the bundle.

    The table's rows have the `numbers` of `number_copies`.
    """
    train, labels = bundle.train[folds], np.maximum(bundle.labels[folds], 0)
    weights = (train >= 0) * (1.0 if bundle.weights is None else bundle.weights[folds])
    rows = np.unique(train[train >= 0])
    if class_weight is None and len(np.unique(numbers[rows])) == len(rows):
        return weights
    for own_rows, own_labels, own in zip(train, labels, weights, strict=True):
        counted = np.flatnonzero(own)
        firsts, merged, _ = merge_copies(
            numbers[own_rows[counted]], own_labels[counted], own[counted]
        )
        own[:], kept = 0, counted[firsts]
        own[kept] = weigh_classes(class_weight, bundle.classes, own_labels[kept], merged)
    return weights
