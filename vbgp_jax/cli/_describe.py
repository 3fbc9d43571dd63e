"""`vbgp describe`."""

from pathlib import Path
from typing import Annotated

from vbgp_jax.cli import _options as options
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say, show, show_paragraph

_MOST_ROWS = 25


def describe(
    model_file: options.Model,
    *,
    out: Annotated[
        Path | None, option("FILE", "A CSV file for the table of every feature that it needs.")
    ] = None,
) -> None:
    """Print a saved model's card and its gene table.

    The card gives what is predicted, the training data, whether the file holds any of it, the
    preparation, any threshold, the versions, and a panel's formula.
    """
    from vbgp_jax.locking import describe_model
    from vbgp_jax.outputs.internal import Outputs, as_csv, check_csv_name, formats
    from vbgp_jax.persistence import load_model

    if out is not None:
        outputs = Outputs.claim_file(out, formats.GENE_TABLE, [model_file])
        check_csv_name(out, "The gene table is")
    card = describe_model(load_model(model_file))
    for title, text in card.facts.items():
        show_paragraph(f"{title}: {text}", hanging=True)
    if card.formula:
        show("\n" + "\n".join(card.formula[:-1]))
        show_paragraph(card.formula[-1])
    shown = card.features.groupby("role").head(_MOST_ROWS)
    show("\n" + shown.to_string(index=False, na_rep="", float_format="{:.6g}".format))
    if len(shown) < len(card.features):
        show(f"These are {len(shown)} of {len(card.features):,}. --out writes them all.")
    if out is not None:
        outputs.write({out.name: as_csv(card.features)})
        say(f"Wrote the gene table to {out}.")
