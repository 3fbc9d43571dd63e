"""The files that the commands write."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from vbgp_jax.internal.archive import atomic_write

_OTHER_FORMATS = (".xlsx", ".xls", ".tsv", ".parquet", ".gz")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before the work, a file that could not be written after it, or must not be."""
    sources = [path for name in inputs if name and (path := Path(name).expanduser()).exists()]
    for path in outputs:
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is a folder or a device, not a file. Choose another --out.")
        if path.exists() and any(map(path.samefile, sources)):
            raise ValueError(f"{path} is an input, and would be overwritten. Choose another --out.")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(
                f"Cannot write in {folder}: {error.strerror}. Choose another --out."
            ) from error


def check_csv_name(path: Path, subject: str) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"{subject} a CSV file, not {path.suffix}. End --out in .csv.")


@contextmanager
def replacing_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A place to write the files that replace these. Old and new ones never lie side by side.

    The last of the names goes first and comes last, so that it vouches for the others.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as place:
        try:
            yield Path(place)
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write in {folder}: {error.strerror or error}. The files there are as they "
                "were, and the fits are kept. Mend that, and run the same command again.",
            ) from error
        for name in reversed(names):
            (folder / name).unlink(missing_ok=True)
        for path in sorted(Path(place).iterdir(), key=lambda path: names.index(path.name)):
            path.replace(folder / path.name)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns, whole or not at all, with all text safe to open in a spreadsheet."""
    safe = table.rename(columns=_as_text)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(position, column.map({cell: _as_text(cell) for cell in column.unique()}))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        # With CR in the line ending, a CR within a cell is quoted too.
        safe.to_csv(file, index=False, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a cell. A label such as -1 needs none."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not _SIGNED_NUMBER.fullmatch(cell) else cell
