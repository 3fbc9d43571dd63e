import os
from pathlib import Path

import pytest
from hypothesis import settings

# Otherwise the first of the suite's processes would take most of a GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# No command, in this process or in a child, may write to the real cache.
os.environ["VBGP_NO_CACHE"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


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
