"""`vbgp predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import read_aloud, say

_OTHER_FORMATS = (".xlsx", ".xls", ".tsv", ".parquet", ".gz")


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file from vbgp fit, or from save_model.")
    ],
    table: Annotated[
        str | None,
        typer.Argument(
            metavar="TABLE",
            help="New samples, in the training table's units.",
            show_default=False,
        ),
    ] = None,
    *,
    out: Annotated[Path, option("FILE", "The CSV file to write.")],
    block: Annotated[
        list[str] | None, option("NAME=FILE", "The table of one of the model's blocks.")
    ] = None,
    reading: options.Reading,
    no_cache: options.NoCache = False,
) -> None:
    """Apply a saved model to new samples.

    Features are matched by name, in any order, as rows or as columns. Writes each sample's
    predicted class, and its probability of each class.
    """
    import numpy as np
    import pandas as pd

    from vbgp_jax._persistence import load_model
    from vbgp_jax.cli._files import check_outputs, write_csv
    from vbgp_jax.data import read_features

    tables = parse_tables(table, block)
    out = out.expanduser()
    check_outputs([out], [model_file, *tables.files.values(), reading.samples])
    if out.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"The predictions are a CSV file, not {out.suffix}. End --out in .csv.")
    model = load_model(model_file)
    if not (hasattr(model, "predict") and hasattr(model, "feature_names_in_")):
        raise ValueError(
            f"{model_file} holds no classifier with feature names. Make one with vbgp fit, or fit "
            "one to a DataFrame."
        )
    first_step = model[0] if hasattr(model, "steps") else model
    codes = [
        *np.ravel(getattr(first_step, "missing", ())).tolist(),
        *options.split(reading.missing),
    ]
    if any(map(tables.preparation, tables.files)):
        say("Note: Each block is prepared as in training, whatever follows its file's name.")
    files = tables.for_model(model)
    arguments = tables.reading(reading.arguments() | {"missing": codes}, files)
    allow_absent = getattr(first_step, "keep_absent", False) and tables.are_named_for(first_step)
    cohort = read_aloud(read_features, files, model, allow_absent=allow_absent, **arguments)

    predictions = pd.DataFrame({"sample": cohort.X.index})
    with compilation_cache(needed=needs_jax(model), off=no_cache):
        predictions["predicted"] = model.predict(cohort.X)
        if hasattr(model, "predict_proba"):
            predictions[[f"p_{label}" for label in model.classes_]] = model.predict_proba(cohort.X)
        else:
            say("Note: This model gives no probabilities, so only the classes are written.")
    if allow_absent and any(lacking := _lacking_blocks(first_step, cohort.X)):
        predictions["lacking"] = lacking
    write_csv(predictions, out)
    sizes = predictions["predicted"].value_counts().sort_index()
    classes = ", ".join(f"{label}: {size}" for label, size in sizes.items())
    say(f"Wrote the predictions ({classes}) to {out}.")


def _lacking_blocks(preparation: Any, X: Any) -> list[str]:
    """For each sample, the names of the blocks that it has no value of."""
    from vbgp_jax.preparation._blocks import has_values

    blocks = preparation.blocks.items()
    has = {name: has_values(X[list(columns)], step) for name, (step, columns) in blocks}
    return [", ".join(name for name in has if not has[name][row]) for row in range(len(X))]
