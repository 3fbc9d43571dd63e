"""A fixed model's scores, with their verdict and their report."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vbgp_jax.cohorts.internal import CohortScores
from vbgp_jax.data import Cohort, Dataset
from vbgp_jax.judging.internal import Evidence, judge_cohort
from vbgp_jax.outputs.internal import Outputs, as_csv, formats

if TYPE_CHECKING:
    from vbgp_jax.report import Verdict


class Validation(CohortScores):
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
        A row for each sample, with its outcome and any ``group`` and ``batch``. It also has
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
    """

    @property
    def details(self) -> dict[str, Any]:
        """The threshold and its basis, the warnings of overlap, and the versions."""
        return self.trial._asdict() | self.outcome.details | {"operating_point": self.trial.basis}

    def verdict(self) -> "Verdict":
        """Whether the model works in this cohort, in the words of the report's top."""
        from vbgp_jax.report.internal import word_cohort  # The plots need matplotlib.

        return word_cohort(self._evidence)

    def report(
        self, path: str | Path, *, data: Cohort | Dataset | None = None, command: str | None = None
    ) -> Path:
        """Write one self-contained HTML page.

        `data` adds the cohort's notes and checksums to its Methods, and `command` the command line.
        """
        from vbgp_jax.report.internal import write_page

        return write_page(self, self.verdict(), path, data=data, command=command)

    def write(
        self,
        folder: str | Path,
        *,
        data: Cohort | Dataset | None = None,
        command: str | None = None,
    ) -> list[Path]:
        """Write all the files of ``vbgp validate``, and return their paths.

        Only an earlier validation's files are replaced. The other arguments are those of `report`.
        """
        tables = {
            "summary.csv": self.summary().reset_index(),
            "predictions.csv": self.predictions,
        }
        if self.outcome.kind == "classes":
            tables["confusion.csv"] = self.confusion().add_prefix("called_").reset_index()
            tables["classes.csv"] = self.by_class()
        tables |= self._by_site()
        if self.shift is not None:
            tables["shift.csv"] = self.shift
        files = {name: as_csv(table) for name, table in tables.items()}
        files["verdict.json"] = self.verdict().to_json().encode()
        page = {"report.html": lambda path: self.report(path, data=data, command=command)}
        return Outputs.claim(Path(folder), formats.VALIDATION).write(files | page)

    @cached_property
    def _evidence(self) -> Evidence:
        return judge_cohort(self)
