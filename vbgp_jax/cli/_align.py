"""`vbgp align`."""

from pathlib import Path
from typing import Annotated

from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say, show_paragraph, warn


def align(
    model_file: options.Model,
    table: Annotated[
        str | None, options.argument("TABLE", "Samples from the one new site, in its own units.")
    ] = None,
    *,
    out: Annotated[Path, option("FILE", "The aligned model to write, such as site.vbgp.")],
    block: options.NewBlocks = None,
    label: Annotated[
        str | None,
        option(
            "NAME",
            "The column of any classes that are known. Leave the other samples' cells blank. "
            "validate leaves the labelled samples out.",
        ),
    ] = None,
    response: Annotated[
        str | None, option("COLUMN", "In place of --label: the column of any known numbers.")
    ] = None,
    time: Annotated[
        str | None,
        option("COLUMN", "In place of --label: any known survival times. Give censored ones too."),
    ] = None,
    event: Annotated[
        str | None, option("COLUMN[=VALUES]", "With --time: the events, as for fit.")
    ] = None,
    fill_missing: options.FillMissing = False,
    reading: options.Reading,
    no_cache: options.NoCache = False,
) -> None:
    """Make a copy of a saved model for another site or platform.

    Learns the site's shift and scale from at least 10 of its samples, and allows for their mix of
    classes, or their being older or sicker. They need no known outcomes. The copy then predicts
    single samples from that site.
    """
    from vbgp_jax.cli._cohort import open_model, read_cohort
    from vbgp_jax.locking import align_model, describe_model
    from vbgp_jax.locking.internal import sharing_in_words
    from vbgp_jax.outputs.internal import Outputs, formats
    from vbgp_jax.persistence import save_model
    from vbgp_jax.preparation.internal import choice_in_words

    tables = parse_tables(table, block)
    inputs = [model_file, *tables.files.values(), reading.samples]
    outputs = Outputs.claim_file(out, formats.MODEL, inputs)
    locked = open_model(model_file)
    asked = {"label": label, "response": response, "time": time, "event": event}
    allowed = {"fill_missing": fill_missing, "allow_unlabelled": True}
    cohort = read_cohort(locked, tables, reading, **asked, **allowed)
    with compilation_cache(needed=needs_jax(locked.classifier), off=no_cache):
        aligned = align_model(locked, cohort, cohort.y, fill_missing=fill_missing)
    for step in aligned.preparation[:1]:
        say(choice_in_words(step))
    outputs.prepare()
    save_model(aligned, out)
    show_paragraph(describe_model(aligned).facts["Alignment"])
    say(f"Wrote the aligned model to {out}. Use it only for samples from this site.")
    if aligned.held_samples:
        warn(f"{sharing_in_words(aligned)} Only you can read it.")
