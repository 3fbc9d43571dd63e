"""The one container that every source of data fills."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """Measurements, with a class label for each sample.

    Attributes
    ----------
    X : DataFrame, samples x features
    y : ndarray of labels, in the order of the rows of `X`
    groups : ndarray or None
        Samples that share a value, such as a patient, must stay on one side of every split.
    name : str
    citation : str
        The study to credit, for a public set.
    notes : tuple of str
        What reading left out or changed.
    checksums : mapping
        The SHA-256 digest of each input file, by file name.
    """

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    name: str = field(default="", kw_only=True)
    citation: str = field(default="", kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    checksums: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    def __repr__(self) -> str:
        counts = pd.Series(self.y).value_counts().sort_index()
        classes = ", ".join(f"{label}: {count}" for label, count in counts.items())
        samples, features = self.X.shape
        return f"<Dataset {self.name!r}: {samples} samples ({classes}) x {features} features>"


def sha256(path: Path) -> str:
    """The digest that `Dataset.checksums` holds for a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
