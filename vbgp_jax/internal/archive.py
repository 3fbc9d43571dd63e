"""The file format of everything users store: NumPy arrays and a JSON header, with no pickles."""

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from vbgp_jax.internal.messages import printable
from vbgp_jax.internal.writing import atomic_write

# We write no compressed members, but a user may have zipped a file again. It may expand tenfold,
# or else to these sizes. JSON takes some 25 times its own size to parse.
_EXPANSION = 10
_ALWAYS_ALLOWED, _ALWAYS_ALLOWED_HEADER = 256 * 2**20, 16 * 2**20


class DamagedFileError(ValueError):
    """A file is cut short, altered, or of another kind."""


def write_archive(
    path: Path,
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, Any],
    *,
    private: bool = False,
) -> None:
    text = json.dumps({"kind": kind, "version": version, **header}, default=_to_json)
    with atomic_write(path, private=private) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: Path, kind: str, version: int) -> tuple[dict, dict[str, np.ndarray]]:
    """The header and arrays of a file of this kind, in any format version up to `version`."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_expansion(archive.infolist(), path)
                arrays = _read_arrays(archive)
            header = json.loads(arrays.pop("header").tobytes())
            found_kind, found_version = header["kind"], int(header["version"])
            if found_version < 1:
                raise ValueError("no such version")
        except DamagedFileError:
            raise
        except _DAMAGE as error:
            raise DamagedFileError(f"{path} is damaged, or is not a {kind} file.") from error
    if found_kind != kind:
        raise DamagedFileError(
            f"{path} is a {printable(str(found_kind)[:50])} file, not a {kind} file."
        )
    if found_version > version:
        raise ValueError(
            f"{path} has format version {found_version}, from a newer vbgp_jax; this one reads "
            f"up to version {version}. Upgrade vbgp_jax to open it."
        )
    return header, arrays


def _check_expansion(members: list[zipfile.ZipInfo], path: Path) -> None:
    """By the sizes in the directory, beyond which zipfile reads nothing."""
    remedy = "If you zipped it yourself, use the original, or zip it without compression (zip -0)."
    # zipfile expands the other kinds whole, whatever size they declare.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise DamagedFileError(f"{path} is damaged, or compressed in an unusual way. {remedy}")
    size, total = path.stat().st_size, sum(m.file_size for m in members)
    header = sum(m.file_size for m in members if m.filename == "header.npy")
    for expanded, allowed in (total, _ALWAYS_ALLOWED), (header, _ALWAYS_ALLOWED_HEADER):
        if expanded > max(_EXPANSION * size, allowed):
            raise DamagedFileError(
                f"{path} is damaged, or unsafe to open: its {size:,} bytes would expand to "
                f"{total:,}. {remedy}"
            )


def _read_arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    # An altered length in the directory hides the later members in a comment.
    if archive.testzip() is not None or any(m.comment for m in archive.infolist()):
        raise zipfile.BadZipFile("wrong checksum or directory")
    arrays = {}
    for member in archive.infolist():
        # Zip programs add members of their own, such as __MACOSX/._header.npy.
        if member.filename.endswith(".npy") and "/" not in member.filename:
            with archive.open(member) as stream:
                arrays[member.filename.removesuffix(".npy")] = _read_array(stream, member.file_size)
    return arrays


def _read_array(stream: IO[bytes], size: int) -> np.ndarray:
    """NumPy would allocate whatever shape is declared. It writes version 1.0 for all our arrays."""
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("unknown version of the array format")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind in "OV" or not dtype.itemsize or min(shape, default=0) < 0:
        raise ValueError("an array of no plain type or shape")
    # An empty array takes no room however long its other axes, but what is made from it does.
    span = math.prod(filter(None, shape)) * dtype.itemsize
    if math.prod(shape) * dtype.itemsize != size - stream.tell() or span > max(size, 2**24):
        raise ValueError("an array's declared shape does not match its size")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)


# All that zipfile, NumPy and json raise for one altered byte, depending on where it lies.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, OverflowError, RuntimeError,
    SyntaxError, TokenError, TypeError, ValueError,
)  # fmt: skip


def _to_json(value: Any) -> Any:
    is_plain = isinstance(value, np.generic) and value.dtype.kind in "biuf"
    return value.item() if is_plain else str(value)
