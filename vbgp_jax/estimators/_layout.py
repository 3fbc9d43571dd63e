"""The padded shapes that a fit is compiled for, and how many fits run side by side."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import joblib
import numpy as np

from vbgp_jax.core.internal import FitDesign, Method
from vbgp_jax.estimators._devices import Hardware
from vbgp_jax.internal.protocol import Capacity, Shape

# Only the outermost jit may carry options, so they cannot go on the core's own.
_COMPILER_OPTIONS: dict[str, dict[str, Any]] = {
    # LLVM's top level takes a third longer to compile a fit, and runs it no faster.
    "cpu": {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512},
    # Timing the kernels may choose others in another run, which then round differently.
    "gpu": {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False},
}

# A CPU does about this much of a method's `cost` in the time that it takes to compile it.
_COMPILING_FLOPS = 1e12
# Above this, padding a CPU's fit would cost a sweep more than compiling it again.
_LIGHT_FLOPS = 1e8
# Rows of a multiple of this many features fall on the same few lines of a CPU's cache.
_ALIASING_FEATURES = 128
# Two bundles share a GPU, so that one is read while the other runs.
_GPU_LANES = 2
# Keeps a bundle to a second or two on a data-centre card, which bounds what a kill can lose.
_GPU_BUNDLE_FLOPS = 2e13
_GPU_MAX_WIDTH = 256
# A fold holds about this many float64 copies of the rows that it takes from the table.
_N_ROW_COPIES = 3


class Layout(NamedTuple):
    """A `method` in its best form for the `hardware`, and the `shape` of its folds once padded.

    The method is given `n_kept` columns.
    """

    method: Method
    hardware: Hardware
    shape: Shape
    n_train: int
    n_test: int
    n_kept: int

    @property
    def fold_bytes(self) -> int:
        n_offered = max(self.shape.n_features, self.n_kept)
        n_rows = self.n_test + (self.n_train if self.n_kept < n_offered else 0)
        taken = 8 * _N_ROW_COPIES * n_rows * n_offered
        return taken + self.method.cost(self.n_train, self.n_kept).bytes

    def pad_labels(self, labels: Any) -> Any:
        """Of one fit or a bundle. They are class numbers or `Bounds`."""

        def padded(own: np.ndarray) -> np.ndarray:
            own = own.astype(np.int32) if own.dtype.kind in "iu" else own
            return pad(own, (*own.shape[:-1], self.n_train))

        return jax.tree.map(padded, labels)

    def pad_design(self, design: FitDesign | None) -> FitDesign | None:
        """Of one fit or a bundle. The new columns are in no part, and new rows weigh nothing."""
        if design is None:
            return None
        roles, weights, groups = jax.tree.map(np.asarray, design)
        rows = *weights.shape[:-1], self.n_train
        fields: tuple[Any, ...] = (
            pad(roles.astype(np.int32), (*roles.shape[:-1], self.n_kept), -1),
            pad(weights.astype(np.float64), rows),
            None if groups is None else pad(groups.astype(np.int32), rows),
        )
        return FitDesign(*fields)

    def check_memory(self, width: int) -> None:
        if (needed := width * self.fold_bytes) <= self.hardware.memory:
            return
        fewer = "Memory grows with the square of the samples: use fewer, or fewer features."
        raise MemoryError(
            f"Fitting {self.shape.n_train:,} samples x {self.shape.n_features:,} features needs "
            f"about {needed / 2**30:,.1f} GiB of memory, but the {self.hardware.platform.upper()} "
            f"has {self.hardware.memory / 2**30:,.1f} GiB available. "
            + ("Use a smaller batch_size." if width > 1 else fewer)
        )

    def capacity(self, n_devices: int, batch_size: int | None) -> Capacity:
        """The width is set by the whole sweep, so that resuming it needs no other program."""
        n_folds, n_fitting = self.shape.n_folds, self.hardware.memory / self.fold_bytes
        if self.hardware.is_cpu:
            n_lanes = min(max(joblib.cpu_count(), n_devices), int(n_fitting / 2))
            return Capacity(_even_width(n_folds, batch_size or 1), max(n_lanes, 1), on_cpu=True)

        flops = self.method.cost(self.n_train, self.n_kept).flops
        n_sharing = self.hardware.n_in_a_lane(self.fold_bytes)
        widest = max(1, min(n_sharing, int(_GPU_BUNDLE_FLOPS / flops), _GPU_MAX_WIDTH))
        width = _even_width(n_folds, batch_size or widest)
        if batch_size is None:
            width = min(round_up(width, 1, per_octave=4), widest)
        return Capacity(width, n_devices * (_GPU_LANES if width <= n_sharing else 1), on_cpu=False)


def lay_out(method: Method, hardware: Hardware, shape: Shape) -> Layout:
    """Sizes are rounded up, so that folds, selectors and similar data sets share a program."""
    n_kept = min(shape.top or shape.n_features, shape.n_features)
    shape = _shared_with_study(method, shape, n_kept)
    is_exact = hardware.is_cpu and method.cost(shape.n_train, n_kept).flops > _LIGHT_FLOPS

    def columns(count: int, per_octave: int) -> int:
        if not hardware.is_cpu:
            return round_up(count, 64, per_octave=8)
        count = round_up(count, 16, per_octave=per_octave)
        return count if count % _ALIASING_FEATURES else count + 16

    n_train = shape.n_train if is_exact else round_up(shape.n_train, 8, per_octave=8)
    kept = columns(n_kept, 64 if is_exact else 4)
    if hardware.has_tensor_cores:
        method = method.on_tensor_cores(n_train, kept)
    n_test = round_up(shape.n_test, 8, per_octave=4)
    return Layout(method, hardware, shape, n_train, n_test, kept)


def _shared_with_study(method: Method, shape: Shape, n_kept: int) -> Shape:
    """The study's folds in place of smaller ones, unless padding costs more than compiling."""
    study = shape.study
    if study is None or shape.n_train > study.n_train or shape.n_test > study.n_test:
        return shape
    padded, own = (method.cost(size.n_train, n_kept).flops for size in (study, shape))
    if shape.n_folds * (padded - own) > _COMPILING_FLOPS:
        return shape
    return shape._replace(n_folds=study.n_folds, n_train=study.n_train, n_test=study.n_test)


@cache
def compiled(function: Callable[..., Any], platform: str, *static: str) -> Callable[..., Any]:
    options = _COMPILER_OPTIONS.get(platform)
    return jax.jit(function, static_argnames=static, compiler_options=options)


def round_up(count: int, multiple: int, *, per_octave: int) -> int:
    """To a `multiple`, on a grid that has at most `per_octave` sizes from each to its double."""
    step = max(multiple, 2 ** max(count.bit_length() - 1, 0) // per_octave)
    return step * math.ceil(count / step)


def pad(values: np.ndarray, shape: tuple[int, ...], fill: int = 0) -> np.ndarray:
    padded = np.full(shape, fill, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _even_width(n_folds: int, widest: int) -> int:
    return math.ceil(n_folds / math.ceil(n_folds / widest))
