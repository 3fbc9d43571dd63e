"""Reading a study: values, samples and features."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.data._dataset import Dataset, describe_features
from vbgp_jax.data._public import PUBLIC_DATASETS, fetch_dataset
from vbgp_jax.data._reading import _features, _joining, _options, _outcome, _sheet
from vbgp_jax.data._reading._block import read_block
from vbgp_jax.data._reading._inputs import StudyFiles, open_inputs
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._numbers import typed
from vbgp_jax.data._reading._options import ByBlock, FilePath, Names, Options, Tables
from vbgp_jax.data._reading._outcome import point_to_response
from vbgp_jax.data._reading._roles import find_sheet
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._schema import Schema
from vbgp_jax.internal.messages import listing, quoted

_FEWEST_APART = 4
_MOST_NUMBERED = 10  # classes


def read_dataset(
    path: Tables,
    *,
    samples: FilePath | None = None,
    label: str | None = None,
    response: str | None = None,
    time: str | None = None,
    event: str | None = None,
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
    """Read one or more tables of measurements, with an outcome for each sample.

    The outcome is a class (`label`), a number (`response`), or survival (`time` and `event`).

    Samples are matched to the sample sheet by ID. The IDs also decide whether a table has its
    samples in rows or in columns.

    An option that takes several names takes a list, or one string with commas. To read each block
    in its own way, give a dict, as in ``sep={"protein": ";"}``. That works for `id`, `sheet`,
    `missing`, `orientation`, `long`, `sep`, `decimal` and `encoding`.

    Parameters
    ----------
    path : path, or dict of them
        The table, or a name from `PUBLIC_DATASETS`. It may be a CSV, TSV, GCT, ADAT, mwTab or GEO
        file, compressed or not, or an xlsx, xls, ods, Parquet, h5ad, rds or RData file. For several
        assays, give a dict of each block's name and file. A file may hold up to 1 GiB when
        uncompressed, 10 million rows and 100 million cells.
    samples : path, optional
        A sample sheet with a row for each sample, a GEO series matrix, or a CLS file.
    label : str
        The sample sheet's column of classes. Without a sheet, it is a column or row of the table.
        For GEO it is a characteristic, and for h5ad a column of ``obs``. A CLS file needs none.
    response : str
        In place of `label`: the column of the number to predict.
    time : str
        In place of `label`: the column of times to the event, or else to the last follow-up.
    event : str
        With `time`: the column that is 1 or true for an event, and 0 or false for a censored time.
        For any other coding, add the event's values, as in "status=dead" or "status=1,2".
    group : str, optional
        The column of patients or pairs, whose samples every split must keep together.
    batch : str, optional
        The column of batches or sites.
    covariates : names
        Columns of the sheet to add to `X`. A column of numbers is added as it is. A column of
        categories becomes a column of 0 and 1 for each category. A gap becomes NaN.
    classes : names, optional
        Keep only the samples with these labels, even if one looks like a gap.
    id : str, optional
        The title of the sample IDs or of the features' names.
    drop : names
        Features, samples, or columns of a table or of the sample sheet, to leave out.
    sheet : str, optional
        Which worksheet, R object or file of a zip holds the values.
    samples_sheet : str, optional
        The same choice for the sample sheet.
    missing : names or numbers, optional
        What else stands for a missing value, such as 0 or "Filtered" in proteomics.
    orientation : {"samples-in-rows", "samples-in-columns"}, optional
        Which way the table lies. "rows" and "columns" mean the same.
    long : three names, optional
        The columns of samples, features and values in a table with a row for each value.
    sep : str, optional
        What separates the cells: one character, or "tab". A sample sheet that lacks this
        character is read with its own separator.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of every text file, such as "cp1250", "mac-roman" or "shift-jis".
    matched_only : bool
        Leave out the sheet's samples that a table lacks. Otherwise they are an error.

    Returns
    -------
    Dataset
        `X` is float64, with NaN for missing values and the samples in the first table's order. A
        block's features are named as "rna:TP53", and a category as "sex=F". IDs, names, labels,
        groups and batches are text. A response is float64, and survival is as `survival_outcome`
        gives it. `notes` says what was left out or changed.

    Raises
    ------
    ValueError, OSError
        If a file or an option cannot be used. The message names the place and the remedy.

    Warns
    -----
    SamplesLeftOutWarning
        If samples are left out because they have no outcome or are not in every file.
    UserWarning
        If a guess leaves out numbers or takes them in, or if something looks like a mistake.
    """
    notes, paths = Notes(), _options.table_paths(path)
    options = Options.by_block(locals(), paths)
    if isinstance(path, str) and path in PUBLIC_DATASETS and not Path(path).is_file():
        if orientation or any(v for key, v in vars(options[None]).items() if key != "classes"):
            raise ValueError(f"{quoted(path)} is a public set: only the `classes` option applies.")
        data, wanted = fetch_dataset(path), options[None].classes
        labels = pd.Series(data.y, data.X.index, dtype=object)
        kept = _sheet.choose_labelled(labels, _options.resolve(wanted, data.y), notes).values != ""
        data = replace(data, X=data.X[kept], y=data.y[kept])
    else:
        data = _read(open_inputs(paths, options, notes))
        data = replace(data, name=", ".join(dict.fromkeys(p.name for p in paths.values())))
    return replace(data, notes=data.notes + notes.publish())


def _read(inputs: StudyFiles) -> Dataset:
    sheet, first = find_sheet(inputs, is_new=False), inputs.tables[0]
    matches = _joining.match_blocks(inputs, sheet)
    ids = _joining.listed_ids(inputs, matches)
    (text, y), lister = sheet.read(ids, inputs.options.classes), sheet.table
    assert y is not None
    kind, titles = inputs.options.kind or "classes", [*map(lister.title, sheet.outcome.values())]
    if kind == "classes":
        _check_classes(y, titles[0], lister, inputs)
    else:
        _outcome.check_trainable(y, titles, inputs.notes)

    def describe(table: Table, others: Iterable[int]) -> pd.DataFrame:
        spare = [j for j in others if j not in text and table.title(j) not in inputs.dropped]
        cells = {**_sheet.read_text(table, spare).loc[text.index], **text}
        names = {*sheet.named, *(j for j in cells if table.header[j] in table.categories)}
        values = {j: typed(cells[j], table.notation, as_text=j in names) for j in sorted(cells)}
        return pd.DataFrame(values, text.index).rename(columns=table.title)

    # What else describes the samples within a table is known only once the features are.
    samples = describe(lister, [] if lister is first else range(len(lister.header)))
    parts = [read_block(match, inputs, sheet, samples) for match in matches]
    if lister is first:
        samples = describe(lister, parts[0].unused)
    elif not inputs.sheet:
        whole = first.sideways([*lister.header[1:], *parts[0].unused.values()])
        samples = describe(whole, range(len(whole.header)))
    inputs.note_dropped([*(name for part in parts for name in part.names), *lister.header])

    rows = parts[0].X.index
    y = y[text.index.get_indexer(rows)]
    text, samples = (frame.loc[rows].set_axis(list(ids[rows])) for frame in (text, samples))
    frames = [parts[0].X, *(part.X.loc[rows] for part in parts[1:])]
    for frame in frames:
        frame.index = text.index  # `set_axis` would copy the values.
    features, levels = [part.features for part in parts], {}
    for j, name in sheet.covariates.items():
        levels[name] = _sheet.categories(name, text[j], lister)
        frames.append(_sheet.encode(name, levels[name], text[j], lister))
        described = describe_features([lister.header[j]] * frames[-1].shape[1], "", "covariate")
        features.append(described.set_axis(frames[-1].columns))
    X = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1)
    if not X.columns.is_unique:
        clashes = listing(list(X.columns[X.columns.duplicated()]))
        raise ValueError(f"A feature and a covariate are both named {clashes}. Rename one.")
    note_copies = _features.note_label_copies if kind == "classes" else _features.note_leaks
    note_copies(X, y, inputs.notes)
    tables = {table.block: part.schema for table, part in zip(inputs.tables, parts, strict=True)}
    return Dataset(
        X,
        y,
        None if sheet.group is None else text[sheet.group].to_numpy(str),
        samples=samples,
        features=pd.concat(features),
        kind=kind,
        batch=None if sheet.batch is None else lister.header[sheet.batch],
        checksums=inputs.checksums,
        _label=titles[0],
        _event=titles[1] if titles[1:] else None,
        _schema=Schema(tables, levels),
    )


def _check_classes(y: np.ndarray, title: str, sheet: Table, inputs: StudyFiles) -> None:
    levels = np.unique(y)
    hint = "" if inputs.options.classes else point_to_response(levels, title)
    if not inputs.sheet and len(levels) > 0.75 * len(y) >= 0.75 * _FEWEST_APART:
        raise ValueError(
            f"In {sheet.name}, {quoted(title)} gives nearly every sample a class of its own: "
            f"{listing(y, 4)}. {hint or 'Check the `label` and `orientation` options.'}"
        )
    if hint and len(levels) > _MOST_NUMBERED:
        inputs.notes.warn(f"Took the numbers in {quoted(title)} as {len(levels):,} classes. {hint}")
