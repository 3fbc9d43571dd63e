import shlex
from typing import NamedTuple

import pytest

from vbgp_jax.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def vbgp(capsys):
    def run(command, *more, status=0):
        with pytest.raises(SystemExit) as stop:
            main([*shlex.split(command), *map(str, more)])
        result = Run(stop.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
