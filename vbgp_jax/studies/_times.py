"""The outcome of a survival analysis."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from vbgp_jax.internal.checks import check_positive
from vbgp_jax.internal.estimator import SurvivalModel, final_step, predict_survival
from vbgp_jax.internal.messages import count
from vbgp_jax.internal.outcomes import as_survival, bands, default_horizon, risk_group, standings
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring import internal as scoring
from vbgp_jax.scoring.internal import CORRELATION, ForecastScorer, TimeScorer
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._ordered import Ordered, as_answers

# With fewer censored samples than this, folds are balanced for early and late times instead.
_FEWEST_CENSORED = 10


@dataclass(frozen=True, eq=False)
class Times(Ordered):
    """A prediction's scores are a risk, and the probability of no event by the `horizon`.

    A risk of 0 is the median of the model's training samples, and parts the risk groups.
    """

    horizon: float = np.nan

    kind: ClassVar = "survival"
    direction: ClassVar = -1
    case: ClassVar = "event"
    scores: ClassVar = "concordance", "brier", "brier_skill"
    tested: ClassVar = ("concordance",)
    tie_breakers: ClassVar = "concordance", "brier"
    gain_scores: ClassVar = "concordance", "brier_skill"
    part_score: ClassVar = "concordance"
    halves: ClassVar = "earlier events", "later or none"
    signs: ClassVar = {"concordance": -1, "brier": 1, "brier_skill": -1, CORRELATION: -1}

    @classmethod
    def of(cls, y: np.ndarray, horizon: float | None = None, name: str = "") -> Self:
        y = as_survival(y)
        first, last = y["time"][y["event"]].min(), y["time"].max()
        if horizon is None:
            return cls.of_cohort(y, float(np.clip(default_horizon(y), first, last)), name)
        check_positive("horizon", horizon)
        if not first <= horizon <= last:
            raise ValueError(
                f"The horizon, {horizon:g}, must lie between the first event, at {first:g}, and "
                f"the last follow-up, at {last:g}. Give it in the same unit as the times."
            )
        return cls.of_cohort(y, horizon, name)

    @classmethod
    def of_cohort(cls, y: np.ndarray, horizon: float, name: str = "") -> Self:
        """It need have no event, and may end before a model's `horizon`."""
        levels, codes = np.unique(as_survival(y, needs_events=False), return_inverse=True)
        return cls(levels, codes, name, float(horizon))

    @property
    def details(self) -> dict[str, Any]:
        return super().details | {"horizon": self.horizon}

    @property
    def in_words(self) -> str:
        return count(int(self.values["event"].sum()), "event")

    @property
    def strata(self) -> np.ndarray:
        event = self.values["event"]
        return event.astype(int) if np.sum(~event) >= _FEWEST_CENSORED else bands(self.values)

    @property
    def positions(self) -> np.ndarray:
        return -standings(self.values)

    def columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.levels[name][codes] for name in ("time", "event")}

    def ask(self, model: Any, X: Any, trained: Any = None) -> tuple[np.ndarray, np.ndarray, bool]:
        risks = model.predict(X)
        if trained is not None and not isinstance(final_step(model), SurvivalModel):
            risks = risks - np.median(model.predict(trained))
        return as_answers(risks, predict_survival(model, X, [self.horizon]), len(X))

    def tabulate(self, answers: HeldOut) -> dict[str, np.ndarray]:
        risks, shares = answers.scores.T
        predicted = {"risk": risks, "risk_group": risk_group(risks), "event_free": shares}
        return self.columns(answers.true) | predicted

    def scorer(
        self, answers: HeldOut, design: Design, n_folds: int, test_to_train: float
    ) -> TimeScorer:
        folds = n_folds, test_to_train, design.sites is not None
        return TimeScorer(answers, self.levels, design.groups, *folds, self.horizon)

    def guesses(self, like: ForecastScorer, train: np.ndarray, design: Design) -> dict[str, Any]:
        return {"horizon": self.horizon} | super().guesses(like, train, design)

    def within(self, scorer: TimeScorer, batches: np.ndarray) -> TimeScorer:
        answers = scorer.answers
        is_free, weights = scoring.status_at(scorer.true, self.horizon)
        risks, shares = answers.scores.T
        if np.isfinite(shares * weights).all():
            two = answers._replace(true=is_free * 1, scores=np.column_stack([1 - shares, shares]))
            shares = scoring.within_batches(two, batches, weights).scores[:, 1]
        answers = answers._replace(scores=np.column_stack([risks, shares]))
        return replace(scorer, answers=answers, batches=batches)
