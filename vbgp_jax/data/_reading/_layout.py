"""The ID rule: names that are known decide which way a table lies."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import pandas as pd

from vbgp_jax.data._reading._cells import is_text
from vbgp_jax.data._reading._messages import Notes, listing, quoted
from vbgp_jax.data._reading._table import FrameTable, Table

_ID_TITLE = re.compile(r"samples?[ ._]?(id|name)?|id", re.IGNORECASE)
_SUBJECT_TITLE = re.compile(
    r"(sample|patient|subject|donor|animal|mouse|barcode)[ ._]?(id|no\.?|nr\.?|num|number|#)?",
    re.IGNORECASE,
)
_FEATURE_TITLE = re.compile(
    r"(entrez[ ._]?(gene)?|gene|probe(set)?|feature)[ ._]?(id)?", re.IGNORECASE
)
_PADDED = re.compile(r"0\d+")
_MAX_NAME_COLUMNS = 20
_MAX_SHEET_COLUMNS = 200
MIN_COUNTED_ROWS = 10  # Fewer measurements may rise by chance.


class Axis(NamedTuple):
    """A name for every row of a table, or for every column."""

    names: list[str]
    in_rows: bool
    column: int | None = None  # The column that the names were taken from, if any.


def header_axis(table: Table) -> Axis:
    return Axis(table.header, in_rows=False)


def column_axis(table: Table, column: int) -> Axis:
    return Axis(table.column(column), in_rows=True, column=column)


def find_samples(
    table: Table,
    sheet: Table | None,
    id: str | None,
    not_ids: Collection[str],
    notes: Notes,
    *,
    label: int | None = None,
) -> tuple[list[str], Axis]:
    """The sample IDs as the sheet or the table lists them, and as they lie in the table.

    The table's columns named in `not_ids` cannot hold them, nor can the sheet's `label` column.
    """
    if sheet is not None:
        return _match_sheet(table, sheet, id, label, notes)
    if table.samples is not None:
        own = id is not None and (table.samples.positions(id) or not table.positions(id))
        ids = table.samples.column(table.samples.find(id, "id") if id and own else 0)
        return ids, _own_axis(table, ids)
    skip = {j for j, name in enumerate(table.header) if name in not_ids}
    axis = _name_samples(table, id, skip, notes, new_cohort=label is None)
    return axis.names, axis


def label_rows(table: Table, label: str | None, group: str | None) -> Table | None:
    """Make a sample sheet of the labels, if they are a row of a table with samples in columns."""
    if label is None or table.positions(label) or label not in (names := table.column(0)):
        return None
    rows = {name: table.row(names.index(name))[1:] for name in (label, group) if name in names}
    return FrameTable(table.name, pd.DataFrame(rows, pd.Index(table.header[1:], name="samples")))


def _own_axis(table: Table, ids: list[str]) -> Axis:
    """Lay the IDs of a format's own samples along its table."""
    if table.samples_in_rows:
        return Axis(ids, in_rows=True, column=0)
    return Axis([""] * (len(table.header) - len(ids)) + ids, in_rows=False)


def _match_sheet(
    table: Table, sheet: Table, id: str | None, label: int | None, notes: Notes
) -> tuple[list[str], Axis]:
    """Find the sheet's column of sample IDs, and the axis of the table that holds them."""
    chosen = id is not None and bool(sheet.positions(id) or not table.positions(id))
    columns = [sheet.find(id, "id")] if id is not None and chosen else _id_columns(sheet, label)
    if table.samples is not None:
        fields = range(len(table.samples.header))
        axes = [_own_axis(table, table.samples.column(field)) for field in fields]
    else:
        axes = candidate_axes(table, id, sheet.header)

    scores = {
        (column, number): _score(sheet, column, table, axis, chosen=chosen)
        for column in columns
        for number, axis in enumerate(axes)
    }
    best = max(scores.values())
    (column, number), *ties = (pair for pair, score in scores.items() if score == best)
    ids, axis = sheet.column(column), axes[number]
    if not best:
        ids = max(map(sheet.column, columns), key=lambda cells: is_text(cells[0]))
        raise ValueError(
            f"No column of {sheet.name} holds sample IDs of {table.name}. The sheet has "
            f"{listing(ids, 3)}, and the table's header is {listing(table.header, 4)}. "
            + (mismatch_hint(ids, axes) or "Spell the IDs alike in both files.")
        )
    if any(axes[other].in_rows != axis.in_rows for _, other in ties):
        raise either_way(table, "sample IDs")
    column = _without_rival(sheet, column, columns, table, axis)
    notes.add(
        f"The samples are {'rows' if axis.in_rows else 'columns'} of {table.name}, matched to "
        f"{quoted(sheet.title(column))} in {sheet.name}."
    )
    return sheet.column(column), axis


def _without_rival(sheet: Table, best: int, columns: list[int], table: Table, axis: Axis) -> int:
    """Stop if another column fits as well, as a run order fits the IDs 1 to n."""
    ids = sheet.column(best)
    fit = overlap(ids, axis.names)
    fitting = [j for j in columns if overlap(sheet.column(j), axis.names) >= fit]
    title = "" if axis.column is None else table.header[axis.column]
    if title and (namesakes := [j for j in sheet.positions(title) if j in fitting]):
        return namesakes[0]
    if rivals := [j for j in fitting if sheet.column(j) != ids]:
        first, second = (quoted(sheet.title(j)) for j in sorted([best, rivals[0]]))
        raise ValueError(
            f"Both {first} and {second} in {sheet.name} hold sample IDs. Choose one, by its "
            "title, with the `id` option."
        )
    return best


def _score(sheet: Table, column: int, table: Table, axis: Axis, *, chosen: bool) -> float:
    """How well a column of the sheet matches an axis. Numbers can match by chance."""
    ids = sheet.column(column)
    score = overlap(ids, axis.names)
    if not score or chosen or any(map(is_text, ids)):
        return score
    title = sheet.header[column]
    if axis.column is not None and not (title and title == table.header[axis.column]):
        found = len(set(ids).intersection(axis.names))
        if score < 0.1 or 2 * found <= len(ids):
            return 0
        # Two files that number their rows agree without being in the same order.
        if counts_rows(ids) and _naming_columns(sheet) and _naming_columns(table):
            return 0
    return score / 2 if counts_rows(ids) else score


def _name_samples(
    table: Table, id: str | None, skip: Collection[int], notes: Notes, *, new_cohort: bool
) -> Axis:
    """Find the IDs of samples in rows, with no sheet to say what they are."""
    if id is not None:
        return column_axis(table, table.find(id, "id"))
    titled = [j for j, title in enumerate(table.header) if _ID_TITLE.fullmatch(title)]
    text = _naming_columns(table)
    subjects = [j for j, title in enumerate(table.header) if _SUBJECT_TITLE.fullmatch(title)]
    subjects = [j for j in subjects if _could_be_ids(table.column(j))]
    # Without a model to say what the features are, any other column may be one.
    spare = [j for j in range(len(table.header)) if j not in skip] if new_cohort else []
    lone = spare if len(spare) == 1 and _could_be_ids(table.column(spare[0])) else []
    unnamed = [] if table.header[0] or not any(table.column(0)) else [0]
    # An unnamed first column holds R's or pandas's row names, which may be mere numbers.
    row_names, subject_names = ([j for j in some if j in text] for some in (unnamed, subjects))
    for column in [*row_names, *titled, *subject_names, *text, *subjects, *lone, *unnamed]:
        if column not in skip:
            notes.add(f"The sample IDs are from {quoted(table.title(column))}.")
            return column_axis(table, column)
    # If the IDs may be in a spare column, bare row numbers could be mistaken for them.
    say, prefix = (notes.warn, "row ") if spare else (notes.add, "")
    say("The samples are numbered by row. To name them by a column, use the `id` option.")
    return Axis([f"{prefix}{row + 1}" for row in range(table.n_rows)], in_rows=True)


def _could_be_ids(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(c.isdecimal() or is_text(c) for c in cells)


def mismatch_hint(names: Sequence[str], axes: Iterable[Axis]) -> str:
    """Explain why names were not found, if they are there in another spelling."""
    names = [name for name in names[:20] if name]
    known = [name for axis in axes for name in axis.names if name]
    for respell, cause in [
        (str.casefold, "The letter case differs."),
        (lambda name: name.lstrip("0").removesuffix(".0"), "A spreadsheet drops leading zeros."),
        (_as_r_name, "R changes names in this way unless it reads with check.names = FALSE."),
    ]:
        spellings = {respell(name): name for name in known}
        for name in names:
            if (other := spellings.get(respell(name), name)) != name:
                return f"{quoted(name)} is there as {quoted(other)}. {cause} Spell them alike."
    for name in filter(is_text, names):
        part = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
        if longer := [other for other in known if other != name and part.search(other)]:
            return f"{quoted(name)} is part of {listing(longer[::-1], 3)}. Use the full name."
    return ""


def _as_r_name(name: str) -> str:
    name = re.sub(r"[^\w.]", ".", name)
    return re.sub(r"^X(?=[\d._])", "", name)


def candidate_axes(table: Table, id: str | None, titles: Collection[str] = ()) -> list[Axis]:
    """The header, and the columns that might name the rows."""
    if id is not None and table.positions(id):
        columns = [table.find(id, "id")]
    else:
        titled = [j for j, title in enumerate(table.header) if title and title in titles]
        first = range(min(2, len(table.header)))
        columns = list(dict.fromkeys([*titled[:_MAX_NAME_COLUMNS], *name_columns(table), *first]))
    return [header_axis(table), *(column_axis(table, column) for column in columns)]


def _id_columns(sheet: Table, label: int | None) -> list[int]:
    others = [j for j in range(len(sheet.header)) if j != label][:_MAX_SHEET_COLUMNS]
    # R and pandas write row numbers in an unnamed column, beside the real IDs.
    if set(_naming_columns(sheet)) - {label}:
        others = [j for j in others if sheet.header[j] or not counts_rows(sheet.column(j))]
    return [j for j in others if mostly_distinct(sheet.column(j))] or others[:1] or [0]


def _naming_columns(table: Table) -> list[int]:
    return [j for j in _text_columns(table) if mostly_distinct(table.column(j))]


def name_columns(table: Table) -> list[int]:
    """The columns of text, then those whose title says that their numbers name features."""
    titles = table.header[:_MAX_NAME_COLUMNS]
    return [
        *_text_columns(table),
        *(j for j, t in enumerate(titles) if _FEATURE_TITLE.fullmatch(t)),
    ]


def _text_columns(table: Table) -> list[int]:
    """The columns with text, or a number padded with zeros, in one of a few spread rows."""
    rows = [table.row(row) for row in range(0, table.n_rows, 1 + table.n_rows // 4)]
    columns = (
        j
        for j, cells in enumerate(zip(*rows, strict=True))
        if any(is_text(cell) or _PADDED.fullmatch(cell) for cell in cells)
    )
    return list(islice(columns, _MAX_NAME_COLUMNS))


def overlap(wanted: list[str], names: list[str]) -> float:
    """The share of all names that both lists have, not counting a header's corner cell."""
    shared = len(set(wanted).intersection(names) - {""})
    return shared / (len(wanted) + len(names) - shared - (names[0] not in wanted))


def mostly_distinct(cells: list[str]) -> bool:
    return 2 * len(set(cells) - {""}) > len(cells)


def counts_rows(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def either_way(table: Table, what: str) -> ValueError:
    return ValueError(
        f"Both the rows and the columns of {table.name} match the {what}. Name samples and "
        "features differently."
    )
