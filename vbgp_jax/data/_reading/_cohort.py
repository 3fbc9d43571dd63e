"""Reading new samples for a model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from vbgp_jax.data._dataset import Cohort, Dataset
from vbgp_jax.data._reading import _features, _joining, _options, _samples, _sheet
from vbgp_jax.data._reading._cells import as_text
from vbgp_jax.data._reading._inputs import StudyFiles, open_inputs
from vbgp_jax.data._reading._joining import Match
from vbgp_jax.data._reading._layout import Axis, respelt
from vbgp_jax.data._reading._long import refuse_if_long
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import ByBlock, FilePath, Names, Options, Tables, how_to_name
from vbgp_jax.data._reading._roles import Sheet, find_sheet
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._values import IfEmpty, Selection, read_values
from vbgp_jax.data._schema import HasSchema, Schema, TableSchema
from vbgp_jax.internal.messages import count, listing, near_match, quoted


class _Need(NamedTuple):
    """The `features` that a model needs of a table, what it has `known` of it, and their axis."""

    features: list[str]
    known: TableSchema
    axis: Axis


def read_features(
    path: Tables,
    features: Iterable[str] | Any,
    *,
    samples: FilePath | None = None,
    label: str | None = None,
    response: str | None = None,
    time: str | None = None,
    event: str | None = None,
    group: str | None = None,
    batch: str | None = None,
    classes: Names = None,
    id: ByBlock[str | None] = None,
    drop: Names = (),
    sheet: ByBlock[str | None] = None,
    samples_sheet: str | None = None,
    missing: ByBlock[Names] = None,
    orientation: ByBlock[str | None] = None,
    long: ByBlock[Names] = None,
    sep: ByBlock[str | None] = None,
    decimal: ByBlock[str | None] = None,
    encoding: ByBlock[str | None] = None,
    matched_only: bool = False,
    allow_absent: bool = False,
    fill_missing: bool = False,
    allow_scrambled: bool = False,
    allow_unlabelled: bool = False,
) -> Cohort:
    """Read the features that a model needs from the tables of new samples.

    The features' names show whether the samples are rows or columns. Other features are ignored.

    Parameters
    ----------
    path : path, or dict of them
        A file in any format that `read_dataset` reads, or one for each block.
    features : iterable of str, Dataset or model
        The names of the features to read. It is better to give the training `Dataset`, or a model
        from ``vbgp fit`` or ``save_model(..., data=data)``. Those also know the blocks, the
        covariates, the options `missing` and `long`, and what the training samples were like.
    samples : path, optional
        A sheet that lists the samples to read, and has their covariates. Without a sheet, every
        row or column of numbers is taken for a sample, except known annotation. One whose values
        are unlike a sample's is then an error.
    label, response, time, event, group, batch, classes
        As for `read_dataset`. You need the outcome only to `validate` a model on the cohort.
    id, drop, sheet, samples_sheet, missing, orientation, long, sep, decimal, encoding, matched_only
        As for `read_dataset`.
    allow_absent : bool
        Let samples lack some of the model's blocks. A block may be left out of `path`, and a
        sample may be absent from a table or empty there. Those values become NaN, which
        `StackedGPClassifier` accepts.
    fill_missing : bool
        If a table lacks some features, leave them out of `X` for `predict_samples` to fill in.
        Otherwise they are an error. If the model was fitted to a table of taxa, they are 0.
    allow_scrambled : bool
        If a sample's values seem to be in another order, keep it for `predict_samples` to mark.
        Otherwise it is an error. ``vbgp predict`` keeps such samples.
    allow_unlabelled : bool
        Keep the samples that have no outcome, as `align_model` can use them. In `y`, their label is
        "", or their response or time is NaN.

    Returns
    -------
    Cohort
        `X` has the features as its columns, in their order.
    """
    given, notes, offered = dict(locals()), Notes(), _options.table_paths(path)
    kind = getattr(features, "kind", None) if isinstance(features, HasSchema) else None
    features, trained, schema = _what_is_known(features)
    names = pd.Index(map(as_text, features), dtype=object)
    coded = {c: _sheet.covariate_names(c, levels) for c, levels in schema.covariates.items()}
    covariates = {c: schema.covariates[c] for c in coded if names.isin(coded[c]).any()}
    measured = names[~names.isin([name for c in covariates for name in coded[c]])].tolist()
    allow_absent = allow_absent and len(schema.tables) > 1
    paths, wanted = _assign(offered, measured, schema, allow_absent)
    for block in [block for block in wanted if block not in paths]:
        notes.warn(f"No table was given for block {quoted(block)}, so every sample lacks it.")
    for block in [block for block in offered if block and block not in paths]:
        notes.add(f"The model uses nothing of block {quoted(block)}, so that was not read.")
    known = {block: schema.tables.get(block, TableSchema()) for block in paths}
    options = Options.by_block(given | {"covariates": list(covariates)}, [*paths, *offered])
    options.update({block: _as_in_training(options[block], known[block]) for block in paths})
    if kind and options[None].kind not in (None, kind):
        raise ValueError(f"The model predicts {kind}. {how_to_name(kind)}")
    inputs = open_inputs(paths, options, notes)

    needs = [_find(t, wanted[t.block], known[t.block], inputs, fill_missing) for t in inputs.tables]
    listed = find_sheet(inputs, is_new=True)
    matches, ids = _find_samples(inputs, needs, listed, allow_absent)
    spellings = {*trained, *(level for levels in covariates.values() for level in levels)}
    text, y = listed.read(ids, inputs.options.classes, spellings, allow_unlabelled)
    if_empty: IfEmpty = "skip" if allow_absent else "keep" if schema.is_narrow else "refuse"
    frames = []
    for need, match in zip(needs, matches, strict=True):
        X, rows = _read_block(need, match, text.index, listed, if_empty)
        # What a sheet lists, or what has a label, is a sample however it looks.
        if inputs.sheet is None and listed.label is None:
            _samples.check_alike(X, need.known.typical, match.axis.table, allow_scrambled)
        X.index, X.columns = rows, pd.Index(map(match.axis.table.in_block, X.columns.tolist()))
        _note_absent(match, text.index.difference(X.index, sort=False), matches)
        frames.append(X)
    X = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
    if nowhere := listing(list(ids[text.index.difference(X.index, sort=False)]), 5):
        raise ValueError(f"No table has values for {nowhere}. Use the `drop` option.")
    rows = frames[0].index.append(text.index.difference(frames[0].index, sort=False))
    y = None if y is None else y[text.index.get_indexer(rows)]
    X, text = (frame.loc[rows].set_axis(list(ids[rows])) for frame in (X, text))
    for j, name in listed.covariates.items():
        X = pd.concat([X, _sheet.encode(name, covariates[name], text[j], listed.table)], axis=1)
    asked = pd.Index(need.axis.table.in_block(name) for need in needs for name in need.features)
    is_there = ~names.isin(asked.difference(X.columns))
    X = X.reindex(columns=names).set_axis(features, axis=1).loc[:, is_there]
    roles = {"groups": listed.group, "batches": listed.batch}
    columns = {role: text[j].to_numpy(str) for role, j in roles.items() if j is not None}
    return Cohort(X, y=y, **columns, notes=notes.publish(), checksums=inputs.checksums)


def _what_is_known(source: Any) -> tuple[list[Any], list[str], Schema]:
    """The features, the classes and the schema."""
    names, schema = getattr(source, "feature_names_in_", source), None
    classes = getattr(source, "classes_", ())
    if isinstance(source, Dataset):
        names, schema = source.X.columns, source._schema
        classes = source.y if source.kind in (None, "classes") else ()
    elif isinstance(source, HasSchema):
        schema = source.schema
    return list(names), list(map(str, classes)), schema or Schema({}, {})


def _assign(
    paths: dict[str, Path], features: list[str], schema: Schema, allow_absent: bool
) -> tuple[dict[str, Path], dict[str, list[str]]]:
    """The file of each block, and its features by their names there."""
    if not features:
        raise ValueError("Give the name of at least one feature to read.")
    if "" in paths and not any(schema.tables):
        return paths, {"": features}
    if "" in schema.tables:
        raise ValueError("The model was fitted to one table, not to blocks. Give that table alone.")
    wanted: dict[str, list[str]] = {}
    for block, _, name in (feature.partition(":") for feature in features):
        wanted.setdefault(block, []).append(name)
    if "" in paths and len(wanted) == 1:
        paths = dict.fromkeys(wanted, paths[""])
    # A panel may have taken nothing from one of the training blocks.
    paths = {b: path for b, path in paths.items() if b in wanted or b not in schema.tables} or paths
    if not (set(paths) <= set(wanted) if allow_absent else set(paths) == set(wanted)):
        raise ValueError(
            f"The model needs the blocks {listing(wanted)}, and was given "
            f"{listing(list(filter(None, paths))) or 'one table'}. Give each one's table by name."
        )
    return {block: paths[block] for block in wanted if block in paths}, wanted


def _as_in_training(options: Options, known: TableSchema) -> Options:
    options = replace(options, missing=list(dict.fromkeys([*known.missing, *options.missing])))
    if options.long or options.samples_in_rows is not None:
        return options
    return replace(options, long=list(known.long), long_is_a_hint=True)


def _find(
    table: Table, names: list[str], known: TableSchema, inputs: StudyFiles, fill: bool
) -> _Need:
    id = None if inputs.sheet and inputs.sheet.positions(table.id) else table.id
    axis = _features.match(table, names, id, fill, known.are_taxa)
    if axis.in_rows and len(set(axis.names)) <= 0.75 * len(axis.names):
        refuse_if_long(table, (), most_values=len(table.header))
    table.samples_in_rows = not axis.in_rows
    return _Need(names, known, axis)


def _find_samples(
    inputs: StudyFiles, needs: list[_Need], sheet: Sheet, allow_absent: bool
) -> tuple[list[Match], pd.Series]:
    """Each block's match, and the IDs of the samples to read."""

    def not_ids(need: _Need) -> set[str]:
        remembered = filter(need.known.leaves_out, need.axis.table.header)
        return {*inputs.dropped, *(remembered if need.axis.in_rows else need.features)}

    matches = _joining.match_blocks(inputs, sheet, needs[0].axis, not_ids(needs[0]))
    if inputs.sheet is None and allow_absent:  # The later tables add what the first one lacks.
        ids, end = list(matches[0].ids), sheet.table.n_rows
        for need, table in zip(needs[1:], inputs.tables[1:], strict=True):
            lister = table if table.samples_in_rows else table.sideways()
            own = _joining.match_own(table, lister, None, not_ids(need), need.axis).ids
            ids += [name for name in respelt(list(own), ids) if name not in ids]
        rows = [*matches[0].ids.index, *range(end, end + len(ids))][: len(ids)]
        matches = [Match(pd.Series(respelt(ids, a.names), rows), a) for _, a in matches]
    unlisted = [] if inputs.sheet else [n for n in matches[0].axis.names if n not in inputs.dropped]
    if again := list(filter(needs[0].known.leaves_out, unlisted)):
        inputs.tables[0].notes.warn(
            f"Left out {listing(again)}, as training did. To predict any of them, list the samples "
            "in a sheet, with the `samples` option."
        )
    seen = list(matches[0].ids)
    for (features, _, across), (own, axis) in zip(needs, matches, strict=True):
        _samples.note_unlisted(axis, {*own, *inputs.dropped, *again}, across.column)
        seen += [*axis.names, *across.names, *map(axis.table.in_block, features)]
    inputs.note_dropped(seen)
    kept = _joining.listed_ids(inputs, matches)
    return matches, kept[~kept.isin(again)]


def _read_block(
    need: _Need, match: Match, rows: pd.Index, sheet: Sheet, if_empty: IfEmpty
) -> tuple[pd.DataFrame, pd.Index]:
    """The values by ID, and those samples' rows in the sheet."""
    wanted, names, table = set(need.features), need.axis.crossing(match.axis), need.axis.table
    unused = [n for n in names.values() if n not in wanted and n not in sheet.covariates.values()]
    table.notes.left_out(need.axis.noun, "that the model does not use", unused)
    held = rows[match.ids[rows].isin(match.axis.names)] if if_empty == "skip" else rows
    places, row_of = match.locate(held, sheet.table.name)
    picked = {place: name for place, name in names.items() if name in wanted}
    X = read_values(Selection(table, match.axis.in_rows, places, picked), None, if_empty)
    X = X.reindex(columns=need.features, fill_value=0.0) if need.known.are_taxa else X
    return X, pd.Index(row_of[X.index])


def _note_absent(match: Match, rows: pd.Index, matches: list[Match]) -> None:
    if absent := list(match.ids[rows]):
        everywhere, table = set.intersection(*({*a.names} for _, a in matches)), match.axis.table
        hint = near_match(absent, sorted(set(match.axis.names) - everywhere))
        note = f"{table.name} has no values for {count(len(absent), 'sample')}: {listing(absent)}."
        table.notes.warn(f"{note} {hint or 'The other blocks stand in.'}")
