"""Which samples are kept, and where they lie in the table."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._cells import MISSING_LABELS, MISSING_VALUES, resembles_number
from vbgp_jax.data._reading._layout import (
    MIN_COUNTED_ROWS,
    Axis,
    counts_rows,
    header_axis,
    mismatch_hint,
)
from vbgp_jax.data._reading._messages import Notes, count, listing, quoted, suggestion
from vbgp_jax.data._reading._table import Table

_ANNOTATION = re.compile(
    r"((gene|transcript|tx|exon|effective|sequence)[ ._]?)?"
    r"(length|len|width|start|end|stop|strand|chr|chrom|chromosome|gc([ ._]?content)?|id)"
    r"|entrez[ ._]?(gene)?[ ._]?(id)?|idx|index|unnamed: 0|(base)?mean|total|sum"
    r"|log2?[ ._]?(fc|fold[ ._]?change)|fold[ ._]?change|lfcse|stat|logcpm|aveexpr"
    r"|(adj[ ._]?)?[pq][ ._-]?val(ue)?|p[ ._]?adj|fdr"
    r"|m/?z|rt|mass|score|peptides|mol\. weight \[kda\]",
    re.IGNORECASE,
)
_MAXQUANT = re.compile(r"(LFQ intensity|iBAQ|Intensity|Reporter intensity( corrected)?) ")
_PROBE_ROWS = 200


def _check_ids(ids: list[str], source: str) -> None:
    if "" in ids:
        raise ValueError(f"Sample {ids.index('') + 1} of {source} has no ID. Fill it in.")
    if repeated := [name for name, n in Counter(ids).items() if n > 1]:
        raise ValueError(
            f"{source} repeats the sample ID {listing(repeated)}. Give each sample its own ID, "
            "or choose another column with the `id` option."
        )


def choose_labelled(roster: pd.DataFrame, classes: list[str], notes: Notes) -> pd.DataFrame:
    """Keep the samples, of a frame with a label and perhaps a group, that can be classified."""
    unlabelled = roster["label"].isin(MISSING_LABELS)
    if unlabelled.all():
        raise ValueError("No sample has a label. Check the `label` option.")
    notes.left_out("sample", "with no label", list(roster.index[unlabelled]), warn=True)
    roster = roster[~unlabelled]
    present = list(roster["label"].unique())
    for name in classes:
        if name not in present:
            raise ValueError(f"No sample has the class {quoted(name)}. {suggestion(name, present)}")
    if classes:
        wanted = roster["label"].isin(classes)
        others = listing([name for name in present if name not in classes])
        notes.left_out("sample", f"labelled {others}", list(roster.index[~wanted]))
        roster = roster[wanted]
    spellings = Counter(name.casefold() for name in classes or present)
    if alike := [name for name in present if spellings[name.casefold()] > 1]:
        notes.add(f"The labels {listing(alike)} differ in letter case, so are different classes.")
    if "group" in roster and (lone := list(roster.index[roster["group"].isin(MISSING_LABELS)])):
        raise ValueError(
            f"There is no group for {listing(lone)}. Give a sample that stands alone a group of "
            "its own."
        )
    return roster


def locate(table: Table, axis: Axis, ids: list[str], source: str) -> dict[int, str]:
    """Give the position of every listed sample, in the table's order."""
    if not ids:
        raise ValueError(f"No sample of {source} is left. Check the `drop` option.")
    _check_ids(ids, source)
    wanted = set(ids)
    samples = {position: name for position, name in enumerate(axis.names) if name in wanted}
    found = set(samples.values())
    if absent := [name for name in ids if name not in found]:
        spare = axis._replace(names=[name for name in axis.names if name not in wanted])
        raise ValueError(
            f"{source} lists {count(len(absent), 'sample')} that {table.name} lacks: "
            f"{listing(absent, 5)}. "
            + (
                mismatch_hint(absent, [spare, header_axis(table)])
                or "Correct the IDs, or leave them out with the `drop` option."
            )
        )
    _check_ids(list(samples.values()), table.name)
    return samples


def note_unlisted(
    table: Table,
    axis: Axis,
    ids: list[str],
    dropped: list[str],
    name_column: int | None,
    notes: Notes,
) -> None:
    """Say what lies along the samples' axis but is not listed, and warn if it may be samples."""
    listed = {*ids, *dropped} - {""}
    others = [p for p, name in enumerate(axis.names) if name not in listed]
    if axis.in_rows:
        names = [axis.names[row] or table.place(row) for row in others]
        notes.left_out("sample", "not in the sample sheet", names, warn=True)
        return
    others = [j for j in others if j != name_column and table.header[j] not in listed]
    if table.samples is None:
        families = {_family(name) for name in ids} - {""}
        alike = [j for j in others if not families or _family(table.header[j]) in families]
        suspects = _numeric(table, [j for j in alike if not _is_annotation(table, j)])
    else:
        suspects = [j for j in others if axis.names[j]]
    annotation = sorted(set(others) - set(suspects))
    notes.left_out("column", "of annotation", [table.title(j) for j in annotation])
    names = [table.title(j) for j in suspects]
    notes.left_out("column", "of numbers not in the sample sheet", names, warn=True)


def guess_columns(
    table: Table, dropped: Collection[str], name_column: int | None, notes: Notes
) -> dict[int, str]:
    """Take the columns of numbers as samples, or stop if some may be annotation."""
    others = [j for j, name in enumerate(table.header) if name not in dropped and j != name_column]
    candidates = [j for j in others if not _is_annotation(table, j)]
    words = set(candidates) - set(_numeric(table, candidates, or_empty=True))
    columns = [j for j in candidates if j not in words]
    names = [table.header[j] for j in columns]
    if not columns:
        raise ValueError(f"{table.name} has no column of numbers. Add one for each sample.")
    if len(set(map(_family, names))) > 1 or any(columns[0] < j < columns[-1] for j in words):
        raise ValueError(
            f"Some of the numeric columns of {table.name} seem to be annotation: they are "
            f"{listing(names, 4)}. List the samples in a sheet, with the `samples` option, or "
            "leave the rest out with the `drop` option."
        )
    _check_ids(names, table.name)
    # One word all the way down, such as "failed", may stand in for a sample's values.
    failed = [j for j in sorted(words) if j > columns[0] and _is_one_word(table, j)]
    annotation = sorted(set(others) - {*columns, *failed})
    notes.left_out("column", "of annotation", [table.title(j) for j in annotation])
    notes.left_out("column", "with a word for values", [table.title(j) for j in failed], warn=True)
    notes.add(f"Took {count(len(names), 'column')} of numbers as samples: {listing(names)}.")
    return dict(zip(columns, names, strict=True))


def _is_annotation(table: Table, column: int) -> bool:
    """Whether a column is known by its name to describe genes, or comes first and numbers them."""
    name = table.header[column]
    counter = column == 0 and table.n_rows >= MIN_COUNTED_ROWS and counts_rows(table.column(0))
    return _ANNOTATION.fullmatch(name) is not None or (not name and column == 0) or counter


def _is_one_word(table: Table, column: int) -> bool:
    return bool(table.header[column]) and len(set(table.column(column)) - {*MISSING_VALUES}) == 1


def _family(name: str) -> str:
    """MaxQuant writes several columns for each sample, told apart by a prefix."""
    prefix = _MAXQUANT.match(name)
    return prefix[0] if prefix else ""


def _numeric(table: Table, columns: list[int], *, or_empty: bool = False) -> list[int]:
    """The columns with a number in rows spread over the table, or, if named, with nothing."""
    if not columns:
        return []
    rows = list(range(0, table.n_rows, 1 + table.n_rows // _PROBE_ROWS))
    values, text = table.numbers(rows, columns, MISSING_VALUES)

    def is_numeric(k: int, column: int) -> bool:
        if not np.isnan(values[:, k]).all():
            return True
        if text[:, k].any():
            return resembles_number(table.row(rows[text[:, k].argmax()])[column])
        return or_empty and bool(table.header[column])

    return [column for k, column in enumerate(columns) if is_numeric(k, column)]
