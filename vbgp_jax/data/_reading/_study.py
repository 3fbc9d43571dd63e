"""Reading a study: values, samples and features."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from vbgp_jax._messages import listing, quoted, suggestion
from vbgp_jax.data._dataset import Dataset, describe_features
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._reading import _features, _joining, _layout, _sheet
from vbgp_jax.data._reading._block import read_block
from vbgp_jax.data._reading._inputs import (
    Block,
    Inputs,
    Tables,
    note_dropped,
    open_inputs,
    table_paths,
)
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import (
    ByBlock,
    FilePath,
    Names,
    Options,
    one_name,
    resolve,
    whole_names,
)
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._schema import Schema


def read_dataset(
    path: Tables,
    *,
    samples: FilePath | None = None,
    label: str | None = None,
    group: str | None = None,
    batch: str | None = None,
    covariates: Names = (),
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
) -> Dataset:
    """Read one or more tables of measurements, with a label for each sample.

    The sample sheet's IDs decide whether samples are rows or columns, and which ones. An option
    that takes several names takes a list, or one string with commas. For blocks, `id`, `sheet`,
    `missing`, `orientation`, `long`, `sep`, `decimal` and `encoding` also take a dict by block.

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
    paths = table_paths(path)
    shared, options = Options.by_block(locals(), paths)
    roles = _Roles(one_name(label), one_name(group), one_name(batch), whole_names(covariates))
    if isinstance(path, str) and path in PUBLIC_DATASETS and not Path(path).is_file():
        if samples or any(roles) or any(vars(shared).values()) or orientation:
            raise ValueError(f"{quoted(path)} is a public set: only the `classes` option applies.")
        data = _read_public(path, whole_names(classes), notes)
    else:
        inputs = open_inputs(paths, samples, roles.label, shared, options, notes)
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
        """Those of names, of which the label's comes first."""
        return [j for j in (self.label, self.group, self.batch) if j is not None]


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
    text = _sheet.read_text(sheet, every, first.options.missing, columns.named)
    rows = _joining.listed_rows(inputs, matches, notes)
    rows = _sheet.choose_labelled(text[columns.label][rows], ids[rows], classes, notes)
    samples = _typed(sheet, text.loc[rows], columns.named)
    parts = [
        read_block(block, match, rows, inputs, sheet, samples, titles)
        for block, match in zip(inputs.blocks, matches, strict=True)
    ]
    note_dropped(inputs, [name for part in parts for name in part.names], notes)

    order = parts[0].X.index
    index = pd.Index(list(ids[order]))
    if is_table:
        measured = set(parts[0].features["feature"])
        every = [j for j, title in enumerate(sheet.header) if title not in measured]
        text = _sheet.read_text(
            sheet, sorted({*every, *used}), first.options.missing, columns.named
        )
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
        otherwise = " If a sample sheet has them, even in this workbook, use the `samples` option."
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


def _read_public(name: str, classes: list[str], notes: Notes) -> Dataset:
    data = fetch_dataset(name)
    labels, ids = pd.Series(data.y, dtype=object), pd.Series(data.X.index)
    rows = _sheet.choose_labelled(labels, ids, classes, notes)
    return replace(data, X=data.X.iloc[rows], y=data.y[rows])
