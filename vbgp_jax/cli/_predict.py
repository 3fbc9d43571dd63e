"""`vbgp predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._next_step import suggest_aligning
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say, warn
from vbgp_jax.internal.messages import count, listing


def predict(
    context: typer.Context,
    model_file: options.Model,
    table: options.NewTable = None,
    *,
    out: Annotated[Path, option("FILE", "The CSV file to write.")],
    block: options.NewBlocks = None,
    explain: Annotated[
        int | None, option("N", "Add the N features that moved each call most.", min=1)
    ] = None,
    abstain: Annotated[
        float | None, options.share("P", "Give 'no call' below this probability, such as 0.8.")
    ] = None,
    fill_missing: options.FillMissing = False,
    reading: options.Reading,
    no_cache: options.NoCache = False,
) -> None:
    """Apply a saved model to new samples.

    Features are matched by name, in any order, as rows or as columns. Writes each sample's
    predicted class, its probability of each class, and whether it is unlike the training samples.
    """
    from vbgp_jax.cli._cohort import allows_absent_blocks, open_model, read_cohort
    from vbgp_jax.judging.internal import find_shift
    from vbgp_jax.locking import predict_samples
    from vbgp_jax.outputs.internal import Outputs, as_csv, check_csv_name, formats

    tables = parse_tables(table, block)
    outputs = Outputs.claim_file(
        out, formats.PREDICTIONS, [model_file, *tables.files.values(), reading.samples]
    )
    check_csv_name(out, "The predictions are")
    locked = open_model(model_file)
    X = read_cohort(locked, tables, reading, fill_missing=fill_missing).X
    with compilation_cache(needed=needs_jax(locked.classifier), off=no_cache):
        predictions = predict_samples(
            locked, X, explain=explain or 0, abstain=abstain, fill_missing=fill_missing
        )
    if not hasattr(locked, "predict_proba"):
        say("Note: This model gives no probabilities, so only the classes are written.")
    if allows_absent_blocks(locked, tables) and any(lacking := _lacking_blocks(locked[0], X)):
        predictions["lacking"] = lacking
    _say_unlike(predictions)
    outputs.write({out.name: as_csv(predictions)})
    sizes = predictions["predicted"].astype(str).value_counts().sort_index()
    classes = ", ".join(f"{label}: {size}" for label, size in sizes.items())
    say(f"Wrote the predictions ({classes}) to {out}.")
    if (shift := find_shift(locked, X, fill_missing)) and shift.is_large:
        warn(
            f"These samples have shifted from the training samples, by {shift.size:.2f} standard "
            f"deviations where chance gives about {shift.chance:.2f}. The calls may be wrong."
        )
        suggest_aligning(context, model_file, is_aligned=locked.alignment is not None)


def _say_unlike(predictions: Any) -> None:
    if "unlike_training" not in predictions:
        say(
            "Note: This model cannot tell whether a sample is unlike its training samples. That "
            "takes a new vbgp fit, to ten samples or more."
        )
    elif strange := predictions.loc[predictions["unlike_training"], "sample"].tolist():
        warn(
            f"{len(strange):,} of {count(len(predictions), 'sample')} "
            f"{'is' if len(strange) == 1 else 'are'} unlike the training samples: "
            f"{listing(strange, 5)}. Check the units, the features' names and the material before "
            "you trust such a call. About 3% of ordinary samples get this mark."
        )


def _lacking_blocks(preparation: Any, X: Any) -> list[str]:
    """For each sample, the names of the blocks that it has no value of."""
    from vbgp_jax.preparation.internal import has_values

    blocks = preparation.blocks.items()
    has = {name: has_values(X.reindex(columns=own), step) for name, (step, own) in blocks}
    return [", ".join(name for name in has if not has[name][row]) for row in range(len(X))]
