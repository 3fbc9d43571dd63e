"""Opening a file, within the size limit and with errors that a user can act on."""

import codecs
import gzip
import io
import stat
import zlib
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


def read_lines(path: Path) -> list[str]:
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(path, data)
    remedy = "Save it again as CSV UTF-8."
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not utf16 and any(character.encode() in data for character in FORBIDDEN):
        raise ValueError(
            f"{path.name} is not plain text, nor an xlsx, Parquet or h5ad file. {remedy}"
        )
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        row = len(data[: error.start + 1].splitlines())
        raise ValueError(f"{path.name}, row {row} is not in the UTF-8 encoding. {remedy}") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n")


def _gunzip(path: Path, data: bytes) -> bytes:
    # The last four bytes state the size, unless the file is cut short, in parts, or over 4 GiB.
    stated = int.from_bytes(data[-4:], "little")
    if stated <= _MAX_GZIP_RATIO * len(data):
        check_size(path, stated, doubt=", or else it was cut short")
    try:
        with gzip.open(io.BytesIO(data)) as file:
            content = file.read(MAX_BYTES + 1)
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(
            f"{path.name} is a damaged gzip file, or was cut short. Copy it again."
        ) from error
    check_size(path, len(content))
    return content
