"""The file format of everything users store: NumPy arrays and a JSON header, with no pickles."""

import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np


class DamagedFileError(ValueError):
    """A file is cut short, altered, or of another kind."""


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write `path` whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_archive(
    path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"kind": kind, "version": version, **header}, default=_to_json)
    with atomic_write(path) as file:
        np.savez(file, allow_pickle=False, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_archive(path: Path, kind: str, version: int) -> tuple[dict, dict[str, np.ndarray]]:
    """The header and arrays of a file of this kind, in any format version up to `version`."""
    with path.open("rb") as file:
        try:
            members = zipfile.ZipFile(file)
            # An altered length in the directory hides the later members in a comment.
            if members.testzip() is not None or any(m.comment for m in members.infolist()):
                raise zipfile.BadZipFile("wrong checksum or directory")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(bytes(arrays.pop("header")))
            found_kind, found_version = header["kind"], int(header["version"])
        except _DAMAGE as error:
            raise DamagedFileError(f"{path} is damaged, or is not a {kind} file.") from error
    if found_kind != kind:
        raise DamagedFileError(f"{path} is a {found_kind} file, not a {kind} file.")
    if found_version > version:
        raise ValueError(
            f"{path} has format version {found_version}, from a newer vbgp_jax; this one reads "
            f"up to version {version}. Upgrade vbgp_jax to open it."
        )
    return header, arrays


# All that zipfile, NumPy and json raise for one altered byte, depending on where it lies.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError
)  # fmt: skip


def _to_json(value: Any) -> Any:
    is_plain = isinstance(value, np.generic) and value.dtype.kind in "biuf"
    return value.item() if is_plain else str(value)
