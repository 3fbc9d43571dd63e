"""Choosing each split's threshold from inner folds of its training samples.

Every inner fit scores all of the split's training samples, and so does one more fit to them all.
Fits differ in how widely they spread their scores, above all where there is little signal. So the
held-out scores are pooled in units of their own fit's spread, and the last fit converts back.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from vbgp_jax.internal.protocol import to_members
from vbgp_jax.scoring.internal import positive_keys
from vbgp_jax.studies.internal import Classes, Study
from vbgp_jax.sweeps import _rows
from vbgp_jax.sweeps._dealing import deal_groups
from vbgp_jax.sweeps._fits import Fits
from vbgp_jax.sweeps._plan import ASIDE, INNER_STREAM, Folds, Plan, site_numbers
from vbgp_jax.sweeps._scheduling._runner import Resources, Runner
from vbgp_jax.sweeps._specification import Provenance, Specification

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


def n_deciding(outer: Folds, study: Study[Classes], place: str) -> int:
    """The fewest independent samples that any split's threshold rests on. Too few are refused."""
    classes, units = study.outcome, study.design.units
    assert classes.aim is not None
    is_deciding = classes.aim.deciding(classes.codes == classes.positive)
    trains = (rows[rows >= 0] for rows in outer.train)
    fewest = min(len(np.unique(units[rows[is_deciding[rows]]])) for rows in trains)
    classes.aim.check_size(fewest, classes.levels[classes.positive], place)
    return fewest


def inner_folds(plan: Plan, n_folds: int = _N_IN_A_SWEEP) -> Folds:
    """They are stratified, and keep each group together. Each split's last leaves nothing out."""
    outer, splits, trains = plan.observed, [], []
    for split, rows in enumerate(rows[rows >= 0] for rows in outer.train):
        columns = plan.design.units, plan.outcome.strata
        members, strata = (np.unique(own[rows], return_inverse=True)[1] for own in columns)
        rng = np.random.RandomState([plan.spec.seed, INNER_STREAM, split])
        (homes,) = deal_groups(strata, members, min(n_folds, int(members.max()) + 1), 1, rng)
        own = [*(rows[homes != home] for home in np.unique(homes)), rows]
        trains += own
        splits += [split] * len(own)
    folds, permutation = outer[np.array(splits)], np.full(len(splits), ASIDE)
    return replace(folds, permutation=permutation, train=_rows.from_lists(trains), test=folds.train)


def choose_thresholds(folds: Folds, classes: Classes, inner: Fits) -> list[Threshold]:
    """For each split. It is NaN if an inner fit failed, or gave no scores."""
    aim, positive = classes.aim, classes.positive
    assert aim is not None
    assert positive is not None
    are_probabilities = bool(inner.has_probabilities.any())
    keys = positive_keys(inner.scores, positive, are_probabilities=are_probabilities)
    members = to_members(folds.train, len(classes.codes))
    is_fitted = np.take_along_axis(members, folds.test, axis=1) & (folds.test >= 0)
    is_held_out = ~is_fitted & (folds.test >= 0)
    is_positive = classes.codes[folds.test] == positive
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

    return [choose(np.flatnonzero(folds.split == split)) for split in np.unique(folds.split)]


def threshold_of_all(model: Any, study: Study[Classes], seed: int) -> tuple[Threshold, int]:
    """For a fit to all the samples, and how many decide it.

    The model must have its seeds. Any sites are aligned with each other.
    """
    rows, first = np.arange(len(study.X))[None], np.zeros(1, int)
    sites = site_numbers(study.design.sites, 1)
    whole = Folds(first, first, first, first, first, rows, rows, study.outcome.codes[None], sites)
    size = n_deciding(whole, study, "the training set")
    plan = Plan.of(study, whole, Specification(seed=seed), Provenance({}, "", "", {}))
    plan = replace(plan, folds=inner_folds(plan, _N_ALONE))
    (inner,) = Runner(study, plan.shape, Resources()).fit_aside({"model": model}, plan, "").values()
    (threshold,) = choose_thresholds(plan.folds, study.outcome, inner)
    if np.isnan(threshold.cutoff):
        causes = [*inner.causes[~inner.done], "The model does not score its predictions."]
        raise ValueError(f"The inner folds gave no threshold. {causes[0]}")
    return threshold, size
