"""A sweep's operating point: the calls and probabilities that each split gives there."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from vbgp_jax.evaluation._outcomes import Outcomes
from vbgp_jax.evaluation._plan import Plan
from vbgp_jax.evaluation._thresholds import INNER, choose_thresholds, inner_folds, n_deciding
from vbgp_jax.internal.messages import listing
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring.internal import Aim, calls, positive_keys, with_shifted_odds


def add_to_plan(plan: Plan, aim: Aim, models: Mapping[str, Any]) -> None:
    plan.details["operating_point"] = aim._asdict()
    lacking = [name for name, model in models.items() if not hasattr(model, "predict_proba")]
    if aim.prevalence and lacking:
        warnings.warn(
            f"These models give no probabilities for the prevalence to adjust: {listing(lacking)}.",
            stacklevel=3,
        )
    if aim.rate is not None:
        positive = plan.classes[plan.positive]
        aim.check_size(n_deciding(plan, aim), positive, "the smallest training set")
        plan.asides[INNER] = inner_folds(plan)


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
            positive = self.plan.classes[self.plan.positive]
            has_probabilities = self.outcomes[name].has_probabilities.any()
            values = expit(keys + self._shifts) if has_probabilities else keys
            rows += [(name, split, positive, value) for split, value in enumerate(values.tolist())]
        return pd.DataFrame(rows, columns=["model", "split", "positive", "threshold"])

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
        if (aim := self.plan.aim) is None:
            return {}
        return {
            name: np.array([own.cutoff for own in choose_thresholds(self.plan, aim, outcomes)])
            for name, outcomes in self.inner.items()
        }
