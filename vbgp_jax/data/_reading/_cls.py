"""CLS files, which label samples by position."""

from pathlib import Path

import pandas as pd

from vbgp_jax.data._reading import _files
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._samples import labelled_columns
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import count, listing


def read_cls(path: Path, table: Table, dropped: list[str], encoding: str | None) -> Table:
    """Make a sample sheet for the samples of a table, in their order."""
    name, notes = path.name, table.notes
    lines = [line.split() for line in _files.read_lines(path, "", encoding, notes) if line.strip()]
    if len(lines) < 3 or not lines[0][0].isdecimal() or not lines[1][0].startswith("#"):
        raise ValueError(
            f"{name} is not a CLS file of classes. That has three rows: the numbers of "
            "samples and classes, # and the class names, and a class for each sample."
        )
    columns = [j for j in range(len(table.header)) if j not in table.margin]
    ids = table.column(0) if table.samples_in_rows else [table.header[j] for j in columns]
    if not table.margin and not table.samples_in_rows:
        ids = [table.header[j] for j in labelled_columns(table, [""] * len(table.header))]
        ids = ids if len(ids) == int(lines[0][0]) else [id for id in ids if id not in dropped]
        notes.warn(
            f"{name} has no IDs, so its labels went to the columns of numbers of {table.name}, "
            f"in order: {listing(ids, 3)}. A sample sheet with IDs is safer."
        )
    names = " ".join(lines[1]).removeprefix("#").split()
    codes = [code for line in lines[2:] for code in line]
    if not len(codes) == int(lines[0][0]) == len(ids):
        raise ValueError(
            f"{name} states {lines[0][0]} samples and has {count(len(codes), 'label')}, while "
            f"{table.name} has {len(ids)}. Make the three agree, or give a sample sheet with IDs."
        )
    classes = _meaning(name, names, list(dict.fromkeys(codes)), notes)
    sheet = table.part(pd.DataFrame({"id": ids, "class": [classes[code] for code in codes]}))
    sheet.name, sheet.label = name, "class"
    return sheet


def _meaning(name: str, names: list[str], used: list[str], notes: Notes) -> dict[str, str]:
    """GenePattern numbers the classes as they are named, and GSEA as they first appear."""
    numbered = [[str(k + start) for k in range(len(names))] for start in (0, 1)]
    spelt = [next((code for code in used if code.lower() == n.lower()), n) for n in names]
    scheme = next(scheme for scheme in [names, spelt, *numbered, used] if set(used) <= set(scheme))
    if len(scheme) != len(names):
        raise ValueError(
            f"{name} names the classes {listing(names)}, but its labels are {listing(used)}. "
            "Give each class one name, without spaces."
        )
    classes = dict(zip(scheme, names, strict=True))
    by_appearance = dict(zip(used, names, strict=False))
    meaning = _in_words(classes)
    said = f"{name} labels the samples by position{meaning and ': '}{meaning}."
    is_odd = any(c[0].isalpha() and c[0].lower() != classes[c][0].lower() for c in used)
    is_odd |= scheme is used and any(code in names and classes[code] != code for code in used)
    doubt = "The labels differ from the names in its header, so were paired as they first appear."
    if is_swapped := any(classes[code] != by_appearance[code] for code in used):
        doubt = f"GSEA names classes as they first appear, so {_in_words(by_appearance)}."
    if is_odd or is_swapped:
        notes.warn(f"{said} {doubt} Check which is meant, or give a sample sheet with IDs.")
    else:
        notes.add(said)
    return classes


def _in_words(classes: dict[str, str]) -> str:
    return ", ".join(f"{code} is {name}" for code, name in classes.items() if code != name)
