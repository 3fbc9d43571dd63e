"""Which features are kept, and where they lie in the table."""

from collections.abc import Collection

from vbgp_jax.data._reading._layout import (
    Axis,
    candidate_axes,
    column_axis,
    counts_rows,
    either_way,
    mismatch_hint,
    overlap,
    text_columns,
)
from vbgp_jax.data._reading._messages import Notes, listing, quoted
from vbgp_jax.data._reading._table import Table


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
    text = [j for j in text_columns(table) if j in free]
    first_is_no_name = 0 not in free or (not table.header[0] and counts_rows(table.column(0)))
    for column in text if text and first_is_no_name else free:
        if any((axis := column_axis(table, column)).names):
            notes.add(f"The feature names are from {quoted(table.title(column))}.")
            return axis
    raise ValueError(f"{table.name} has no column of feature names. Add one, as the first.")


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
    features, unnamed, information = {}, [], []
    for position, name in enumerate(axis.names):
        if position == id_column or name in unwanted:
            continue
        if not name:
            unnamed.append(table.place(position) if axis.in_rows else table.title(position))
        elif name in fields:
            information.append(name)
        else:
            features[position] = name
    noun = "row" if axis.in_rows else "column"
    notes.left_out(noun, "with no name", unnamed)
    notes.left_out(noun, "of sample information", information)
    return features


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
