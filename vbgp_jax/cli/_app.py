"""The list of commands, and how a failure reaches the user."""

import atexit
import gc
import os
import shlex
import sys
import threading
from collections.abc import Sequence
from typing import Annotated

import typer

from vbgp_jax.cli._align import align
from vbgp_jax.cli._compare import compare
from vbgp_jax.cli._describe import describe
from vbgp_jax.cli._example import example
from vbgp_jax.cli._fit import fit
from vbgp_jax.cli._help import GroupedCommand
from vbgp_jax.cli._options import unbundled
from vbgp_jax.cli._predict import predict
from vbgp_jax.cli._reproduce import reproduce
from vbgp_jax.cli._terminal import complain, show, speaking
from vbgp_jax.cli._validate import validate
from vbgp_jax.internal.versions import __version__

_INTERRUPTED = 130  # typer's exit status after Ctrl-C
_EXTRAS = {"dask": "dask", "distributed": "dask"}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (example, compare, fit, describe, predict, validate, align, reproduce):
    app.command(cls=GroupedCommand)(unbundled(command))


def _show_version(asked: bool) -> None:
    if asked:
        show(f"vbgp {__version__}")
        raise typer.Exit


@app.callback()
def _vbgp(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Predict classes, numbers and survival from omics data, with Gaussian processes."""


def main(args: Sequence[str] | None = None) -> None:
    """Run `vbgp` with these arguments, or the process's own, and exit with its status."""
    if args is None:  # The process is ours, and collecting among the libraries' objects is slow.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    with speaking():
        try:
            app(args, prog_name="vbgp", obj=shlex.join(["vbgp", *(args or sys.argv[1:])]))
        except (ValueError, OSError, MemoryError, ImportError) as error:
            complain(f"Error: {_cause(error)}")
            sys.exit(1)
        except SystemExit as stop:
            if stop.code == _INTERRUPTED:
                complain("Interrupted.")
                _abandon_running_fits()
            raise


def _abandon_running_fits() -> None:
    """A compiled fit cannot be interrupted, and Python would wait for it in silence."""
    from vbgp_jax.internal.protocol import LANE_NAME

    if any(thread.name.startswith(LANE_NAME) for thread in threading.enumerate()):
        os._exit(_INTERRUPTED)


def _cause(error: Exception) -> str:
    match error:
        case ImportError(name=str(name)) if extra := _EXTRAS.get(name.partition(".")[0]):
            return f"This needs {name}, which is missing. Run: pip install 'vbgp_jax[{extra}]'"
        case OSError(strerror=str(reason)):
            return reason if error.filename is None else f"{error.filename}: {reason}."
        case MemoryError():
            return str(error) or "The memory ran out. Use fewer features, or a larger machine."
    return str(error)
