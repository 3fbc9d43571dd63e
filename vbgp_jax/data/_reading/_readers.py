"""The two public readers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.data._dataset import Dataset, sha256
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._reading import _features, _layout, _samples
from vbgp_jax.data._reading._cells import as_text
from vbgp_jax.data._reading._formats import file_format, read_cls, read_table
from vbgp_jax.data._reading._layout import Axis
from vbgp_jax.data._reading._messages import Notes, quoted, suggestion
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._values import Block, read_values

FilePath = str | PathLike[str]
Names = str | float | Iterable[str | float] | None


@dataclass(frozen=True, eq=False)
class Cohort:
    """Measurements of new samples, without labels.

    Attributes
    ----------
    X : DataFrame, samples x features
    notes : tuple of str
        What reading left out or changed.
    checksums : mapping
        The SHA-256 digest of each input file, by file name.
    """

    X: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    checksums: Mapping[str, str] = field(default_factory=dict, kw_only=True)


def read_dataset(
    path: FilePath,
    *,
    samples: FilePath | None = None,
    label: str | None = None,
    group: str | None = None,
    id: str | None = None,
    drop: Names = (),
    classes: Names = None,
    sheet: str | None = None,
    missing: Names = None,
) -> Dataset:
    """Read a table of measurements, with a label for each sample.

    The sample sheet's IDs decide whether samples are rows or columns, and which ones. An option
    that takes several names takes a list, or one string with commas.

    Parameters
    ----------
    path : path or str
        A CSV, TSV, GCT or GEO series matrix file, gzipped or not; an xlsx, Parquet or h5ad file;
        or one of `PUBLIC_DATASETS`. The limits are 1 GiB, uncompressed, and 100 million cells.
    samples : path, optional
        A sample sheet with a row for each sample, or the CLS file of a GCT.
    label : str
        The column of classes: in the sample sheet or, without one, in the table. For GEO it is a
        characteristic, and for h5ad a column of ``obs``. A CLS file needs none.
    group : str, optional
        The column, beside `label`, of the patients or pairs that splits must keep together.
    id : str, optional
        The column of sample IDs or, in a table with features in rows, of feature names.
    drop : names
        Columns, features or samples to leave out.
    classes : names, optional
        Keep only the samples with these labels.
    sheet : str, optional
        The name of a workbook's sheet. The default is the first.
    missing : names or numbers, optional
        What else stands for a missing value, such as 0 in proteomics.

    Returns
    -------
    Dataset
        `X` is float64, with NaN for missing values and the samples in the table's order. IDs,
        names, labels and groups are text. `notes` says what was left out or changed.

    Raises
    ------
    ValueError, OSError
        With the place and the remedy, for a file or an option that cannot be used.

    Warns
    -----
    SamplesLeftOutWarning
        If samples are left out because they have no label or are not in the sample sheet.
    UserWarning
        If a feature looks like a copy of the labels or an ID, if the features' names are doubtful,
        or if a sample is nearly empty.
    """
    notes = Notes()
    label, group, id, sheet = (as_text(name) or None for name in (label, group, id, sheet))
    dropped = _names(drop)
    if isinstance(path, str) and path in PUBLIC_DATASETS and not Path(path).is_file():
        if any([samples, label, group, id, dropped, sheet, _names(missing)]):
            raise ValueError(f"{quoted(path)} is a public set: only the `classes` option applies.")
        return _read_public(path, _names(classes))

    table, listed, checksums = _open(path, samples, sheet, label, notes)
    if samples is not None and Path(samples).suffix.lower() == ".cls":
        label = "class"
    if listed is None and table.samples is None:
        table.samples = _layout.label_rows(table, label, group)
    source = listed or table.samples or table
    if label is None or (source is table and not table.positions(label)):
        raise _no_label(source, label, has_sheet=listed is not None)
    fields = {"label": source.find(label, "label")}
    if group is not None:
        fields["group"] = source.find(group, "group")

    not_ids = {*dropped, *(source.header[j] for j in fields.values())}
    ids, axis = _layout.find_samples(table, listed, id, not_ids, notes, label=fields["label"])
    if axis.in_rows:
        names = _layout.header_axis(table)
    else:
        names = _features.name_rows(table, axis, source, id, {*ids, *dropped}, notes)
    _note_dropped(table, dropped, ids, [axis, names], notes)

    roster = pd.DataFrame({key: source.column(j) for key, j in fields.items()}, index=ids)
    roster = _samples.choose_labelled(roster[~roster.index.isin(dropped)], _names(classes), notes)
    positions = _samples.locate(table, axis, list(roster.index), source.name)
    _samples.note_unlisted(table, axis, ids, dropped, names.column, notes)

    described = {source.header[j] for j in fields.values()}
    if source is not table:
        folded = set(map(str.casefold, described))
        described.update(name for name in names.names if name.casefold() in folded)
    if listed is not None and axis.in_rows:
        described.update(listed.header)
    features = _features.choose(table, names, axis.column, described, dropped, notes)
    block = Block(table, axis.in_rows, positions, features)
    X = read_values(block, _names(missing), notes, prune=True)
    roster = roster.loc[X.index]
    y = np.array(list(roster["label"]))
    _features.note_label_copies(X, y, notes)
    return Dataset(
        X,
        y,
        None if group is None else np.array(list(roster["group"])),
        name=Path(path).name,
        notes=notes.publish(),
        checksums=checksums,
    )


def read_features(
    path: FilePath,
    features: Iterable[str],
    *,
    samples: FilePath | None = None,
    id: str | None = None,
    drop: Names = (),
    sheet: str | None = None,
    missing: Names = None,
) -> Cohort:
    """Read the features that a model needs from a table of new samples.

    The features' names decide which way the table lies, and other features are ignored.

    Parameters
    ----------
    path : path
        A file in any format that `read_dataset` reads.
    features : iterable of str
        The model's features, all of which must be in the table.
    samples : path, optional
        A sheet that lists the samples to read, under a header. Without it, every row is a sample,
        or every column of numbers that is not known as annotation.
    id, drop, sheet, missing
        As for `read_dataset`.

    Returns
    -------
    Cohort
        `X` has `features` as its columns, in that order.
    """
    notes = Notes()
    id, sheet = (as_text(name) or None for name in (id, sheet))
    dropped = _names(drop)
    features = list(features)
    wanted = [as_text(name) for name in features]
    if not wanted:
        raise ValueError("Give the name of at least one feature to read.")
    table, listed, checksums = _open(path, samples, sheet, None, notes)
    in_sheet = listed is not None and id is not None and listed.positions(id)
    names = _features.match(table, wanted, None if in_sheet else id)

    if listed is None and table.samples is None and names.in_rows:
        axis = _layout.header_axis(table)
        positions = _samples.guess_columns(table, dropped, names.column, notes)
        ids = list(positions.values())
    else:
        ids, axis = _layout.find_samples(table, listed, id, {*dropped, *wanted}, notes)
        if axis.in_rows == names.in_rows:
            raise _layout.either_way(table, "sample IDs and feature names")
        kept = [name for name in ids if name not in dropped]
        positions = _samples.locate(table, axis, kept, (listed or table).name)
        _samples.note_unlisted(table, axis, ids, dropped, names.column, notes)
    _note_dropped(table, dropped, ids, [axis, names], notes)

    block = Block(table, axis.in_rows, positions, _features.pick(names, wanted, axis.column, notes))
    X = read_values(block, _names(missing), notes, prune=False)
    return Cohort(X[wanted].set_axis(features, axis=1), notes=notes.publish(), checksums=checksums)


def _names(option: Names) -> list[str]:
    if option is None:
        return []
    if isinstance(option, str):
        option = option.split(",")
    items = option if isinstance(option, Iterable) else [option]
    return [name for name in map(as_text, items) if name]


def _read_public(name: str, classes: list[str]) -> Dataset:
    data, notes = fetch_dataset(name), Notes()
    kept = _samples.choose_labelled(pd.DataFrame({"label": data.y}, data.X.index), classes, notes)
    rows = data.X.index.isin(kept.index)
    return replace(data, X=data.X[rows], y=data.y[rows], notes=data.notes + notes.publish())


def _open(
    path: FilePath, samples: FilePath | None, worksheet: str | None, label: str | None, notes: Notes
) -> tuple[Table, Table | None, dict[str, str]]:
    """The table, the sample sheet if there is one, and their checksums."""
    file = Path(path).expanduser()
    if samples is None:
        return read_table(file, notes, worksheet=worksheet), None, {file.name: sha256(file)}
    sheet_file = Path(samples).expanduser()
    kind = file_format(sheet_file)
    for_sheet = kind == ".xlsx" and file_format(file) != ".xlsx"
    table = read_table(file, notes, worksheet=None if for_sheet else worksheet)
    listed = None
    if kind == ".cls":
        table.samples = read_cls(sheet_file, table, notes)
    else:
        listed = read_table(
            sheet_file, notes, worksheet=worksheet if for_sheet else None, label=label
        )
        # In one workbook, `worksheet` is the table's, and the sample sheet can only be the first.
        swapped = label is not None and table.positions(label) and not listed.positions(label)
        if kind == ".xlsx" and sheet_file.samefile(file) and (listed.name == table.name or swapped):
            raise ValueError(
                f"{file.name} is given as both the table and the sample sheet. Save the sample "
                "sheet as a file of its own or, if the table has the labels, leave out `samples`."
            )
    key = f"{sheet_file.name} (samples)" if sheet_file.name == file.name else sheet_file.name
    return table, listed, {file.name: sha256(file), key: sha256(sheet_file)}


def _no_label(source: Table, label: str | None, *, has_sheet: bool) -> ValueError:
    problem = (
        f"The `label` option must name the column of classes in {source.name}."
        if label is None
        else f"{source.name} has no column {quoted(label)} for the `label` option."
    )
    otherwise = "" if has_sheet else " If a sample sheet has the labels, use the `samples` option."
    return ValueError(f"{problem} {suggestion(label or '', source.header)}{otherwise}")


def _note_dropped(
    table: Table, dropped: list[str], ids: list[str], axes: list[Axis], notes: Notes
) -> None:
    known = dict.fromkeys([*table.header, *ids, *(name for axis in axes for name in axis.names)])
    for name in dropped:
        if name not in known:
            raise ValueError(
                f"{table.name} has no column or row {quoted(name)} for the `drop` option. "
                + suggestion(name, known)
            )
    notes.left_out("name", "given in the `drop` option", dropped)
