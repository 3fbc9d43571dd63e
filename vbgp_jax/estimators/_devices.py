"""Where a fit runs, and how many fit side by side."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import jax
import joblib
import psutil

_GIB = 2**30
# Two stacks share a GPU, so that one is prepared while the other runs. Each gets this much of it.
_GPU_LANES = 2
_GPU_MEMORY_SHARE = 0.3
# Keeps a stack to a second or two on a data-centre card, which bounds what a kill can lose.
_GPU_STACK_FLOPS = 2e13
_GPU_MAX_WIDTH = 128


def find_devices(name: str | None) -> list[jax.Device]:
    """The local devices that None (JAX's default), "cpu", "gpu" or "gpu:1" stands for."""
    if name is None:
        default = jax.default_device.value
        return [default] if isinstance(default, jax.Device) else jax.local_devices(backend=default)
    match = re.fullmatch(r"([a-z]+)(?::(\d+))?", name) if isinstance(name, str) else None
    if match is None:
        raise ValueError(f"device must be None, 'cpu', 'gpu' or like 'gpu:1', not {name!r}.")
    try:
        devices = jax.local_devices(backend=match[1])
    except RuntimeError:
        devices = []
    if match[2] is not None:
        devices = devices[int(match[2]) :][:1]
    if not devices:
        present = ", ".join(
            f"{d.platform}:{number}" for number, d in enumerate(jax.local_devices())
        )
        raise ValueError(
            f"There is no device {name!r}: JAX sees {present}. Choose one of those, or for a GPU "
            "install this package with its [cuda] extra and check the NVIDIA driver."
        )
    return devices


def host_device() -> jax.Device:
    """The CPU, unless JAX was started without it."""
    try:
        return find_devices("cpu")[0]
    except ValueError:
        return find_devices(None)[0]


@contextmanager
def computing_on(device: jax.Device, dtype: str) -> Iterator[None]:
    """JAX settings for this thread and this block alone."""
    with (
        jax.default_device(device),
        jax.enable_x64(dtype == "float64"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def check_memory(device: jax.Device, needed: int, task: str, remedy: str) -> None:
    available = _available_memory(device)
    if needed > available:
        raise MemoryError(
            f"{task} needs about {needed / _GIB:,.1f} GiB of memory, but the "
            f"{device.platform.upper()} has {available / _GIB:,.1f} GiB available. {remedy}"
        )


def plan_stacks(devices: list[jax.Device], fit_bytes: int, fit_flops: float) -> tuple[int, int]:
    """How many folds to stack in one call, and how many such calls to run at once."""
    n_fitting = _available_memory(devices[0]) / fit_bytes
    if devices[0].platform == "cpu":
        # A wide stack spills the cache, and LAPACK would run it on one core.
        return 1, max(1, min(max(joblib.cpu_count(), len(devices)), int(n_fitting / 2)))
    width = int(min(_GPU_MEMORY_SHARE * n_fitting, _GPU_STACK_FLOPS / fit_flops, _GPU_MAX_WIDTH))
    return max(width, 1), len(devices) * (_GPU_LANES if width else 1)


def _available_memory(device: jax.Device) -> int:
    return (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().available
