"""The ID rule: names that are known decide which way a table lies."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice, product
from typing import NamedTuple

from vbgp_jax.data._reading._cells import are_apart, counts_rows, is_name, is_text, mostly_distinct
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._vocabulary import FEATURE_TITLE
from vbgp_jax.internal.messages import listing, near_match, quoted

_MAX_NAME_COLUMNS = 20
_MAX_SHEET_COLUMNS = 200
_LONG = 20_000


class Axis(NamedTuple):
    """A name for every row of a table, or for every column."""

    table: Table
    names: list[str]
    in_rows: bool = False
    title: str | None = None  # of the caption or the column that the names were taken from
    column: int | None = None

    @property
    def noun(self) -> str:
        return "row" if self.in_rows else "column"

    def cells(self, place: int) -> list[str]:
        return self.table.row(place) if self.in_rows else self.table.column(place)

    def crossing(self, other: "Axis") -> dict[int, str]:
        """The names by place, less the margin and the column of the `other` axis's names."""
        skipped = {other.column, *(() if self.in_rows else self.table.margin)}
        return {place: name for place, name in enumerate(self.names) if place not in skipped}


def column_axis(table: Table, column: int) -> Axis:
    return Axis(table, table.column(column), True, table.header[column], column)


def candidate_axes(
    table: Table, in_rows: bool | None, id: str | None, titles: Collection[str] = ()
) -> list[Axis]:
    """What might name the columns or the rows, as far as `in_rows` and `id` allow."""
    titled = [j for j, title in enumerate(table.header) if title and title in titles]
    side = sorted(table.margin) if table.samples_in_rows else []
    # Either of the first two may hold IDs that are numbers, unless names head a very long table.
    n_first = 1 if table.n_rows > _LONG and is_text(table.row(0)[0]) else min(2, len(table.header))
    likely = [*titled[:_MAX_NAME_COLUMNS], *name_columns(table), *range(n_first), *side]
    columns = [table.find(id, "id")] if id and table.positions(id) else dict.fromkeys(likely)
    above = [Axis(table, cells, title=title) for title, cells in table.captions.items()]
    across = [axis for axis in above if axis.title == table.caption(id)]
    across = across or [Axis(table, table.header), *(a for a in above if are_apart(a.names))]
    axes = [*across, *(column_axis(table, column) for column in columns)]
    return [axis for axis in axes if in_rows in (None, axis.in_rows)]


def match_sheet(table: Table, sheet: Table, label: int | None) -> tuple[list[str], Axis]:
    """Find the sheet's column of sample IDs, which is not `label`, and the table's axis of them."""
    id = table.id if sheet.positions(table.id) else None
    columns = [sheet.find(id, "id")] if id else _id_columns(sheet, label)
    axes = candidate_axes(table, table.samples_in_rows, table.id, sheet.header)
    pairs = list(product(columns, range(len(axes))))
    for spell in (lambda ids, _: ids), respelt:  # That takes longer, and is seldom needed.
        ids = {(j, n): spell(sheet.column(j), axes[n].names) for j, n in pairs}
        scores = {(j, n): _score(ids[j, n], sheet, j, axes[n], bool(id)) for j, n in pairs}
        best = max(scores.values())
        (column, number), *ties = (pair for pair in pairs if scores[pair] == best)
        axis = axes[number]
        if best and not set(ids[column, number]).difference(axis.names):
            break
    if not best:
        tried = max(map(sheet.column, columns), key=lambda cells: is_text(cells[0]))
        remedy = "Spell them alike, or check the `id`, `sheet` and `orientation` options."
        raise ValueError(
            f"No column of {sheet.name} holds sample IDs of {table.name}. The sheet has "
            f"{listing(tried, 3)}, and the table's header is {listing(table.header, 4)}. "
            + (near_match(tried, all_names(axes)) or remedy)
        )
    if any(axes[other].in_rows != axis.in_rows for _, other in ties):
        raise either_way(table, "sample IDs")
    column = _without_rival(sheet, {j: ids[j, number] for j in columns}, column, axis)
    case = " in any letter case" * (ids[column, number] != sheet.column(column))
    table.notes.add(
        f"The samples are {axis.noun}s of {table.name}, matched{case} to "
        f"{quoted(sheet.title(column))} in {sheet.name}."
    )
    return ids[column, number], axis


def respelt(ids: list[str], names: list[str]) -> list[str]:
    """The IDs as `names` has them, where only the letter case differs and no other is alike."""
    n_ids = Counter(map(str.casefold, set(ids)))
    alike = [name for name in set(names) if n_ids[name.casefold()] == 1]
    n_names = Counter(map(str.casefold, alike))
    spellings = {name.casefold(): name for name in alike if n_names[name.casefold()] == 1}
    return [spellings.get(id.casefold(), id) for id in ids]


def _without_rival(sheet: Table, columns: dict[int, list[str]], best: int, axis: Axis) -> int:
    """Stop if another column fits as well, as a run order fits the IDs 1 to n."""
    fit = overlap(columns[best], axis.names)
    fitting = [j for j, ids in columns.items() if overlap(ids, axis.names) >= fit]
    if namesakes := [j for j in sheet.positions(axis.title) if j in fitting]:
        return namesakes[0]
    if rivals := [j for j in fitting if columns[j] != columns[best]]:
        first, second = (quoted(sheet.title(j)) for j in sorted([best, rivals[0]]))
        raise ValueError(
            f"Both {first} and {second} in {sheet.name} hold sample IDs. Choose one, by its "
            "title, with the `id` option."
        )
    return best


def _score(ids: list[str], sheet: Table, column: int, axis: Axis, is_chosen: bool) -> float:
    """How well a column of the sheet matches an axis. Numbers can match by chance."""
    found = list(filter((set(ids) - {""}).__contains__, axis.names))
    if not found or any(map(is_text, ids)):
        return (len(set(found)) - (len(set(found)) < len(found)) / 2) / len(ids)
    score = overlap(ids, axis.names)
    if is_chosen:
        return score
    if axis.title is not None and not (axis.title and axis.title == sheet.header[column]):
        if score < 0.1 or 2 * len(set(found)) <= len(ids):
            return 0
        # Two files that number their rows agree without being in the same order.
        if counts_rows(ids) and naming_columns(sheet) and naming_columns(axis.table):
            return 0
    return score / 2 if counts_rows(ids) or (axis.title and not axis.in_rows) else score


def _id_columns(sheet: Table, label: int | None) -> list[int]:
    others = [j for j in range(len(sheet.header)) if j != label][:_MAX_SHEET_COLUMNS]
    # R and pandas write row numbers in an unnamed column, beside the real IDs.
    if set(naming_columns(sheet)) - {label}:
        others = [j for j in others if not sheet.is_row_index(j)]
    return [j for j in others if mostly_distinct(sheet.column(j))] or others[:1] or [0]


def naming_columns(table: Table) -> list[int]:
    return [j for j in _text_columns(table) if mostly_distinct(table.column(j))]


def name_columns(table: Table) -> list[int]:
    """The columns of text, then those of numbers whose title says that they name features."""
    titled = [j for j, t in enumerate(table.header[:_MAX_NAME_COLUMNS]) if FEATURE_TITLE.search(t)]
    return [*_text_columns(table), *(j for j in titled if table.row(0)[j].isdecimal())]


def _text_columns(table: Table) -> list[int]:
    """The columns near either end that hold a name in one of a few spread rows."""
    rows = [table.row(row) for row in range(0, table.n_rows, 1 + table.n_rows // 4)]
    every = range(len(table.header))
    ends = sorted({*every[:_MAX_SHEET_COLUMNS], *every[-_MAX_SHEET_COLUMNS:]})
    columns = (j for j in ends if any(is_name(cells[j]) for cells in rows))
    return list(islice(columns, _MAX_NAME_COLUMNS))


def all_names(axes: Iterable[Axis]) -> list[str]:
    return [name for axis in axes for name in axis.names]


def overlap(wanted: list[str], names: list[str]) -> float:
    """The share of all names that both lists have, not counting a header's corner cell."""
    shared = len(set(wanted).intersection(names) - {""})
    return shared / (len(wanted) + len(names) - shared - (names[0] not in wanted))


def either_way(table: Table, what: str) -> ValueError:
    return ValueError(
        f"Both the rows and the columns of {table.name} match the {what}. Say which are the "
        "samples with the `orientation` option."
    )
