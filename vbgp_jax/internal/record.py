"""What a model remembers of its training samples, without their values or their IDs."""

from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from vbgp_jax.internal.groups import typical_size
from vbgp_jax.internal.outcomes import KaplanMeier, Kind, bands, default_horizon, is_survival
from vbgp_jax.internal.overlap import Marks, Traces
from vbgp_jax.internal.typicality import Typicality, moments
from vbgp_jax.internal.versions import versions

# With fewer, a block's knots would be single patients' values.
FEWEST_IN_BLOCK = 4


class NumbersRecord(NamedTuple):
    """The training responses. The `name` is their column's, if that is known."""

    mean: Annotated[float, ""]
    sd: Annotated[float, ""]
    name: str = ""

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        return cls(float(y.mean()), float(y.std(ddof=len(y) > 1)))


class TimesRecord(NamedTuple):
    """The training times. `event_free` is the Kaplan-Meier share that outlives the `horizon`."""

    n_events: int
    horizon: Annotated[float, ""]
    event_free: Annotated[float, ""]
    name: str = ""

    @classmethod
    def of(cls, y: np.ndarray, horizon: float | None = None) -> Self:
        horizon = default_horizon(y) if horizon is None else float(horizon)
        event_free = KaplanMeier.of(y["event"], y["time"]).at(horizon)
        return cls(int(y["event"].sum()), horizon, float(event_free))


class TrainingRecord(NamedTuple):
    """Of the values that a model's score is made from, after any preparation.

    The classes of numbers or of times are their `bands`: low and then high, or early and then late.

    Attributes
    ----------
    class_sizes, class_patients : (classes,)
        The numbers of samples, and of groups.
    sources : dict
        The SHA-256 of each training file. A file's name may be a patient's, so they are numbered.
    positive : int or None
        The class that the user stated.
    replicates : float
        The `typical_size` of the groups.
    has_rare_block : bool
        Whether some samples have a block that the rest lack, and are of too few patients.
    site : str
        If the training sites were aligned with each other, the one whose scale they were given.
    outcome : NumbersRecord, TimesRecord or None
        None for classes.
    """

    class_sizes: Annotated[np.ndarray, "C"]
    class_patients: Annotated[np.ndarray, "C"]
    class_means: Annotated[np.ndarray, "CR"]
    spread: Annotated[np.ndarray, "R"]
    typicality: Typicality | None
    traces: Traces
    versions: dict[str, str]
    sources: dict[str, str]
    positive: int | None
    replicates: Annotated[float, ""] = 1.0
    has_rare_block: bool = False
    site: str = ""
    outcome: NumbersRecord | TimesRecord | None = None

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        y: np.ndarray,
        ids: list[str],
        groups: np.ndarray | None,
        horizon: float | None = None,
    ) -> Self:
        """`y` has class numbers as integers, all of which occur, or floats, or survival times."""
        outcome: NumbersRecord | TimesRecord | None = None
        if is_survival(y):
            outcome = TimesRecord.of(y, horizon)
        elif y.dtype.kind == "f":
            outcome = NumbersRecord.of(y)
        labels = y if outcome is None else bands(y)
        sizes, (means, spread) = np.bincount(labels), moments(values)
        units = np.arange(len(values)) if groups is None else groups
        by_class = [values[labels == label] for label in range(len(sizes))]
        # A class's only value would be its mean, and could be found from the other classes' too.
        is_scarce = np.any([np.isfinite(own).sum(axis=0) < 2 for own in by_class], axis=0)
        return cls(
            sizes,
            np.array([len(np.unique(units[labels == label])) for label in range(len(sizes))]),
            np.where(is_scarce, means, [moments(own)[0] for own in by_class]),
            spread,
            Typicality.of(values, groups) if values.size else None,
            Traces.of(values, ids),
            versions(),
            sources={},
            positive=None,
            replicates=typical_size(groups),
            has_rare_block=_has_rare_block(values, units),
            outcome=outcome,
        )

    @property
    def kind(self) -> Kind:
        if self.outcome is None:
            return "classes"
        return "survival" if isinstance(self.outcome, TimesRecord) else "numbers"

    @property
    def means(self) -> np.ndarray:
        return self.class_sizes / self.class_sizes.sum() @ self.class_means

    def standardised(self, values: np.ndarray) -> np.ndarray:
        return (values - self.means) / np.where(self.spread > 0, self.spread, np.inf)


class SiteRecord(NamedTuple):
    """What an aligned model remembers of the samples that aligned it.

    Attributes
    ----------
    n_labelled : (classes,)
    shift, stretch : ()
        How far the features had moved, in training standard deviations, and their typical spread as
        a multiple of the training's. The first is NaN if the site has another transform.
    traces, labelled
        Of all the samples' values as they were read, and of the samples that had labels.
    typicality : Typicality or None
        Of the aligned values.
    sources : dict
        As in `TrainingRecord`.
    """

    n_samples: int
    n_labelled: Annotated[np.ndarray, "C"]
    shift: Annotated[float, "?"]
    stretch: Annotated[float, ""]
    traces: Traces
    labelled: Marks
    typicality: Typicality | None
    sources: dict[str, str]


def _has_rare_block(values: np.ndarray, patients: np.ndarray) -> bool:
    is_known = ~np.isnan(values)
    blocks = np.unique(is_known[:, ~is_known.all(axis=0)].T, axis=0)
    return any(0 < len(np.unique(patients[has])) < FEWEST_IN_BLOCK for has in blocks)


def numbered_sources(data: Any) -> dict[str, str]:
    """The `sources` of a record, from a Dataset, a Cohort or None."""
    checksums = () if data is None else data.checksums.values()
    return {f"file {number}": sha for number, sha in enumerate(checksums, 1)}


def sample_ids(X: Any, rows: Any = slice(None)) -> list[str]:
    """Empty unless the samples have names. Numbers are mostly those of the rows."""
    if not isinstance(X, pd.DataFrame) or pd.api.types.is_numeric_dtype(X.index):
        return []
    return list(map(str, X.index[rows]))
