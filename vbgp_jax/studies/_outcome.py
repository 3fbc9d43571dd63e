"""What is predicted. All that a sweep needs to know of its kind is asked here."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from vbgp_jax.internal.outcomes import Kind
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import Pool, Scorer
from vbgp_jax.studies._design import Design


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """Each sample's outcome, as one of the `codes` into the distinct `levels`.

    Folds, shuffles and stores handle the codes alone, so they serve every kind of outcome.
    """

    levels: np.ndarray
    codes: np.ndarray

    # The sign that makes each score a loss. The `scores` exist in every fold, and the `tested` ones
    # get permutation tests. Models whose statistics tie are ranked by the `tie_breakers`.
    # What an input adds is given in the `gain_scores`, of which the first decides. Sites and
    # batches are shown by their `part_score`.
    kind: ClassVar[Kind]
    signs: ClassVar[Mapping[str, int]]
    scores: ClassVar[Sequence[str]]
    tested: ClassVar[Sequence[str]]
    tie_breakers: ClassVar[Sequence[str]]
    gain_scores: ClassVar[Sequence[str]]
    part_score: ClassVar[str]

    @property
    def values(self) -> np.ndarray:
        """As an estimator's `fit` takes them."""
        return self.levels[self.codes]

    @property
    def main_score(self) -> str:
        """The one that is quoted first, and that models are compared by."""
        return self.tie_breakers[0]

    def with_codes(self, codes: np.ndarray) -> Self:
        """Of other samples, or shuffled."""
        return replace(self, codes=codes)

    @property
    @abstractmethod
    def details(self) -> dict[str, Any]:
        """What a store keeps of it, besides the levels and the codes."""

    @property
    @abstractmethod
    def in_words(self) -> str:
        """A few that sum up the samples' outcomes."""

    @property
    @abstractmethod
    def captions(self) -> np.ndarray:
        """One of a few for each sample, by which a plot colours or sorts it."""

    @abstractmethod
    def columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        """These outcomes, for a table of samples."""

    # Planning the folds

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """Numbers from 0, of which every fold should have the same mix."""

    @abstractmethod
    def check_folds(self, n_folds: int, design: Design) -> None:
        """Raise ValueError if so many folds cannot have that mix."""

    @abstractmethod
    def check_without(self, site: str, design: Design) -> None:
        """Raise ValueError if the other sites leave nothing to learn."""

    @abstractmethod
    def can_teach(self, codes: np.ndarray) -> np.ndarray:
        """For each row of training samples' codes, padded with -1, whether a bundle may fit it."""

    @abstractmethod
    def pools(self, design: Design, sides: np.ndarray | None = None) -> list[Pool]:
        """The units that a shuffle may exchange. Fixed splits are given as `sides`."""

    # Predicting

    @property
    @abstractmethod
    def width(self) -> int:
        """How many scores a prediction has."""

    @abstractmethod
    def ask(self, model: Any, X: Any, trained: Any = None) -> tuple[np.ndarray, np.ndarray, bool]:
        """The `predicted`, `scores` and `has_probabilities` of a `HeldOut`, for the rows X.

        The rows that it was `trained` on tell what the scale of another library's model means.
        """

    @abstractmethod
    def tabulate(self, answers: HeldOut) -> dict[str, np.ndarray]:
        """The columns of a table of predictions."""

    # Scoring

    @abstractmethod
    def scorer(
        self, answers: HeldOut, design: Design, n_folds: int, test_to_train: float
    ) -> Scorer: ...

    @abstractmethod
    def summarise(self, scorer: Any) -> dict[str, float]:
        """A model's row of a summary."""

    @abstractmethod
    def guesses(self, like: Any, train: np.ndarray, design: Design) -> dict[str, Any]:
        """The columns of a summary that no model changes: what needs no measurements."""

    @abstractmethod
    def chance(self, score: str, answers: HeldOut) -> float:
        """The `main_score` or the statistic of any guess at these rows."""

    @abstractmethod
    def contributions(self, scorer: Any) -> np.ndarray:
        """Each answer's to the `main_score`. They are independent between the units."""

    @abstractmethod
    def within(self, scorer: Any, batches: np.ndarray) -> Scorer:
        """That of a model that is also told each sample's batch."""

    # Testing

    @abstractmethod
    def statistic(self, design: Design) -> str:
        """The score that a verdict rests on."""

    @abstractmethod
    def score_runs(
        self, answers: HeldOut, runs: np.ndarray, labellings: np.ndarray, design: Design
    ) -> dict[str, np.ndarray]:
        """The `scores` and the statistic of each labelling, given the run that each fold is of."""

    @abstractmethod
    def shuffle_test(
        self, answers: Mapping[str, HeldOut], design: Design, within: Any, inflation: float
    ) -> ChanceTest:
        """Shuffle the outcome against the answers, also `within` any further strata."""

    def n_unshuffled(self, labellings: np.ndarray) -> int:
        """How many of the later rows of codes pose the same task as the first."""
        return int((labellings[1:] == labellings[0]).all(axis=1).sum())

    @abstractmethod
    def worth(self, design: Design) -> float:
        """How many independent samples a test rests on."""

    @abstractmethod
    def after_choosing(self, scorers: Sequence[Any], design: Design) -> dict[str, float]:
        """The first model's scores, corrected for its being chosen from all these."""
