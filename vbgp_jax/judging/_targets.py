"""What a validated model's threshold was expected to give, and what it gave."""

from typing import NamedTuple

import numpy as np

from vbgp_jax.cohorts.internal import CohortScores
from vbgp_jax.judging._classes import classes_of
from vbgp_jax.scoring.internal import CLASS_RATES

# A rate in training is an estimate too, so a cohort must be clearly below it by this much.
_LEEWAY = 0.05


class Target(NamedTuple):
    """Of one rate. What is `expected` was asked for, or else is what training samples gave."""

    name: str
    expected: float
    was_asked: bool
    found: float
    is_short: bool
    is_missed: bool


def weigh_targets(results: CohortScores) -> list[Target]:
    """They are for the threshold's own class, whichever the validation calls positive."""
    if results.trial.threshold is None:
        return []
    basis, label, targets = results.trial.basis, results.trial.threshold[0], []
    row = results.by_class().iloc[results.classes.tolist().index(label)]
    for rate, name in zip(CLASS_RATES, _rate_names(results, label), strict=True):
        expected, was_asked = basis[rate] or basis[f"held_out_{rate}"], bool(basis[rate])
        if not np.isnan(row[rate]):
            is_short = was_asked and bool(row[rate] < expected)
            is_missed = bool(row[f"{rate}_high"] < expected - (0 if was_asked else _LEEWAY))
            targets.append(Target(name, expected, was_asked, row[rate], is_short, is_missed))
    return targets


def _rate_names(results: CohortScores, label: object) -> list[str]:
    """For the samples of the threshold's class, and for the others."""
    others = [name for name in results.classes.tolist() if name != label]
    if classes_of(results).stated is not None:
        if label == results.positive:
            return CLASS_RATES
        if len(others) == 1:
            return CLASS_RATES[::-1]
    rest = others[0] if len(others) == 1 else f"classes other than {label}"
    return [f"success rate in {label}", f"success rate in {rest}"]
