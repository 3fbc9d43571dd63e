from types import SimpleNamespace

import psutil
import pytest

from vbgp_jax.estimators import _memory
from vbgp_jax.estimators._memory import available_host_memory

MIB = 2**20
FREE, HELD = 50_000, 100


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A machine with no cgroups and no Slurm, as under macOS and Windows."""
    memory = SimpleNamespace(total=64_000 * MIB, available=FREE * MIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=HELD * MIB))
    monkeypatch.setattr(_memory, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path / "cgroups")
    for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def cgroup(request):
    """Puts the process in /job/step, and returns what writes a cgroup's figures, given in MiB."""
    is_v1 = request.param == 1
    _memory._MEMBERSHIPS.write_text(
        "5:cpu,cpuacct:/other\n4:hugetlb,memory:/job/step\n0::/\n" if is_v1 else "0::/job/step\n"
    )

    def write(name, limit, usage, inactive=0):
        if is_v1:
            files = {
                "memory.limit_in_bytes": limit * MIB if limit else 2**63 - 4096,
                "memory.usage_in_bytes": usage * MIB,
                "memory.stat": f"inactive_file 1\ntotal_inactive_file {inactive * MIB}",
            }
        else:
            files = {
                "memory.max": limit * MIB if limit else "max",
                "memory.current": usage * MIB,
                "memory.stat": f"active_file 1\ninactive_file {inactive * MIB}",
            }
        folder = _memory._CGROUPS / ("memory" if is_v1 else "") / name
        folder.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            (folder / file).write_text(f"{content}\n")
        return folder

    return write


def test_without_limits_it_is_the_machines():
    assert available_host_memory() == FREE * MIB


@pytest.mark.parametrize(
    ("cgroups", "expected"),
    [
        pytest.param({"job/step": (1000, 700, 200)}, 500, id="file cache is reclaimable"),
        pytest.param({"job/step": (None, 10), "job": (1000, 300)}, 700, id="an ancestor's limit"),
        pytest.param({"job/step": (500, 10), "job": (1000, 900)}, 100, id="a fuller ancestor"),
        pytest.param({"": (1000, 400)}, 600, id="a container shows only the root"),
        pytest.param({"other": (1000, 400)}, FREE, id="another's limit"),
        pytest.param({"job/step": (None, 400)}, FREE, id="no limit"),
        pytest.param({"job/step": (60_000, 400)}, FREE, id="the machine is fuller"),
        pytest.param({"job/step": (1000, 1100)}, 0, id="over the limit"),
    ],
)
def test_the_tightest_cgroup_counts(cgroups, expected, cgroup):
    for name, figures in cgroups.items():
        cgroup(name, *figures)
    assert available_host_memory() == expected * MIB


def test_a_limit_holds_without_statistics(cgroup):
    (cgroup("job", 1000, 700, 200) / "memory.stat").unlink()
    assert available_host_memory() == 300 * MIB


def test_garbled_files_are_passed_over(cgroup):
    cgroup("job", 1000, 700)
    for file in cgroup("job/step", 10, 5).iterdir():
        file.write_text("")
    _memory._MEMBERSHIPS.write_bytes(b"\nnonsense\n" + _memory._MEMBERSHIPS.read_bytes())
    assert available_host_memory() == 300 * MIB


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": "4000"}, 4000 - HELD),
        ({"MEM_PER_CPU": "500", "CPUS_ON_NODE": "4"}, 2000 - HELD),
        ({"MEM_PER_NODE": "50"}, 0),
        ({"MEM_PER_NODE": "0"}, FREE),
        ({"MEM_PER_CPU": "0", "CPUS_ON_NODE": "4"}, FREE),
        ({"MEM_PER_CPU": "500"}, FREE),
        ({"MEM_PER_NODE": "plenty"}, FREE),
    ],
)
def test_a_slurm_job(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert available_host_memory() == expected * MIB


def test_on_the_real_machine(monkeypatch):
    monkeypatch.undo()
    assert 0 < available_host_memory() <= psutil.virtual_memory().total
