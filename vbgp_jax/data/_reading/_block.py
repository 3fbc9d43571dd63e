"""One table of a study: its values, its features' annotation, and what a model remembers of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax.data._dataset import describe_features
from vbgp_jax.data._names import stem
from vbgp_jax.data._reading import _features, _likeness, _samples, _vocabulary
from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._inputs import StudyFiles
from vbgp_jax.data._reading._joining import Match
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._naming import name_features
from vbgp_jax.data._reading._numbers import typed
from vbgp_jax.data._reading._roles import Sheet
from vbgp_jax.data._reading._values import Selection, read_values
from vbgp_jax.data._schema import TableSchema


class Part(NamedTuple):
    """A block as it was read, with the sheet's rows as the index of `X`, and all its `names`."""

    X: pd.DataFrame
    features: pd.DataFrame
    schema: TableSchema
    names: list[str]
    unused: dict[int, str]  # what lay among the features, by place, but describes the samples


def read_block(match: Match, inputs: StudyFiles, sheet: Sheet, samples: pd.DataFrame) -> Part:
    """Read the `samples`, whose index has their rows in the sheet."""
    axis, table = match.axis, match.axis.table
    listed = {*match.ids, *inputs.dropped} - {""}
    is_taken = table.id == axis.title or (inputs.sheet and inputs.sheet.positions(table.id))
    names = name_features(axis, listed, None if is_taken else table.id)
    places, rows = match.locate(samples.index, sheet.table.name)
    annotation = _samples.note_unlisted(axis, listed, names.column)
    if all(map(_vocabulary.INTENSITY.match, places.values())):
        table.missing = list(dict.fromkeys([*table.missing, "0"]))

    fields = _fields(names, axis, sheet, is_separate=inputs.sheet is not None)
    dropped = {*inputs.dropped, *(n.removeprefix(table.in_block("")) for n in inputs.dropped)}
    features = _features.choose(names, axis, {*fields.values(), *dropped})
    edges = [p for p in [axis.column, *({} if inputs.sheet else fields)] if p is not None]
    X = read_values(Selection(table, axis.in_rows, places, features), edges, "refuse")
    if sheet.table is not table:
        copies = _features.sheet_copies(X, samples.loc[rows].set_axis(X.index), table.notes)
        X = X.drop(columns=copies) if copies else X
    kept = dict.fromkeys(X.columns.tolist(), 0)
    kept.update((name, place) for place, name in reversed(features.items()) if name in kept)
    # In this order, the schema's scratch memory is freed before the annotation is built.
    schema, described = _remember(names, axis, kept, X), _annotate(names, annotation, kept)
    known = [*match.ids, *axis.names, *names.names]
    known += map(table.in_block, names.names if table.block and inputs.dropped else ())
    side = features.items() if names.in_rows else enumerate(table.header)
    unused = {place: name for place, name in side if features.get(place) not in kept}
    X.index, X.columns = pd.Index(rows), described.index
    return Part(X, described, schema, known, unused)


def _fields(names: Axis, samples: Axis, sheet: Sheet, *, is_separate: bool) -> dict[int, str]:
    """The rows or columns among the features that have the title of one in the sheet."""
    titles = {sheet.table.header[j].casefold() for j in sheet.used}
    others = set(sheet.table.header) - {""} if is_separate and samples.in_rows else set()
    free = names.crossing(samples).items()
    found = {place: name for place, name in free if name in others or name.casefold() in titles}
    if is_separate:
        is_guess = any(is_number(cell) for place in found for cell in names.cells(place))
        warning = UserWarning if is_guess else None
        names.table.notes.left_out(names.noun, "of sample information", found.values(), warning)
    return found


def _annotate(names: Axis, columns: list[int], kept: dict[str, int]) -> pd.DataFrame:
    """The `kept` features' rows of `Dataset.features`. A repeated name has its first row's."""
    table, rows = names.table, list(kept.values())
    described = describe_features(kept, table.block, "measurement")
    found = table.cells(columns).rename(columns=table.title) if names.in_rows else table.captions
    annotation = {}
    for title, cells in (item for item in found.items() if item[1] is not names.names):
        own = np.asarray(cells, object)[rows]
        annotation[title + " (annotation)" * (title in described)] = typed(own, table.notation)
    described = pd.concat([described, pd.DataFrame(annotation, described.index)], axis=1)
    return described.set_axis(pd.Index(map(table.in_block, kept)))


def _remember(names: Axis, axis: Axis, places: dict[str, int], X: pd.DataFrame) -> TableSchema:
    """What the samples are like, and what else lay along their `axis` but was none."""
    table, typical, stems, left_out = axis.table, _likeness.describe(X), {*map(stem, X.index)}, []
    if odd := {p: n for p, n in axis.crossing(names).items() if n and stem(n) not in stems}:
        probes = dict(sorted((places[name], name) for name in _likeness.spaced(list(places))))
        values, text, _ = Selection(table, axis.in_rows, odd, probes).numbers()
        others = pd.DataFrame(values, list(odd.values()), list(probes.values()))
        # A column of text is plainly no sample, and a row of it is not.
        others = others[others.notna().any(axis=1) | (text.any(axis=1) & axis.in_rows)]
        left_out = _samples.not_samples(X[others.columns], others, typical) if len(others) else []
    if are_taxa := _vocabulary.are_taxa(list(places), names.title or ""):  # in counts or shares
        are_taxa = bool((least := X.values.min()) == 0 or (least > 0 and not (X.values % 1).any()))
    return TableSchema(typical, tuple(left_out), tuple(table.missing), tuple(table.long), are_taxa)
