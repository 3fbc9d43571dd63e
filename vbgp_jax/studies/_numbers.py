"""The outcome of a regression."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from vbgp_jax.internal.estimator import predict_with_sd
from vbgp_jax.internal.outcomes import as_numbers, bands
from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring.internal import CORRELATION, ForecastScorer, NumberScorer, prediction_interval
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._ordered import Ordered, as_answers

# Folds are balanced for up to this many bands of the values, each of at least so many samples.
_MOST_BANDS, _FEWEST_IN_BAND = 5, 20


@dataclass(frozen=True, eq=False)
class Numbers(Ordered):
    """A prediction's scores are its mean, and the SD of a new observation if the model tells it."""

    kind: ClassVar = "numbers"
    direction: ClassVar = 1
    case: ClassVar = "sample"
    scores: ClassVar = "r2", "mae", "rmse"
    tested: ClassVar = ("r2",)
    tie_breakers: ClassVar = "r2", "mae"
    gain_scores: ClassVar = "r2", "mae"
    part_score: ClassVar = "mae"
    halves: ClassVar = "lower half", "upper half"
    signs: ClassVar = {"r2": -1, "mae": 1, "rmse": 1, CORRELATION: -1}

    @classmethod
    def of(cls, y: np.ndarray, name: str = "") -> Self:
        if len((numbers := cls.of_cohort(y, name)).levels) < 2:
            raise ValueError(
                f"y is {numbers.levels[0]:g} in every sample, so nothing can predict it."
            )
        return numbers

    @classmethod
    def of_cohort(cls, y: np.ndarray, name: str = "") -> Self:
        """They may all be the same, since nothing is fitted to them."""
        return cls(*np.unique(as_numbers(y), return_inverse=True), name)

    @property
    def in_words(self) -> str:
        ends = self.values.min(), self.values.max()
        is_close = np.ptp(ends) < 0.01 * np.abs(ends).max()
        return "from {:.{n}g} to {:.{n}g}".format(*ends, n=10 if is_close else 4)

    @property
    def strata(self) -> np.ndarray:
        return bands(self.values, int(np.clip(len(self.codes) // _FEWEST_IN_BAND, 2, _MOST_BANDS)))

    @property
    def positions(self) -> np.ndarray:
        return self.values

    def columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        return {"response": self.levels[codes]}

    def ask(self, model: Any, X: Any, trained: Any = None) -> tuple[np.ndarray, np.ndarray, bool]:
        return as_answers(*predict_with_sd(model, X), len(X))

    def tabulate(self, answers: HeldOut) -> dict[str, np.ndarray]:
        ends = zip(("predicted", "low", "high"), prediction_interval(answers.scores).T, strict=True)
        return {"true": self.levels[answers.true], **dict(ends)}

    def scorer(
        self, answers: HeldOut, design: Design, n_folds: int, test_to_train: float
    ) -> NumberScorer:
        folds = n_folds, test_to_train, design.sites is not None
        return NumberScorer(answers, self.levels, design.groups, *folds)

    def guesses(self, like: ForecastScorer, train: np.ndarray, design: Design) -> dict[str, Any]:
        error = np.abs(like.true - like.true.mean()).mean()
        return {"guess_mae": error} | super().guesses(like, train, design)

    def within(self, scorer: NumberScorer, batches: np.ndarray) -> NumberScorer:
        """The predictions get one gain, and a shift for each batch, by least squares."""
        answers, true = scorer.answers, scorer.true
        both = pd.DataFrame({"predicted": answers.scores[:, 0], "true": true})
        predicted, own = (both - both.groupby(batches[answers.row]).transform("mean")).to_numpy().T
        # On noise, held-out predictions run against the truth. A negative gain would profit by it.
        gain = max(predicted @ own, 0) / (predicted @ predicted or 1)
        scores = np.column_stack([true - own + gain * predicted, answers.scores[:, 1]])
        return replace(scorer, answers=answers._replace(scores=scores))
