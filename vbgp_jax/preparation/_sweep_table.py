"""A sweep's samples, prepared as far as they can be before any fold has learned anything."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from vbgp_jax.core import preparing
from vbgp_jax.core.preparing import Assay, Lesson, Steps, Table
from vbgp_jax.internal.protocol import to_members
from vbgp_jax.preparation._lessons import Lessons, map_arrays
from vbgp_jax.preparation._scale import Scale, naming_block


@dataclass(eq=False)
class SweepTable:
    """The core's `arrays`, and the `steps` that are left for each assay. None needs no lessons.

    Attributes
    ----------
    sources : (P,) or None
        Where each column is in the user's table, unless it is in the same place.
    block_names : for each assay
    learner : function or None
        A model that has a device lends it here, so that the other models need not use NumPy.
    memo : dict
        What models derive from the arrays, such as the copies on their devices.
    """

    arrays: Table
    steps: tuple[Steps, ...] | None = None
    sources: np.ndarray | None = None
    block_names: tuple[str | None, ...] = (None,)
    learner: Callable[["SweepTable", np.ndarray], Lesson] | None = None
    memo: dict[Any, Any] = field(default_factory=dict)
    _lessons: Lessons = field(default_factory=Lessons)

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Of finite float64 values that need no preparation."""
        return cls(Table((Assay(values),)))

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.arrays, self.steps, self.sources, self.block_names)

    def sharing_with(self, other: Self) -> Self:
        """Itself, or as much of the other table as is equal."""
        if not _are_equal((self.arrays, self.sources), (other.arrays, other.sources)):
            return self
        is_same = (self.steps, self.block_names) == (other.steps, other.block_names)
        return other if is_same else replace(self, arrays=other.arrays, memo=other.memo)

    @cached_property
    def order(self) -> np.ndarray:
        """The columns, in the order that the user's table has them and a model gets them."""
        if self.sources is None:
            return np.arange(self.arrays.assays[0].values.shape[1])
        return np.argsort(self.sources)

    @property
    def inputs(self) -> np.ndarray:
        """Where those are in the user's table."""
        return self.order if self.sources is None else self.sources[self.order]

    @property
    def filters(self) -> bool:
        return any(own.top or own.detected for own in self.steps or ())

    @property
    def transforms(self) -> tuple[str, ...]:
        return tuple(own.method for own in self.steps or ())

    @property
    def is_ready(self) -> bool:
        """Whether every fold's model gets the first assay just as it is."""
        is_plain = all(own.method == "none" and not own.impute for own in self.steps or ())
        is_whole = self.sources is None and not self.filters
        return is_plain and is_whole

    def untransformed(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The assays that no transform is left for, with their columns in the user's table."""
        sources = self.order if self.sources is None else self.sources
        for assay, transform in zip(self.arrays.assays, self.transforms or ["none"], strict=False):
            columns, sources = np.split(sources, [assay.values.shape[1]])
            if transform == "none":
                yield assay.values, columns

    def unprepared(self) -> np.ndarray:
        """A stand-in for the models' input, in which copies and absent assays show as there."""
        assays, covariates = self.arrays
        blocks = [*(own.values for own in assays), *([] if covariates is None else [covariates])]
        parts = [np.nan_to_num(values, nan=-1) for values in blocks]
        for assay, values in zip(assays, parts, strict=False):
            if assay.is_absent is not None:
                values[assay.is_absent] = np.nan
        return np.hstack(parts).take(self.order, axis=1)

    def most_kept(self, fewest_train: int) -> int:
        """No fold that trains on at least so many samples keeps more columns."""
        n_dropped = 0
        for assay, steps in zip(self.arrays.assays, self.steps or (), strict=False):
            n_kept = width = assay.values.shape[1]
            if steps.detected is not None and assay.is_detected is not None:
                n_absent = 0 if assay.is_absent is None else assay.is_absent.sum()
                needed = preparing.fewest_detections(
                    steps.detected, np.int64(fewest_train - n_absent)
                )
                n_kept = np.count_nonzero(assay.is_detected.sum(axis=0) >= needed)
            n_dropped += width - min(n_kept, steps.top or width)
        return max(len(self.order) - int(n_dropped), 1)

    def learn(self, train: np.ndarray) -> Lesson:
        """The lessons of folds with these training rows, (F, N), padded with -1."""
        return self._recall(to_members(train, self.n_rows))

    def learn_by_cohort(self, masks: np.ndarray) -> Lesson:
        """From the `masks`, (F, C, N), the first cohort's lessons with every cohort's assays."""
        masks = np.where(masks.any(axis=2, keepdims=True), masks, masks[:, :1])
        flat = self._recall(masks.reshape(-1, self.n_rows))
        each = map_arrays(lambda array: array.reshape(*masks.shape[:2], *array.shape[1:]), flat)
        first = map_arrays(lambda array: array[:, 0], each)
        return first._replace(fitted=first.fitted._replace(assays=each.fitted.assays))

    def are_measured(self, masks: np.ndarray) -> np.ndarray:
        """For each of the `masks`, (..., N), the columns in `order` that its rows have."""
        flags, end = np.ones((*masks.shape[:-1], len(self.order)), bool), 0
        for assay, steps in zip(self.arrays.assays, self.steps or (), strict=False):
            start, end = end, end + assay.values.shape[1]
            if steps.impute is not None:
                rows = masks if assay.is_absent is None else masks & ~assay.is_absent
                flags[..., start:end] = rows.astype(np.float32) @ ~np.isnan(assay.values) > 0
        return flags[..., self.order]

    def _recall(self, masks: np.ndarray) -> Lesson:
        return self._lessons.recall(masks, partial(self.learner or SweepTable._learn_here, self))

    @property
    def n_rows(self) -> int:
        assays, covariates = self.arrays
        return len(assays[0].values if covariates is None else covariates)

    def kept(self, lessons: Lesson) -> tuple[np.ndarray, np.ndarray]:
        """For each fold, the places in `order` with those that it keeps first, and their number."""
        support = lessons.support[:, self.order]
        return np.argsort(~support, axis=1, kind="stable").astype(np.int32), support.sum(axis=1)

    def prepare(self, lessons: Lesson, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """All the rows as one fold prepares them, and where their columns are in the user's."""
        fitted = map_arrays(lambda array: array[fold], lessons.fitted)
        with np.errstate(all="ignore"):
            values = preparing.prepare(self.arrays, np.arange(self.n_rows), self.transforms, fitted)
        is_kept = lessons.support[fold, self.order]
        if self.sources is not None or not is_kept.all():
            values = values.take(self.order[is_kept], axis=1)
        return values, self.inputs[is_kept]

    def check_scale(self, lessons: Lesson, train: np.ndarray, test: np.ndarray) -> None:
        """Warn as `Preparation.transform` would of each fold's test rows."""
        by_assay = self.block_names, self.arrays.assays, lessons.profiles, lessons.variances
        for name, assay, profiles, variances in zip(*by_assay, strict=True):
            profiles = np.pad(profiles, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
            if assay.is_absent is not None:
                profiles[:, np.flatnonzero(assay.is_absent)] = np.nan
            old, new = (np.take_along_axis(profiles, rows[..., None], 1) for rows in (train, test))
            counts = lessons.is_sound & ~np.isnan(new).all(axis=(1, 2))
            if counts.any():
                with naming_block(name):
                    Scale.of(old[counts], variances[counts]).warn_if_different(new[counts])

    def _learn_here(self, masks: np.ndarray) -> Lesson:
        assert self.steps is not None
        with np.errstate(all="ignore"):
            lessons = [preparing.learn_fold(self.arrays, mask, self.steps) for mask in masks]
        return map_arrays(lambda *arrays: np.stack(arrays), *lessons)


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    return type(first) is type(second) and first == second
