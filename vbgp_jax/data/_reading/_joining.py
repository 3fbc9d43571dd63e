"""Joining the blocks to the rows of the sample sheet."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from vbgp_jax.data._reading import _samples
from vbgp_jax.data._reading._cells import is_name, mostly_distinct
from vbgp_jax.data._reading._inputs import StudyFiles
from vbgp_jax.data._reading._layout import Axis, match_sheet
from vbgp_jax.data._reading._long import refuse_if_long
from vbgp_jax.data._reading._naming import name_samples
from vbgp_jax.data._reading._notes import SamplesLeftOutWarning
from vbgp_jax.data._reading._roles import Sheet
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import count, listing, near_match


class Match(NamedTuple):
    """A block's ID for each of the sheet's rows of samples, and its table's own axis of them."""

    ids: pd.Series
    axis: Axis

    def locate(self, rows: pd.Index, source: str) -> tuple[dict[int, str], pd.Series]:
        """The samples of these rows by their place in the table, and in that order their rows."""
        ids, names, table = list(self.ids[rows]), self.axis.names, self.axis.table
        _samples.check_ids(ids, source)
        row_of = dict(zip(ids, rows, strict=True))
        samples = {place: name for place, name in enumerate(names) if name in row_of}
        if absent := list(pd.Index(ids).difference(list(samples.values()), sort=False)):
            hint = near_match(absent, [n for n in [*names, *table.header] if n not in row_of])
            raise ValueError(
                f"{source} lists {count(len(absent), 'sample')} that {table.name} lacks: "
                f"{listing(absent, 5)}. "
                + (hint or "Correct the IDs, or leave these out with the `matched_only` option.")
            )
        _samples.check_ids(list(samples.values()), table.name)
        return samples, pd.Series(row_of)[list(samples.values())]


def match_blocks(
    inputs: StudyFiles, sheet: Sheet, features: Axis | None = None, not_ids: Collection[str] = ()
) -> list[Match]:
    """Without a sheet of their own, the later blocks are matched to the first one's samples."""
    tables, matches, lister, label = inputs.tables, [], sheet.table, sheet.label
    # A group may be what a long table calls a sample.
    roles = {lister.header[j] for j in sheet.used if j != sheet.group}
    rows = pd.RangeIndex(lister.n_rows)
    if inputs.sheet is None:
        first, *tables = tables
        not_ids = {*inputs.dropped, *not_ids, *(lister.header[j] for j in sheet.used)}
        ids, axis = match_own(first, lister, label, not_ids, features)
        if axis.in_rows and (axis.title or is_name(axis.names[0])) and ids.is_unique:
            refuse_if_long(first, {*roles, axis.title or ""}, most_values=1)
        elif axis.in_rows:
            refuse_if_long(first, roles)
        matches, rows, label = [Match(ids, axis)], ids.index, None
        lister = first.part(pd.DataFrame({first.id or "samples": list(ids)}))
    for table in tables:
        names, axis = match_sheet(table, lister, label)
        if axis.in_rows and not mostly_distinct(axis.names):
            refuse_if_long(table, roles)
        matches.append(Match(pd.Series(names, rows, dtype=object), axis))
    return matches


def match_own(
    table: Table, sheet: Table, label: int | None, not_ids: Collection[str], features: Axis | None
) -> Match:
    """The samples as the table lists them. Only for a new cohort are the `features` known."""
    if sheet is table:
        axis = name_samples(table, not_ids, new_cohort=features is not None)
        return Match(pd.Series(axis.names, dtype=object), axis)
    chosen = [] if table.positions(table.id) else sheet.positions(table.id)
    names = sheet.column([*chosen, 0][0])
    if features and label is None:
        columns = _samples.guess_columns(table, {*not_ids} - {*features.names}, features.column)
    else:
        columns = _samples.labelled_columns(table, sheet.column(label or 0))
    own = [names[j] for j in columns]
    if not chosen and len(own) > 2 and not mostly_distinct(own):
        table.notes.warn(
            f"The header of {table.name} repeats {listing(sorted({*own}), 3)}, so the samples are "
            "numbered by column. If some share a patient, use the `group` option."
        )
        names = [f"column {j + 1}" if j in columns else name for j, name in enumerate(names)]
    return Match(pd.Series(names, dtype=object)[columns], Axis(table, names))


def listed_ids(inputs: StudyFiles, matches: list[Match]) -> pd.Series:
    """By row of the sheet, less the comments, the dropped and, if so asked, the unmatched."""
    ids, notes = matches[0].ids, inputs.notes
    found = [each.ids.isin(set(each.axis.names) - {""}) for each in matches]
    kept = ~pd.concat([each.ids.isin(inputs.dropped) for each in matches], axis=1).any(axis=1)
    if inputs.sheet is not None:
        marked = pd.Series([cell.startswith("#") for cell in inputs.sheet.column(0)])
        if not (marked & found[0]).any():
            notes.left_out("row", f"of comments in {inputs.sheet.name}", list(ids[marked]))
            kept &= ~marked
    for (own, axis), present in zip(matches, found, strict=True):
        if inputs.options.matched_only and (absent := list(ids[kept & ~present])):
            notes.left_out("sample", f"that {axis.table.name} lacks", absent, SamplesLeftOutWarning)
            if hint := near_match(own[kept & ~present], sorted(set(axis.names).difference(own))):
                notes.warn(hint)
            kept &= present
    if not kept.any():
        raise ValueError("No sample is left. Check the `drop` option, and the IDs in each file.")
    return ids[kept]
