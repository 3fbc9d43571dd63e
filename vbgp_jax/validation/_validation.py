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
    """The scores of one fixed model on a labelled cohort. `validate` returns it.

    The plots of `vbgp_jax.report` that need no folds accept it in place of a `Results`.

    Attributes
    ----------
    models : list of str
        The one model's name.
    card : Card
        The model's description, as `describe_model` gives it.
    classes : ndarray
        The classes that the model knows.
    positive : label or None
        The class that the tables' sensitivity refers to. If none was stated, it is the later of two
        classes, or None of more. ``details["positive_was_named"]`` is then false.
    samples : DataFrame
        A row for each sample, with its ``label`` and any ``group`` and ``batch``. It also has
        ``unlike_training`` and ``in_training``, as in `predictions`.
    shift : DataFrame or None
        How far each feature has moved from training, which ``vbgp validate`` writes as shift.csv.
        It is None if the model has no record of its training. There is a row for each feature that
        enters the score, with the largest share first. All values are after the preparation.

        feature, share
            The feature's name, and its share of the model's importance.
        training_mean, training_sd
            Its mean and standard deviation in the training samples.
        cohort_mean
            Its mean in this cohort.
        shift
            How far the cohort's values lie above the training values on average, in training
            standard deviations. Each sample is compared with the training mean of its own class.
        chance
            The usual size of ``shift`` if the cohort comes from the same population. A group's
            samples count as one.
    details : dict
        What the report needs besides, such as the warnings of overlap and the software versions.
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
        """A row for each sample, which ``vbgp validate`` writes as predictions.csv.

        model, sample
            The model's name, and the sample's ID.
        true, predicted
            The sample's true class, and the class that was called.
        p_<class>
            The probability of each class.
        batch
            The sample's site, if sites were given.
        unlike_training
            True if the sample does not resemble the training samples, as in `predict_samples`.
        in_training
            "same values" if a training sample had these values. "same ID" if one had this ID but
            other values. Otherwise it is empty. Where IDs are the evidence, some other samples are
            marked by chance, and the warning says how many are real.

        The last two columns are absent if the model has no record of its training.
        """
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
        """The columns of `Results.thresholds`, with one row if the model has a threshold."""
        rows = [(self.models[0], 0, *own) for own in filter(None, [self.details["threshold"]])]
        return pd.DataFrame(rows, columns=["model", "split", "positive", "threshold"])

    def summary(self) -> pd.DataFrame:
        """The model's scores in one row, which ``vbgp validate`` writes as summary.csv.

        A score that needs a positive class is NaN if there is none. `by_class` then gives it for
        each class.

        Returns
        -------
        DataFrame
            One row, with these columns.

            error
                The share of samples that were called wrongly.
            balanced_error
                The mean of the classes' error rates.
            auc
                The chance that a positive sample scores higher than another sample. With more than
                two classes, it is the mean over each class against the rest.
            log_loss, brier
                How poor the probabilities are, as in `Results.summary`. Lower is better.
            sensitivity, specificity
                The share of positive samples that were called positive, and the share of the other
                samples that were not.
            positive
                The positive class.
            majority_error
                The error of always calling the cohort's largest class.
            ppv, npv, prevalence
                The share of positive calls that are right, and the share of the other calls that
                are right, where the positive class has this prevalence.
            calibration_slope
                It should be 1. Below 1, the probabilities are too sure. It is NaN if the classes'
                scores do not overlap.
            calibration_intercept
                It should be 0, and is found with the slope held at 1. Above 0, the model
                understates the probability of the positive class.
            <score>_low, <score>_high
                The 95% interval of a score, for this one model in samples like the cohort's.
            samples
                The number of samples.
            true_positives, false_positives, true_negatives, false_negatives
                The numbers of right and wrong positive calls, and of right and wrong other calls.
            splits, auc_splits, failed_fits
                These are 1, 1 and 0, except that ``auc_splits`` is 0 if there is no AUC. They are
                there so that the row has the columns of `Results.summary`.
        """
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
        """Count the calls, with a row for each true class and a column for each called class.

        ``vbgp validate`` writes this as confusion.csv, and names its columns ``called_<class>``.
        """
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self._scorer.answers.true, self._scorer.answers.predicted), 1)
        classes = pd.Index(self.classes)
        return pd.DataFrame(counts, classes.rename("true"), classes.rename("predicted"))

    def by_class(self) -> pd.DataFrame:
        """Score each class against all the others. ``vbgp validate`` writes this as classes.csv.

        Returns
        -------
        DataFrame
            A row for each class, which counts as the positive class in that row.

            class, samples
                The class, and its number of samples.
            prevalence
                Its share of this cohort. PPV and NPV are always for that share here.
            auc, sensitivity, specificity, ppv, npv, calibration_slope, calibration_intercept
                As in `summary`, each with its ``_low`` and ``_high``.
        """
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
        """Score each part of the cohort by itself, such as each site or each sex.

        With ``--batch``, ``vbgp validate`` writes this for the sites as sites.csv.

        Parameters
        ----------
        column : array or Series
            A value for each sample, such as ``samples["batch"]``.

        Returns
        -------
        DataFrame
            A row for each value.

            model, value, samples
                The model's name, the value, and the number of samples that have it. In sites.csv,
                ``value`` is named ``site``.
            error, balanced_error, auc, log_loss, brier, sensitivity, specificity
                As in `summary`, each with its ``_low`` and ``_high``.
            calibration_slope, calibration_intercept
                Likewise.
        """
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
        """Test the AUC against chance, by shuffling the labels within any batches."""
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
