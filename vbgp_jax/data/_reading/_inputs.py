"""A study's files, opened: a table for each block, and the sample sheet."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vbgp_jax.data._dataset import sha256
from vbgp_jax.data._reading import _files, _layout, _samples
from vbgp_jax.data._reading._cls import read_cls
from vbgp_jax.data._reading._formats import File, open_file
from vbgp_jax.data._reading._long import widen
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._options import FilePath, Options, resolve
from vbgp_jax.data._reading._table import Table
from vbgp_jax.internal.messages import listing, quoted, suggestion

Tables = FilePath | Mapping[str, FilePath]


class BlockTable(NamedTuple):
    """A table, with the options as they apply to it. A lone table's `name` is ""."""

    name: str
    table: Table
    options: Options
    notes: Notes

    def column_name(self, feature: str) -> str:
        return f"{self.name}:{feature}" if self.name else feature


class StudyFiles(NamedTuple):
    blocks: list[BlockTable]
    sheet: Table | None
    checksums: dict[str, str]
    dropped: list[str]


def table_paths(tables: Tables) -> dict[str, Path]:
    if not isinstance(tables, Mapping):
        return {"": Path(tables).expanduser()}
    if not tables or not all(isinstance(n, str) and n and ":" not in n for n in tables):
        raise ValueError(
            f"Name each block with text that has no colon, not {listing(tables) or 'nothing'}."
        )
    return {name: Path(path).expanduser() for name, path in tables.items()}


def open_inputs(
    paths: dict[str, Path],
    samples: FilePath | None,
    label: str | None,
    shared: Options,
    options: Mapping[str, Options],
    notes: Notes,
) -> StudyFiles:
    """Open every file. The `options` are by block, and `label` helps to find the sample sheet."""
    owners = {path: name for name, path in paths.items()}
    files = {path: open_file(path, options[name]) for path, name in owners.items()}
    sheet_path = None if samples is None else Path(samples).expanduser()
    sheet, taken, worksheet = None, {}, shared.sheet
    if sheet_path is not None and sheet_path.suffix.lower() != ".cls":
        _files.check_file(sheet_path)
        twin = next((file for path, file in files.items() if path.samefile(sheet_path)), None)
        file = twin or open_file(sheet_path, shared, is_sheet=True)
        title = shared.samples_sheet
        if title is None and file.noun and not any(other.noun for other in files.values()):
            title, worksheet = worksheet, None
        if title is None:
            title = _find_sheet(file, label, [worksheet, *paths] if twin else None)
        sheet = _as_sheet(file.read(title, label, notes), label)
        if twin is None:
            _note_other_parts(file, {title}, notes)
        elif twin.noun:
            taken[twin.path], worksheet = title, None if worksheet == title else worksheet
    elif shared.samples_sheet is not None:
        raise ValueError("The `samples_sheet` option needs a workbook in the `samples` option.")

    tables, used = {}, {path: {taken.get(path)} for path in files}
    for name, path in paths.items():
        file = files[path]
        if options[name].sheet not in (None, shared.sheet):
            title = options[name].sheet or ""
        elif name and name in file.titles:
            title = name
        elif worksheet is not None and (file.noun or len(paths) == 1):
            title = worksheet
        else:
            title = file.default(taken.get(path))
        if title in used[path]:
            raise ValueError(
                f"Two blocks would be the same table of {path.name}. Give each its own file, or "
                "name each block as its sheet is named."
            )
        used[path].add(title)
        tables[name] = file.read(title, None, notes.about(name))
    for path, file in files.items():
        _note_other_parts(file, used[path], notes)

    blocks = _make_blocks(tables, sheet, options, notes)
    dropped = _resolve_dropped(shared.drop, [block.table for block in blocks], sheet)
    if sheet is None and sheet_path is not None:
        sheet = _read_cls(sheet_path, blocks[0], dropped)
    read = [*files, *([] if sheet_path is None else [sheet_path])]
    return StudyFiles(blocks, sheet, _checksums(read), dropped)


def _find_sheet(file: File, label: str | None, tables: list[str | None] | None) -> str:
    """The first part with the label. If the file holds `tables` too, it must be the only one."""

    def has_label(title: str) -> bool:
        with suppress(ValueError):
            return label is None or bool(file.read(title, label, Notes()).positions(label))
        return False

    titles = file.visible
    if len(titles) == 1 or tables is None:
        return next(filter(has_label, titles if len(titles) > 1 else []), titles[0])
    found = [title for title in titles if title not in tables and has_label(title)]
    found = found or [title for title in titles if title in tables and has_label(title)]
    if len(found) == 1 or (tables[0] and found[:1] == titles[:1]):
        return found[0]
    raise ValueError(
        f"It is not clear which {file.noun} of {file.path.name} is the sample sheet. Check the "
        f"`label` option, or choose from {listing(found or titles)} with the `samples_sheet` "
        "option (--samples-sheet)."
    )


def _note_other_parts(file: File, used: Collection[str | None], notes: Notes) -> None:
    others = [t + " (hidden)" * (t in file.hidden) for t in file.titles if t not in used]
    first = next(iter(file.titles))
    warning = UserWarning if first in file.hidden and first not in used else None
    notes.left_out(f"other {file.noun}", f"of {file.path.name}", others, warning)


def _as_sheet(table: Table, label: str | None) -> Table:
    """A row for each sample: what a format says of its own, or a sheet that lies sideways."""
    if table.samples is not None:
        return table.samples
    if label and not table.positions(label) and label in (*table.captions, *table.column(0)):
        return _layout.rows_as_sheet(table, set(table.column(0)))
    return table


def _make_blocks(
    tables: dict[str, Table], sheet: Table | None, options: Mapping[str, Options], notes: Notes
) -> list[BlockTable]:
    """An option that names columns applies to the tables that have them."""

    def having(names: list[str]) -> list[str]:
        return [block for block, table in tables.items() if all(map(table.positions, names))]

    blocks = []
    for name, table in tables.items():
        own = options[name]
        if own.long and (name in having(own.long) or not (having(own.long) or own.long_is_a_hint)):
            table = widen(table, own.long, notes.about(name))
        else:
            own = replace(own, long=[])
        if own.id and not (sheet and sheet.positions(own.id)) and name not in having([own.id]):
            own = replace(own, id=None) if having([own.id]) else own
        if table.samples is not None and table.header == ["ID_REF"]:
            raise ValueError(
                f"{table.name} holds no values, as is usual for sequencing series. Read the "
                "series' supplementary table, and give this file in the `samples` option."
            )
        if table.samples is not None and own.samples_in_rows not in (None, table.samples_in_rows):
            raise ValueError(
                f"The format of {table.name} has its samples the other way. Leave out the "
                "`orientation` option."
            )
        blocks.append(BlockTable(name, table, own, notes.about(name)))
    return blocks


def _resolve_dropped(items: list[str], tables: list[Table], sheet: Table | None) -> list[str]:
    if not any("," in item for item in items):
        return items
    every = [*tables, *filter(None, [sheet])]
    axes = (axis for table in every for axis in _layout.candidate_axes(table, None, None))
    titles = (title for table in tables if table.samples for title in table.samples.header)
    return resolve(items, {*_layout.all_names(axes), *titles})


def note_dropped(inputs: StudyFiles, known: list[str], notes: Notes) -> None:
    names = dict.fromkeys([*known, *(n for block in inputs.blocks for n in block.table.header)])
    for name in inputs.dropped:
        if name not in names:
            files = " or ".join(block.table.name for block in inputs.blocks)
            raise ValueError(
                f"{files} has no column or row {quoted(name)} for the `drop` option. "
                + suggestion(name, names)
            )
    notes.left_out("name", "given in the `drop` option", inputs.dropped)


def _read_cls(path: Path, block: BlockTable, dropped: list[str]) -> Table:
    _files.check_file(path)
    table, notes = block.table, block.notes
    text = _files.decode(path.name, _files.read_bytes(path), block.options.encoding, notes)
    if table.samples is not None:
        ids = table.samples.column(0)
    else:
        ids = list(_samples.guess_columns(table, (), 0, Notes()).values())
        if text.split()[:1] != [str(len(ids))]:
            ids = [name for name in ids if name not in dropped]
        notes.warn(
            f"{path.name} has no IDs, so its labels went to the columns of numbers of "
            f"{table.name}, in order: {listing(ids, 3)}. A sample sheet with IDs is safer."
        )
    return read_cls(path.name, _files.split_into_lines(text), table.name, ids, notes)


def _checksums(paths: list[Path]) -> dict[str, str]:
    """By file name, which is numbered if different files share it."""
    checksums: dict[str, str] = {}
    for number, path in enumerate(dict.fromkeys(paths), 1):
        key = f"{path.name} ({number})" if path.name in checksums else path.name
        checksums[key] = sha256(path)
    return checksums
