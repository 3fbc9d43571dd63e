"""How much the best of several models' scores owes to the choice.

This is the bootstrap of Tsamardinos, Greasidou and Borboudakis (2018). Each draw of the samples
chooses a model from the held-out predictions, and the samples that it left out score that model.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.scoring._chance import centred_ranks
from vbgp_jax.scoring._metrics import HeldOut

_N_DRAWS = 200


def without_optimism(
    scorers: Sequence[Any],
    merits: np.ndarray,
    labels: np.ndarray,
    statistic: Callable[[Any], dict[str, float]],
    signs: Mapping[str, int],
) -> pd.Series:
    """The scores of the first `Scorer`, allowing for its choice by a `statistic`.

    `merits`, (models, samples), hold each sample's part in that, with higher as better. Each draw
    keeps the mix of the `labels`.
    """
    winner = scorers[0]
    rows = winner.answers.row

    def score(scorer: Any, is_kept: np.ndarray) -> pd.Series:
        part = replace(scorer, answers=scorer.answers.take(is_kept[rows]))
        return pd.Series(part.overall | statistic(part))

    whole = score(winner, np.ones(len(labels), bool))
    changes = []
    for counts in _draws(labels, winner.groups, np.unique(rows)):
        # Measured from the winner, a model that every draw chooses keeps its scores exactly.
        if not (chosen := int(np.argmax((merits @ counts).round(12)))):
            changes.append(0 * whole)
        elif (is_left_out := counts == 0)[rows].any():
            changes.append(score(scorers[chosen], is_left_out) - score(winner, is_left_out))
    change = pd.DataFrame(changes, columns=whole.index).mean().fillna(0)
    # Where the winner is poor in a score that did not choose it, the others' merit is not its own.
    return whole + change.where(change * whole.index.map(signs) > 0, 0)


def class_merits(
    answers: HeldOut, strata: np.ndarray | None, statistic: str, size: int
) -> np.ndarray:
    row, true = answers.row, answers.true
    if statistic == "balanced_error":
        return np.bincount(row, (answers.predicted == true) / np.bincount(true)[true], size)
    return np.bincount(row, centred_ranks(answers, strata)[np.arange(len(row)), true], size)


def _draws(labels: np.ndarray, groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """(draws, samples): how often each is drawn. Groups go whole, and classes keep their sizes."""
    units = pd.factorize(rows if groups is None else groups[rows])[0]
    kinds = np.unique(pd.crosstab(units, labels[rows]) > 0, axis=0, return_inverse=True)[1].ravel()
    rng, counts = np.random.default_rng(0), np.zeros((_N_DRAWS, len(kinds)))
    for kind, size in enumerate(np.bincount(kinds)):
        counts[:, kinds == kind] = rng.multinomial(size, np.full(size, 1 / size), _N_DRAWS)
    draws = np.zeros((_N_DRAWS, len(labels)))
    draws[:, rows] = counts[:, units]
    return draws
