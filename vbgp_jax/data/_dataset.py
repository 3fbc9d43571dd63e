"""The containers that every source of data fills."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.data._schema import Schema
from vbgp_jax.internal.outcomes import Kind, is_survival
from vbgp_jax.studies.internal import (
    Classes,
    ColumnRoles,
    Design,
    Outcome,
    evident_kind,
    outcome_of,
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A study: the values, a table of the samples, and a table of the features.

    Attributes
    ----------
    X : DataFrame, samples x features
        The values. The features of each block come in turn, and then the covariates.
    y : ndarray
        Each sample's outcome, in the order of the rows of `X`. It is a class, a number, or an event
        and a time as `survival_outcome` gives them.
    kind : {"classes", "numbers", "survival"} or None
        What `y` holds. With None, text and whole numbers are classes.
    groups : ndarray or None
        Samples that share a value, such as a patient, must stay on one side of every split.
    samples : DataFrame
        The whole sample sheet, in the order of the rows of `X`.
    features : DataFrame
        A row for each column of `X`, with these columns:

        - ``block``: the name of the feature's block.
        - ``role``: "measurement" or "covariate".
        - ``feature``: its name in its own file.
        - Any annotation in that file, such as gene symbols, under the file's own titles.

    batch : str or None
        The column of `samples` that holds the batch or site.
    name : str
        The names of the files, or of the public set.
    citation : str
        The study to credit, for a public set.
    notes : tuple of str
        What reading left out or changed, including every warning. The commands print these.
    checksums : mapping
        The SHA-256 digest of each input file, by file name.
    """

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    samples: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    features: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    kind: Kind | None = field(default=None, kw_only=True)
    batch: str | None = field(default=None, kw_only=True)
    name: str = field(default="", kw_only=True)
    citation: str = field(default="", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    checksums: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    _label: str | None = field(default=None, kw_only=True)  # the column that was read as y
    _event: str | None = field(default=None, kw_only=True)  # and that of its events
    _schema: Schema | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        """Keep the three tables aligned, also when `dataclasses.replace` is given part of `X`."""
        ids, names = pd.DataFrame(self.X).axes
        samples, features = _aligned(self.samples, ids), _aligned(self.features, names)
        if samples.columns.empty and np.shape(self.y) == ids.shape:
            y = np.asarray(self.y)
            samples = pd.DataFrame(y if is_survival(y) else {"label": y}, ids)
        if features.columns.empty:
            features = describe_features(names, "", "measurement").set_axis(names)
        object.__setattr__(self, "samples", samples)
        object.__setattr__(self, "features", features)

    @property
    def batches(self) -> np.ndarray | None:
        """Each sample's batch, as text."""
        if self.batch is not None and self.batch not in self.samples:
            raise ValueError(f"samples has no column {self.batch!r}. Has it the same index as X?")
        return None if self.batch is None else self.samples[self.batch].to_numpy(str)

    @property
    def blocks(self) -> dict[str, list[str]]:
        """The columns of `X` in each block. A lone table's block has the name ""."""
        measured = self.features[self.features["role"] != "covariate"]
        return {str(name): list(part.index) for name, part in measured.groupby("block", sort=False)}

    @property
    def covariates(self) -> list[str]:
        """The columns of `X` that are covariates."""
        return list(self.features.index[self.features["role"] == "covariate"])

    # For the layers above. Users' programs have the attributes that these are made from.

    @property
    def outcome(self) -> Outcome:
        y = np.asarray(self.y)
        if (kind := self.kind or evident_kind(y)) == "classes":
            return Classes(*np.unique(y.astype(str), return_inverse=True))
        return outcome_of(y, kind, name=self.outcome_name)

    @property
    def outcome_name(self) -> str:
        """The column that held the classes, the numbers or the times, if that is known."""
        return self._label or ""

    @property
    def design(self) -> Design:
        groups = None if self.groups is None else np.asarray(self.groups).astype(str)
        return Design.of(len(self.X), groups, self.batches)

    @property
    def roles(self) -> ColumnRoles:
        return ColumnRoles(self.blocks, self.covariates)

    def __repr__(self) -> str:
        (samples, features), outcome = self.X.shape, self.outcome.in_words
        return f"<Dataset {self.name!r}: {samples} samples ({outcome}) x {features} features>"


@dataclass(frozen=True, eq=False)
class Cohort:
    """Measurements of new samples, and their labels if those were asked for.

    Attributes
    ----------
    X : DataFrame, samples x features
        The values, with the sample IDs as the index.
    y, groups, batches : ndarray, or None
        Each sample's outcome as in `Dataset`, and its group and batch, if those columns were named.
    notes : tuple of str
        What reading left out or changed.
    checksums : mapping
        The SHA-256 digest of each input file, by file name.
    """

    X: pd.DataFrame = field(repr=False)
    y: np.ndarray | None = field(default=None, kw_only=True, repr=False)
    groups: np.ndarray | None = field(default=None, kw_only=True, repr=False)
    batches: np.ndarray | None = field(default=None, kw_only=True, repr=False)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    checksums: Mapping[str, str] = field(default_factory=dict, kw_only=True)


def describe_features(names: Iterable[str], block: str, role: str) -> pd.DataFrame:
    """The columns that `Dataset.features` always has."""
    return pd.DataFrame({"block": block, "role": role, "feature": list(names)}, dtype=object)


def _aligned(table: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The rows of `table` that `index` names, or no columns if it names others."""
    if table.index.equals(index):
        return table
    is_part = table.index.is_unique and not table.empty and index.isin(table.index).all()
    return table.loc[index] if is_part else pd.DataFrame(index=index)


def sha256(path: Path) -> str:
    """The digest that `Dataset.checksums` holds for a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
