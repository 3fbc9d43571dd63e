"""One table of a study: its values, its features' annotation, and what a model remembers of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._dataset import describe_features
from vbgp_jax.data._names import stem
from vbgp_jax.data._reading import _features, _layout, _likeness, _samples, _sheet
from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._inputs import BlockTable, StudyFiles
from vbgp_jax.data._reading._joining import Match
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._values import Selection, read_values
from vbgp_jax.data._schema import TableSchema


class Part(NamedTuple):
    """A block as it was read, with the sheet's rows as the index of `X`, and all its `names`."""

    block: str
    X: pd.DataFrame
    features: pd.DataFrame
    schema: TableSchema
    names: list[str]


def read_block(
    block: BlockTable,
    match: Match,
    rows: pd.Index,
    inputs: StudyFiles,
    sheet: Table,
    samples: pd.DataFrame,
    titles: set[str],
) -> Part:
    """Read the samples in these `rows` of the sheet, whose columns `titles` are no features."""
    table, notes, axis = block.table, block.notes, match.axis
    listed = {*match.ids, *inputs.dropped} - {""}
    names = _name_features(block, axis, sheet, listed)
    positions, order = match.locate(block, rows, sheet.name)
    annotation = _samples.note_unlisted(table, axis, listed, names.column, notes)

    fields = _fields(block, names, axis, sheet, titles, is_separate=inputs.sheet is not None)
    dropped = {*inputs.dropped, *(n.removeprefix(block.column_name("")) for n in inputs.dropped)}
    features = _features.choose(table, names, axis.column, fields, dropped, notes)
    chosen = Selection(table, axis.in_rows, positions, features)
    X = read_values(chosen, block.options.missing, notes, prune=True)
    if sheet is not table:
        copies = _features.sheet_copies(X, samples.loc[order].set_axis(X.index), notes)
        X = X.drop(columns=copies) if copies else X
    place = {name: position for position, name in reversed(features.items())}
    described = _annotate(block, names, annotation, {name: place[name] for name in X.columns})
    along = {p: name for p, name in enumerate(axis.names) if p != names.column}
    schema = _remember(block, along, chosen, X, place)
    known = [*match.ids, *axis.names, *names.names]
    known += map(block.column_name, names.names if block.name and inputs.dropped else ())
    X.index, X.columns = pd.Index(order), described.index
    return Part(block.name, X, described, schema, known)


def _name_features(block: BlockTable, axis: Axis, sheet: Table, listed: set[str]) -> Axis:
    table, id = block.table, block.options.id
    if axis.in_rows:
        return _layout.header_axis(table)
    if block.options.long:
        return _layout.column_axis(table, 0)
    own = id if id is not None and table.positions(id) and not sheet.positions(id) else None
    taken = {j for j, title in enumerate(table.header) if {title, axis.names[j]} & listed}
    taken |= {j for j, name in enumerate(axis.names) if name and table.samples is not None}
    return _features.name_rows(table, taken, own, block.notes)


def _fields(
    block: BlockTable, names: Axis, axis: Axis, sheet: Table, titles: set[str], *, is_separate: bool
) -> set[str]:
    """The rows or columns among the features that describe the samples instead."""
    table = block.table
    if sheet is table:
        return titles
    folded = set(map(str.casefold, titles))
    others = set(sheet.header) - {""} if is_separate and axis.in_rows else set()
    found = {
        p: name
        for p, name in enumerate(names.names)
        if (name in others or name.casefold() in folded) and p != axis.column
    }
    cells = (cell for p in found for cell in (table.row if names.in_rows else table.column)(p))
    is_guess = is_separate and any(map(is_number, cells))
    why = "of sample information"
    block.notes.left_out(names.noun, why, found.values(), UserWarning if is_guess else None)
    return set(found.values())


def _annotate(
    block: BlockTable, names: Axis, columns: list[int], kept: dict[str, int]
) -> pd.DataFrame:
    """The `kept` features' rows of `Dataset.features`. A repeated name has its first row's."""
    table = block.table
    described = describe_features(kept, block.name, "measurement")
    if names.in_rows:
        cells = table.cells(columns)
        found = {table.title(j): cells[j].to_numpy() for j in columns}
    else:
        found = {title: np.array(cells, object) for title, cells in table.captions.items()}
    rows = list(kept.values())
    annotation = {
        f"{title} (annotation)" if title in described else title: _sheet.typed(
            cells[rows], table.usual_decimal
        )
        for title, cells in found.items()
    }
    described = pd.concat([described, pd.DataFrame(annotation, described.index)], axis=1)
    return described.set_axis(pd.Index([block.column_name(name) for name in kept]))


def _remember(
    block: BlockTable,
    along: dict[int, str],
    chosen: Selection,
    X: pd.DataFrame,
    place: dict[str, int],
) -> TableSchema:
    """What the samples are like, and what else lay `along` their axis but was none."""
    typical, stems = _likeness.describe(X), set(map(stem, X.index))
    options, left_out = block.options, []
    if odd := {p: name for p, name in along.items() if name and stem(name) not in stems}:
        probes = dict(sorted((place[name], name) for name in _likeness.spaced(list(X.columns))))
        values, text = chosen._replace(samples=odd, features=probes).numbers(options.missing)
        others = pd.DataFrame(values, list(odd.values()), list(probes.values()))
        # A column of text is plainly no sample, and a row of it is not.
        others = others[others.notna().any(axis=1) | (text.any(axis=1) & chosen.samples_in_rows)]
        left_out = _samples.not_samples(X[others.columns], others, typical) if len(others) else []
    return TableSchema(typical, tuple(left_out), tuple(options.missing), tuple(options.long))
