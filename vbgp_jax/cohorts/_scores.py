"""The tables that a validation is read through."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from vbgp_jax.locking import Card
from vbgp_jax.scoring import ChanceTest, HeldOut
from vbgp_jax.scoring.internal import CLASS_RATES, FixedScorer, approximate_test
from vbgp_jax.studies.internal import Classes, Study, Tested


class Trial(NamedTuple):
    """How a model met a cohort.

    Attributes
    ----------
    basis : dict
        What its threshold was chosen for, as in `ThresholdedClassifier`.
    threshold : (class, value) or None
    prevalence : float or None
        What PPV and NPV are for, unless that is the cohort's own mix.
    overlap : list of str
        The warnings of training samples among the cohort.
    reuse : list of str
        What is to be said of the samples that the model was aligned with.
    filled : str
        The absent features that typical values stood in for.
    choice : dict
        Its preparation in words, by its name.
    """

    basis: dict[str, Any]
    threshold: tuple[Any, float] | None
    prevalence: float | None
    overlap: list[str]
    reuse: list[str]
    filled: str
    choice: dict[str, str]
    versions: dict[str, str]


class CohortScores(Tested):
    """The tables of `Validation`, which is documented for users. They judge nothing."""

    def __init__(
        self,
        name: str,
        card: Card,
        study: Study,
        samples: pd.DataFrame,
        answers: HeldOut,
        shift: pd.DataFrame | None,
        trial: Trial,
    ) -> None:
        super().__init__([name], pd.Index(card.features["feature"]), study.outcome, study.design)
        self.card, self.samples, self.shift, self.trial = card, samples, shift, trial
        self.splits = pd.DataFrame({"split": [0], "repeat": [0], "fold": [0]})
        if isinstance(study.outcome, Classes):
            self._scorer: Any = FixedScorer(answers, study.outcome.positive, study.design.groups)
        else:
            self._scorer = study.outcome.scorer(answers, study.design, 1, 0)

    @property
    def finished(self) -> list[str]:
        return self.models

    def __repr__(self) -> str:
        return f"<Validation of {self.models[0]} on {len(self.samples)} samples>"

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each sample, which ``vbgp validate`` writes as predictions.csv.

        It has the columns of `Results.predictions` that need no splits, and these:

        - ``unlike_training``: as in `predict_samples`.
        - ``in_training``: "same values" if a training sample had these values, "same ID" if one had
          this ID but other values, and otherwise empty. Where IDs are the evidence, some other
          samples are marked by chance, and the warning says how many are real.
        - ``used_to_align``: for an aligned model, whether the sample was among those that aligned
          it. Where IDs are the evidence, some others are marked by chance.

        The first two are absent if the model has no record of its training.
        """
        given = [*self.outcome.columns(self.outcome.codes), "group"]
        others = self.samples.drop(columns=given, errors="ignore")
        return pd.DataFrame(
            {
                "model": self.models[0],
                "sample": self.samples.index.to_flat_index(),
                **self.outcome.tabulate(self._scorer.answers),
                **{name: column.to_numpy() for name, column in others.items()},
            }
        )

    @cached_property
    def thresholds(self) -> pd.DataFrame:
        """The columns of `Results.thresholds`, with one row if the model has a threshold."""
        rows = [(self.models[0], 0, *own) for own in filter(None, [self.trial.threshold])]
        return pd.DataFrame(rows, columns=["model", "split", "positive", "threshold"])

    def summary(self) -> pd.DataFrame:
        """The model's scores in one row, which ``vbgp validate`` writes as summary.csv.

        It has the columns of `Results.summary`, as for one split. The intervals are for this one
        model, in samples like the cohort's. A score that needs a positive class is NaN if there is
        none, and `by_class` then gives it for each class. It also has these columns:

        - ``calibration_slope``: it should be 1. Below 1, the probabilities are too sure. It is NaN
          if the classes' scores do not overlap.
        - ``calibration_intercept``: it should be 0, and is found with the slope held at 1. Above 0,
          the model understates the probability of the positive class.
        - ``samples``, ``true_positives``, ``false_positives``, ``true_negatives``,
          ``false_negatives``: the numbers of samples, and of each kind of call.

        Of these, numbers and survival have only ``samples``.
        """
        scorer, are_classes = self._scorer, isinstance(self.outcome, Classes)
        row = {
            **self.outcome.summarise(scorer),
            **(scorer.predictive(self.trial.prevalence) if are_classes else {}),
            **self.outcome.guesses(scorer, np.empty(0), self.design),
            "splits": 1,
            "failed_fits": 0,
            **scorer.calibration,
            "samples": len(self.samples),
            **(_counts(scorer) if are_classes else {}),
        }
        return pd.DataFrame([row], pd.Index(self.models, name="model"))

    def confusion(self) -> pd.DataFrame:
        """Count the calls, with a row for each true class and a column for each called class.

        ``vbgp validate`` writes this as confusion.csv, and names its columns ``called_<class>``.
        """
        answers, classes = self._scorer.answers, pd.Index(self._required_classes)
        counts = confusion_matrix(answers.true, answers.predicted, labels=range(len(classes)))
        return pd.DataFrame(counts, classes.rename("true"), classes.rename("predicted"))

    def by_class(self) -> pd.DataFrame:
        """Score each class against all the others. ``vbgp validate`` writes this as classes.csv.

        Each row has a ``class`` and its number of ``samples``. The AUC, the rates, the predictive
        values and the calibration are as in `summary`, with that class as the positive one. The
        ``prevalence`` is always its share of this cohort.
        """
        rows = []
        for number, label in enumerate(self._required_classes):
            scorer = replace(self._scorer, positive=number)
            two_way = replace(scorer, answers=scorer.answers.against_rest(number), positive=1)
            scores = two_way.overall | two_way.intervals
            kept = {k: v for k, v in scores.items() if k.startswith((*CLASS_RATES, "auc"))}
            place = {"class": label, "samples": int(np.sum(scorer.answers.true == number))}
            rows.append(place | kept | scorer.predictive() | scorer.calibration)
        return pd.DataFrame(rows)

    @property
    def _required_classes(self) -> np.ndarray:
        if not isinstance(self.outcome, Classes):
            raise ValueError("This model predicts no classes. See summary() and predictions.")
        return self.classes

    def _score_part(self, answers: HeldOut) -> dict[str, float]:
        scorer = replace(self._scorer, answers=answers)
        return scorer.overall | scorer.intervals | scorer.calibration

    def held_out(self, model: str | None = None) -> HeldOut:
        """The model's answers, as arrays and with its decision values."""
        if model is not None:
            self._known(model)
        return self._scorer.answers

    def permutation_test(self) -> ChanceTest:
        """Test the ranking against chance, by shuffling the outcome within any batches."""
        answers = self._scorer.answers
        if not isinstance(self.outcome, Classes):
            return self.outcome.shuffle_test({self.models[0]: answers}, self.design, None, 1)
        design = answers.true, self.design.groups, self.design.strata
        return approximate_test({self.models[0]: answers}, *design, by_ranking=True)


def _counts(scorer: FixedScorer) -> dict[str, float]:
    names = "true_negatives", "false_positives", "false_negatives", "true_positives"
    if scorer.positive is None:
        return dict.fromkeys(names, np.nan)
    answers = scorer.answers.against_rest(scorer.positive)
    counts = np.bincount(2 * answers.true + answers.predicted, minlength=4)
    return dict(zip(names, counts.tolist(), strict=True))
