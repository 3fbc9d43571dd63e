"""Reading a study: values, samples and features."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vbgp_jax._messages import listing, quoted, suggestion
from vbgp_jax.data._dataset import Dataset, describe_features
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._reading import _features, _joining, _layout, _likeness, _samples, _sheet
from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._inputs import (
    Block,
    Inputs,
    Tables,
    note_dropped,
    open_inputs,
    table_paths,
)
from vbgp_jax.data._reading._joining import Match
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import FilePath, Names, Options, one_name, resolve, whole_names
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._values import Selection, read_values
from vbgp_jax.data._schema import Schema, TableSchema


def read_dataset(
    path: Tables,
    *,
    samples: FilePath | None = None,
    label: str | None = None,
    group: str | None = None,
    batch: str | None = None,
    covariates: Names = (),
    classes: Names = None,
    id: str | None = None,
    drop: Names = (),
    sheet: str | None = None,
    samples_sheet: str | None = None,
    missing: Names = None,
    orientation: str | None = None,
    long: Names = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    matched_only: bool = False,
) -> Dataset:
    """Read one or more tables of measurements, with a label for each sample.

    The sample sheet's IDs decide whether samples are rows or columns, and which ones. An option
    that takes several names takes a list, or one string with commas.

    Parameters
    ----------
    path : path, or dict of them
        A CSV, TSV, GCT, mwTab or GEO series matrix file, compressed or not; an xlsx, Parquet, h5ad,
        rds or RData file; or one of `PUBLIC_DATASETS`. A dict names blocks, which are joined by
        sample ID. A file's limits are 1 GiB, uncompressed, 10 million rows and 100 million cells.
    samples : path, optional
        A sample sheet with a row for each sample, a GEO series matrix, or a CLS file.
    label : str
        The column of classes: in the sample sheet or, without one, in the table. For GEO it is a
        characteristic, and for h5ad a column of ``obs``. A CLS file needs none.
    group : str, optional
        The column, beside `label`, of the patients or pairs that splits must keep together.
    batch : str, optional
        The column of batches or sites.
    covariates : names
        Columns of numbers or categories, which may have gaps, to add to `X`.
    classes : names, optional
        Keep only the samples with these labels.
    id : str, optional
        The column of sample IDs or, in a table with features in rows, of feature names.
    drop : names
        Columns, features or samples to leave out.
    sheet, samples_sheet : str, optional
        The workbook's sheet, R's object or the zip's file that holds the values, and the one that
        is the sample sheet.
    missing : names or numbers, optional
        What else stands for a missing value, such as 0 in proteomics.
    orientation : {"samples-in-rows", "samples-in-columns"}, optional
    long : three names, optional
        The columns of samples, features and values in a table with a row for each value.
    sep, decimal, encoding : str, optional
        The separator, the decimal mark and the encoding of text files.
    matched_only : bool
        Leave out the sheet's samples that a table lacks, which are otherwise an error.

    Returns
    -------
    Dataset
        `X` is float64, with NaN for missing values and the samples in the first table's order. A
        block's features are named as "rna:TP53", and a category as "sex=F". IDs, names, labels,
        groups and batches are text. `notes` says what was left out or changed.

    Raises
    ------
    ValueError, OSError
        With the place and the remedy, for a file or an option that cannot be used.

    Warns
    -----
    SamplesLeftOutWarning
        If samples are left out because they have no label or are not in every file.
    UserWarning
        Of every guess that leaves out or adopts numbers, and of what may well be a mistake.
    """
    notes = Notes()
    options = Options.parse(locals())
    roles = _Roles(one_name(label), one_name(group), one_name(batch), whole_names(covariates))
    if isinstance(path, str) and path in PUBLIC_DATASETS and not Path(path).is_file():
        if samples or any(roles) or any(vars(options).values()) or orientation:
            raise ValueError(f"{quoted(path)} is a public set: only the `classes` option applies.")
        data = _read_public(path, whole_names(classes), notes)
    else:
        paths = table_paths(path)
        inputs = open_inputs(paths, samples, roles.label, dict.fromkeys(paths, options), notes)
        data = _read(inputs, roles, whole_names(classes), notes)
        data = replace(data, name=", ".join(dict.fromkeys(p.name for p in paths.values())))
    return replace(data, notes=data.notes + notes.publish())


class _Roles(NamedTuple):
    """The titles of the sample sheet's columns that have a part in the analysis."""

    label: str | None
    group: str | None
    batch: str | None
    covariates: list[str]


class _Columns(NamedTuple):
    """The positions of those columns."""

    label: int
    group: int | None
    batch: int | None
    covariates: list[int]

    @property
    def named(self) -> list[int]:
        return [j for j in (self.label, self.group, self.batch) if j is not None]


class _Part(NamedTuple):
    """A block as it was read, with the sheet's rows as the index of `X`."""

    X: pd.DataFrame
    features: pd.DataFrame
    schema: TableSchema
    names: list[str]


def _read(inputs: Inputs, roles: _Roles, classes: list[str], notes: Notes) -> Dataset:
    first, *later = inputs.blocks
    sheet = inputs.sheet or _own_sheet(first, roles)
    columns = _find_columns(sheet, roles, has_sheet=inputs.sheet is not None)
    used = list(dict.fromkeys([*columns.named, *columns.covariates]))
    titles = {sheet.header[j] for j in used}
    # A group may be what a long table calls a sample.
    not_keys = titles - {sheet.header[j] for j in [columns.group] if j is not None}
    if inputs.sheet is not None:
        matches = [_joining.match(b, sheet, not_keys, columns.label) for b in inputs.blocks]
    else:
        matches = [_joining.match_own(first, {*inputs.dropped, *titles}, not_keys)]
        listed = _joining.as_sheet(first, matches[0].ids)
        matches += [_joining.match(block, listed, not_keys) for block in later]

    ids = pd.Series(matches[0].ids, dtype=object)
    is_table = sheet is first.table
    every = used if is_table else list(range(len(sheet.header)))
    text = _sheet.read_text(sheet, every, first.options.missing)
    rows = _joining.listed_rows(inputs, matches, notes)
    rows = _sheet.choose_labelled(text[columns.label][rows], ids[rows], classes, notes)
    samples = _typed(sheet, text.loc[rows], columns.named)
    parts = [
        _read_block(block, match, rows, inputs, sheet, samples, titles)
        for block, match in zip(inputs.blocks, matches, strict=True)
    ]
    note_dropped(inputs, [name for part in parts for name in part.names], notes)

    order = parts[0].X.index
    index = pd.Index(list(ids[order]))
    if is_table:
        measured = set(parts[0].features["feature"])
        every = [j for j, title in enumerate(sheet.header) if title not in measured]
        text = _sheet.read_text(sheet, sorted({*every, *used}), first.options.missing)
    text = text.loc[order].set_axis(index)
    groups = None if columns.group is None else _sheet.unify(text[columns.group], "group", notes)
    if columns.batch is not None:
        text[columns.batch] = _sheet.unify(text[columns.batch], "batch", notes)
    frames = [(p.X if p is parts[0] else p.X.loc[order]).set_axis(index, axis=0) for p in parts]
    features, levels = [part.features for part in parts], {}
    for j in columns.covariates:
        name = sheet.header[j]
        levels[name] = _sheet.categories(name, text[j], sheet, notes)
        frames.append(_sheet.encode(name, levels[name], text[j], sheet, notes))
        described = describe_features([name] * frames[-1].shape[1], "", "covariate")
        features.append(described.set_axis(frames[-1].columns))
    X = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
    if not X.columns.is_unique:
        clashes = listing(list(X.columns[X.columns.duplicated()]))
        raise ValueError(f"A feature and a covariate are both named {clashes}. Rename one.")
    y = text[columns.label].to_numpy(str)
    _features.note_label_copies(X, y, notes)
    return Dataset(
        X,
        y,
        groups,
        samples=_typed(sheet, text, columns.named),
        features=pd.concat(features),
        batch=None if columns.batch is None else sheet.header[columns.batch],
        checksums=inputs.checksums,
        _schema=Schema(
            {b.name: p.schema for b, p in zip(inputs.blocks, parts, strict=True)}, levels
        ),
    )


def _own_sheet(block: Block, roles: _Roles) -> Table:
    """What describes the samples within a table: a format's own part, some rows, or all of it."""
    table = block.table
    if table.samples is not None or roles.label is None:
        return table.samples or table
    in_rows = block.options.samples_in_rows
    if in_rows is False or (in_rows is None and not table.positions(roles.label)):
        names = {*table.column(0), *table.captions}
        if roles.label in names:
            titles = {roles.label, roles.group, roles.batch, *resolve(roles.covariates, names)}
            table.samples = _layout.rows_as_sheet(table, set(filter(None, titles)))
        elif in_rows is False:
            raise ValueError(
                f"{table.name} has no row {quoted(roles.label)} for the `label` option. Give a "
                "sample sheet in the `samples` option, or check the `orientation` option."
            )
    return table.samples or table


def _find_columns(sheet: Table, roles: _Roles, *, has_sheet: bool) -> _Columns:
    label = sheet.label or roles.label
    if label is None or not sheet.positions(label):
        problem = (
            f"The `label` option must name the column of classes in {sheet.name}."
            if label is None
            else f"{sheet.name} has no column {quoted(label)} for the `label` option."
        )
        otherwise = " If a sample sheet has the labels, even in the same workbook, use the `samples` option."
        advice = suggestion(label or "", sheet.header) + ("" if has_sheet else otherwise)
        raise ValueError(f"{problem} {advice}")
    covariates = (sheet.find(n, "covariates") for n in resolve(roles.covariates, sheet.header))
    columns = _Columns(
        sheet.find(label, "label"),
        None if roles.group is None else sheet.find(roles.group, "group"),
        None if roles.batch is None else sheet.find(roles.batch, "batch"),
        list(dict.fromkeys(covariates)),
    )
    if columns.label in (*columns.covariates, columns.batch):
        raise ValueError(
            f"{quoted(label)} is the label, so it cannot be a covariate or the batch. Leave it out."
        )
    return columns


def _typed(table: Table, text: pd.DataFrame, as_text: Collection[int] = ()) -> pd.DataFrame:
    """Columns by position, as columns by title."""
    typed = {j: _sheet.typed(text[j], table.usual_decimal, as_text=j in as_text) for j in text}
    return pd.DataFrame(typed, text.index).rename(columns=table.title)


def _read_block(
    block: Block,
    match: Match,
    rows: pd.Index,
    inputs: Inputs,
    sheet: Table,
    samples: pd.DataFrame,
    titles: set[str],
) -> _Part:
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
    schema = _remember(block, axis, chosen, X, place)
    known = [*match.ids, *axis.names, *names.names, *(described.index if block.name else ())]
    X.index, X.columns = pd.Index(order), described.index
    return _Part(X, described, schema, known)


def _name_features(block: Block, axis: Axis, sheet: Table, listed: set[str]) -> Axis:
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
    block: Block, names: Axis, axis: Axis, sheet: Table, titles: set[str], *, is_separate: bool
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


def _annotate(block: Block, names: Axis, columns: list[int], kept: dict[str, int]) -> pd.DataFrame:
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
    block: Block, axis: Axis, chosen: Selection, X: pd.DataFrame, place: dict[str, int]
) -> TableSchema:
    """What the samples are like, and what lay among them but was none."""
    typical, shapes = _likeness.describe(X), set(map(_likeness.shape, X.index))
    odd = {p: n for p, n in enumerate(axis.names) if n and _likeness.shape(n) not in shapes}
    left_out = []
    if odd:
        probes = dict(sorted((place[name], name) for name in _likeness.spaced(list(X.columns))))
        values, _ = chosen._replace(samples=odd, features=probes).numbers(block.options.missing)
        others = pd.DataFrame(values, list(odd.values()), list(probes.values())).dropna(how="all")
        left_out = _samples.not_samples(X[others.columns], others, typical) if len(others) else []
    return TableSchema(
        typical, tuple(left_out), *map(tuple, (block.options.missing, block.options.long))
    )


def _read_public(name: str, classes: list[str], notes: Notes) -> Dataset:
    data = fetch_dataset(name)
    labels, ids = pd.Series(data.y, dtype=object), pd.Series(data.X.index)
    rows = _sheet.choose_labelled(labels, ids, classes, notes)
    return replace(data, X=data.X.iloc[rows], y=data.y[rows])
