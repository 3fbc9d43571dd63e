"""The tables that a validation is read through."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.locking import Card
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import CLASS_RATES, FixedScorer, approximate_test

if TYPE_CHECKING:
    from vbgp_jax.report import Verdict


class Validation:
    """What `validate` returns. The plots of `vbgp_jax.report` that need no folds accept it.

    Attributes
    ----------
    models : list of str
        The one model's name.
    card : Card
    classes : ndarray
    positive : label or None
    samples : DataFrame
        Each sample's label, and any group and batch. If the model has a record of its training,
        also `unlike_training` and `in_training`, which is "same values", "same ID" or empty.
    shift : DataFrame or None
        A row for each feature that enters the score. Its `shift` is in training standard
        deviations, within the classes, and `chance` is the usual size of that without any shift.
    details : dict
    """

    def __init__(
        self,
        name: str,
        card: Card,
        classes: np.ndarray,
        positive: int | None,
        samples: pd.DataFrame,
        answers: HeldOut,
        shift: pd.DataFrame | None,
        details: dict[str, Any],
    ) -> None:
        self.models, self.card, self.classes, self.samples = [name], card, classes, samples
        self.positive = None if positive is None else classes.tolist()[positive]
        self.shift, self.details = shift, details
        self.features = pd.Index(card.features["feature"])
        self.splits = pd.DataFrame({"split": [0], "repeat": [0], "fold": [0]})
        groups = samples["group"].to_numpy() if "group" in samples else None
        self._scorer = FixedScorer(answers, positive, groups)

    def __repr__(self) -> str:
        return f"<Validation of {self.models[0]} on {len(self.samples)} samples>"

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each sample: model, sample, true, predicted, p_<class>, and more `samples`."""
        answers = self._scorer.answers
        columns = zip(self.classes, answers.probabilities.T, strict=True)
        others = self.samples.drop(columns=["label", "group"], errors="ignore")
        return pd.DataFrame(
            {
                "model": self.models[0],
                "sample": self.samples.index.to_flat_index(),
                "true": self.classes[answers.true],
                "predicted": self.classes[answers.predicted],
                **{f"p_{label}": probabilities for label, probabilities in columns},
                **{name: column.to_numpy() for name, column in others.items()},
            }
        )

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """As in `Results`: one row if the model has a threshold, and otherwise none."""
        rows = [(self.models[0], 0, *own) for own in filter(None, [self.details["threshold"]])]
        return pd.DataFrame(rows, columns=["model", "split", "positive", "threshold"])

    def summary(self) -> pd.DataFrame:
        """One row, with the columns of `Results.summary` and more. See docs/validation.md."""
        scorer, true = self._scorer, self._scorer.answers.true
        row = {
            **scorer.overall,
            "positive": self.positive,
            "majority_error": 1 - np.bincount(true).max() / len(true),
            **scorer.intervals,
            "auc_splits": int(not np.isnan(scorer.overall["auc"])),
            "splits": 1,
            "failed_fits": 0,
            **scorer.predictive(self.details["prevalence"]),
            **scorer.calibration,
            "samples": len(true),
            **_counts(scorer),
        }
        return pd.DataFrame([row], pd.Index(self.models, name="model"))

    def confusion(self) -> pd.DataFrame:
        """How many samples of each true class, a row, were called each class, a column."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self._scorer.answers.true, self._scorer.answers.predicted), 1)
        classes = pd.Index(self.classes)
        return pd.DataFrame(counts, classes.rename("true"), classes.rename("predicted"))

    def by_class(self) -> pd.DataFrame:
        """A row for each class against the rest, at the cohort's own mix of classes."""
        rows = []
        for number, label in enumerate(self.classes):
            scorer = replace(self._scorer, positive=number)
            two_way = replace(scorer, answers=scorer.answers.against_rest(number), positive=1)
            scores = two_way.overall | two_way.intervals
            kept = {k: v for k, v in scores.items() if k.startswith((*CLASS_RATES, "auc"))}
            place = {"class": label, "samples": int(np.sum(scorer.answers.true == number))}
            rows.append(place | kept | scorer.predictive() | scorer.calibration)
        return pd.DataFrame(rows)

    def scores_by(self, column: ArrayLike) -> pd.DataFrame:
        """A row for each value of a column, such as `samples["batch"]`, as in `Results`."""
        if np.shape(column) != (len(self.samples),):
            raise ValueError(
                f"column must have a value for each of the {len(self.samples)} samples."
            )
        if isinstance(column, pd.Series) and self.samples.index.isin(column.index).all():
            column = column.loc[self.samples.index] if column.index.is_unique else column
        parts, values = pd.factorize(np.asarray(column), True, False)
        rows = []
        for part, value in enumerate(values):
            scorer = replace(self._scorer, answers=self._scorer.answers.take(parts == part))
            place = {"model": self.models[0], "value": value, "samples": int(np.sum(parts == part))}
            rows.append(place | scorer.overall | scorer.intervals | scorer.calibration)
        return pd.DataFrame(rows)

    def held_out(self, model: str | None = None) -> HeldOut:
        """The model's answers, as arrays and with its decision values."""
        if model not in (None, *self.models):
            raise ValueError(f"There is no model {model!r}. Choose from {self.models}.")
        return self._scorer.answers

    def permutation_test(self) -> ChanceTest:
        """The AUC against shuffles of the labels, within any batches. It is exact here."""
        answers, groups = self._scorer.answers, self._scorer.groups
        batches = pd.factorize(self.samples["batch"])[0] if "batch" in self.samples else None
        by_model = {self.models[0]: answers}
        return approximate_test(by_model, answers.true, groups, batches, by_ranking=True)

    def verdict(self) -> "Verdict":
        """Whether the model works in this cohort, in the words of the report's top."""
        from vbgp_jax.report.internal import judge_validation  # The plots need matplotlib.

        return judge_validation(self, None).verdict

    def report(self, path: str | Path, *, data: Cohort | Dataset | None = None) -> Path:
        """Write one self-contained HTML page. `data` adds the cohort's notes and checksums."""
        from vbgp_jax.report.internal import judge_validation, write_validation

        return write_validation(judge_validation(self, data), Path(path).expanduser())


def _counts(scorer: FixedScorer) -> dict[str, float]:
    names = "true_negatives", "false_positives", "false_negatives", "true_positives"
    if scorer.positive is None:
        return dict.fromkeys(names, np.nan)
    answers = scorer.answers.against_rest(scorer.positive)
    counts = np.bincount(2 * answers.true + answers.predicted, minlength=4)
    return dict(zip(names, counts.tolist(), strict=True))
