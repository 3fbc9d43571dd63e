"""How much of the host's memory this process may still take, also in a container or a job."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


class _Layout(NamedTuple):
    """Where one version of cgroups keeps its figures."""

    mount: str
    limit: str
    usage: str
    reclaimable: str


_V1 = _Layout("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
_V2 = _Layout("", "memory.max", "memory.current", "inactive_file")


def available_host_memory() -> int:
    """The bytes left under the tightest limit: the machine's, a cgroup's or a Slurm job's."""
    machine = psutil.virtual_memory()
    left = [machine.available]
    for folder, layout in _own_cgroups():
        # A cgroup without a limit has no such file, or "max", or in version 1 a huge number.
        with suppress(OSError, ValueError):
            limit = int((folder / layout.limit).read_text())
            if limit < machine.total:
                usage = int((folder / layout.usage).read_text())
                left.append(limit - usage + _reclaimable(folder, layout))
    if limit := _slurm_limit():
        left.append(limit - psutil.Process().memory_info().rss)
    return max(0, min(left))


def _own_cgroups() -> Iterator[tuple[Path, _Layout]]:
    """This process's memory cgroups and their ancestors. In a container only the root may exist."""
    try:
        memberships = os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        match membership.split(":", 2):
            case [_, controllers, name] if not controllers or "memory" in controllers.split(","):
                layout = _V1 if controllers else _V2
                own = PurePosixPath(name.lstrip("/"))
                for cgroup in (own, *own.parents):
                    yield _CGROUPS / layout.mount / cgroup, layout


def _reclaimable(folder: Path, layout: _Layout) -> int:
    """File cache that counts as used, but that the kernel gives up before it kills a process."""
    with suppress(OSError):
        for line in (folder / "memory.stat").read_text().splitlines():
            name, _, size = line.partition(" ")
            if name == layout.reclaimable:
                return int(size)
    return 0


def _slurm_limit() -> int:
    """The job's bytes on this node, or 0 for no limit. Slurm may enforce them without cgroups."""
    per_node, per_cpu, cpus = (
        int(text) if (text := os.environ.get(name, "")).isdecimal() else 0
        for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    )
    return (per_node or per_cpu * cpus) * 2**20
