"""A sweep's operating point: each split's threshold, from inner folds of its training samples."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from vbgp_jax._messages import listing
from vbgp_jax.evaluation import _rows
from vbgp_jax.evaluation._dealing import deal_groups
from vbgp_jax.evaluation._outcomes import Outcomes
from vbgp_jax.evaluation._plan import ASIDE, INNER_STREAM, Folds, Plan
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring._operating import Aim, calls, positive_keys, with_shifted_odds

INNER = "inner"
_N_INNER_FOLDS = 5


def add_to_plan(plan: Plan, aim: Aim, models: Mapping[str, Any]) -> None:
    plan.details["operating_point"] = aim._asdict()
    lacking = [name for name, model in models.items() if not hasattr(model, "predict_proba")]
    if aim.prevalence and lacking:
        warnings.warn(
            f"These models give no probabilities for the prevalence to adjust: {listing(lacking)}.",
            stacklevel=3,
        )
    if aim.rate is None:
        return
    outer, labels = plan.observed, plan.observed.labels[0]
    units = np.arange(len(labels)) if plan.groups is None else plan.groups
    trains = [rows[rows >= 0] for rows in outer.train]
    is_deciding = aim.deciding(labels == plan.positive)
    n_deciding = min(len(np.unique(units[rows[is_deciding[rows]]])) for rows in trains)
    aim.check_size(n_deciding, plan.classes[plan.positive], "the smallest training set")

    splits, pairs = [], []
    for split, rows in enumerate(trains):
        seed = [plan.details["random_state"], INNER_STREAM, split]
        for inner in inner_splits(labels[rows], units[rows], seed):
            splits.append(split)
            pairs.append([rows[side] for side in inner])
    # As wide as the outer folds, they share those folds' compiled program.
    train, test = (
        _rows.widened(_rows.from_lists(side), like.shape[1])
        for side, like in zip(zip(*pairs, strict=True), (outer.train, outer.test), strict=True)
    )
    permutation = np.full(len(splits), ASIDE)
    folds: Folds = outer[np.array(splits)]
    plan.asides[INNER] = replace(folds, permutation=permutation, train=train, test=test)


def inner_splits(
    labels: np.ndarray, units: np.ndarray, seed: list[int]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified folds of one training set, which keep each unit's samples together."""
    members, classes = (np.unique(column, return_inverse=True)[1] for column in (units, labels))
    if (n_folds := min(_N_INNER_FOLDS, members.max() + 1)) < 2:
        raise ValueError("A threshold cannot be chosen from one group. Add groups, or give none.")
    (homes,) = deal_groups(classes, members, n_folds, 1, np.random.RandomState(seed))
    return [(np.flatnonzero(homes != f), np.flatnonzero(homes == f)) for f in np.unique(homes)]


@dataclass(frozen=True, eq=False)
class OperatingPoints:
    """What a plan's aim does to each model's `outcomes`, given those of the `inner` folds."""

    plan: Plan
    outcomes: Mapping[str, Outcomes]
    inner: Mapping[str, Outcomes]

    def applied(self, model: str) -> Outcomes:
        """The same scores, with the observed splits' calls made at the operating point."""
        own, aim, positive = self.outcomes[model], self.plan.aim, self.plan.positive
        splits = slice(len(self.plan.observed))
        are_probabilities = bool(own.has_probabilities.any())
        if aim is None or positive is None or not (aim.rate or are_probabilities):
            return own
        own = own.copy()
        scores = own.scores[splits]
        if aim.rate is None:
            shifted = with_shifted_odds(scores, positive, self._shifts[:, None])
            own.predicted[splits] = shifted.argmax(axis=2)
            return own
        keys = positive_keys(scores, positive, are_probabilities=are_probabilities)
        own.predicted[splits] = calls(scores, positive, keys > self._thresholds[model][:, None])
        is_lost = own.done[splits] & np.isnan(self._thresholds[model])
        own.causes[splits][is_lost] = "No threshold: an inner fit failed, or gave no scores."
        return own

    def probabilities(self, answers: HeldOut) -> np.ndarray:
        if self.plan.positive is None or not self._shifts.any():
            return answers.probabilities
        shifts = self._shifts[answers.fold]
        return with_shifted_odds(answers.probabilities, self.plan.positive, shifts)

    def table(self) -> pd.DataFrame:
        rows = []
        for name, keys in self._thresholds.items():
            has_probabilities = self.outcomes[name].has_probabilities.any()
            values = expit(keys + self._shifts) if has_probabilities else keys
            rows += [(name, split, value) for split, value in enumerate(values.tolist())]
        return pd.DataFrame(rows, columns=["model", "split", "threshold"])

    @cached_property
    def _shifts(self) -> np.ndarray:
        """What the prevalence adds to the log odds in each split."""
        aim, labels = self.plan.aim, self.plan.observed.train_labels
        if aim is None or aim.prevalence is None:
            return np.zeros(len(labels))
        shares = np.mean(labels == self.plan.positive, axis=1, where=labels >= 0)
        return np.nan_to_num(logit(aim.prevalence) - logit(shares), posinf=0, neginf=0)

    @cached_property
    def _thresholds(self) -> dict[str, np.ndarray]:
        return {name: self._choose(outcomes) for name, outcomes in self.inner.items()}

    def _choose(self, inner: Outcomes) -> np.ndarray:
        aim, positive, folds = self.plan.aim, self.plan.positive, self.plan.asides[INNER]
        assert aim is not None
        assert positive is not None
        answers, thresholds = inner.held_out(folds), np.full(len(self.plan.observed), np.nan)
        are_probabilities = bool(answers.has_probabilities.any())
        keys = positive_keys(answers.scores, positive, are_probabilities=are_probabilities)
        for split in np.setdiff1d(folds.split, folds.split[~inner.done]):
            rows = folds.split[answers.fold] == split
            if not np.isnan(keys[rows]).any():
                thresholds[split] = aim.threshold(keys[rows], answers.true[rows] == positive)
        return thresholds
