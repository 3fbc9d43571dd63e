"""The JAX models' side of a sweep: from a bundle of folds to padded arrays, and back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from sklearn.base import clone

from vbgp_jax.core.internal import Answer, Cohorts, Fold, Method, Program
from vbgp_jax.core.preparing import Lesson
from vbgp_jax.estimators._base import JaxEstimator
from vbgp_jax.estimators._devices import describe, lanes_device
from vbgp_jax.estimators._layout import Layout, lay_out, pad
from vbgp_jax.estimators._on_device import answer_on, learn_on, take
from vbgp_jax.internal.protocol import Answers, Bundle, Capacity, Shape
from vbgp_jax.preparation.internal import SweepTable

# Usually only a few folds of a bundle are too near singular for tensor cores.
_REFIT_WIDTH = 32
# NumPy prepares about so many cells in the time that compiling takes. Each row costs it some more.
_CELLS_WORTH_COMPILING, _CELLS_A_ROW = 3e7, 2000


class JaxBundler:
    """The `Bundler` of a `JaxEstimator`."""

    def __init__(self, *models: JaxEstimator) -> None:
        self._models: Sequence[JaxEstimator] = models
        self._model = models[0]
        self._devices, *_ = (model._checked_devices() for model in models)
        self.follows_filters = self._model._follows_filters()

    def capacity(self, shape: Shape, batch_size: int | None) -> Capacity:
        layout = lay_out(self._method(shape.n_classes), describe(self._devices[0]), shape)
        return layout.capacity(len(self._devices), batch_size)

    def lend_device(self, table: SweepTable, n_folds: int) -> None:
        n_cells = n_folds * table.n_rows * (len(table.order) + _CELLS_A_ROW)
        if n_cells > _CELLS_WORTH_COMPILING or not describe(self._devices[0]).is_cpu:
            table.learner = partial(learn_on, self._devices)

    def run(self, table: SweepTable, bundle: Bundle, width: int) -> list[Answers]:
        device, method = lanes_device(self._devices), self._method(bundle.shape.n_classes)
        layout = lay_out(method, describe(device), bundle.shape)
        layout.check_memory(1 if layout.hardware.is_cpu else width)
        lessons = kept = None
        n_kept = bundle.n_features
        if table.steps is not None:
            if bundle.sites is None:
                lessons = table.learn(bundle.train)
                table.check_scale(lessons, bundle.train, bundle.test)
            else:
                lessons = table.learn_by_cohort(bundle.sites.masks(bundle.train))
            if table.filters:
                places, n_kept = table.kept(lessons)
                kept = places[:, : layout.n_kept]
        design = self._model._design_bundle(table, bundle, kept, n_kept)
        labels, decode = self._model._encode_bundle(bundle, design)
        folds = self._folds(table, bundle, layout, lessons, kept, n_kept)._replace(
            labels=layout.pad_labels(labels), design=layout.pad_design(design)
        )

        def answer(method: Method, folds: Fold, width: int) -> Answer:
            transforms = () if table.is_ready else table.transforms
            sizes = layout.n_kept, bundle.shape.n_classes, bundle.n_ranked
            program = Program(method, transforms, *sizes, in_turn=layout.hardware.is_cpu)
            return answer_on(device, table, folds, program, width)

        answers = answer(layout.method, folds, width)
        if (again := ~answers.is_precise).any():
            size = width if again.mean() > 0.5 else min(width, _REFIT_WIDTH)
            refitted = answer(method, take(folds, again), size)
            jax.tree.map(lambda old, new: old.__setitem__(again, new), answers, refitted)

        (n_folds, n_test), n_models = bundle.test.shape, len(self._models)
        probabilities = decode(
            np.reshape(answers.probabilities[:, :n_test], (n_folds, n_test, n_models, -1))
        )
        if lessons is not None:
            probabilities[~lessons.is_sound] = np.nan
        sound = take(answers, np.isfinite(probabilities).all(axis=(1, 2, 3)))
        self._model._warn_about(sound.health)
        features, ranks = np.reshape([answers.features, answers.ranks], (2, n_folds, n_models, -1))
        features = np.where(ranks == 0, 0, features)  # The padding has no rank.
        if kept is not None:
            features = np.take_along_axis(kept[:, None], features, axis=2)
        return [
            Answers(probabilities[:, :, n], features[:, n], ranks[:, n]) for n in range(n_models)
        ]

    def _method(self, n_classes: int) -> Method:
        return self._model._method(n_classes)

    def _folds(
        self,
        table: SweepTable,
        bundle: Bundle,
        layout: Layout,
        lessons: Lesson | None,
        kept: np.ndarray | None,
        n_kept: np.ndarray,
    ) -> Fold:
        """Without their labels and design."""
        n_folds, seeds, columns = len(bundle.train), bundle.seeds, None
        if getattr(self._model, "random_state", None) is not None:
            seeds = np.full(n_folds, clone(self._model)._seed())
        if kept is not None or (np.diff(table.order) < 0).any():
            columns = np.tile(table.order, (n_folds, 1)) if kept is None else table.order[kept]
            columns = pad(columns.astype(np.int32), (n_folds, layout.n_kept))
        fields: tuple[Any, ...] = (
            pad(bundle.train.astype(np.int32), (n_folds, layout.n_train), -1),
            pad(bundle.test.astype(np.int32), (n_folds, layout.n_test), -1),
            None,
            seeds.astype(np.uint32),
            n_kept.astype(np.int32),
            None,
            columns,
            None if lessons is None or table.is_ready else lessons.fitted,
            _cohorts(table, bundle, layout, kept, n_kept),
        )
        return Fold(*fields)


def _cohorts(
    table: SweepTable, bundle: Bundle, layout: Layout, kept: np.ndarray | None, n_kept: np.ndarray
) -> Cohorts | None:
    if (sites := bundle.sites) is None:
        return None
    n_folds = len(bundle.train)

    def by_row(rows: np.ndarray, size: int) -> np.ndarray:
        """The padding repeats the first training row."""
        rows = pad(rows, (n_folds, size), -1)
        rows = np.where(rows < 0, bundle.train[:, :1], rows)
        return np.take_along_axis(sites.cohorts, rows, axis=1).astype(np.int32)

    def by_column(flags: np.ndarray) -> np.ndarray:
        flags = flags if kept is None else np.take_along_axis(flags, kept[:, None], axis=2)
        flags = pad(flags, (*flags.shape[:2], layout.n_kept))
        return flags & (np.arange(layout.n_kept) < n_kept[:, None, None])

    fields: tuple[Any, ...] = (
        by_row(bundle.train, layout.n_train),
        by_row(bundle.test, layout.n_test),
        by_column(table.are_measured(sites.masks(bundle.train))),
        by_column(np.tile(sites.blocks, (n_folds, 1, 1))),
        np.full(n_folds, sites.tempers),
    )
    return Cohorts(*fields)
