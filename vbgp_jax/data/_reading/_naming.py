"""Which part of a margin holds the names, where no sheet or model says what they are."""

import re
from collections import Counter
from collections.abc import Collection

from vbgp_jax.data._reading import _cells
from vbgp_jax.data._reading._layout import Axis, column_axis, name_columns, naming_columns
from vbgp_jax.data._reading._likeness import spaced
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import FEATURE_TITLE, ID_TITLE, SUBJECT_TITLE
from vbgp_jax.internal.messages import quoted

_LARGEST_ROW_NUMBER = 1_000_000
_SPECTRUM = re.compile(r"\d+\.\d+:\d")
_NUMBERING = "which numbers the rows, so models match them by position"
_LEFTOVER = "whose numbers may be left from the rows of a larger table, or be measured"
_KINDS = "which sorts the features into a few kinds"
_CHOOSE = "Choose the column of names with the `id` option, or add one."


def name_samples(table: Table, not_ids: Collection[str], *, new_cohort: bool) -> Axis:
    """Find the IDs of samples in rows."""
    if chosen := next(filter(table.positions, [table.id or "", table.own_id]), None):
        return column_axis(table, table.find(chosen, "id"))
    free = [j for j, title in enumerate(table.header) if title not in not_ids]
    titled = [j for j in free if ID_TITLE.fullmatch(table.header[j])]
    text = [j for j in naming_columns(table) if table.header[j] not in not_ids]
    subjects = [j for j in free if SUBJECT_TITLE.fullmatch(table.header[j])]
    # Without a model to say what the features are, any other column may be one.
    spare = free if new_cohort else []
    likely = [j for j in [*subjects, *spare[: len(spare) == 1]] if _could_be_ids(table.column(j))]
    # An unnamed first column holds R's or pandas's row names, which may be mere numbers.
    unnamed = [] if table.header[0] or not any(table.column(0)) else [0]
    row_names, likely_names = ([j for j in some if j in text] for some in (unnamed, likely))
    for column in [*row_names, *titled, *likely_names, *text, *likely, *unnamed]:
        table.notes.add(f"The sample IDs are from {quoted(table.title(column))}.")
        return column_axis(table, column)
    # If the IDs may be in a spare column, bare row numbers could be mistaken for them.
    say, prefix = (table.notes.warn, "row ") if spare else (table.notes.add, "")
    say("The samples are numbered by row. To name them by a column, use the `id` option.")
    return Axis(table, [f"{prefix}{row + 1}" for row in range(table.n_rows)], in_rows=True)


def _could_be_ids(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) and all(c.isdecimal() or _cells.is_text(c) for c in cells)


def name_features(samples: Axis, listed: Collection[str], id: str | None) -> Axis:
    """The axis that crosses that of the `samples`, whose IDs are `listed`."""
    table = samples.table
    if samples.in_rows:
        block = [j for j in range(len(table.header)) if table.captions and j not in table.margin]
        title = None if table.positions(id) else table.caption(id)
        # Above a blank corner, the header is only one of the captions.
        header, captions = [table.header[j] for j in block], table.captions.values()
        if not title and header in ([cells[j] for j in block] for cells in captions):
            about = table.sideways(columns=block)
            title = about.header[_best(about, list(range(1, len(about.header))), True)]
        return Axis(table, table.captions[title] if title else table.header, title=title)
    if id and table.positions(id):
        return column_axis(table, table.find(id, "id"))
    free = [j for j, name in enumerate(samples.names) if {name, table.header[j]}.isdisjoint(listed)]
    if len(free) > 20:
        free = sorted({free[0], *name_columns(table)}.intersection(free))
    # A column may name the sample in which each feature was seen best.
    own = [j for j in free if not all(cell in listed for cell in spaced(table.column(j)) if cell)]
    return column_axis(table, _best(table, own or free, bool(table.margin and not table.own_id)))


def may_number_rows(axis: Axis) -> bool:
    return _doubt(axis.names, axis.title or "")[1] in (_NUMBERING, _LEFTOVER)


def _best(table: Table, columns: list[int], is_margin: bool) -> int:
    """The first column that leaves no doubt."""
    doubts = {j: _doubt(table.column(j), table.header[j]) for j in columns if any(table.column(j))}
    if all(doubt == _KINDS for _, doubt in doubts.values()):
        raise ValueError(f"{table.name} has no column of feature names. Add one, as the first.")
    first = next(iter(doubts))
    title = table.header[first]

    def rank(column: int) -> int:
        if column == first or doubts[column][0] > 1:
            return doubts[column][0]
        if doubts[column][0]:  # One doubtful column of numbers is no better than another.
            return 6
        # Repeats would be averaged, and descriptions are better only than meaningless numbers.
        cells = table.column(column)
        share = len(set(cells)) / len(cells)
        if doubts[first] == (1, _NUMBERING):
            return 0 if share == 1 else 2
        is_wordy = 2 * sum(" " in cell for cell in cells) > len(cells)
        is_good = (share == 1 and (is_margin or not title)) if is_wordy else share >= 0.75
        return 0 if is_good else 2

    column = min(doubts, key=rank) if doubts[first][0] else first
    source = f"The feature names are from {quoted(table.title(column))}"
    if doubt := doubts[column][1]:
        table.notes.warn(f"{source}, {doubt}. {_CHOOSE}")
    else:
        table.notes.add(f"{source}.")
    return column


def _doubt(cells: list[str], title: str) -> tuple[int, str]:
    """How much speaks against some cells as the features' names, and what."""
    some = [cell for cell in spaced(cells) if cell]
    if not _cells.mostly_distinct(cells):
        if max(Counter(some).values(), default=0) > max(len(some) / 4, 2):
            return 7, _KINDS
        return 3 + all(map(_cells.is_number, some)), "where most are repeated or empty"
    if 2 * sum(map(_is_quantity, some)) <= len(some):
        return 0, ""
    if not all(cell.isdecimal() for cell in some):
        return 1, "which holds measured numbers, so another table may not match them"
    largest, is_titled = max(map(int, some), default=0), FEATURE_TITLE.search(title)
    # Repeated names at least mean the same in the next table, which mere row numbers do not.
    if largest <= 2 * len(cells):
        return 1 if is_titled else 5, _NUMBERING
    if is_titled or (title.lower() in ("", "id") and largest > _LARGEST_ROW_NUMBER):
        return 0, ""
    return 1, _LEFTOVER


def _is_quantity(cell: str) -> bool:
    if _cells.is_number(cell):
        return not _cells.is_name(cell)
    return _cells.resembles_number(cell) or _SPECTRUM.match(cell) is not None
