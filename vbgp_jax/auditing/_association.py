"""Testing many traits of the samples against the outcome at once.

A trait is given as a basis: a sparse matrix, samples x directions, whose columns are orthonormal
and span the constant. The statistic is the squared overlap of that basis with the classes'. For
categories it is Pearson's chi-squared over n, and for ranks Kruskal and Wallis's H over n - 1.
A number or a time has one direction, its standings. That gives Spearman's correlation squared, or
with censoring Peto and Peto's test.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata

from vbgp_jax.auditing._target import Target
from vbgp_jax.studies.internal import Study

_N_SHUFFLES, _SHUFFLES_AT_ONCE = 5000, 1000
# A larger group of several classes is a site, and not a patient with replicates.
_LARGEST_PATIENT = 12


def level_basis(levels: np.ndarray) -> sparse.csr_array:
    """A direction for each distinct value."""
    _, codes, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    return sparse.csr_array((sizes[codes] ** -0.5, (np.arange(len(codes)), codes)))


def trend_basis(numbers: np.ndarray) -> sparse.csr_array:
    """A direction for the ranks, and one for being missing if any are."""
    ranks = rankdata(numbers, nan_policy="omit")
    ranks = np.nan_to_num(ranks - np.nanmean(ranks))
    trend = [sparse.csr_array(ranks[:, None] / np.linalg.norm(ranks))] if ranks.any() else []
    return sparse.hstack([level_basis(np.isnan(numbers)), *trend], format="csr")


def overlaps(basis: sparse.csr_array, contrasts: np.ndarray) -> np.ndarray:
    """The squared canonical correlations of a trait with the outcome, the largest first."""
    n_shared = min(basis.shape[1] - 1, contrasts.shape[1])
    return np.linalg.svd(basis.T @ contrasts, compute_uv=False)[:n_shared] ** 2


def strength(basis: sparse.csr_array, contrasts: np.ndarray) -> float:
    """Cramér's V, or the ranks' correlation ratio, less what chance would give."""
    shared = overlaps(basis, contrasts)
    chance = (basis.shape[1] - 1) * contrasts.shape[1] / (len(contrasts) - 1)
    if len(shared) <= chance:
        return 0.0
    return float(np.sqrt(np.clip((shared.sum() - chance) / (len(shared) - chance), 0, 1)))


def adjusted_p_values(bases: Sequence[sparse.csr_array], study: Study) -> np.ndarray:
    """Westfall and Young's step-down p-values, which hold for any dependence among the traits."""
    averaging, labels, groups = _units(study)
    traits = [(averaging @ basis).T for basis in bases]
    statistics, target = [], Target(study.outcome)
    for shuffles in _shuffles(labels, groups):
        total = np.zeros((len(traits), shuffles.shape[1]))
        for members in _directions(target, labels, shuffles):
            total += [np.square(trait @ members).sum(axis=0) for trait in traits]
        statistics.append(total)
    # The cube root of a chi-squared is nearly normal, so traits of any size compete fairly.
    scores = np.cbrt(np.hstack(statistics).round(12))
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(scores.std(axis=1, keepdims=True), 1e-3)

    order = np.argsort(scores[:, 0], kind="stable")
    best_of_weaker = np.maximum.accumulate(scores[order])
    p_values = (best_of_weaker >= scores[order, :1] - 1e-6).mean(axis=1)
    return np.maximum.accumulate(p_values[::-1])[::-1][np.argsort(order)]


def _directions(target: Target, labels: np.ndarray, shuffles: np.ndarray) -> Iterator[np.ndarray]:
    """The centred indicator of each class, or else the standings, as units x shuffles."""
    if target.are_classes:
        for label, share in enumerate(np.bincount(labels) / len(labels)):
            yield ((shuffles == label) - share) / np.sqrt(share)
    else:
        own = target.standings[labels]
        yield (target.standings[shuffles] - own.mean()) / (own.std() or 1)


def describe_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def _units(study: Study) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """What averages a group's samples of one class into a unit, and the units' labels and groups.

    Units are in the order of the IDs, so that the order of the rows does not change the shuffles.
    """
    order = np.argsort([str(name) for name in study.samples], kind="stable")
    rows = pd.DataFrame({"group": pd.factorize(study.design.units[order])[0]})
    rows["label"] = study.outcome.codes[order]
    own = rows.groupby("group")["label"]
    is_site = (own.transform("size") > _LARGEST_PATIENT) & (own.transform("nunique") > 1)
    rows["member"] = np.where(is_site, rows.index, -1)
    keys, units, sizes = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    return sparse.csr_array((1 / sizes[units], (units, order))), keys[:, 1], keys[:, 0]


def _shuffles(labels: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """The true labels, and then shuffled ones, as units x shuffles. Units are sorted by group.

    Groups with as many units swap their labels, which are then shuffled within each group.
    """
    yield labels[:, None]
    rng = np.random.default_rng(0)
    sizes = np.bincount(groups)[groups]
    for _ in range(_N_SHUFFLES // _SHUFFLES_AT_ONCE):
        shuffled = np.empty((len(labels), _SHUFFLES_AT_ONCE), labels.dtype)
        for size in np.unique(sizes):
            own = labels[sizes == size].reshape(-1, size)
            swaps = rng.permuted(np.tile(np.arange(len(own)), (_SHUFFLES_AT_ONCE, 1)), axis=1)
            drawn = rng.permuted(own[swaps], axis=2) if size > 1 else own[swaps]
            shuffled[sizes == size] = drawn.reshape(_SHUFFLES_AT_ONCE, -1).T
        yield shuffled
