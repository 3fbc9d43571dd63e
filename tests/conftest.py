import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Otherwise the first of the suite's processes would take most of a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# No command, in this process or in a child, may write to the real cache.
os.environ["VBGP_NO_CACHE"] = "1"
# Compiling is most of the suite's time, so its processes share their programs, for this run only.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _compiled = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _compiled.name
    os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(2**30)  # which makes JAX lock its files
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.3"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if "test_data" in item.fixturenames:
        item.add_marker("real_data")


@pytest.fixture
def stacks():
    """The calls of a sweep's compiled program."""
    from sweeps import watching_stacks

    with watching_stacks() as calls:
        yield calls


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data and R outputs, which is not part of the repository."""
    folder = os.environ.get("VBGP_TEST_DATA")
    if not folder:
        pytest.skip("set VBGP_TEST_DATA to the folder of public data and R outputs")
    return Path(folder)
