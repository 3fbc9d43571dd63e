"""Text formats of the field, each known by how it begins."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import pandas as pd

from vbgp_jax.data._reading._cells import split
from vbgp_jax.data._reading._margins import find_table
from vbgp_jax.data._reading._table import FrameTable, Rows, Table
from vbgp_jax.data._reading._text import make_table, padded


def find_format(head: list[str]) -> Callable[[str, Rows], Table] | None:
    """The reader of a file's tab-separated rows, if its first lines are those of a known format."""
    if head[0].split()[:1] in (["#1.2"], ["#1.3"]):
        return _read_gct
    if any(line.startswith(("!Series_", "!Sample_")) for line in head):
        return _read_geo
    if any(line.startswith(("^HEADER", "^TABLE_BEGIN")) for line in head):
        return _read_adat
    if head[0].startswith("#METABOLOMICS WORKBENCH"):
        return _read_mwtab
    return _read_siamcat if head[0].startswith("#BINARY:") else None


def _read_gct(name: str, rows: Rows) -> Table:
    numbers = list(rows)
    sizes = rows[numbers[1]].split() if len(numbers) > 2 else []
    if len(sizes) not in (2, 4) or not all(size.isdecimal() for size in sizes):
        raise ValueError(f"{name}, row 2 must give the GCT's numbers of genes and samples.")
    # Version 1.2 has one column of annotation, and no rows of it.
    n_genes, n_samples, n_columns, n_rows = [*map(int, sizes), 1, 0][:4]
    table = make_table(name, {n: rows[n] for n in [numbers[2], *numbers[3 + n_rows :]]})
    first = 1 + n_columns
    if (found := (table.n_rows, len(table.header) - first)) != (n_genes, n_samples):
        raise ValueError(
            f"{name}, row 2 states {n_genes:,} genes and {n_samples:,} samples, but there are "
            f"{found[0]:,} and {found[1]:,}. Correct it, or copy a file that was cut short again."
        )
    fields = [split(rows[number]) for number in numbers[3 : 3 + n_rows]]
    samples = pd.DataFrame({cells[0]: pd.Series(cells[first:]) for cells in fields})
    table.describe_samples(samples.reindex(range(n_samples)).rename_axis("id"))
    return table


def _read_geo(name: str, rows: Rows) -> Table:
    """A series with no values, as is usual for sequencing, is only a sample sheet."""
    if not any(row.startswith("!series_matrix_table_end") for row in rows.values()):
        raise ValueError(f"{name} is not a whole GEO series matrix. Download it again.")
    lines = (split(row.removeprefix("!Sample_")) for row in rows.values() if row[:8] == "!Sample_")
    cells = [(field, j, cell) for field, *cells in lines for j, cell in enumerate(cells)]
    # A sample that lacks a characteristic has its later ones a row higher.
    pairs = ((f, j, c.split(":", 1)) for f, j, c in cells if "characteristics" in f and ":" in c)
    tags = [(key.strip() + " (ch2)" * f.endswith("ch2"), j, value) for f, j, (key, value) in pairs]
    fields, tagged = _gathered(cells), _gathered(tags)
    ids = [cell for cell in fields.get("geo_accession", {}).values() if cell]
    body = {number: row for number, row in rows.items() if not row.startswith("!")}
    table: Table | None = make_table(name, body) if len(body) > 1 else None
    if not ids or (table is not None and table.header[1:] != ids):
        raise ValueError(
            f"The columns of {name} differ from its !Sample_geo_accession row. Download it again."
        )
    samples = pd.DataFrame(tagged | fields | tagged, pd.RangeIndex(len(ids), name="ID_REF"))
    if table is None:
        table = FrameTable(name, samples.set_axis(pd.Index(ids, name="ID_REF")))
        table.margin, table.samples_in_rows = set(range(len(table.header))), True
    else:
        table.describe_samples(samples)
    if again := [key for key in tagged if f"{key}.1" in tagged]:
        table.notes.add(f"{name} repeats characteristics, so the second is '{again[0]}.1'.")
    return table


def _gathered(cells: Iterable[tuple[str, int, str]]) -> dict[str, dict[int, str]]:
    """Each title's cells by sample. A title that a sample has again is numbered."""
    fields: dict[str, dict[int, str]] = {}
    seen: Counter[tuple[str, int]] = Counter()
    for title, sample, cell in cells:
        earlier = seen[title, sample]
        fields.setdefault(f"{title}.{earlier}" if earlier else title, {})[sample] = cell
        seen[title, sample] += 1
    return fields


def _read_mwtab(name: str, rows: Rows) -> Table:
    """A sample's factors read "Diagnosis:ill | Sex:F", and its further data "Age=61; Site=A"."""
    bounds = [n for n, row in rows.items() if re.match(r"\w+_DATA_(START|END)\b", row)]
    if len(bounds) < 2:
        raise ValueError(
            f"{name} is an mwTab file without a whole table of values. Download it again, or read "
            "the study's results file."
        )
    body = padded({n: row for n, row in rows.items() if bounds[0] < n < bounds[1]})
    factors = [split(body.pop(n))[1:] for n in list(body)[1:2] if body[n].startswith("Factors")]
    table = make_table(name, body)
    lines = [split(row) for row in rows.values() if row.startswith("SUBJECT_SAMPLE_FACTORS")]
    listed = {cells[2]: [cells[1], *cells[3:], "", ""][:3] for cells in lines if len(cells) > 2}
    cells = []
    for j, id in enumerate(table.header[1:]):
        subject, own, further = listed.get(id, ("", "", ""))
        own = (factors and factors[0][j]) or own
        pairs = [*re.findall(r"([^|:]+):([^|]*)", own), *re.findall(r"([^;=]+)=([^;]*)", further)]
        pairs += [("Factors", own), ("Subject", subject)]
        cells += [(key.strip(), j, value) for key, value in pairs]
    ids = pd.RangeIndex(len(table.header) - 1, name=table.header[0])
    table.describe_samples(pd.DataFrame(_gathered(cells), ids))
    return table


def _read_adat(name: str, rows: Rows) -> Table:
    start = next((n for n, row in rows.items() if row.startswith("^TABLE_BEGIN")), max(rows))
    table = find_table(name, {n: row for n, row in rows.items() if n > start}, None)
    table.samples_in_rows = True
    return table


def _read_siamcat(name: str, rows: Rows) -> Table:
    legend, *lines = map(split, rows.values())
    classes = dict(re.findall(r"([-+]?\d+)\s*=\s*([^;]+)", legend[0].replace("+1", "1")))
    ids, codes = ([cell for cell in cells if cell] for cells in [*lines, [], []][:2])
    if len(lines) != 2 or len(ids) != len(codes) or not set(codes) <= set(classes):
        raise ValueError(
            f"{name} is not a whole SIAMCAT label file. That has three rows: the codes of the "
            "classes, the sample IDs, and a code for each."
        )
    table = FrameTable(name, pd.DataFrame({"id": ids, "class": [classes[code] for code in codes]}))
    table.label = "class"
    return table
