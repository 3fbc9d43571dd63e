"""What numbers and survival times share: samples have an order, and a test asks for that alone."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count, quoted
from vbgp_jax.internal.outcomes import as_times, bands
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring import internal as scoring
from vbgp_jax.scoring.internal import CORRELATION, ForecastScorer, Pool
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._outcome import Outcome


@dataclass(frozen=True, eq=False)
class Ordered(Outcome):
    """`name` is that of its column, if that is known."""

    name: str = ""

    # 1 if a prediction's first score rises with the outcome, and -1 if it falls.
    direction: ClassVar[int]
    # What a fold must have some of, in the singular.
    case: ClassVar[str]
    halves: ClassVar[tuple[str, str]]
    width: ClassVar = 2

    @property
    def details(self) -> dict[str, Any]:
        return {"kind": self.kind, "outcome": self.name}

    @property
    def captions(self) -> np.ndarray:
        return np.array(self.halves)[bands(self.values)]

    @property
    @abstractmethod
    def positions(self) -> np.ndarray:
        """For each sample, a first score that would be right."""

    def n_cases(self, design: Design) -> int:
        """How many independent samples have an outcome that was seen."""
        return len(np.unique(design.units[as_times(self.values)[0]]))

    def check_folds(self, n_folds: int, design: Design) -> None:
        if (n_cases := self.n_cases(design)) < n_folds:
            remedy = f"Use at most {n_cases} folds." if n_cases > 1 else "It takes more."
            groups = " in different groups" * (design.groups is not None)
            raise ValueError(
                f"The study has {count(n_cases, self.case)}{groups}, fewer than the {n_folds} "
                f"folds. {remedy}"
            )

    def check_without(self, site: str, design: Design) -> None:
        if not self.can_teach(self.codes[None, design.sites != site]).item():
            raise ValueError(
                f"The outcome varies only at site {quoted(site)}, so without it there is nothing "
                "to learn. Give that column as the batch (--batch, or batches= in Python) instead "
                "of leaving it out."
            )

    def can_teach(self, codes: np.ndarray) -> np.ndarray:
        is_seen, is_real = as_times(self.levels)[0][codes], codes >= 0
        varies = (is_real & (codes != codes[:, :1])).any(axis=1)
        return varies & (is_real & is_seen).any(axis=1)

    def pools(self, design: Design, sides: np.ndarray | None = None) -> list[Pool]:
        return scoring.exchangeable_pools(
            self.codes, design.groups, design.strata, sides, whole_groups=True
        )

    @abstractmethod
    def scorer(
        self, answers: HeldOut, design: Design, n_folds: int, test_to_train: float
    ) -> ForecastScorer: ...

    def summarise(self, scorer: ForecastScorer) -> dict[str, float]:
        return scorer.overall | scorer.intervals | scorer.calibration

    def guesses(self, like: ForecastScorer, train: np.ndarray, design: Design) -> dict[str, Any]:
        """A batch alone predicts the mean of the `positions` of its training samples."""
        if design.batches is None or not train.size:
            return {}
        (fold, place), answers = np.nonzero(train >= 0), like.answers
        trained = pd.Series(self.positions[rows := train[fold, place]])
        cells = pd.MultiIndex.from_arrays([answers.fold, design.batches[answers.row]])
        own = trained.groupby([fold, design.batches[rows]]).mean().reindex(cells).to_numpy()
        guess = np.where(np.isnan(own), trained.groupby(fold).mean().to_numpy()[answers.fold], own)
        scores = np.column_stack([guess, np.full(len(guess), np.nan)])
        alone = replace(like, answers=answers._replace(scores=scores))
        return {f"batch_alone_{self.main_score}": alone.overall[self.main_score]}

    def chance(self, score: str, answers: HeldOut) -> float:
        return 0.5 if score == "concordance" else 0.0

    def contributions(self, scorer: ForecastScorer) -> np.ndarray:
        measure = scorer.measures[self.main_score]
        return measure.influences + measure.value / len(measure.influences)

    def statistic(self, design: Design) -> str:
        return CORRELATION

    def correlation(self, answers: HeldOut, design: Design) -> float:
        return float(np.dot(*self._terms(answers, design.strata)))

    def score_runs(
        self, answers: HeldOut, runs: np.ndarray, labellings: np.ndarray, design: Design
    ) -> dict[str, np.ndarray]:
        scores = {name: np.full(len(labellings), np.nan) for name in [*self.scores, CORRELATION]}
        bounds = np.searchsorted(runs[answers.fold], np.arange(len(labellings) + 1))
        for run in np.flatnonzero(np.diff(bounds)):
            own = answers.take(slice(bounds[run], bounds[run + 1]))
            own = own._replace(fold=own.fold - own.fold[0])
            found = self.scorer(own, design, own.fold[-1] + 1, 0).overall
            found[CORRELATION] = self.with_codes(labellings[run]).correlation(own, design)
            for name, value in found.items():
                scores[name][run] = value
        return scores

    def shuffle_test(
        self, answers: Mapping[str, HeldOut], design: Design, within: Any, inflation: float
    ) -> ChanceTest:
        rows = np.unique(next(iter(answers.values())).row)
        strata = scoring.combine(design.strata, within)
        terms = {}
        for name, own in answers.items():
            weights, outcomes = self._terms(own, strata)
            terms[name] = weights[rows], outcomes[rows]
        tested = self.with_codes(self.codes[rows])
        design = replace(design, batches=strata, sites=None).take(rows)
        test = scoring.correlation_test(terms, tested.pools(design), design.units, inflation)
        return test._replace(n_effective=tested.worth(design))

    def worth(self, design: Design) -> float:
        """Those that can trade places. Without events, censored ones add little."""
        firsts = [pool.first_rows.ravel() for pool in self.pools(design)]
        rows = np.unique(np.concatenate([np.zeros(0, int), *firsts]))
        return float(min(len(rows), 2 * as_times(self.values)[0][rows].sum()))

    def after_choosing(self, scorers: Sequence[ForecastScorer], design: Design) -> dict[str, float]:
        merits = [np.multiply(*self._terms(own.answers, design.strata)) for own in scorers]

        def statistic(scorer: ForecastScorer) -> dict[str, float]:
            return {CORRELATION: self.correlation(scorer.answers, design)}

        fair = scoring.without_optimism(
            scorers, np.array(merits), self.strata, statistic, self.signs
        ).to_dict()
        return fair | scorers[0].intervals_around(fair)

    def _terms(self, answers: HeldOut, strata: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        keys = self.direction * answers.scores[:, 0]
        return scoring.correlation_terms(self.values, strata, answers.row, keys)


def as_answers(first: Any, second: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """What `Outcome.ask` returns, from a model's predictions and any second score."""
    columns = [np.ravel(own).astype(float) for own in (first, second) if own is not None]
    if any(len(own) != n_rows for own in columns):
        raise ValueError(f"the model returned {len(columns[0])} predictions for {n_rows} samples")
    if not np.isfinite(np.array(columns)).all():
        raise ValueError("the model predicted NaN or infinity")
    scores = np.column_stack([*columns, np.full(n_rows, np.nan)])[:, :2]
    return np.zeros(n_rows, int), scores, second is not None
