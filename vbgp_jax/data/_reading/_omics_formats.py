"""Text formats of the field, each known by how it begins."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile

import pandas as pd

from vbgp_jax.data._reading._cells import GAP, MISSING_VALUES, split
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import FrameTable, Table
from vbgp_jax.data._reading._text import make_table

Rows = dict[int, str]

_CBIOPORTAL_TYPES = re.compile(r"#((STRING|NUMBER|BOOLEAN)\s*)+")
_CBIOPORTAL_NULLS = (
    *("[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]"),
    *("[Discrepancy]", "[Pending]", "[Completed]"),
)


def find_format(head: list[str]) -> Callable[[str, Rows, Notes], Table] | None:
    """The reader of a file's tab-separated rows, if its first lines are those of a known format."""
    if head[0].split()[:1] in (["#1.2"], ["#1.3"]):
        return _read_gct
    if any(line.startswith(("!Series_", "!Sample_")) for line in head):
        return _read_geo
    if head[0].startswith("#METABOLOMICS WORKBENCH"):
        return _read_mwtab
    if head[0].startswith("#BINARY:"):
        return _read_siamcat
    if any(_CBIOPORTAL_TYPES.fullmatch(line) and "\t" in line for line in head[:5]):
        return _read_cbioportal
    return None


def _read_gct(name: str, rows: Rows, notes: Notes) -> Table:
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
    table.samples.nulls = (*MISSING_VALUES, "na", "-666")
    return table


def _read_geo(name: str, rows: Rows, notes: Notes) -> Table:
    """A series with no values, as is usual for sequencing, is only a sample sheet."""
    if not any(row.startswith("!series_matrix_table_end") for row in rows.values()):
        raise ValueError(f"{name} is not a whole GEO series matrix. Download it again.")
    fields: dict[str, dict[int, str]] = {}
    tagged: dict[str, dict[int, str]] = {}
    n_rows: Counter[str] = Counter()
    n_tags: Counter[tuple[str, int]] = Counter()
    for field, *cells in (split(row) for row in rows.values() if row.startswith("!Sample_")):
        field = field.removeprefix("!Sample_")
        fields[_numbered(field, n_rows[field])] = dict(enumerate(cells))
        n_rows[field] += 1
        # A sample that lacks a characteristic has its later ones a row higher.
        for position, cell in enumerate(cells if field.startswith("characteristics") else []):
            key, colon, value = cell.partition(":")
            if colon:
                key = key.strip() + (" (ch2)" if field.endswith("ch2") else "")
                tagged.setdefault(_numbered(key, n_tags[key, position]), {})[position] = value
                n_tags[key, position] += 1
    if repeated := [key for (key, _), n in n_tags.items() if n > 1]:
        first, second = repeated[0], _numbered(repeated[0], 1)
        notes.add(f"{name} repeats characteristics, which are numbered: '{first}', '{second}'.")

    ids = [cell for cell in fields.get("geo_accession", {}).values() if cell]
    body = {number: row for number, row in rows.items() if not row.startswith("!")}
    table: Table | None = make_table(name, body) if len(body) > 1 else None
    if not ids or (table is not None and table.header[1:] != ids):
        raise ValueError(
            f"The columns of {name} differ from its !Sample_geo_accession row. Download it again."
        )
    frame = pd.DataFrame(dict.fromkeys([*tagged, *fields]) | fields | tagged, range(len(ids)))
    samples = FrameTable(name, frame.set_axis(pd.Index(ids, name="ID_REF")))
    samples.nulls = (*MISSING_VALUES, "--")
    if table is None:
        table = FrameTable(name, pd.DataFrame({"ID_REF": ids}))
    table.samples = samples
    return table


def _numbered(title: str, earlier: int) -> str:
    return f"{title}.{earlier}" if earlier else title


def _read_mwtab(name: str, rows: Rows, notes: Notes) -> Table:
    bounds = [n for n, row in rows.items() if re.match(r"\w+_DATA_(START|END)\b", row)]
    if len(bounds) < 2:
        raise ValueError(
            f"{name} is an mwTab file without a whole table of values. Download it again, or read "
            "the study's results file."
        )
    return make_table(name, {n: row for n, row in rows.items() if bounds[0] < n < bounds[1]})


def _read_siamcat(name: str, rows: Rows, notes: Notes) -> Table:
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


def _read_cbioportal(name: str, rows: Rows, notes: Notes) -> Table:
    """Rows that start with # describe the columns, and the next one names them."""
    above = set(takewhile(lambda number: rows[number].lstrip(GAP).startswith("#"), rows))
    table = make_table(name, {number: row for number, row in rows.items() if number not in above})
    table.nulls = (*MISSING_VALUES, *_CBIOPORTAL_NULLS)
    return table
