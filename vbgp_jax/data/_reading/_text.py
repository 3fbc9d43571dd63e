"""From lines of text to a table: the separator, the quotes, and rows of one width."""

import csv
import re
from collections import Counter
from collections.abc import Iterable

from vbgp_jax.data._reading._cells import GAP, is_number, split
from vbgp_jax.data._reading._table import Rows, TextTable
from vbgp_jax.internal.messages import count, quoted

_CONTENT = re.compile(rf"[^\s`{GAP}]")
_MAX_LINES_IN_CELL = 20


def find_separator(lines: list[str], *, spaces_likely: bool) -> str:
    """Choose the separator that cuts the most lines alike or, in a tie, frees the most numbers."""
    head = first_rows(line for line in lines if line and not line.startswith("#"))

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


def split_lines(lines: list[str], separator: str) -> Rows:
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


def padded(rows: Rows) -> Rows:
    """For a format whose rows may leave out their last cells."""
    gaps = max((row.count(GAP) for row in rows.values()), default=0)
    return {number: row + GAP * (gaps - row.count(GAP)) for number, row in rows.items()}


def make_table(name: str, rows: Rows) -> TextTable:
    """Take the first row as the header, and check that every other row fits under it."""
    if not rows:
        raise ValueError(f"{name} holds no table. Export it again.")
    first, *numbers = rows
    header = split(rows[first])
    typed_width = len(header)
    while len(header) > 1 and not header[-1]:
        header.pop()
    head = [split(row) for row in first_rows(rows[number] for number in numbers)]
    longer = [cells for cells in head if len(cells) == typed_width + 1]
    if 2 * len(longer) > len(head) and any(cells[len(header)] for cells in longer):
        header.insert(0, "")  # R writes no cell above the row names.

    body = {number: rows[number] for number in numbers}
    for number, row in body.items():
        if not (extra := row.count(GAP) + 1 - len(header)):
            continue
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


def first_rows(rows: Iterable[str]) -> list[str]:
    """Enough rows to judge a file by: a hundred, or ten if they are very long."""
    head: list[str] = []
    for row in rows:
        head.append(row)
        if len(head) >= (10 if len(row) > 10_000 else 100):
            break
    return head
