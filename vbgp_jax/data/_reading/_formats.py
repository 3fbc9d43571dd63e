"""Each file format, opened as a `Table`."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from scipy.sparse import issparse

from vbgp_jax.data._reading._cells import GAP, as_text, split
from vbgp_jax.data._reading._files import check_file, check_size, read_lines
from vbgp_jax.data._reading._messages import Notes, count, listing, quoted, suggestion
from vbgp_jax.data._reading._table import FrameTable, Table, check_shape
from vbgp_jax.data._reading._text import find_separator, find_table, make_table, split_lines

_SIGNATURES = {b"PK\x03\x04": ".xlsx", b"PAR1": ".parquet", b"\x89HDF": ".h5ad"}
_HEAD_LINES = 1000
_SAMPLES_HINT = "A sample sheet goes in the `samples` option."


def file_format(path: Path) -> str:
    check_file(path)
    with path.open("rb") as file:
        return _SIGNATURES.get(file.read(4), path.suffix.lower())


def read_table(
    path: Path, notes: Notes, *, worksheet: str | None = None, label: str | None = None
) -> Table:
    """Open a file of any format. For a sample sheet, `label` helps to find the header."""
    kind = file_format(path)
    if kind == ".xlsx":
        return _read_xlsx(path, worksheet, label, notes)
    if worksheet is not None:
        raise ValueError(
            f"{path.name} is not an xlsx workbook. Leave out the `sheet` option. {_SAMPLES_HINT}"
        )
    if kind == ".parquet":
        return _read_parquet(path)
    if kind == ".h5ad":
        return _read_h5ad(path, notes)
    if kind == ".cls":
        raise ValueError(f"{path.name} holds only labels. Give it as `samples`, with a GCT file.")
    rest = read_lines(path)
    head = list(islice(rest, _HEAD_LINES))
    lines = chain(head, rest)
    if head and head[0].split()[:1] in (["#1.2"], ["#1.3"]):
        return _read_gct(path.name, split_lines(lines, "\t"))
    if any(line.startswith(("!Series_", "!Sample_")) for line in head):
        return _read_geo(path.name, split_lines(lines, "\t"))
    separator = find_separator(head, spaces_likely=kind != ".csv")
    rows = split_lines(lines, separator)
    return find_table(path.name, rows, notes, label=label, separator=separator)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    """Libraries raise all manner of errors for a damaged file, and warn of what is not read."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"{path.name} is damaged, or is not {kind} file. Copy it again, or save it as CSV."
        ) from error


def _read_xlsx(path: Path, worksheet: str | None, label: str | None, notes: Notes) -> Table:
    import openpyxl

    with _reading(path, "an xlsx"), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_size(path, size)
    with path.open("rb") as file:
        with _reading(path, "an xlsx"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            title = next(iter(sheets)) if worksheet is None else worksheet
        if title not in sheets:
            remedy = _SAMPLES_HINT if os.path.isfile(title) else suggestion(title, sheets)
            raise ValueError(f"{path.name} has no sheet {quoted(title)}. {remedy}")
        with _reading(path, "an xlsx"):
            sheets[title].reset_dimensions()  # Some programs state them wrongly.
            cells = sheets[title].iter_rows(values_only=True)
            rows = {n: GAP.join(map(_as_shown, row)).rstrip(GAP) for n, row in enumerate(cells, 1)}
    others = [other for other in sheets if other != title]
    notes.left_out("other sheet", f"of {path.name}", others)
    gaps = max((row.count(GAP) for row in rows.values()), default=0)
    padded = {number: row + GAP * (gaps - row.count(GAP)) for number, row in rows.items() if row}
    name = f"{path.name} (sheet {quoted(title)})" if others else path.name
    return find_table(name, padded, notes, label=label, separator=None)


def _as_shown(cell: object) -> str:
    return str(cell).upper() if isinstance(cell, bool) else as_text(cell)


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _reading(path, "a Parquet"):
        metadata = parquet.read_metadata(path)
    check_shape(path.name, metadata.num_rows, metadata.num_columns)
    with _reading(path, "a Parquet"):
        frame = pd.read_parquet(path)
    return FrameTable(path.name, frame)


def _read_h5ad(path: Path, notes: Notes) -> Table:
    try:
        import anndata
    except ImportError:
        raise ValueError(
            f"Reading {path.name} needs anndata. Install it with: pip install 'vbgp_jax[h5ad]'"
        ) from None

    with _reading(path, "an h5ad"):
        data = anndata.read_h5ad(path, backed="r")
    with closing(data.file):
        check_shape(path.name, *data.shape)
        if "X" not in data.file:
            raise ValueError(f"{path.name} has no matrix X. Copy the layer to use into X.")
        with _reading(path, "an h5ad"):
            values = data.X[:]
    notes.left_out("layer", f"of {path.name} other than X", list(filter(None, data.layers)))
    frame = pd.DataFrame(
        values.toarray() if issparse(values) else values, data.obs_names, data.var_names
    )
    table = FrameTable(path.name, frame)
    # AnnData lets the index share its name with a column.
    table.samples = FrameTable(path.name, data.obs.rename_axis("obs_names"))
    table.samples_in_rows = True
    return table


def _read_gct(name: str, rows: dict[int, str]) -> Table:
    numbers = list(rows)
    sizes = rows[numbers[1]].split() if len(numbers) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"{name}, row 2 must give the GCT's numbers of genes and samples.")
    # Version 1.2 has one column of annotation, and no rows of it.
    n_genes, n_samples, n_columns, n_rows = [*map(int, sizes), 1, 0][:4]
    table = make_table(name, {n: rows[n] for n in [numbers[2], *numbers[3 + n_rows :]]})
    first = 1 + n_columns
    found = (table.n_rows, len(table.header) - first)
    if found != (n_genes, n_samples):
        raise ValueError(
            f"{name}, row 2 states {n_genes:,} genes and {n_samples:,} samples, but there are "
            f"{found[0]:,} and {found[1]:,}. Correct it, or, if the file was cut short, copy it "
            "again."
        )
    fields = [split(rows[number]) for number in numbers[3 : 3 + n_rows]]
    samples = pd.DataFrame({cells[0]: pd.Series(cells[first:]) for cells in fields})
    ids = pd.Index(table.header[first:], name="id")
    table.samples = FrameTable(name, samples.reindex(range(n_samples)).set_axis(ids))
    return table


def _read_geo(name: str, rows: dict[int, str]) -> Table:
    if not any(row.startswith("!series_matrix_table_end") for row in rows.values()):
        raise ValueError(f"{name} is not a whole GEO series matrix. Download it again.")
    body = {number: row for number, row in rows.items() if not row.startswith("!")}
    if len(body) < 2:
        raise ValueError(
            f"{name} holds no values, as is usual for sequencing series. Read the series' "
            "supplementary table instead, with a sample sheet."
        )
    table = make_table(name, body)
    characteristics: dict[str, dict[int, str]] = {}
    fields: dict[str, dict[int, str]] = {}
    for field, *cells in (split(row) for row in rows.values() if row.startswith("!Sample_")):
        field = field.removeprefix("!Sample_")
        fields.setdefault(field, dict(enumerate(cells)))
        if field.startswith("characteristics"):
            # A sample that lacks a characteristic has its later ones a row higher.
            for position, cell in enumerate(cells):
                key, colon, value = cell.partition(":")
                if colon:
                    key = key.strip() + (" (ch2)" if field.endswith("ch2") else "")
                    characteristics.setdefault(key, {}).setdefault(position, value)
    ids = pd.Index(table.header[1:], name="ID_REF")
    if [cell for cell in fields.get("geo_accession", {}).values() if cell] != list(ids):
        raise ValueError(
            f"The columns of {name} differ from its !Sample_geo_accession row. Download it again."
        )
    names = dict.fromkeys([*characteristics, *fields])
    samples = pd.DataFrame(names | fields | characteristics, index=range(len(ids)))
    table.samples = FrameTable(name, samples.set_axis(ids))
    return table


def read_cls(path: Path, table: Table, notes: Notes) -> Table:
    """Make a sample sheet of a CLS file, which labels the samples of a GCT by position."""
    if table.samples is None:
        raise ValueError(
            f"{path.name} labels samples by position, so it needs a GCT file. For {table.name}, "
            "give a sample sheet with IDs."
        )
    lines = [line.split() for line in read_lines(path) if line.strip()]
    if len(lines) < 3 or not lines[0][0].isdecimal() or not lines[1][0].startswith("#"):
        raise ValueError(
            f"{path.name} is not a CLS file of classes. That has three rows: the numbers of "
            "samples and classes, # and the class names, and a class for each sample."
        )
    names = " ".join(lines[1]).removeprefix("#").split()
    codes = [code for line in lines[2:] for code in line]
    if not len(codes) == int(lines[0][0]) == table.samples.n_rows:
        raise ValueError(
            f"{path.name} states {lines[0][0]} samples and has {count(len(codes), 'label')}, "
            f"while {table.name} has {table.samples.n_rows}. Make the three agree."
        )
    used = list(dict.fromkeys(codes))
    schemes = [names, *([str(k + start) for k in range(len(names))] for start in (0, 1)), used]
    scheme = next(scheme for scheme in schemes if set(used) <= set(scheme))
    if len(scheme) != len(names):
        raise ValueError(
            f"{path.name} names the classes {listing(names)}, but its labels are {listing(used)}. "
            "Give each class one name, without spaces."
        )
    classes = dict(zip(scheme, names, strict=True))
    meaning = ", ".join(f"{code} is {name}" for code, name in classes.items() if code != name)
    notes.add(f"{path.name} labels the samples by position{meaning and ': '}{meaning}.")
    ids = pd.Index(table.samples.column(0), name="id")
    return FrameTable(path.name, pd.DataFrame({"class": [classes[code] for code in codes]}, ids))
