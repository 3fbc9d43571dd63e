"""`vbgp validate`."""

from pathlib import Path
from typing import Annotated

import typer

from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._next_step import suggest_aligning
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say


def validate(
    context: typer.Context,
    model_file: options.Model,
    table: options.NewTable = None,
    *,
    out: Annotated[Path, option("FOLDER", "Where to write the report and the tables.")],
    block: options.NewBlocks = None,
    outcome: options.OutcomeOptions,
    group: Annotated[
        str | None, option("NAME", "The column of patients, if some have several samples.")
    ] = None,
    batch: Annotated[str | None, option("COLUMN", "The column of sites, to score each.")] = None,
    classes: options.Classes = None,
    positive: Annotated[
        str | None,
        option(
            "CLASS",
            "The class to detect, for sensitivity and the like.  [default: as given to fit]",
        ),
    ] = None,
    prevalence: Annotated[
        float | None,
        options.share(
            "SHARE",
            "How common the positive class is in the clinic, for PPV and NPV.  [default: as "
            "given to fit, or the cohort's]",
        ),
    ] = None,
    horizon: options.Horizon = None,
    fill_missing: options.FillMissing = False,
    reading: options.Reading,
    no_cache: options.NoCache = False,
) -> None:
    """Score a saved model on a new cohort whose outcomes are known.

    Nothing is fitted again. Prints a verdict, and writes report.html, verdict.json, summary.csv,
    predictions.csv, and tables by class, by site and of the cohort's shift from training.
    """
    from vbgp_jax import validation
    from vbgp_jax.cli._cohort import open_model, read_cohort
    from vbgp_jax.cli._showing import show_validation
    from vbgp_jax.data.internal import how_to_name
    from vbgp_jax.outputs.internal import Outputs, formats

    tables = parse_tables(table, block)
    Outputs.claim(out, formats.VALIDATION, [model_file, *tables.files.values(), reading.samples])
    locked = open_model(model_file)
    roles = vars(outcome) | {"group": group, "batch": batch, "classes": classes}
    cohort = read_cohort(locked, tables, reading, fill_missing=fill_missing, **roles)
    if cohort.y is None:
        raise ValueError(how_to_name(locked.kind))
    with compilation_cache(needed=needs_jax(locked.classifier), off=no_cache):
        result = validation.validate(
            locked,
            cohort,
            positive=positive,
            prevalence=prevalence,
            horizon=horizon,
            fill_missing=fill_missing,
            name=model_file.name,
        )

    written = result.write(out, data=cohort, command=context.obj)
    show_validation(result)
    say(f"Wrote {', '.join(path.name for path in written)} in {out}.")
    if (shift := result._evidence.shift) and shift.is_large:
        suggest_aligning(context, model_file, is_aligned=locked.alignment is not None)
