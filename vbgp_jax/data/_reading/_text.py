"""From lines of text to a table: the separator, the header, and what surrounds them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable

from vbgp_jax.data._reading._cells import GAP, MISSING_VALUES, TOTAL, is_number, split
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.data._reading._table import TextTable
from vbgp_jax.internal.messages import count, listing, quoted

_CONTENT = re.compile(rf"[^\s{GAP}]")
_NO_NUMBER = {*MISSING_VALUES, "Inf", "-Inf", "inf", "-inf"}  # These mark a row of data too.
_DIRECTIVES = ("#!{", "#q2:")  # of Perseus and QIIME 2
_MAX_LINES_IN_CELL = 20


def find_separator(lines: list[str], *, spaces_likely: bool) -> str:
    """Choose the separator that cuts the most lines alike or, in a tie, frees the most numbers."""
    head = _head(line for line in lines if line and not line.startswith("#"))

    def agreement(separator: str) -> int:
        widths = Counter(row.count(GAP) for row in split_lines(head.copy(), separator).values())
        return max((n for gaps, n in widths.items() if gaps), default=0)

    def numbers(separator: str) -> int:
        return sum(is_number(cell) for line in head for cell in line[:200].split(separator))

    best = max("\t;,", key=lambda separator: (agreement(separator), numbers(separator)))
    # Spaces occur inside names too, so R's default separator is the last resort.
    if spaces_likely or any('" ' in line for line in head):
        return " " if agreement(" ") > 2 * agreement(best) else best
    return best


def split_lines(lines: list[str], separator: str) -> dict[int, str]:
    """Resolve quotes, and return the rows that are not empty by their line number.

    `lines` is emptied as it goes, so that a large file is not held twice.
    """
    rows, done = {}, 0
    while done < len(lines):
        if '"' in lines[done]:
            row, used = _unquote(lines[done : done + _MAX_LINES_IN_CELL], separator)
        else:
            row, used = lines[done].replace(separator, GAP), 1
        if _CONTENT.search(row):
            rows[done + 1] = row
        lines[done] = ""
        done += used
    return rows


def _unquote(lines: list[str], separator: str) -> tuple[str, int]:
    """The row that starts on the first of these lines, and the number of lines it takes."""
    line = lines[0]
    # The csv module is slow, so it is spared the numbers that follow the last quote.
    end = line.find(separator, line.rfind('"'))
    head, tail = (line, "") if end < 0 else (line[:end], line[end:])
    closed = head.count('"') % 2 == 0
    reader = csv.reader(
        [head] if closed else (f"{line}\n" for line in lines),
        delimiter=separator,
        skipinitialspace=separator != " ",
        strict=not closed,
    )
    try:
        cells = next(reader)
    except csv.Error:
        return line.replace(separator, GAP), 1
    # Two stray quotes must not swallow the rows between them.
    if reader.line_num > 1 and line.count(separator) == lines[1].count(separator) >= len(cells) - 1:
        return line.replace(separator, GAP), 1
    return GAP.join(cells) + (tail.replace(separator, GAP) if closed else ""), reader.line_num


def find_table(
    name: str, rows: dict[int, str], notes: Notes, *, label: str | None, ragged: bool = True
) -> TextTable:
    """Find the table among titles, comments and totals. A row holding `label` is its header.

    A workbook's rows are not `ragged`: they cannot have been cut in the wrong places.
    """
    plain = _head(row for row in rows.values() if not row.startswith("#"))
    if not plain:
        raise ValueError(f"{name} holds no table. Export it again.")
    gaps = Counter(row.count(GAP) for row in reversed(plain)).most_common(1)[0][0]
    # A full row that starts with # is a header or a name, not a comment.
    comments = {
        number
        for number, row in rows.items()
        if row.startswith("#")
        and (row.count(GAP) != gaps or GAP not in row.rstrip(GAP) or row.startswith(_DIRECTIVES))
    }
    numbers = [number for number in rows if number not in comments]
    head = [split(row) for row in _head(rows[number] for number in numbers)]
    start = _find_header(head, label)
    numbers = numbers[start:]
    last = _first_cell(rows[numbers[-1]])
    # If other rows start with the same word, it is a class.
    others = (_first_cell(rows[number]) for number in numbers[1:-1])
    if TOTAL.fullmatch(last) and len(numbers) > 2 and last not in others:
        numbers.pop()
    kept = {number: rows[number] for number in numbers}
    table = make_table(name, kept) if ragged else TextTable(name, split(kept.pop(numbers[0])), kept)
    width = len(table.header)
    captions = [cells for cells in head[:start] if len(cells) >= width and any(cells[1:])]
    table.captions = {cells[0]: cells[:width] for cells in captions}
    around = [split(row) for n, row in rows.items() if n not in kept and n != numbers[0]]
    for of_numbers, what in (False, "titles, captions or comments"), (True, "captions or totals"):
        some = [c for c in around if (2 * sum(map(is_number, c)) > max(gaps, 1)) == of_numbers]
        if shown := [" ".join(cells).strip()[:60] for cells in some]:
            say = notes.warn if of_numbers else notes.add
            say(f"Took {count(len(shown), 'row')} of {name} for {what}: {listing(shown)}.")
    return table


def _first_cell(row: str) -> str:
    return row.lstrip(f"{GAP} ").partition(GAP)[0].strip()


def _find_header(head: list[list[str]], label: str | None) -> int:
    filled = [[cell for cell in cells if cell] for cells in head]
    is_varied = [2 * len(set(cells)) > len(cells) + 2 or len(cells) < 5 for cells in filled]
    named = [i for i, cells in enumerate(filled) if (label or "").lower() in map(str.lower, cells)]
    if named := [i for i in named if is_varied[i]]:
        return next((i for i in named if len(filled[i]) > 1), named[0])
    # The header is the most varied of the rows that are nearly full and come before the numbers.
    nearly_full = 0.8 * max(map(len, filled)) - 1
    first = next(i for i, cells in enumerate(filled) if len(cells) >= nearly_full)
    is_data = [any(is_number(c) or c in _NO_NUMBER for c in cells) for cells in filled]
    has_numbers = any(is_number(cell) for cells in filled[first + 1 :] for cell in cells)
    end = is_data.index(True, first + 1) if has_numbers else first + 1
    best = max(range(first, end), key=lambda i: (len(set(filled[i])), head[i][0][:1] != "#"))
    # Rows of classes and ages may come before the IDs.
    later = (i for i in range(end, len(head)) if len(set(filled[i])) >= nearly_full)
    return best if is_varied[best] else next((i for i in later if not is_data[i]), best)


def make_table(name: str, rows: dict[int, str]) -> TextTable:
    """Take the first row as the header, and check that every other row fits under it."""
    if not rows:
        raise ValueError(f"{name} holds no table. Export it again.")
    first, *numbers = rows
    header = split(rows[first])
    typed_width = len(header)
    while len(header) > 1 and not header[-1]:
        header.pop()
    head = [split(row) for row in _head(rows[number] for number in numbers)]
    longer = [cells for cells in head if len(cells) == typed_width + 1]
    if 2 * len(longer) > len(head) and any(cells[len(header)] for cells in longer):
        header.insert(0, "")  # R writes no cell above the row names.

    body = {}
    for number in numbers:
        row = rows[number]
        extra = row.count(GAP) + 1 - len(header)
        if extra < 0:
            raise ValueError(
                f"{name}, row {number} has {count(len(header) + extra, 'cell')}, but the header "
                f"(row {first}) has {len(header):,}. Complete or remove the row, or, if the file "
                "was cut short, copy it again."
            )
        body[number], *beyond = row.rsplit(GAP, extra)
        if stray := next(filter(str.strip, beyond), None):
            raise ValueError(
                f"{name}, row {number} has {quoted(stray)} beyond the last column that the header "
                f"(row {first}) names. Name every column, and quote cells that hold the separator."
            )
    return TextTable(name, header, body)


def _head(rows: Iterable[str]) -> list[str]:
    """Enough rows to judge a file by: a hundred, or ten if they are very long."""
    head: list[str] = []
    for row in rows:
        head.append(row)
        if len(head) >= (10 if len(row) > 10_000 else 100):
            break
    return head
