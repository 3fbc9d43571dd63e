"""`vbgp predict`."""

import io
import warnings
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
        int | None, option("N", "Add the N features that moved each prediction most.", min=1)
    ] = None,
    abstain: Annotated[
        float | None, options.share("P", "Give 'no call' below this probability, such as 0.8.")
    ] = None,
    horizon: options.Horizon = None,
    fill_missing: options.FillMissing = False,
    reading: options.Reading,
    no_cache: options.NoCache = False,
) -> None:
    """Apply a saved model to new samples.

    Features are matched by name, in any order, as rows or as columns. Writes each sample's
    prediction, and whether it is unlike the training samples. A class comes with probabilities, and
    a number with its 90% interval.

    For survival it writes the risk, the risk group, the probability of being event-free at the
    horizon, and the median time. With --out new.csv, each sample's survival curve goes to
    new-curves.csv, and their picture to new-curves.png.
    """
    from vbgp_jax.cli._cohort import allows_absent_blocks, open_model, read_cohort
    from vbgp_jax.internal.writing import is_stream
    from vbgp_jax.judging.internal import find_shift
    from vbgp_jax.locking import predict_samples, survival_curves
    from vbgp_jax.outputs.internal import Outputs, as_csv, check_csv_name, formats

    tables = parse_tables(table, block)
    inputs = [model_file, *tables.files.values(), reading.samples]
    outputs = Outputs.claim_file(out, formats.PREDICTIONS, inputs)
    check_csv_name(out, "The predictions are")
    locked = open_model(model_file)
    beside = {}
    if locked.kind == "survival" and not is_stream(out):
        beside = {f"{out.stem}-curves{end}": own for end, own in formats.CURVES.items()}
        outputs = Outputs.claim(out.parent, {**beside, **outputs.formats}, inputs)
    X = read_cohort(locked, tables, reading, fill_missing=fill_missing).X
    with compilation_cache(needed=needs_jax(locked.classifier), off=no_cache):
        predictions = predict_samples(
            locked,
            X,
            explain=explain or 0,
            abstain=abstain,
            fill_missing=fill_missing,
            horizon=horizon,
        )
        files = {}
        if beside:
            with warnings.catch_warnings(action="ignore"):  # The predictions have given them.
                curves = survival_curves(locked, X, fill_missing=fill_missing)
            curves.attrs["horizon"] = horizon or locked.horizon
            files = dict(zip(beside, _curve_files(curves), strict=True))
    if locked.kind == "classes" and not hasattr(locked, "predict_proba"):
        say("Note: This model gives no probabilities, so only the classes are written.")
    if allows_absent_blocks(locked, tables) and any(lacking := _lacking_blocks(locked[0], X)):
        predictions["lacking"] = lacking
    _say_unlike(predictions)
    outputs.write(files | {out.name: as_csv(predictions)})
    say(f"Wrote the predictions ({_tally(locked.kind, predictions)}) to {out}.")
    if files:
        say(f"Wrote the survival curves to {' and '.join(str(out.parent / n) for n in files)}.")
    if (shift := find_shift(locked, X, fill_missing)) and shift.is_large:
        warn(
            f"These samples have shifted from the training samples, by {shift.size:.2f} standard "
            f"deviations where chance gives about {shift.chance:.2f}. The "
            f"{'calls' if locked.kind == 'classes' else 'predictions'} may be wrong."
        )
        suggest_aligning(context, model_file, is_aligned=locked.alignment is not None)


def _tally(kind: str, predictions: Any) -> str:
    if kind == "numbers":
        return f"from {predictions['predicted'].min():.4g} to {predictions['predicted'].max():.4g}"
    calls = predictions["risk_group"] + " risk" if kind == "survival" else predictions["predicted"]
    sizes = calls.astype(str).value_counts().sort_index()
    return ", ".join(f"{label}: {size}" for label, size in sizes.items())


def _curve_files(curves: Any) -> tuple[bytes, bytes]:
    """The table and its picture."""
    from matplotlib.figure import Figure

    from vbgp_jax.outputs.internal import as_csv
    from vbgp_jax.report import plot_survival_curves

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    plot_survival_curves(curves, figure.subplots())
    figure.savefig(
        png := io.BytesIO(), format="png", dpi=130, metadata={"Software": "vbgp predict"}
    )
    table = curves.rename(columns="event_free_at_{:g}".format).reset_index()
    return as_csv(table), png.getvalue()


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
            "you trust such a result. About 3% of ordinary samples get this mark."
        )


def _lacking_blocks(preparation: Any, X: Any) -> list[str]:
    """For each sample, the names of the blocks that it has no value of."""
    from vbgp_jax.preparation.internal import has_values

    blocks = preparation.blocks.items()
    has = {name: has_values(X.reindex(columns=own), step) for name, (step, own) in blocks}
    return [", ".join(name for name in has if not has[name][row]) for row in range(len(X))]
