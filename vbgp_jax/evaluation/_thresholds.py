"""Choosing each split's threshold from inner folds of its training samples.

Every inner fit scores all of the split's training samples, and so does one more fit to them all.
Fits differ in how widely they spread their scores, above all where there is little signal. So the
held-out scores are pooled in units of their own fit's spread, and the last fit converts back.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vbgp_jax.evaluation import _rows
from vbgp_jax.evaluation._dealing import deal_groups
from vbgp_jax.evaluation._outcomes import Outcomes
from vbgp_jax.evaluation._plan import ASIDE, INNER_STREAM, Folds, Plan
from vbgp_jax.evaluation._problem import Problem
from vbgp_jax.evaluation._runner import Runner
from vbgp_jax.evaluation._workspace import Workspace
from vbgp_jax.scoring.internal import Aim, positive_keys

INNER = "inner"
# A sweep needs them in every split, and its mean evens out what fewer cost.
_N_IN_A_SWEEP, _N_ALONE = 5, 10
# Surer log odds would swamp a spread. A model that ignores the data has none.
_LARGEST_KEY, _SMALLEST_SPREAD = 9.0, 1e-6


class Threshold(NamedTuple):
    """A `cutoff` for `positive_keys`, and the rates of the held-out samples there."""

    cutoff: float = np.nan
    held_out_sensitivity: float = np.nan
    held_out_specificity: float = np.nan


def n_deciding(plan: Plan, aim: Aim) -> int:
    """The fewest independent samples that any split's threshold rests on."""
    is_deciding, units = aim.deciding(plan.observed.labels[0] == plan.positive), _units(plan)
    trains = (rows[rows >= 0] for rows in plan.observed.train)
    return min(len(np.unique(units[rows[is_deciding[rows]]])) for rows in trains)


def inner_folds(plan: Plan, n_folds: int = _N_IN_A_SWEEP) -> Folds:
    """They are stratified, and keep each group together. Each split's last leaves nothing out."""
    outer, units, splits, trains = plan.observed, _units(plan), [], []
    for split, rows in enumerate(rows[rows >= 0] for rows in outer.train):
        members, labels = (
            np.unique(column[rows], return_inverse=True)[1] for column in (units, outer.labels[0])
        )
        rng = np.random.RandomState([plan.details["random_state"], INNER_STREAM, split])
        (homes,) = deal_groups(labels, members, min(n_folds, int(members.max()) + 1), 1, rng)
        own = [*(rows[homes != home] for home in np.unique(homes)), rows]
        trains += own
        splits += [split] * len(own)
    folds, permutation = outer[np.array(splits)], np.full(len(splits), ASIDE)
    return replace(folds, permutation=permutation, train=_rows.from_lists(trains), test=folds.train)


def choose_thresholds(plan: Plan, aim: Aim, inner: Outcomes) -> list[Threshold]:
    """For each split. It is NaN if an inner fit failed, or gave no scores."""
    folds, positive = plan.asides[INNER], plan.positive
    assert positive is not None
    are_probabilities = bool(inner.has_probabilities.any())
    keys = positive_keys(inner.scores, positive, are_probabilities=are_probabilities)
    members = _rows.to_members(folds.train, len(plan.samples))
    is_fitted = np.take_along_axis(members, folds.test, axis=1) & (folds.test >= 0)
    is_held_out = ~is_fitted & (folds.test >= 0)
    is_positive = folds.labels[0, folds.test] == positive
    tame = keys.clip(-_LARGEST_KEY, _LARGEST_KEY)
    centres = tame.mean(axis=1, where=is_fitted)
    spreads = np.maximum(tame.std(axis=1, where=is_fitted), _SMALLEST_SPREAD)
    standard = (keys - centres[:, None]) / spreads[:, None]

    def choose(own: np.ndarray) -> Threshold:
        held_out, truth = (table[own][is_held_out[own]] for table in (standard, is_positive))
        if not inner.done[own].all() or np.isnan(held_out).any() or len(set(truth)) < 2:
            return Threshold()
        limit = aim.threshold(held_out, truth)
        return Threshold(
            float(centres[own][-1] + spreads[own][-1] * limit),
            float(np.mean(held_out[truth] > limit)),
            float(np.mean(held_out[~truth] <= limit)),
        )

    return [choose(np.flatnonzero(folds.split == split)) for split in range(len(plan.observed))]


def threshold_of_all(
    model: Any, problem: Problem, aim: Aim, positive: int, seed: int
) -> tuple[Threshold, int]:
    """For a fit to all the samples, and how many decide it. The model must have its seeds."""
    rows, first = np.arange(len(problem.labels))[None], np.zeros(1, int)
    plan = Plan(
        Folds(first, first, first, first, first, rows, rows, problem.labels[None]),
        samples=problem.samples,
        features=problem.features,
        classes=problem.classes,
        groups=problem.groups,
        positive=positive,
        details={"random_state": seed},
        batches=None,
        sites=None,
        identical_rows=[],
    )
    aim.check_size(n_deciding(plan, aim), problem.classes[positive], "the training set")
    plan.asides[INNER] = inner_folds(plan, _N_ALONE)
    runner = Runner(Workspace(problem), plan.aside(INNER).shape)
    (inner,) = runner.fit_aside({"model": model}, plan.aside(INNER), "").values()
    (threshold,) = choose_thresholds(plan, aim, inner)
    if np.isnan(threshold.cutoff):
        causes = [*inner.causes[~inner.done], "The model does not score its predictions."]
        raise ValueError(f"The inner folds gave no threshold. {causes[0]}")
    return threshold, n_deciding(plan, aim)


def _units(plan: Plan) -> np.ndarray:
    return np.arange(len(plan.samples)) if plan.groups is None else plan.groups
