"""From a file to its bytes and lines, within the limits."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from vbgp_jax.data._reading._cells import GAP
from vbgp_jax.data._reading._notes import Notes
from vbgp_jax.internal.messages import quoted

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000
_CHUNK_BYTES = 2**20
_KEPT_BYTES = 2**28  # A larger file is measured to its end before any of it is held.
_GZIP = b"\x1f\x8b"
_MAX_GZIP_RATIO = 1032
_UNPACKERS: dict[bytes, Any] = {_GZIP: gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_FEWER = "Keep fewer features or samples."


def check_size(name: str, size: int, doubt: str = "") -> None:
    if size > MAX_BYTES:
        limit = f"the size limit of {MAX_BYTES / 2**30:g} GiB, uncompressed"
        raise ValueError(f"{name} is over {limit}{doubt}. {_FEWER}")


def check_shape(name: str, n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        size = f"{n_rows:,} x {n_columns:,} cells"
        raise ValueError(f"{name} has {size}, over the limit of {MAX_CELLS:,}. {_FEWER}")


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
    """The first bytes of a file, which must exist and be within the limit."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    if not path.is_file():
        raise OSError(f"{path} is a folder or a pipe. Give the path of a file.")
    if not (size := path.stat().st_size):
        raise ValueError(f"{path.name} is empty. Export it again.")
    check_size(path.name, size)
    with path.open("rb") as file:
        return file.read(8)


def unpacked_signature(path: Path) -> bytes:
    with _unpacking(path.name), _open(path) as file:
        return file.read(8)


def read_bytes(path: Path, member: str = "") -> bytes:
    """The contents of a file that may be compressed, or of one `member` of a zip."""
    if member:
        with zipfile.ZipFile(path) as archive:
            with blaming(path.name, "a plain zip"):
                archive.open(member).close()
            check_size(path.name, archive.getinfo(member).file_size)
            return _unpack(path.name, partial(archive.open, member))
    if signature(path).startswith(_GZIP):
        # The last four bytes state the size, unless the file is cut short, in parts or over 4 GiB.
        with path.open("rb") as file:
            packed = file.seek(-min(path.stat().st_size, 4), os.SEEK_END)
            if (stated := int.from_bytes(file.read(), "little")) <= _MAX_GZIP_RATIO * packed:
                check_size(path.name, stated, ", or else it was cut short")
    return _unpack(path.name, partial(_open, path))


def _unpack(name: str, open_stream: Callable[[], Any]) -> bytes:
    """Read a stream, and stop as soon as it passes a limit: a stated size may be false."""
    chunks, size, marks = [], 0, np.zeros(5, np.int64)
    with _unpacking(name), open_stream() as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_size(name, size)
            codes = np.frombuffer(chunk, np.uint8)
            marks += [np.count_nonzero(codes == mark) for mark in b"\r\n\t,;"]
            if marks[:2].max() > MAX_ROWS or marks.max() > MAX_CELLS:
                limit = f"{MAX_ROWS:,} rows or {MAX_CELLS:,} cells"
                raise ValueError(f"{name} is over the limit of {limit}. {_FEWER}")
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


def read_lines(path: Path, member: str, encoding: str | None, notes: Notes) -> list[str]:
    text = decode(member or path.name, read_bytes(path, member), encoding, notes)
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def decode(name: str, content: bytes, encoding: str | None, notes: Notes) -> str:
    """Text in the given encoding, or else as Excel saves it: Unicode, or Windows-1252."""
    if encoding is not None:
        with blaming(name, f"a {encoding}", "give the `encoding` option as, say, cp1250"):
            text = content.decode(encoding).removeprefix("\ufeff")
    else:
        from bs4.dammit import UnicodeDammit

        # It logs a false complaint about content that is empty.
        decoded = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "cp1252", "latin-1"])
        text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
        if not found.startswith("utf") and (odd := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)):
            notes.warn(
                f"{name} is not UTF-8, and was read as {found}. If {quoted(odd[0])} is misspelt, "
                "use the `encoding` option."
            )
    if "\0" in text or GAP in text:
        raise ValueError(
            f"{name} is not plain text, nor a workbook, Parquet, h5ad or R data. Save it again as "
            "CSV UTF-8, or use the `encoding` option."
        )
    return text
