"""The command that follows from the one that was typed."""

import shlex
from pathlib import Path
from typing import Any

import typer

from vbgp_jax.catalogue import STACKED, takes_weights
from vbgp_jax.cli._terminal import complain
from vbgp_jax.internal.limits import FEWEST_TO_ALIGN


def fit_command(context: typer.Context, model: str, out: Path) -> str:
    """The one that saves the very model which the `compare` in `context` has tested."""
    given = _typed(context)
    if given.pop("align", False):
        given["align"] = given["leave_out"]
    elif "leave_out" in given:  # Otherwise the column of sites could be read as a feature.
        given.setdefault("batch", given["leave_out"])
    if not takes_weights(model):
        given |= {"class_weight": None, "sample_weight": None}
    given |= {"panel": None, "model": None if model == STACKED else model}
    return _command(context, "fit", given, out)


def suggest_aligning(context: typer.Context, model_file: Path, *, is_aligned: bool) -> None:
    """After a `predict` or `validate` that found a shift. It spends no outcome."""
    given = _typed(context) | dict.fromkeys(["label", "response", "time", "event"])
    if is_aligned:
        given["model_file"] = model_file = Path("ORIGINAL.vbgp")
    out = model_file.with_name(f"{model_file.stem}-aligned.vbgp")
    which = "the model that this one was made from" if is_aligned else "the model"
    complain(
        f"If these samples are all from one other site or platform, align {which} to it. That "
        f"takes at least {FEWEST_TO_ALIGN} samples:"
    )
    complain(_command(context, "align", given, out))


def _typed(context: typer.Context) -> dict[str, Any]:
    return {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name).name == "COMMANDLINE"  # type: ignore[union-attr]
    }


def _command(context: typer.Context, name: str, given: dict[str, Any], out: Path) -> str:
    """With those of the `given` flags that this command has."""
    words = ["vbgp", name]
    for parameter in context.find_root().command.commands[name].params:  # type: ignore[attr-defined]
        value, flag = (given | {"out": None}).get(parameter.name), parameter.opts[0]
        for item in value if isinstance(value, list | tuple) else [value] * (value is not None):
            words += [flag] * flag.startswith("-") + [str(item)] * (item is not True)
    return shlex.join([*words, "--out", str(out)])
