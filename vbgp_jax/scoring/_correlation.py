"""The test of predicted numbers and times: the rank correlation with the outcome, within strata.

For times, that is Peto and Peto's test for a trend. Whoever is censored, its expectation on noise
is 0, as long as censoring tells nothing of the event.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from vbgp_jax.internal.outcomes import standings
from vbgp_jax.scoring._chance import N_SHUFFLES, ChanceTest, best_against_chance
from vbgp_jax.scoring._shuffling import Pool, shuffle_labels

CORRELATION = "rank_correlation"


def centred_standings(y: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """Each sample's, among those of its stratum."""
    strata = np.zeros(len(y), int) if strata is None else strata
    centred = np.empty(len(y))
    for stratum in np.unique(strata):
        centred[strata == stratum] = standings(y[strata == stratum]) - 0.5
    return centred.round(12)


def correlation_terms(
    y: np.ndarray, strata: np.ndarray | None, rows: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two factors for each sample, whose products add up to the correlation.

    The first is from the `keys` of its tested `rows`, and the second from its outcome.
    """
    tested, outcomes = np.unique(rows), np.zeros(len(y))
    outcomes[tested] = centred_standings(y[tested], None if strata is None else strata[tested])
    stratum = np.zeros_like(rows) if strata is None else strata[rows]
    size = np.bincount(stratum)[stratum]
    ranks = (pd.Series(keys).groupby(stratum).rank().to_numpy() - (size + 1) / 2) / size
    scale = np.linalg.norm(ranks) * np.linalg.norm(outcomes[rows])
    return np.bincount(rows, ranks, len(y)) / (scale or 1), outcomes


def correlation_test(
    terms: Mapping[str, tuple[np.ndarray, np.ndarray]],
    pools: list[Pool],
    units: np.ndarray,
    inflation: float,
) -> ChanceTest:
    """Of each model's `correlation_terms`, in the tested samples. It leaves the counts at 0.

    A shuffle also moves the censoring, which may belong with the measurements. So the shuffles'
    spread is raised to that of the units' own terms, wherever that is larger.
    """
    weights, outcomes = (
        np.transpose([own for own, _ in terms.values()]),
        next(iter(terms.values()))[1],
    )
    orders = np.tile(np.arange(len(outcomes)), (N_SHUFFLES, 1))
    null = outcomes[shuffle_labels(orders, pools, np.random.default_rng(0))] @ weights
    own = (pd.DataFrame(weights * outcomes[:, None]).groupby(units).sum() ** 2).sum().to_numpy()
    shuffled = null.var(axis=0)
    widening = np.maximum(own / np.where(shuffled > 1e-20, shuffled, np.inf), 1)
    scores = np.vstack([outcomes @ weights, null])
    return best_against_chance(CORRELATION, list(terms), scores, inflation * widening)
