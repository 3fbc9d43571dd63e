"""Joining the blocks to the rows of the sample sheet."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from vbgp_jax.data._reading import _layout, _samples
from vbgp_jax.data._reading._cells import is_name
from vbgp_jax.data._reading._inputs import BlockTable, StudyFiles
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._long import refuse_if_long
from vbgp_jax.data._reading._notes import Notes, SamplesLeftOutWarning
from vbgp_jax.data._reading._table import FrameTable, Table
from vbgp_jax.internal.messages import near_match


class Match(NamedTuple):
    """A block's ID for each row of the sheet, and its table's own axis of samples."""

    ids: list[str]
    axis: Axis

    def locate(
        self, block: BlockTable, rows: pd.Index, source: str
    ) -> tuple[dict[int, str], list[int]]:
        """The samples of these rows by position in the table, and their rows in that order."""
        ids = [self.ids[row] for row in rows]
        positions = _samples.locate(block.table, self.axis, ids, source)
        row_of = dict(zip(ids, rows, strict=True))
        return positions, [row_of[name] for name in positions.values()]


def match(
    block: BlockTable, sheet: Table, roles: Collection[str], label: int | None = None
) -> Match:
    ids, axis = _layout.match_sheet(block.table, sheet, block.options, block.notes, label)
    if axis.in_rows and not _layout.mostly_distinct(axis.names):
        check_wide(block, roles)
    return Match(ids, axis)


def match_own(block: BlockTable, not_ids: Collection[str], roles: Collection[str] | None) -> Match:
    """The samples as the table itself lists them. A new cohort has no `roles`."""
    table, id = block.table, block.options.id
    if table.samples is not None:
        return Match(*_layout.own_samples(table, table.samples, id))
    axis = _layout.name_samples(table, id, not_ids, block.notes, new_cohort=roles is None)
    if roles is not None:
        title = "" if axis.column is None else table.header[axis.column]
        if (title or is_name(axis.names[0])) and len(set(axis.names)) == table.n_rows:
            check_wide(block, {*roles, title}, most_values=1)
        else:
            check_wide(block, roles)
    return Match(axis.names, axis)


def check_wide(block: BlockTable, roles: Collection[str], most_values: int | None = None) -> None:
    if block.options.samples_in_rows is None and block.table.samples is None:
        refuse_if_long(block.table, roles, most_values)


def as_sheet(block: BlockTable, ids: list[str]) -> Table:
    """The first block's samples, for the later blocks to be matched to."""
    return FrameTable(block.table.name, pd.DataFrame({block.options.id or "samples": ids}))


def listed_rows(inputs: StudyFiles, matches: list[Match], notes: Notes) -> pd.Index:
    """The sheet's rows, less the comments, the dropped and, if so asked, the unmatched."""
    ids = [pd.Series(each.ids, dtype=object) for each in matches]
    found = [own.isin(set(each.axis.names) - {""}) for own, each in zip(ids, matches, strict=True)]
    kept = ~pd.concat([own.isin(inputs.dropped) for own in ids], axis=1).any(axis=1)
    if inputs.sheet is not None:
        marked = pd.Series([cell.startswith("#") for cell in inputs.sheet.column(0)])
        if not (marked & found[0]).any():
            notes.left_out("row", f"of comments in {inputs.sheet.name}", list(ids[0][marked]))
            kept &= ~marked
    for block, each, own, present in zip(inputs.blocks, matches, ids, found, strict=True):
        if block.options.matched_only and (absent := list(ids[0][kept & ~present])):
            hint = near_match(own[kept & ~present], sorted(set(each.axis.names).difference(own)))
            why = f"that {block.table.name} lacks"
            notes.left_out("sample", why, absent, SamplesLeftOutWarning)
            if hint:
                notes.warn(hint)
            kept &= present
    if not kept.any():
        raise ValueError("No sample is left. Check the `drop` option, and the IDs in each file.")
    return kept.index[kept]
