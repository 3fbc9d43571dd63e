"""From a file to its bytes and lines, within the limits."""

import bz2
import gzip
import lzma
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from vbgp_jax.data._reading._cells import FORBIDDEN
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.internal.messages import quoted

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000
_CHUNK_BYTES = 2**20
_KEPT_BYTES = 2**28  # A larger file is measured to its end before any of it is held.
_GZIP = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    _GZIP: gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_FEWER = "Keep fewer features or samples."


def check_file(path: Path) -> None:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is a folder or a pipe. Give the path of a file.")
    if not status.st_size:
        raise ValueError(f"{path.name} is empty. Export it again.")
    check_size(path.name, status.st_size)


def check_size(name: str, size: int, doubt: str = "") -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{name} is over the size limit of {MAX_BYTES / 2**30:g} GiB, uncompressed{doubt}. "
            + _FEWER
        )


def check_shape(name: str, n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(
            f"{name} has {n_rows:,} x {n_columns:,} cells, over the limit of {MAX_CELLS:,}. "
            + _FEWER
        )


@contextmanager
def blaming(name: str, kind: str, remedy: str = "save it as CSV") -> Iterator[None]:
    """Libraries raise all manner of errors for a damaged file, and warn of what is not read."""
    try:
        with catch_warnings(action="ignore"):
            yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"{name} is damaged, or is not {kind} file. Copy it again, or {remedy}."
        ) from error


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def unpacked_signature(path: Path) -> bytes:
    with _unpacking(path.name), _open(path) as file:
        return file.read(8)


def read_bytes(path: Path) -> bytes:
    """The contents of a file that may be compressed."""
    if signature(path).startswith(_GZIP):
        # The last four bytes state the size, unless the file is cut short, in parts or over 4 GiB.
        with path.open("rb") as file:
            packed = file.seek(-min(path.stat().st_size, 4), os.SEEK_END)
            if (stated := int.from_bytes(file.read(), "little")) <= _MAX_GZIP_RATIO * packed:
                check_size(path.name, stated, ", or else it was cut short")
    return unpack(path.name, partial(_open, path))


def unpack(name: str, open_stream: Callable[[], Any]) -> bytes:
    """Read a stream, and stop as soon as it passes a limit: a stated size may be false."""
    chunks, size, marks = [], 0, np.zeros(5, np.int64)
    with _unpacking(name), open_stream() as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_size(name, size)
            codes = np.frombuffer(chunk, np.uint8)
            marks += [np.count_nonzero(codes == mark) for mark in b"\r\n\t,;"]
            if marks[:2].max() > MAX_ROWS or marks.max() > MAX_CELLS:
                raise ValueError(
                    f"{name} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
                    + _FEWER
                )
            chunks.append(chunk)
            if size > _KEPT_BYTES:
                chunks.clear()
    if size <= _KEPT_BYTES:
        return b"".join(chunks)
    with open_stream() as stream:
        return stream.read()


def _open(path: Path) -> Any:
    start = signature(path)
    return next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), open)(path, "rb")


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{name} is a damaged gzip or other compressed file, or was cut short. Copy it again."
        ) from error


def decode(name: str, content: bytes, encoding: str | None, notes: Notes) -> str:
    """Text in the given encoding, or else as Excel saves it: Unicode, or Windows-1252."""
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        if encoding is not None:
            raise ValueError(
                f"{name} is not {encoding} text. Check the `encoding` option."
            ) from None
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"])
        text, found = decoded.unicode_markup or "", decoded.original_encoding or ""
        if not found.startswith("utf") and (odd := re.search(r"[^\0-\x7f]\w{0,20}", text)):
            word = re.split(r"[^\w]", text[max(odd.start() - 20, 0) : odd.start()])[-1] + odd[0]
            notes.warn(
                f"{name} is not UTF-8, and was read as {found}. If {quoted(word)} is misspelt, "
                "use the `encoding` option."
            )
    if any(character in text for character in FORBIDDEN):
        raise ValueError(
            f"{name} is not plain text, nor xlsx, Parquet, h5ad or R data. Save it again as CSV "
            "UTF-8, or use the `encoding` option."
        )
    return text


def split_into_lines(text: str) -> list[str]:
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")
