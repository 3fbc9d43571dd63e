"""A study's files, opened: a table for each block, and the sample sheet."""

from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from vbgp_jax.data._dataset import sha256
from vbgp_jax.data._reading._cls import read_cls
from vbgp_jax.data._reading._formats import open_file
from vbgp_jax.data._reading._layout import all_names, candidate_axes
from vbgp_jax.data._reading._long import widen
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import Options, event_readings, resolve
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import quoted, suggestion

_MOST_FIELDS = 200
OptionsByBlock = dict[str | None, Options]  # The sample sheet's are under None.


class StudyFiles(NamedTuple):
    tables: list[Table]
    sheet: Table | None
    checksums: dict[str, str]
    dropped: list[str]
    options: Options
    notes: Notes

    def note_dropped(self, known: list[str]) -> None:
        if not self.dropped:
            return
        titles = (title for table in self.tables for title in [*table.header, *table.captions])
        names = dict.fromkeys([*known, *titles])
        for name in (name for name in self.dropped if name not in names):
            raise ValueError(
                f"{' or '.join(table.name for table in self.tables)} has no column or row "
                f"{quoted(name)} for the `drop` option. {suggestion(name, names)}"
            )
        self.notes.left_out("name", "given in the `drop` option", self.dropped)


def open_inputs(paths: dict[str, Path], options: OptionsByBlock, notes: Notes) -> StudyFiles:
    shared, sheet, sheet_path = options[None], None, options[None].samples
    files = {path: open_file(path, options[block]) for block, path in paths.items()}
    opened, worksheet = list(files.values()), shared.sheet
    if sheet_path is not None and sheet_path.suffix.lower() != ".cls":
        twin = next(
            (f for f in opened if sheet_path.exists() and f.path.samefile(sheet_path)), None
        )
        file = twin or open_file(sheet_path, shared)
        title, option = shared.samples_sheet, "samples_sheet"
        if title is None and file.noun and not any(other.noun for other in opened):
            title, option, worksheet = worksheet, "sheet", None
        title = title or file.with_label(shared.label, [worksheet, *paths] if twin else None)
        sheet = _as_sheet(file.read(title, shared.label or "", notes, option), shared)
        worksheet = None if worksheet in file.used else worksheet
        opened += [] if twin else [file]
    elif shared.samples_sheet is not None:
        raise ValueError("The `samples_sheet` option needs a workbook in the `samples` option.")

    found = {}
    for block, path in paths.items():
        file, title = files[path], options[block].sheet
        if title in (None, shared.sheet):
            is_named = block and block in file.titles
            title = block if is_named else worksheet if file.noun or len(paths) == 1 else None
        found[block] = file.read_values(title, notes.about(block))
    for file in opened:
        file.note_unused(notes)

    tables = _applied(options, found, sheet)
    dropped = shared.drop
    if any("," in item for item in dropped):
        axes = (a for t in [*tables, *filter(None, [sheet])] for a in candidate_axes(t, None, None))
        dropped = resolve(dropped, {*all_names(axes), *(c for t in tables for c in t.captions)})
    if sheet is None and sheet_path is not None:
        sheet = read_cls(sheet_path, tables[0], dropped, shared.encoding)
    if sheet is not None:
        sheet.missing = tables[0].missing
    checksums: dict[str, str] = {}  # by file name, which is numbered if different files share it
    for n, path in enumerate(dict.fromkeys(filter(None, [*files, sheet_path])), 1):
        checksums[f"{path.name} ({n})" if path.name in checksums else path.name] = sha256(path)
    return StudyFiles(tables, sheet, checksums, dropped, shared, notes)


def _as_sheet(table: Table, options: Options) -> Table:
    """A row for each sample: what a format says of its own, or a sheet that lies sideways."""
    label, events = options.label, event_readings(options.outcome.get("event", ""))
    if table.samples_in_rows:
        return table.part(table.cells(sorted(table.margin)).rename(columns=table.title))
    is_row = label and not table.positions(label) and label in (*table.captions, *table.column(0))
    if table.samples_in_rows is None and not is_row:
        return table
    titles = table.column(0)[:_MOST_FIELDS] if table.samples_in_rows is None else []
    columns = [j for j in range(len(table.header)) if j not in (table.margin or {0})]
    return table.sideways([label or "", *filter(None, events), *titles], columns)


def _applied(options: OptionsByBlock, found: dict[str, Table], sheet: Table | None) -> list[Table]:
    """An option that names columns applies to the tables that have them."""
    tables, files = [], [*found.values(), *filter(None, [sheet])]
    for block, table in found.items():
        own = options[block]
        having = [t for t in found.values() if own.long and all(map(t.positions, own.long))]
        if own.long and (table in having or not (having or own.long_is_a_hint)):
            table = widen(table, own.long)
        if own.id and not any(t.positions(own.id) or t.caption(own.id) for t in files):
            # Any of the files may be meant, unless one has a title that is nearly right.
            owners = {title: t.name for t in files for title in [*t.captions, *t.header]}
            meant = [owners[title] for title in get_close_matches(own.id, owners, 1)]
            raise ValueError(
                f"{' or '.join(meant or dict.fromkeys(owners.values()))} has no column "
                f"{quoted(own.id)} for the `id` option. {suggestion(own.id, owners)}"
            )
        if table.header[0] == "ID_REF" and len(table.margin) == len(table.header):
            raise ValueError(
                f"{table.name} holds no values, as is usual for sequencing series. Read the "
                "series' supplementary table, and give this file in the `samples` option."
            )
        if len(ways := {table.samples_in_rows, own.samples_in_rows} - {None}) > 1:
            raise ValueError(
                f"The format of {table.name} has its samples the other way. Leave out the "
                "`orientation` option."
            )
        table.samples_in_rows = next(iter(ways), None)
        table.block, table.id, table.missing = block, own.id, own.missing
        tables.append(table)
    return tables
