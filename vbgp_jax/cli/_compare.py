"""`vbgp compare`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from vbgp_jax.catalogue import (
    DEFAULT_MODELS,
    MODEL_NAMES,
    QUICK_MODELS,
    STACKED,
    check_device,
    make_model,
)
from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._next_step import fit_command
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say
from vbgp_jax.internal.limits import MOST_PERMUTATIONS, MOST_REPEATS, check_sweep_size

_FOLDS, _REPEATS = 5, 10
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
    positive: Annotated[
        str | None,
        option(
            "CLASS",
            "The class to detect, such as the disease. A threshold or a prevalence needs it.",
        ),
    ] = None,
    operating: options.Operating,
    reading: options.Reading,
    preparing: options.Preparing,
    weighing: options.Weighing,
    models: Annotated[
        list[str] | None,
        option(
            "LIST",
            f"Choose the best of these: {', '.join(MODEL_NAMES)}. Or all, to run them all beside "
            f"{STACKED}.  [default: {STACKED}, with {', '.join(DEFAULT_MODELS[1:])} beside it]",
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
        int | None, option("N", f"Folds in each repeat.  [default: {_FOLDS}]", min=2)
    ] = None,
    repeats: Annotated[
        int | None,
        option(
            "N", f"Repeats of the cross-validation.  [default: {_REPEATS}]", min=1, max=MOST_REPEATS
        ),
    ] = None,
    permutations: Annotated[
        int | None,
        option(
            "N",
            "Repeat it all on N shuffles of the labels, for p-values.  [default: a short test, if "
            "the verdict needs it]",
            min=0,
            max=MOST_PERMUTATIONS,
        ),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    scheduler: Annotated[
        str | None,
        option("ADDRESS", "Fit on the Dask cluster at this address, such as tcp://host:8786."),
    ] = None,
    no_cache: options.NoCache = False,
) -> None:
    """Find out whether the classes can be told apart, and how.

    Audits the study, cross-validates the models, prints a verdict, and writes report.html,
    summary.csv, predictions.csv and features.csv. With blocks or covariates, it also says what each
    adds. Run it again to resume. Lists are comma-separated.
    """
    from sklearn.base import clone

    from vbgp_jax.cli import _outcome as outcome
    from vbgp_jax.cli._formats import COMPARISON
    from vbgp_jax.cli._outputs import Outputs
    from vbgp_jax.cli._pipelines import join, make_preparation
    from vbgp_jax.cli._training import (
        check_panels,
        read_training,
        sheet_column,
    )
    from vbgp_jax.cli._weights import apply_weights
    from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold, cross_validate
    from vbgp_jax.preparation import ScaleWarning
    from vbgp_jax.report.internal import SELECTION_BIAS

    if leave_out is None:
        cv = RepeatedStratifiedGroupKFold(n_splits=folds or _FOLDS, n_repeats=repeats or _REPEATS)
        check_sweep_size(cv.get_n_splits(), permutations or 0)
    else:
        cv = None
        if folds or repeats:
            say("Note: --leave-out tests each site once, so --folds and --repeats are not used.")
    tables = parse_tables(table, block)
    names, primary = _model_names(models)
    names += _panel_names(panel)
    classifiers = {name: make_model(name, device=device) for name in names}
    out = out.expanduser()
    outputs = Outputs.claim(out, COMPARISON, [*tables.files.values(), reading.samples])

    compiles_here = scheduler is None and needs_jax(*classifiers.values())
    with (
        _cluster(scheduler, device, compiles_here) as client,
        compilation_cache(needed=compiles_here, off=no_cache),
    ):
        # Read as the batch, the sites are checked, and are no feature.
        read_as = replace(roles, batch=roles.batch or leave_out)
        data = read_training(tables, read_as, reading, positive)
        check_panels(classifiers.values(), data)
        sites = None
        if leave_out is not None:
            advice = ", where it has to be if there is a --batch too"
            sites = sheet_column(data, "--leave-out", leave_out, "site", advice).to_numpy(str)
        weights = apply_weights(weighing, classifiers, data)
        if STACKED not in names and (len(data.blocks) > 1 or data.covariates):
            say(f"Note: To see what each block adds, put {STACKED} among the --models.")
        preparation = make_preparation(data, tables, preparing, reading)
        pipelines = {name: join(preparation, model) for name, model in classifiers.items()}
        # This fit only refuses or warns, once and for all samples. Each fold then learns its own.
        clone(preparation).fit(data.X)
        audit = outcome.audit_aloud(data, preparation)
        quick = [name for name in classifiers if name in QUICK_MODELS or name.startswith("panel-")]
        with warnings.catch_warnings(action="ignore", category=ScaleWarning):
            results = cross_validate(
                pipelines,
                data,
                primary=primary,
                cv=cv,
                leave_out=sites,
                sample_weight=weights,
                parts=True,
                positive=positive,
                learning_curve=learning_curve,
                permutations=permutations or 0,
                settle=permutations is None and quick,
                store=out / "store",
                client=client,
                random_state=seed,
                **vars(operating),
            )

    written = outcome.write_files(results, data, audit, outputs)
    outcome.show_outcome(results, results.verdict(audit=audit))
    say(f"Wrote {', '.join(written)} in {out}.")
    say(f"Note: {SELECTION_BIAS}")
    if results.headline is not None:
        say(f"To fit {results.headline.model} to all the samples and save it, run:")
        say(fit_command(context, results.headline.model, out / "model.vbgp"))


def _model_names(lists: list[str] | None) -> tuple[list[str], str | None]:
    """The models to run, and the primary one unless the best is to be chosen."""
    names = list(dict.fromkeys(options.split(lists) or lists or []))
    if not names:
        return list(DEFAULT_MODELS), STACKED
    if "all" in names:
        return [*MODEL_NAMES, *(name for name in names if name != "all")], STACKED
    return names, names[0] if len(names) == 1 else None


def _panel_names(sizes: list[str] | None) -> list[str]:
    items = options.split(sizes)
    if sizes and not (items and all(item.isascii() and item.isdecimal() for item in items)):
        raise typer.BadParameter("Give whole numbers, as in 5,10,20.", param_hint="--panel")
    return [f"panel-{size}" for size in sorted(set(map(int, items)))]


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
