"""Atomic writes, file locks and the cache directory."""

import contextlib
import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iarnn_keras.errors import InputError

PathLike = str | os.PathLike[str]
_TEMPORARY_PREFIX = ".tmp-"
# Each temporary directory holds this marker file, which its process keeps locked.
_MARKER_FILE = ".iarnn-temporary"
_MARKER = b"iarnn_keras deletes this temporary directory once its process has ended.\n"


def get_cache_directory() -> Path:
    """Returns the directory for downloads and teacher scores: `$IARNN_CACHE`, or in `~/.cache`."""
    directory = Path(os.environ.get("IARNN_CACHE") or Path.home() / ".cache" / "iarnn_keras")
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def check_writable(directory: Path) -> None:
    """Raises `InputError` unless `directory` can be created and written to."""
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise InputError(f"{ancestor}: not a writable directory")


@contextlib.contextmanager
def lock_directory(directory: Path, blocking: bool) -> Iterator[None]:
    """Creates `directory` and holds an exclusive lock on it, which ends with the process."""
    directory.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            _lock_descriptor(descriptor, blocking)
        except BlockingIOError as error:
            raise InputError(f"{directory}: another run is using this directory") from error
        yield
    finally:
        os.close(descriptor)


def _lock_descriptor(descriptor: int, blocking: bool) -> None:
    import fcntl  # Unix only. Inference imports this module, but writes no file.

    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))


@contextlib.contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yields a temporary directory in `parent`, after deleting those of killed processes."""
    parent.mkdir(parents=True, exist_ok=True)
    _delete_stale_directories(parent)
    root = Path(tempfile.mkdtemp(prefix=_TEMPORARY_PREFIX, dir=parent))
    try:
        with (root / _MARKER_FILE).open("wb", buffering=0) as marker:
            _lock_descriptor(marker.fileno(), blocking=True)
            marker.write(_MARKER)
            (root / "files").mkdir()
            yield root / "files"
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _delete_stale_directories(parent: Path) -> None:
    for directory in parent.glob(f"{_TEMPORARY_PREFIX}*"):
        # A user's directory has no marker, and a running process's marker is locked.
        with contextlib.suppress(OSError), (directory / _MARKER_FILE).open("r+b") as marker:
            if marker.read(len(_MARKER) + 1) == _MARKER:
                _lock_descriptor(marker.fileno(), blocking=False)
                shutil.rmtree(directory)


@contextlib.contextmanager
def add_path_to_disk_errors(path: Path) -> Iterator[None]:
    """Re-raises a disk-full `OSError`, which has no filename, with `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path for a file or directory, which replaces `path` on success.

    It is for caches. Write to users' directories with `OutputDirectory`.
    """
    with add_path_to_disk_errors(path), create_temporary_directory(path.parent) as directory:
        yield directory / path.name
        move_path(directory / path.name, path)


def move_path(source: Path, destination: Path) -> None:
    """Flushes a file to disk and renames it. A directory is only renamed."""
    if source.is_file():
        with source.open("rb") as file:
            os.fsync(file.fileno())
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)


def format_json(value: Any) -> str:
    """Returns `value` as the content of an indented JSON file."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
