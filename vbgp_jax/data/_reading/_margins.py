"""Finding a table among its titles and totals, and the margins around its block of numbers.

The rows above the block become the header and the captions. If they leave a corner blank, the
columns under it are the other margin:

                      Class  ill  well
                      Batch  1    2
    Name     Mass     Type   S01  S02
    alanine  89.05    acid   7.1  6.8
"""

import re
from collections import Counter
from itertools import takewhile

from vbgp_jax.data._reading._cells import GAP, is_number, is_text, mostly_distinct, split
from vbgp_jax.data._reading._table import Rows, Table, TextTable
from vbgp_jax.data._reading._text import first_rows, make_table
from vbgp_jax.data._reading._vocabulary import ID_TITLE, SUBJECT_TITLE, TOTAL
from vbgp_jax.internal.messages import count, listing

Cells = list[str]
Captions = dict[str, Cells]

# Rows by which QIIME 2, cBioPortal and Perseus describe the columns.
_DIRECTIVE = re.compile(
    rf"#q2:\w+|#(?=(?P<portal>((STRING|NUMBER|BOOLEAN){GAP}*){{2,}})$)|#!\{{(?P<perseus>[^}}]*)\}}"
)
_TYPED = re.compile("[CMNT]: ")  # as Perseus may begin the title of a column of annotation
_HEAD_ROWS = 100
_HEAD_COLUMNS = 300


def find_table(name: str, rows: Rows, label: str | None, *, ragged: bool = True) -> Table:
    """A sample sheet has a `label`, which may be "". A row that holds it is the header.

    A workbook's rows are not `ragged`: they cannot have been cut in the wrong places.
    """
    plain = first_rows(row for row in rows.values() if not row.startswith("#"))
    if not plain:
        raise ValueError(f"{name} holds no table. Export it again.")
    gaps = Counter(row.count(GAP) for row in reversed(plain)).most_common(1)[0][0]
    marked = {number: row for number, row in rows.items() if row.startswith("#")}
    found = {n: match for n, row in marked.items() if (match := _DIRECTIVE.match(row))}
    directives = [(match, split(rows.pop(n)[match.end() :])) for n, match in found.items()]
    if any(match["portal"] for match in found.values()):  # Its other rows with # are no header.
        rows = {number: row for number, row in rows.items() if number not in marked}
    # A full row that starts with # is a header or a name, not a comment.
    comments = {n for n, r in marked.items() if r.count(GAP) != gaps or GAP not in r.rstrip(GAP)}
    numbers = [number for number in rows if number not in comments]
    # A last row of totals is left out, unless other rows start with the same word, as a class does.
    firsts = (rows[n].lstrip(f"{GAP} ").partition(GAP)[0].strip() for n in numbers[:0:-1])
    if len(numbers) > 2 and TOTAL.fullmatch(last := next(firsts)) and last not in firsts:
        numbers.pop()

    cut = (rows[n].split(GAP, _HEAD_COLUMNS)[:_HEAD_COLUMNS] for n in numbers[:_HEAD_ROWS])
    head = [list(map(str.strip, cells)) for cells in cut]
    top, titles, width = _find_corner(head) if label is None else (range(0), None, 0)
    if top:
        beside = {i: split(rows.pop(numbers[i])) for i in top}
        header, captions = _read_corner(beside, titles, width)
        start, rows[numbers[top[-1]]] = top[-1], GAP.join(header)
    else:
        start = _find_header(head, label)
        above, below = (split(rows[n]) for n in numbers[:start]), split(rows[numbers[-1]])
        captions = dict(_caption(c, below) for c in above if len(c) > gaps and any(c[1:]))
    kept = {number: rows.pop(number) for number in numbers[start:]}
    table = make_table(name, kept) if ragged else TextTable(name, split(kept.pop(min(kept))), kept)
    if top:
        table.notes.add(f"The columns of {name} are described by the rows {listing(captions, 20)}.")
    table.margin = {j for j, title in enumerate(head[start]) if j < width or _TYPED.match(title)}
    for match, cells in directives:
        _obey(match, _fitted(cells, len(table.header)), table, captions)
    table.captions = {title: _fitted(cells, len(table.header)) for title, cells in captions.items()}
    around = list(map(split, rows.values()))
    for of_numbers, what in (False, "titles, captions or comments"), (True, "captions or totals"):
        some = [c for c in around if (2 * sum(map(is_number, c)) > max(gaps, 1)) == of_numbers]
        if shown := [" ".join(cells).strip()[:60] for cells in some]:
            say = table.notes.warn if of_numbers else table.notes.add
            say(f"Took {count(len(shown), 'row')} of {name} for {what}: {listing(shown)}.")
    return table


def _fitted(cells: Cells, width: int) -> Cells:
    return cells[:width] + [""] * (width - len(cells))


def _caption(cells: Cells, below: Cells) -> tuple[str, Cells]:
    """Its title is its first cell, or else a word of its own over names that follow the values."""
    words = [j for j, pair in enumerate(zip(cells, below, strict=False)) if all(map(is_text, pair))]
    j = words[-1] if words and is_number(below[0]) and cells.count(cells[words[-1]]) == 1 else 0
    return cells[j], [*cells[:j], "", *cells[j + 1 :]]


def _obey(directive: re.Match[str], cells: Cells, table: Table, captions: Captions) -> None:
    kind, _, title = (directive["perseus"] or "").partition(":")
    if directive[0] == "#q2:types":
        table.categories |= {table.header[j] for j, c in enumerate(cells) if c[:3].lower() == "cat"}
    elif directive["portal"]:
        table.declare_text(j for j, cell in enumerate(cells) if cell != "NUMBER")
    elif kind == "Type":
        table.margin |= {j for j, cell in enumerate(cells) if cell != "E"}
    elif title:
        captions[title] = cells
        table.categories |= {title} if kind == "C" else set()


def _find_header(head: list[Cells], label: str | None) -> int:
    filled = [[cell for cell in cells if cell] for cells in head]
    is_varied = [2 * len(set(cells)) > len(cells) + 2 or len(cells) < 5 for cells in filled]
    named = [i for i, cells in enumerate(filled) if (label or "").lower() in map(str.lower, cells)]
    # In a sheet that lies sideways, a row of times is as varied as the header above it.
    is_values = [2 * sum(map(is_number, cells)) > len(cells) for cells in filled]
    named = [i for i in named if not (i and is_values[i] and len(filled[i - 1]) > 2)]
    if named := [i for i in named if is_varied[i]]:
        return next((i for i in named if len(filled[i]) > 1), named[0])
    # The header is the most varied of the rows that are nearly full and come before the numbers.
    nearly_full = 0.8 * max(map(len, filled)) - 1
    first = next(i for i, cells in enumerate(filled) if len(cells) >= nearly_full)
    is_data = [any(map(_is_value, cells)) for cells in filled]
    has_numbers = any(is_number(cell) for cells in filled[first + 1 :] for cell in cells)
    end = is_data.index(True, first + 1) if has_numbers else first + 1
    best = max(range(first, end), key=lambda i: (len(set(filled[i])), head[i][0][:1] != "#"))
    # Rows of classes and ages may come before the IDs.
    later = [i for i in range(end, len(head)) if len(set(filled[i])) >= nearly_full]
    ids = [i for i in later if label is None and ID_TITLE.fullmatch(head[i][0])]
    if not is_varied[best]:
        ids += [i for i in later if not is_data[i] or SUBJECT_TITLE.fullmatch(head[i][0])]
    return best if ID_TITLE.fullmatch(head[best][0]) else [*ids, best][0]


def _is_value(cell: str) -> bool:
    return bool(cell) and (not is_text(cell) or cell.lstrip("-") in ("Inf", "inf"))


def _are_values(cells: Cells) -> bool:
    return 2 * sum(map(_is_value, cells)) > sum(map(bool, cells))


def _start(cells: Cells) -> int:
    """Where the values begin in a row that has only a title and blanks before them, or else 0."""
    filled = [j for j, cell in enumerate(cells) if cell]
    start = 0 if len(filled) < 2 else filled[0] + 1 if filled[0] else filled[1]
    return start if start > 1 and 2 * (len(filled) - 1) >= len(cells) - start else 0


def _find_corner(head: list[Cells]) -> tuple[range, int | None, int]:
    """The rows beside a blank corner, the one with the side's titles, and the side's width."""
    left, no_corner = min(len([*takewhile("".__eq__, c)]) for c in head), (range(0), None, 0)
    head = [_fitted(cells, max(map(len, head)))[left:] for cells in head]
    starts, sizes = list(map(_start, head)), [sum(map(bool, cells)) for cells in head]
    first = next(i for i, size in enumerate(sizes) if starts[i] or size >= 0.8 * max(sizes) - 1)
    widths = sorted(takewhile(bool, starts[first + (not starts[first]) :]), reverse=True)
    width = max(widths, key=widths.count, default=0)
    sides, blocks = [cells[:width] for cells in head], [cells[width:] for cells in head]
    is_bare = [sum(map(bool, side)) <= max(1, width // 3) for side in sides]
    # The side's titles come before the rows that are bare there, or after them, or nowhere.
    come_first = not is_bare[first]
    rows = range(first + come_first, len(head))
    bare = [*takewhile(lambda i: is_bare[i] and not (come_first and sides[i][0]), rows)]
    if not bare or (end := bare[-1] + 1) >= len(head) - 1:
        return no_corner
    words = [blocks[i] for i in bare if any(blocks[i]) and not _are_values(blocks[i])]
    # Titles have no numbers beside them, unless they also head numbers or no row above has IDs.
    pairs = zip(sides[end], sides[end + 1], strict=True)
    has_titles = any(is_text(title) and is_number(cell) for title, cell in pairs)
    has_titles |= not _are_values(blocks[end]) or not any(map(mostly_distinct, words))
    come_last = has_titles and not come_first and not any(map(_is_value, sides[end]))
    ends_in_words = len(bare) > 1 and blocks[end - 1] in words
    is_whole = come_last or ends_in_words or (come_first and words)
    # What is taken for the rows' titles may instead belong to a first column of values.
    is_unlike = any(_are_values(blocks[i]) or not mostly_distinct(blocks[i]) for i in bare)
    is_unlike &= len(bare) > 1 or not sides[bare[0]][0]
    is_column = _are_values([side[-1] for side in sides[end + 1 :]]) and not is_unlike
    if not is_whole or is_column or any(sides[i][-1] in set(blocks[i]) - {""} for i in bare):
        return no_corner
    titles = first if come_first else end if come_last else None
    return range(first, end + come_last), titles, left + width


def _read_corner(top: dict[int, Cells], titles: int | None, width: int) -> tuple[Cells, Captions]:
    """The header has the side's titles, and then whichever row tells the columns apart best."""
    names = {i: next(filter(None, top[i][:width][::-1]), f"row {i + 1}") for i in top}
    blocks = {i: cells[width:] for i, cells in top.items() if any(cells[width:])}
    side = _fitted([] if titles is None else top[titles], width)
    sizes = {i: len(set(cells) - {""}) for i, cells in blocks.items()}
    ids = max(blocks, key=lambda i: (sizes[i], not _are_values(blocks[i]), i == titles))
    return side + blocks[ids], {names[i]: [""] * width + cells for i, cells in blocks.items()}
