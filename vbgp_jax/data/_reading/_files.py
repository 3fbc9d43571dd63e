"""Opening a file, within the size limit and with errors that a user can act on."""

import codecs
import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from vbgp_jax.data._reading._cells import FORBIDDEN

MAX_BYTES = 2**30
_MAX_GZIP_RATIO = 1032


def check_file(path: Path) -> None:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(f"{path} is a folder or a pipe. Give the path of a file.")
    if not status.st_size:
        raise ValueError(f"{path.name} is empty. Export it again.")
    check_size(path, status.st_size)


def check_size(path: Path, size: int, doubt: str = "") -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{path.name} is over the size limit of {MAX_BYTES / 2**30:g} GiB, uncompressed"
            f"{doubt}. Keep fewer features or samples."
        )


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a text file, gzipped or not, in UTF-8 or Excel's "Unicode text"."""
    remedy = "Save it again as CSV UTF-8."
    try:
        with _open(path) as file:
            utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        with io.TextIOWrapper(_open(path), "utf-16" if utf16 else "utf-8-sig") as text:
            size = 0
            while line := text.readline(MAX_BYTES + 1):
                size += len(line)
                check_size(path, size)
                if any(character in line for character in FORBIDDEN):
                    raise ValueError(
                        f"{path.name} is not plain text, nor xlsx, Parquet or h5ad. {remedy}"
                    )
                yield line.removesuffix("\n")
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 12, 0) : error.end + 12].decode(errors="replace")
        raise ValueError(
            f"{path.name} is not text in the UTF-8 encoding, near {near!r}. {remedy}"
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(
            f"{path.name} is a damaged gzip file, or was cut short. Copy it again."
        ) from error


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    with path.open("rb") as file:
        if file.read(2) != b"\x1f\x8b":
            return path.open("rb")
        # The last four bytes state the size, unless the file is cut short, in parts, or over 4 GiB.
        packed = path.stat().st_size
        file.seek(max(packed - 4, 0))
        stated = int.from_bytes(file.read(), "little")
    if stated <= _MAX_GZIP_RATIO * packed:
        check_size(path, stated, doubt=", or else it was cut short")
    return gzip.GzipFile(path)
