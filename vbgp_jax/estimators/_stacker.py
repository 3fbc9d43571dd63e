"""The JAX classifiers' side of a sweep: padding stacks of folds, and running them on a device."""

import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from sklearn.base import clone

from vbgp_jax.core.internal import Answer, Fold, Method, Program, Steps, run_stack
from vbgp_jax.estimators._base import JaxClassifier
from vbgp_jax.estimators._devices import computing_on, describe
from vbgp_jax.estimators._layout import COMPILER_OPTIONS, Layout, lay_out, pad, round_up
from vbgp_jax.internal.protocol import Answers, Capacity, Shape, Stack, SweepTable

# A CPU's program loops over as many folds as it is given, so one width serves every batch.
_CPU_WIDTH = 16
# Usually only a few folds of a stack are too near singular for tensor cores.
_REFIT_WIDTH = 32

_run_stack = jax.jit(run_stack, static_argnames="program", compiler_options=COMPILER_OPTIONS)
_sending = threading.Lock()


class JaxStacker:
    """The `Stacker` of a `JaxClassifier`."""

    def __init__(self, *models: JaxClassifier) -> None:
        self._models: Sequence[JaxClassifier] = models
        self._model = models[0]
        self._devices, *_ = (model._checked_devices() for model in models)
        self.reads_columns = self._model._reads_columns()

    def capacity(self, shape: Shape, batch_size: int | None) -> Capacity:
        layout = lay_out(self._method(shape.n_classes), describe(self._devices[0]), shape)
        return layout.capacity(len(self._devices), batch_size)

    def run(self, table: SweepTable, stack: Stack, width: int, lane: int) -> list[Answers]:
        device = self._devices[lane % len(self._devices)]
        method = self._method(len(stack.classes))
        top = None if table.steps is None else table.steps.top
        (n_folds, n_train), n_test = stack.train.shape, stack.test.shape[1]
        shape = Shape(n_folds, n_train, n_test, table.values.shape[1], len(stack.classes), top)
        layout = lay_out(method, describe(device), shape)
        layout.check_memory(1 if layout.hardware.is_cpu else width)
        folds = self._folds(table, stack, layout)

        def answer(method: Method, folds: Fold, width: int) -> Answer:
            program = Program(method, _steps(table, layout), stack.n_ranked, layout.hardware.is_cpu)
            size = max(width, _CPU_WIDTH) if program.in_turn else width
            with computing_on(device):
                return _run_in_stacks(_on_device(table, layout, device), folds, program, size)

        answers = answer(layout.method, folds, width)
        if (again := ~answers.is_precise).any():
            size = width if again.mean() > 0.5 else min(width, _REFIT_WIDTH)
            refitted = answer(method, _take(folds, again), size)
            jax.tree.map(lambda old, new: old.__setitem__(again, new), answers, refitted)

        n_models = len(self._models)
        probabilities = np.reshape(
            answers.probabilities[:, :n_test], (n_folds, n_test, n_models, -1)
        )
        sound = _take(answers, np.isfinite(probabilities).all(axis=(1, 2, 3)))
        self._model._warn_about(sound.health)
        if table.steps is not None:
            table.steps.check_scale(np.asarray(answers.profile), np.sum(stack.test >= 0, axis=1))
        features, ranks = np.reshape([answers.features, answers.ranks], (2, n_folds, n_models, -1))
        return [
            Answers(probabilities[:, :, n], features[:, n], ranks[:, n]) for n in range(n_models)
        ]

    def _method(self, n_classes: int) -> Method:
        return self._model._method(n_classes)

    def _folds(self, table: SweepTable, stack: Stack, layout: Layout) -> Fold:
        n_folds, seeds = len(stack.train), stack.seeds
        if getattr(self._model, "random_state", None) is not None:
            seeds = np.full(n_folds, clone(self._model)._seed())
        n_kept = np.minimum(stack.n_features, min(layout.shape.top or layout.n_kept, layout.n_kept))
        fields: tuple[Any, ...] = (
            pad(stack.train.astype(np.int32), (n_folds, layout.n_train), -1),
            pad(stack.test.astype(np.int32), (n_folds, layout.n_test), -1),
            pad(stack.labels.astype(np.int32), (n_folds, layout.n_train)),
            seeds.astype(np.uint32),
            stack.n_features.astype(np.int32),
            n_kept.astype(np.int32),
            layout.pad_design(self._model._design_stack(table, stack, n_kept)),
        )
        return Fold(*fields)


def _steps(table: SweepTable, layout: Layout) -> Steps | None:
    if table.steps is None:
        return None
    selects = table.steps.top is not None and table.steps.top < layout.shape.n_features
    return Steps(table.steps.glance_size, table.steps.imputes, layout.n_kept if selects else None)


def _on_device(table: SweepTable, layout: Layout, device: jax.Device) -> jax.Array:
    shape = round_up(len(table.values), 64, per_octave=4), layout.n_features
    with _sending:
        if (device, shape) not in table.copies:
            table.copies[device, shape] = jax.device_put(pad(table.values, shape), device)
        return table.copies[device, shape]


def _run_in_stacks(values: jax.Array, folds: Fold, program: Program, width: int) -> Answer:
    """The last stack is filled with copies of its last fold."""
    n_folds, parts = len(folds.seed), []
    for start in range(0, n_folds, width):
        stack = _take(folds, np.minimum(np.arange(start, start + width), n_folds - 1))
        count = np.int32(min(width, n_folds - start))
        parts.append(jax.device_get(_run_stack(values, stack, count, program)))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:n_folds], *parts)


def _take(tree: Any, which: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[which], tree)
