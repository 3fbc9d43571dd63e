"""What the scores of a sweep and those of a validation have in common."""

import itertools
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from vbgp_jax.scoring import HeldOut
from vbgp_jax.studies._classes import Classes
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._outcome import Outcome


class Tested(ABC):
    """Models' answers for samples that they were not trained on."""

    # Tables, which a subclass may make only on use.
    samples: pd.DataFrame
    splits: pd.DataFrame
    predictions: pd.DataFrame
    thresholds: pd.DataFrame

    def __init__(
        self, models: list[str], features: pd.Index, outcome: Outcome, design: Design
    ) -> None:
        self.models, self.features, self.outcome, self.design = models, features, outcome, design
        self.classes = outcome.levels if isinstance(outcome, Classes) else np.empty(0)
        self.positive = outcome.positive_label if isinstance(outcome, Classes) else None

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def held_out(self, model: str) -> HeldOut: ...

    @property
    @abstractmethod
    def finished(self) -> list[str]: ...

    @abstractmethod
    def _score_part(self, answers: HeldOut) -> dict[str, float]: ...

    def scores_by(self, column: ArrayLike) -> pd.DataFrame:
        """A row for each ``model`` and each ``value`` of a column, such as the samples' sex.

        It has the number of ``samples``, and the scores and intervals of `summary`. A value with
        one class has no AUC, and its balanced error is that class's error. The commands write this
        for the sites as sites.csv, where ``value`` is named ``site``.
        """
        parts, values = pd.factorize(self._per_sample(column, "column"), True, False)
        rows = []
        for name, (part, value) in itertools.product(self.finished, enumerate(values)):
            answers = self.held_out(name)
            if len((answers := answers.take(parts[answers.row] == part)).row):
                place = {"model": name, "value": value, "samples": len(np.unique(answers.row))}
                rows.append(place | self._score_part(answers))
        return pd.DataFrame(rows)

    def _by_site(self) -> dict[str, pd.DataFrame]:
        """The file of scores by site or batch, if there is one to write."""
        if self.design.origin is None or not self.finished:
            return {}
        table = self.scores_by(self.design.origins[self.design.origin])
        return {"sites.csv": table.rename(columns={"value": "site"})}

    def _known(self, model: str) -> str:
        if model not in self.models:
            raise ValueError(f"There is no model {model!r}. Choose from {self.models}.")
        return model

    def _per_sample(self, values: Any, name: str) -> np.ndarray:
        column, ids = np.asarray(values), self.samples.index
        if column.shape != ids.shape:
            raise ValueError(
                f"{name} must have a value for each of the {len(ids)} samples, in their order, "
                f"but has shape {column.shape}."
            )
        if isinstance(values, pd.Series) and ids.is_unique and ids.isin(values.index).all():
            return values.loc[ids].to_numpy()
        return column
