"""Where a fit runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import jax

from vbgp_jax.estimators._memory import available_host_memory
from vbgp_jax.internal.blas import one_blas_thread

_GIB = 2**30
_AMPERE = 8  # the first compute capability whose tensor cores take bfloat16


class Hardware(NamedTuple):
    """One device. Its `memory` is the bytes available."""

    platform: str
    memory: int
    has_tensor_cores: bool = False

    @property
    def is_cpu(self) -> bool:
        return self.platform == "cpu"

    def check_memory(self, needed: int, task: str, remedy: str) -> None:
        if needed > self.memory:
            raise MemoryError(
                f"{task} needs about {needed / _GIB:,.1f} GiB of memory, but the "
                f"{self.platform.upper()} has {self.memory / _GIB:,.1f} GiB available. {remedy}"
            )


def describe(device: jax.Device) -> Hardware:
    memory = (device.memory_stats() or {}).get("bytes_limit") or available_host_memory()
    # An NVIDIA card's is like "9.0", and an AMD card's like "gfx90a".
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return Hardware(device.platform, memory, major.isdigit() and int(major) >= _AMPERE)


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
def computing_on(device: jax.Device) -> Iterator[None]:
    """JAX settings for this thread and this block alone. Read the results within it."""
    with (
        one_blas_thread() if device.platform == "cpu" else nullcontext(),
        jax.default_device(device),
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
