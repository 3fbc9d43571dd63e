"""`vbgp example`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from vbgp_jax.cli._terminal import say


def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write it in.")],
) -> None:
    """Write a small simulated study to try the commands on.

    It has RNA-seq counts, protein intensities, a sample sheet with covariates and sites, and a
    validation cohort. There is a class to predict, a number, and a survival time. No file of yours
    is replaced.
    """
    from vbgp_jax.data import write_example

    files = {path.name: path for path in write_example(folder)}
    counts, sheet = (shlex.quote(str(files[name])) for name in ("counts.tsv", "sheet.csv"))
    say(f"Wrote a simulated study in {folder}. Its README.txt describes the files. Next, try:")
    say(
        f"vbgp compare {counts} --samples {sheet} --label diagnosis --positive cancer --out results"
    )
