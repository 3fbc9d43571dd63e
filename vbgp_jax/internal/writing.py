"""Writing a file whole or not at all, to wherever its name leads."""

import hashlib
import io
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Every unfinished file matches this.
PARTIAL = f".{'[0-9a-f]' * 32}.partial"
_OPEN_FILES = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")
_OWNER_ONLY, _EVERYONE = 0o600, 0o666


@contextmanager
def atomic_write(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A link is followed, a stream is written to, and a file that is replaced keeps its mode.

    A `private` file is readable by its owner alone.
    """
    try:
        with _streaming(path) if is_stream(path) else _replacing(target(path), private) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def flush_to_disk(file: BinaryIO) -> None:
    if not isinstance(file, io.BytesIO):
        file.flush()
        os.fsync(file.fileno())


def is_stream(path: Path) -> bool:
    """Such as a pipe, or /dev/stdout even if the shell sends that to a file."""
    is_open_file = path.absolute().parent in _OPEN_FILES and path.is_file()
    return is_open_file or path.is_fifo() or path.is_char_device()


def target(path: Path) -> Path:
    return Path(os.path.realpath(path))


def leftovers(path: Path) -> list[Path]:
    """What writers of this file left behind when they were killed."""
    path = target(path)
    return [own for own in path.parent.glob(PARTIAL) if own.name.startswith(_mark(path))]


@contextmanager
def _streaming(path: Path) -> Iterator[BinaryIO]:
    yield (whole := io.BytesIO())
    with path.open("ab") as stream:
        stream.write(whole.getbuffer())


@contextmanager
def _replacing(path: Path, private: bool) -> Iterator[BinaryIO]:
    partial = path.with_name(f"{_mark(path)}{uuid.uuid4().hex[-24:]}.partial")
    old = None
    with suppress(FileNotFoundError):
        old = path.stat()
    mode = _OWNER_ONLY if private or old else _EVERYONE
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old is not None:
                _inherit(partial, old, private)
            yield file
            flush_to_disk(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _inherit(path: Path, old: os.stat_result, private: bool) -> None:
    """A mode means the same only with the same group and owner."""
    # Windows has no owners, and only root gives files away.
    with suppress(AttributeError, OSError):
        os.chown(path, -1, old.st_gid)
        os.chown(path, old.st_uid, -1)
    with suppress(PermissionError):  # Some disks have no modes.
        path.chmod(stat.S_IMODE(old.st_mode) & (_OWNER_ONLY if private else 0o777))


def _mark(path: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:8]}"
