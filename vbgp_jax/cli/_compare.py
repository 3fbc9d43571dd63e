"""`vbgp compare`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from vbgp_jax.catalogue import (
    DEFAULT_MODELS,
    FOLDS,
    FORECASTERS,
    MODEL_NAMES,
    REPEATS,
    STACKED,
    check_device,
    choose_models,
    make_model,
)
from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._next_step import fit_command
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import is_quiet, say
from vbgp_jax.internal.limits import MOST_PERMUTATIONS, MOST_REPEATS, check_sweep_size

_CONNECT_SECONDS = 10


def compare(
    context: typer.Context,
    table: options.Table = None,
    *,
    out: Annotated[Path, option("FOLDER", "Where to write the report, the tables and the fits.")],
    block: options.Blocks = None,
    roles: options.RoleOptions,
    leave_out: Annotated[
        str | None,
        option(
            "COLUMN",
            "The column of sites. Each is tested by a model of the others, in place of folds.",
        ),
    ] = None,
    align: Annotated[
        bool,
        typer.Option(
            "--align",
            help="With --leave-out, align the training sites with each other, and the model to the "
            "site that is left out, without its outcomes. Shows each site with and without that.",
        ),
    ] = False,
    positive: Annotated[
        str | None,
        option(
            "CLASS",
            "The class to detect, such as the disease. A threshold or a prevalence needs it.",
        ),
    ] = None,
    operating: options.Operating,
    horizon: options.Horizon = None,
    reading: options.Reading,
    preparing: options.Preparing,
    weighing: options.Weighing,
    models: Annotated[
        list[str] | None,
        option(
            "LIST",
            f"Choose the best of these: {', '.join(MODEL_NAMES)}. Or all, to run them all beside "
            f"{STACKED}.  [default: {STACKED}, with {', '.join(DEFAULT_MODELS[1:])} beside it] "
            f"For --response and --time there are only {', '.join(FORECASTERS)}.",
        ),
    ] = None,
    panel: Annotated[
        list[str] | None, option("LIST", "Also try panels of these sizes, such as 5,10,20.")
    ] = None,
    learning_curve: Annotated[
        bool,
        typer.Option("--learning-curve", help="Also fit to fewer samples, to see if more help."),
    ] = False,
    folds: Annotated[
        int | None, option("N", f"Folds in each repeat.  [default: {FOLDS}]", min=2)
    ] = None,
    repeats: Annotated[
        int | None,
        option(
            "N", f"Repeats of the cross-validation.  [default: {REPEATS}]", min=1, max=MOST_REPEATS
        ),
    ] = None,
    permutations: Annotated[
        int | None,
        option(
            "N",
            "Repeat it all on N shuffles of the outcome, for p-values.  [default: a short test, if "
            "the verdict needs it]",
            min=0,
            max=MOST_PERMUTATIONS,
        ),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    jobs: Annotated[
        int | None, option("N", "How many fits run at once.  [default: one for each core]", min=1)
    ] = None,
    scheduler: Annotated[
        str | None,
        option("ADDRESS", "Fit on the Dask cluster at this address, such as tcp://host:8786."),
    ] = None,
    no_cache: options.NoCache = False,
) -> None:
    """Find out whether classes, a number or survival can be predicted, and how.

    Audits the study, cross-validates the models, prints a verdict, and writes report.html,
    verdict.json, summary.csv, predictions.csv and features.csv. With blocks or covariates, it also
    says what each adds. Run it again to resume. Lists are comma-separated.
    """
    from vbgp_jax import comparison
    from vbgp_jax.cli._showing import show_comparison
    from vbgp_jax.cli._training import preparations, read_training
    from vbgp_jax.internal.outcomes import Kind
    from vbgp_jax.outputs.internal import Outputs, formats
    from vbgp_jax.report.internal import SELECTION_BIAS

    if leave_out is None:
        if align:
            raise typer.BadParameter(
                "Name the sites too, as in --leave-out site.", param_hint="--align"
            )
        check_sweep_size((folds or FOLDS) * (repeats or REPEATS), permutations or 0)
    elif folds or repeats:
        say("Note: --leave-out tests each site once, so --folds and --repeats are not used.")
    tables, out = parse_tables(table, block), out.expanduser()
    models, panels = options.split(models) or models, _panel_sizes(panel)
    kind: Kind = "survival" if roles.time else "numbers" if roles.response else "classes"
    estimators = [make_model(name, kind=kind) for name in choose_models(models, panels, kind)[0]]
    Outputs.claim(out, formats.COMPARISON, [*tables.files.values(), reading.samples])

    compiles_here = scheduler is None and needs_jax(*estimators)
    with (
        _cluster(scheduler, device, compiles_here) as client,
        compilation_cache(needed=compiles_here, off=no_cache),
    ):
        # Read as the batch, the sites are checked, and are no feature.
        data = read_training(
            tables, replace(roles, batch=roles.batch or leave_out), reading, positive
        )
        result = comparison.compare(
            data,
            models,
            panels=panels,
            preparation=preparations(data, tables, preparing),
            folds=folds or FOLDS,
            repeats=repeats or REPEATS,
            leave_out=leave_out,
            align=align,
            permutations=permutations,
            class_weight=weighing.by_class(),
            sample_weight=weighing.sample_weight,
            device=device,
            positive=positive,
            horizon=horizon,
            learning_curve=learning_curve,
            store=out / "store",
            client=client,
            n_jobs=jobs or -1,
            progress=not is_quiet(),
            random_state=seed,
            **vars(operating),
        )

    written = result.write(out, command=context.obj)
    show_comparison(result)
    say(f"Wrote {', '.join(path.name for path in written)} in {out}.")
    say(f"Note: {SELECTION_BIAS}")
    if result.headline is not None:
        say(f"To fit {result.headline.model} to all the samples and save it, run:")
        say(fit_command(context, result.headline.model, out / "model.vbgp"))


def _panel_sizes(lists: list[str] | None) -> list[int]:
    items = options.split(lists)
    if lists and not (items and all(item.isascii() and item.isdecimal() for item in items)):
        raise typer.BadParameter("Give whole numbers, as in 5,10,20.", param_hint="--panel")
    return list(map(int, items))


@contextmanager
def _cluster(address: str | None, device: str | None, compiles_here: bool) -> Iterator[Any]:
    """A client of the scheduler, or None for this machine, once the device is found there."""
    if address is None:
        check_device(device, is_needed=compiles_here)
        yield None
        return

    from distributed import Client

    # They would log tracebacks for a lost scheduler, which the sweep reports in one line.
    for name in ("distributed", "distributed.client"):  # Dask gives the second its own level.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot reach a Dask scheduler at {address!r}. Check that it is running, and give "
            "its address as tcp://host:port."
        ) from error
    with client:
        if not client.nthreads():
            say("Waiting for the scheduler's first worker.")
        client.submit(check_device, device, pure=False).result()
        yield client
