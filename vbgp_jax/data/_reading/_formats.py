"""A file of any format, as one or more tables."""

import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from vbgp_jax.data._reading import _files, _r_data, _typed_formats
from vbgp_jax.data._reading._cells import is_number
from vbgp_jax.data._reading._margins import find_table
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._numbers import Notation
from vbgp_jax.data._reading._omics_formats import find_format
from vbgp_jax.data._reading._options import Options
from vbgp_jax.data._reading._table import Table
from vbgp_jax.data._reading._text import find_separator, padded, split_lines
from vbgp_jax.data._reading._workbooks import Workbook
from vbgp_jax.internal.messages import listing, quoted, suggestion

_HEAD_LINES = 1000
_FEW = 5  # numbers, such as a page of explanation has
_QIIME_METADATA = re.compile(r'"?(#q2:|(#?sample[ _-]?(id|name)|id)"?\t)', re.IGNORECASE)


@dataclass
class File:
    """A workbook's sheets, an R file's objects and a zip's files are its parts, with `titles`.

    `open` is given a part's title, its name for messages, and a sample sheet's label.
    """

    path: Path
    options: Options
    open: Callable[[str, str, str | None], Table]
    noun: str = ""
    titles: Collection[str] = ("",)
    hidden: Collection[str] = ()
    used: dict[str, bool] = field(default_factory=dict)  # whether as the sample sheet
    opened: dict[tuple[str, str | None], Table] = field(default_factory=dict)

    @property
    def visible(self) -> list[str]:
        return [title for title in self.titles if title not in self.hidden] or list(self.titles)

    def read(self, title: str, label: str | None, notes: Notes, option: str = "sheet") -> Table:
        name = self.path.name
        if title not in self.titles:
            problem = f"{name} has no {self.noun or 'sheet'} {quoted(title)}"
            remedy = suggestion(title, self.titles) if self.noun else "It is not a workbook."
            remedy = "A file goes in the `samples` option." if os.path.isfile(title) else remedy
            raise ValueError(f"{problem} for the `{option}` option. {remedy}")
        table, self.used[title] = self._table(title, label), label is not None
        notes.extend(table.notes)
        table.notes = notes
        if self.options.decimal:
            table.notation = Notation(self.options.decimal, is_certain=True)
        return table

    def read_values(self, title: str | None, notes: Notes) -> Table:
        """That part, or else the only one. A workbook's first that holds numbers will do."""
        name = self.path.name
        titles = [title for title in self.visible if not (self.noun and self.used.get(title))]
        if title is None and not titles:
            raise ValueError(
                f"{name} is given as both the table and the sample sheet. If the table has the "
                "labels, leave out the `samples` option."
            )
        if title is None and len(titles) > 1 and self.noun != "sheet":
            raise ValueError(
                f"{name} holds several tables: {listing(titles)}. Choose with the `sheet` option."
            )
        title = title or next(self._fitting(titles if titles[1:] else [], None), titles[0])
        if self.used.get(title) is False:
            raise ValueError(
                f"Two blocks would be the same table of {name}. Give each its own file, or name "
                "each block as its sheet is named."
            )
        return self.read(title, None, notes)

    def with_label(self, label: str | None, tables: list[str | None] | None) -> str:
        """The first part with the label. If the file has `tables` too, it must be the only one."""
        titles = self.visible
        if len(titles) == 1 or tables is None:
            return next(self._fitting(titles if titles[1:] else [], label or ""), titles[0])
        labelled = list(self._fitting(titles, label or ""))
        found = [title for title in labelled if title not in tables] or labelled
        if len(found) == 1 or (tables[0] and found[:1] == titles[:1]):
            return found[0]
        raise ValueError(
            f"It is not clear which {self.noun} of {self.path.name} is the sample sheet. Check the "
            f"label, or choose from {listing(found or titles)} with the `samples_sheet` option."
        )

    def _fitting(self, titles: list[str], label: str | None) -> Iterator[str]:
        """The parts that have a sample sheet's label or, with None for that, some numbers."""
        for title in titles:
            with suppress(ValueError):
                table = self._table(title, label)
                rows = map(table.row, range(min(table.n_rows, 100)))
                has_numbers = sum(is_number(cell) for cells in rows for cell in cells) > _FEW
                if has_numbers if label is None else not label or table.positions(label):
                    yield title

    def _table(self, title: str, label: str | None) -> Table:
        if (title, label) not in self.opened:
            part = f" ({self.noun} {quoted(title)})" * (len(self.titles) > 1)
            self.opened[title, label] = self.open(title, self.path.name + part, label)
        return self.opened[title, label]

    def note_unused(self, notes: Notes) -> None:
        others = [t + " (hidden)" * (t in self.hidden) for t in self.titles if t not in self.used]
        first = next(iter(self.titles))
        warning = UserWarning if first in self.hidden and first not in self.used else None
        notes.left_out(f"other {self.noun}", f"of {self.path.name}", others, warning)


def open_file(path: Path, options: Options) -> File:
    start, suffix, file = _files.signature(path), path.suffix.lower(), partial(File, path, options)
    is_workbook = start.startswith(b"\xd0\xcf\x11\xe0")  # xls
    if not is_workbook and (start.startswith(b"PK\x03\x04") or suffix == ".xlsx"):
        with _files.blaming(path.name, "an xlsx or zip"), zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        if not (is_workbook := "[Content_Types].xml" in members or "mimetype" in members):
            # macOS adds a hidden twin of each file.
            titles = [m for m in members if m[-1] != "/" and PurePosixPath(m).name[0] != "."]
            if not titles:
                raise ValueError(f"{path.name} holds no table. Export it again.")
            return file(partial(_read_text, path, options), "file", titles)
    if is_workbook:
        return file((book := Workbook(path)).read, "sheet", book.titles, book.hidden)
    if start.startswith(b"PAR1") or suffix == ".parquet":
        return file(lambda *_: _typed_formats.read_parquet(path))
    if start.startswith(b"\x89HDF") or suffix == ".h5ad":
        return file(lambda *_: _typed_formats.read_h5ad(path))
    if suffix == ".cls":
        raise ValueError(f"{path.name} holds only labels. Give it in the `samples` option.")
    if _files.unpacked_signature(path).startswith(_r_data.SIGNATURES):
        found = _r_data.read_matrices(path.name, _files.read_bytes(path))
        return file(lambda title, name, _: _r_data.as_table(name, *found[title]), "object", found)
    return file(partial(_read_text, path, options))


def _read_text(path: Path, options: Options, member: str, name: str, label: str | None) -> Table:
    lines = _files.read_lines(path, member, options.encoding, notes := Notes())
    head, separator, is_sheet = lines[:_HEAD_LINES], options.sep, label is not None
    if read_format := find_format(head):
        separator = "\t"
    # A sample sheet often comes from another program than the table.
    elif separator is None or (is_sheet and not all(separator in line for line in head[:2])):
        is_csv = (member or path.name).lower().endswith(".csv")
        separator = find_separator(head, spaces_likely=not is_csv)
    elif not any(separator in line for line in head):
        raise ValueError(f"{name} has no {quoted(separator)}. Check the `sep` option.")
    may_be_short = is_sheet and any(map(_QIIME_METADATA.match, head))
    del head  # In a wide table it is the whole file.
    rows = padded(split_lines(lines, separator)) if may_be_short else split_lines(lines, separator)
    table = read_format(name, rows) if read_format else find_table(name, rows, label)
    table.notation = Notation("," if separator == ";" else ".")
    table.notes.extend(notes)
    return table
