"""Which features are kept, and where they lie in the table."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from vbgp_jax.data._reading._cells import TOTAL
from vbgp_jax.data._reading._layout import (
    Axis,
    candidate_axes,
    column_axis,
    counts_rows,
    either_way,
    mismatch_hint,
    mostly_distinct,
    name_columns,
    overlap,
)
from vbgp_jax.data._reading._messages import Notes, listing, quoted
from vbgp_jax.data._reading._table import Table

# What HTSeq and STAR write among the genes, for the reads that belong to none.
_UNASSIGNED = {
    *("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
}
_MIN_CLASS_SIZE = 5


def name_rows(
    table: Table, samples: Axis, sheet: Table, id: str | None, taken: Collection[str], notes: Notes
) -> Axis:
    """Find the names of features in rows: the first column, unless that cannot be it."""
    if id is not None and table.positions(id) and not sheet.positions(id):
        return column_axis(table, table.find(id, "id"))
    free = [
        j
        for j, title in enumerate(table.header)
        if not any(name and name in taken for name in (title, samples.names[j]))
    ]
    likely = [j for j in [0, *name_columns(table)] if j in free and any(table.column(j))]
    columns = likely or [j for j in free if any(table.column(j))][:1]
    if not columns:
        raise ValueError(f"{table.name} has no column of feature names. Add one, as the first.")
    # Repeated names at least mean the same in the next table, which row numbers do not.
    column = min(columns, key=lambda j: (_numbered(table, j), not mostly_distinct(table.column(j))))
    source = f"The feature names are from {quoted(table.title(column))}"
    remedy = "Choose the column of names with the `id` option, or add one."
    if _numbered(table, column):
        notes.warn(f"{source}, which numbers the rows, so models match them by position. {remedy}")
    elif not mostly_distinct(table.column(column)):
        notes.warn(f"{source}, where most are repeated or empty. {remedy}")
    else:
        notes.add(f"{source}.")
    return column_axis(table, column)


def _numbered(table: Table, column: int) -> bool:
    """Whether a column holds row numbers, even if the table was sorted since."""
    cells = table.column(column)
    return cells[0].isdecimal() and counts_rows(sorted(cells, key=lambda cell: (len(cell), cell)))


def choose(
    table: Table,
    axis: Axis,
    id_column: int | None,
    fields: Collection[str],
    dropped: Collection[str],
    notes: Notes,
) -> dict[int, str]:
    """Keep the features that have a name, and are not `dropped` or the samples' own `fields`."""
    unwanted = set(dropped)
    features, unnamed, information, totals = {}, [], [], []
    for position, name in enumerate(axis.names):
        if position == id_column or name in unwanted:
            continue
        if not name:
            unnamed.append(table.place(position) if axis.in_rows else table.title(position))
        elif name in fields:
            information.append(name)
        elif name in _UNASSIGNED or TOTAL.fullmatch(name):
            totals.append(name)
        else:
            features[position] = name
    noun = "row" if axis.in_rows else "column"
    notes.left_out(noun, "with no name", unnamed)
    notes.left_out(noun, "of sample information", information)
    notes.left_out(noun, "of totals", totals)
    return features


def note_label_copies(X: pd.DataFrame, y: np.ndarray, notes: Notes) -> None:
    """Warn of features that have one value for each class, as a coded label has."""
    _, first, classes, sizes = np.unique(
        y, return_index=True, return_inverse=True, return_counts=True
    )
    if (sizes >= _MIN_CLASS_SIZE).sum() < 2:
        return  # Low counts would do so by chance.
    values = X.to_numpy()
    codes = values[first]
    copies = np.flatnonzero((codes != codes[0]).any(axis=0))
    for row, k in zip(values, classes, strict=True):
        copies = copies[row[copies] == codes[k, copies]]
    if len(copies):
        notes.warn(
            f"The values of {listing(list(X.columns[copies]))} follow the labels exactly. A copy "
            "of the labels makes any classes look separable: leave it out with the `drop` option."
        )


def match(table: Table, features: list[str], id: str | None) -> Axis:
    """Find the axis that holds a model's features, all of which must be there."""
    axes = candidate_axes(table, id if table.samples is None else None)
    if table.samples is not None:
        axes = [axis for axis in axes if axis.in_rows != table.samples_in_rows]
    scores = [overlap(features, axis.names) for axis in axes]
    axis, *ties = (axis for axis, score in zip(axes, scores, strict=True) if score == max(scores))
    present = set(axis.names)
    if absent := [name for name in features if name not in present]:
        remedy = mismatch_hint(absent, axes) or "Add them, or fit a model without them."
        if axis.column is not None and absent == [table.header[axis.column]]:
            remedy = "Its first row was taken as the header. Add one that names the samples."
        raise ValueError(
            f"{table.name} lacks {len(absent):,} of the model's {len(features):,} features: "
            f"{listing(absent, 5)}. {remedy}"
        )
    if any(other.in_rows != axis.in_rows for other in ties):
        raise either_way(table, "feature names")
    return axis


def pick(axis: Axis, features: list[str], id_column: int | None, notes: Notes) -> dict[int, str]:
    """Give the positions of a model's features."""
    wanted = set(features)
    others = [name for p, name in enumerate(axis.names) if name not in wanted and p != id_column]
    notes.left_out("row" if axis.in_rows else "column", "that the model does not use", others)
    return {position: name for position, name in enumerate(axis.names) if name in wanted}
