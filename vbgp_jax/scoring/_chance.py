"""Could chance alone give the best of several models' scores?"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.scoring._inference import LEVEL, permutation_p_value
from vbgp_jax.scoring._metrics import HeldOut
from vbgp_jax.scoring._shuffling import (
    balanced_size,
    effective_size,
    exchangeable_pools,
    shuffle_labels,
)

# The statistics that a verdict can rest on, with the sign that makes each a loss.
SIGNS = {"balanced_error": 1, "pooled_auc": -1, "within_batch_auc": -1, "rank_correlation": -1}
_VERY_UNEQUAL = 3
N_SHUFFLES = 3999
# Below the first, a balanced error of 20% is often no better than the best of chance's tries.
_ENOUGH_SAMPLES, _TRUSTED_SAMPLES = 20, 30
_BEYOND_DOUBT, _NEAR = 0.005, 0.25


class ChanceTest(NamedTuple):
    """The best of several models, against the best that chance gives them.

    Attributes
    ----------
    statistic : {"balanced_error", "pooled_auc", "within_batch_auc", "rank_correlation"}
    models : list of str
        The models that were tried, the best first.
    observed : float
        The best model's statistic.
    null : ndarray
        The best statistic of each shuffle. It is NaN where a fit failed.
    n_unshuffled : int
        How many shuffles gave the true classes again, under any names.
    n_effective : float
        How many independent samples in equal classes the design is worth.
    """

    statistic: str
    models: list[str]
    observed: float
    null: np.ndarray
    n_unshuffled: int
    n_effective: float

    @property
    def p_value(self) -> float:
        """The test's p-value. It is never below the share of shuffles that changed nothing."""
        sign = SIGNS[self.statistic]
        p = permutation_p_value(sign * self.observed, sign * self.null)
        return 1.0 if np.isnan(p) else max(p, (1 + self.n_unshuffled) / (1 + len(self.null)))

    @property
    def is_small(self) -> bool:
        """Whether the design is worth so few samples that it would miss even a good classifier."""
        return self.n_effective < _ENOUGH_SAMPLES

    @property
    def is_beyond_doubt(self) -> bool:
        """Whether the p-value is so low that no better test would be likely to overturn it."""
        return self.p_value <= _BEYOND_DOUBT

    @property
    def is_in_doubt(self) -> bool:
        """Whether an exact test could well decide otherwise than this approximate one."""
        lowest = _BEYOND_DOUBT if self.n_effective < _TRUSTED_SAMPLES else LEVEL
        return lowest < self.p_value <= _NEAR


def choose_statistic(labels: np.ndarray, strata: np.ndarray | None, *, by_ranking: bool) -> str:
    """Batches, thresholds, and unequal or tiny classes sway the calls. Then the ranking tells."""
    if strata is not None:
        return "within_batch_auc"
    sizes = np.unique(labels, return_counts=True)[1]
    is_unequal = sizes.max() >= _VERY_UNEQUAL * sizes.min()
    is_tiny = balanced_size(sizes) < _ENOUGH_SAMPLES
    return "pooled_auc" if by_ranking or is_unequal or is_tiny else "balanced_error"


def approximate_test(
    answers: Mapping[str, HeldOut],
    labels: np.ndarray,
    groups: np.ndarray | None,
    strata: np.ndarray | None,
    *,
    inflation: float = 1.0,
    by_ranking: bool = False,
) -> ChanceTest:
    """Shuffle the labels against the models' answers, without fitting again.

    That is exact for models that never saw a tested sample. For cross-validation, give the
    `variance_inflation` of its splits.
    """
    rows = np.unique(next(iter(answers.values())).row)
    own = [None if column is None else column[rows] for column in (groups, strata)]
    pools = exchangeable_pools(labels[rows], *own)
    labellings = np.tile(labels.astype(np.int16), (1 + N_SHUFFLES, 1))
    labellings[1:, rows] = shuffle_labels(labellings[1:, rows], pools, np.random.default_rng(0))

    statistic = choose_statistic(labels, strata, by_ranking=by_ranking)
    if statistic == "balanced_error":
        scores = balanced_errors(list(answers.values()), labellings)
    else:
        scores = within_stratum_aucs(list(answers.values()), labellings, strata)
    return best_against_chance(statistic, list(answers), scores, inflation)._replace(
        n_unshuffled=count_unshuffled(labellings[:, rows]),
        n_effective=effective_size(labels[rows], pools),
    )


def best_against_chance(
    statistic: str, models: list[str], scores: np.ndarray, inflation: float | np.ndarray
) -> ChanceTest:
    """From `scores`, (1 + shuffles, models), whose variance is to be inflated. Its counts are 0."""
    sign = SIGNS[statistic]
    observed, null = sign * scores[0], sign * scores[1:]
    if np.any(inflation > 1):
        # A small study's shuffles take few values. The sum of two is smoother to stretch.
        departures = null - null.mean(axis=0)
        null += np.sqrt(inflation / 2) * (departures + np.roll(departures, 1, axis=0)) - departures
    return ChanceTest(
        statistic,
        np.array(models, object)[np.argsort(observed, kind="stable")].tolist(),
        sign * float(observed.min()),
        sign * null.min(axis=1),
        n_unshuffled=0,
        n_effective=0,
    )


def variance_inflation(test_to_train: float) -> float:
    """How much more a cross-validated score varies on noise than that of independent guesses.

    Each sample also trains the models that test the others, which doubles the variance for a linear
    model (Nadeau and Bengio 2003). Selecting features adds to that, most where the training sets
    are nearly the same. These factors cover it in the simulations of benchmarks/calibration.py.
    """
    n_folds = round(1 + 1 / test_to_train)
    return 3.0 if n_folds <= 7 else 4.0 if n_folds <= 13 else 5.0


def balanced_errors(answers: list[HeldOut], labellings: np.ndarray) -> np.ndarray:
    """(labellings, models), for models that were tested on the same rows."""
    n_samples, row = labellings.shape[1], answers[0].row
    n_tests, errors = np.bincount(row, minlength=n_samples), []
    for label in np.unique(labellings[0, row]):
        missed = np.transpose([np.bincount(row, a.predicted != label, n_samples) for a in answers])
        members = (labellings == label).astype(float)
        errors.append(members @ missed / (members @ n_tests)[:, None])
    return np.mean(errors, axis=0)


def within_stratum_aucs(
    answers: list[HeldOut], labellings: np.ndarray, strata: np.ndarray | None
) -> np.ndarray:
    """(labellings, models): how often a class's samples outrank the others of their own stratum.

    Strata and classes are weighted as in van Elteren's test. A model without scores is ranked by
    its calls. The result is NaN if no stratum holds two classes.
    """
    n_samples, row = labellings.shape[1], answers[0].row
    stratum = np.zeros_like(row) if strata is None else pd.factorize(strata[row])[0]
    sizes = np.bincount(stratum)
    n_tests = np.zeros((n_samples, len(sizes)))
    np.add.at(n_tests, (row, stratum), 1)
    ranks = [centred_ranks(own, strata) for own in answers]

    excess, n_pairs = np.zeros((len(labellings), len(answers))), np.zeros(len(labellings))
    for label in np.unique(labellings[0, row]):
        sums = [np.bincount(row, own[:, label], n_samples) for own in ranks]
        members = (labellings == label).astype(float)
        excess += members @ np.transpose(sums)
        n_own = members @ n_tests
        n_pairs += np.sum(n_own * (sizes - n_own) / sizes, axis=1)
    return 0.5 + excess / np.where(n_pairs > 0, n_pairs, np.nan)[:, None]


def centred_ranks(answers: HeldOut, strata: np.ndarray | None) -> np.ndarray:
    """(rows, classes): where each score stands in its stratum, between -1/2 and 1/2."""
    stratum = np.zeros_like(answers.row) if strata is None else pd.factorize(strata[answers.row])[0]
    size = np.bincount(stratum)[stratum, None]
    keys = answers.sort_keys
    if np.isnan(answers.scores).any():
        keys = np.eye(keys.shape[1])[answers.predicted]
    ranks = pd.DataFrame(keys).groupby(stratum).rank().to_numpy()
    return (ranks - (size + 1) / 2) / size


def count_unshuffled(labellings: np.ndarray) -> int:
    """How many of the later rows part the samples as the first does."""
    _, first, true = np.unique(labellings[0], return_index=True, return_inverse=True)
    return int((labellings[1:] == labellings[1:, first[true]]).all(axis=1).sum())
