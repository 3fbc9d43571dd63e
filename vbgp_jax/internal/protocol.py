"""The protocol between sweeps and this package's estimators. It needs no JAX.

An estimator's class declares its `SweepTraits` as `__sweep__`. A sweep knows no estimator by name,
and uses `clone`, `fit` and `predict` for whatever declares nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

LANE_NAME = "vbgp-lane"  # of the threads that run bundles
# The number of the thread that a fit runs in. Lanes take the devices in turn.
lane = ContextVar("lane", default=0)
# What a model's inputs are called, where the user has not named them.
COVARIATES, LONE_BLOCK, ALL_BLOCKS = "covariates", "measurements", "all blocks"
# With its covariates, a panel must fit among the ranks that a sweep keeps.
LARGEST_PANEL = 100


class Shape(NamedTuple):
    """A sweep's size. The rows are those of its largest folds, and a fold keeps `top` features.

    The sweeps of one `study` share a compiled program if they can. No fold of any of them trains on
    fewer than `fewest_train` rows. For numbers and survival times, `n_classes` is 2.
    """

    n_folds: int
    n_train: int
    n_test: int
    n_features: int
    n_classes: int
    top: int | None = None
    fewest_train: int = 1
    study: "Shape | None" = None


class Sites(NamedTuple):
    """What it takes to align the sites of F folds.

    Attributes
    ----------
    cohorts : (F, the table's rows)
        The training sites are given the scale of number 0. The last of the `n_cohorts` is the site
        that is left out, which is aligned without its labels.
    blocks : (B, P)
        Flags the columns of each assay.
    tempers : bool
        Whether the log odds are made to suit that site too.
    """

    cohorts: np.ndarray
    n_cohorts: int
    blocks: np.ndarray
    tempers: bool

    def masks(self, train: np.ndarray) -> np.ndarray:
        """The rows that each cohort learns from, (F, cohorts, the table's rows)."""
        learns = to_members(train, self.cohorts.shape[1]) | (self.cohorts == self.n_cohorts - 1)
        return (self.cohorts[:, None] == np.arange(self.n_cohorts)[:, None]) & learns[:, None]


class Bundle(NamedTuple):
    """Folds of a table, with a row each.

    Attributes
    ----------
    train, test : (F, N), (F, M)
        Row numbers, padded with -1.
    labels : (F, N)
        The training rows' places in `classes`.
    seeds, n_features : (F,)
        A fold is offered the table's first `n_features` columns. The others are zero in its rows.
    columns : (F,)
        The names of those columns, or None. Folds that have the same share one object.
    classes : (levels,)
        Classes, each of which occurs in every fold's training rows. Or else the distinct numbers or
        survival records, which need not.
    n_ranked : int
        The last rank that is wanted.
    groups, weights : (F, N), or None
        Of the training rows.
    shape : Shape
        Of the whole sweep.
    sites : Sites or None
        Only for classes.
    horizon : float or None
        Only for survival times.
    """

    train: np.ndarray
    test: np.ndarray
    labels: np.ndarray
    seeds: np.ndarray
    n_features: np.ndarray
    columns: Sequence[pd.Index | None]
    classes: np.ndarray
    n_ranked: int
    groups: np.ndarray | None
    weights: np.ndarray | None
    shape: Shape
    sites: Sites | None = None
    horizon: float | None = None

    def by_columns(self) -> Iterator[tuple[np.ndarray, pd.Index | None, int]]:
        """The numbers of the folds that have the same columns, with their names and number."""
        alike: dict[tuple[int, int], list[int]] = {}
        for fold, names in enumerate(self.columns):
            alike.setdefault((id(names), self.n_features[fold]), []).append(fold)
        for (_, n_features), folds in alike.items():
            yield np.array(folds), self.columns[folds[0]], int(n_features)


class Answers(NamedTuple):
    """`probabilities`, (F, M, classes), and the best `features` with their `ranks`, both (F, R).

    In place of probabilities, numbers have their mean and SD. Survival times have their risk, and
    the probability of being free of the event at the horizon.

    Ties all take their last rank, and a rank of 0 is none. A fold that failed has NaN.
    """

    probabilities: np.ndarray
    features: np.ndarray
    ranks: np.ndarray


class Capacity(NamedTuple):
    """How many folds make a bundle, how many bundles run at once, and whether on the CPU."""

    width: int = 1
    n_lanes: int = 1
    on_cpu: bool = True


class Bundler(Protocol):
    """Fits and tests many folds of one classifier in a call, and releases the GIL while it does.

    It raises ValueError for an invalid setting. A `table` is a `SweepTable` of `preparation`.
    Unless it `follows_filters`, a setting refers to columns that a filter could drop or move.
    """

    follows_filters: bool

    def capacity(self, shape: Shape, batch_size: int | None) -> Capacity: ...

    def lend_device(self, table: Any, n_folds: int) -> None:
        """Let the table learn its folds' preparation there, if so many are worth compiling for."""

    def run(self, table: Any, bundle: Bundle, width: int) -> list[Answers]:
        """For each classifier that it was made for."""


class SweepTraits(NamedTuple):
    """What an estimator's class tells sweeps.

    Unless it has `inputs`, it also promises that feature names change no result.

    Attributes
    ----------
    revision : int
        Of the algorithm. Raise it when the same settings come to give another result, so that
        stores fit again.
    bundler : function of classifiers, or None
        It is given one, or several that differ only in their `size`.
    tabulate : function of a transformer and X, or None
        Does what no fold learns, once for all samples, and returns a `SweepTable` if it can.
    inputs : function of a classifier, or None
        The blocks and covariates that its setting `without` can leave out.
    size : str or None
        The setting that says how many features a panel has.
    """

    revision: int
    bundler: Callable[..., Bundler] | None = None
    tabulate: Callable[[Any, Any], Any] | None = None
    inputs: Callable[[Any], list[str]] | None = None
    size: str | None = None


def to_members(padded: np.ndarray, size: int) -> np.ndarray:
    """From lists of numbers, padded with -1, to a mask for each."""
    members = np.zeros((len(padded), size + 1), bool)  # The padding falls in the last column.
    np.put_along_axis(members, padded, True, axis=1)
    return members[:, :size]


def steps_of(model: Any) -> list[Any]:
    """The active steps of a pipeline and of any within it, or else the model alone."""
    if not isinstance(model, Pipeline):
        return [model]
    steps = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [inner for step in steps for inner in steps_of(step)]


def own_traits(estimator: Any) -> SweepTraits | None:
    """Those of its very class. A subclass may override any method, so it gets no short cuts."""
    return vars(type(estimator)).get("__sweep__")


def inherited_traits(estimator: Any) -> SweepTraits | None:
    """By its class, since a wrapper such as FrozenEstimator forwards attributes."""
    return getattr(type(estimator), "__sweep__", None)


def inner_classifier(model: Any) -> Any:
    """One that has a bundler, anywhere in the model, as inside a grid search. Or else None."""
    parts = [model, *model.get_params().values()]
    return next((p for p in parts if (traits := inherited_traits(p)) and traits.bundler), None)
