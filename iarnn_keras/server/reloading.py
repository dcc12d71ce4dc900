"""Reloads the FAQ when its file changes. A broken or incomplete file leaves the old one in use."""

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from iarnn_keras.errors import InputError
from iarnn_keras.faq.bot import Faq

POLL_SECONDS = 0.5
_MIN_KEPT_FRACTION = 0.75
_LINE_FORMATS = ".csv", ".tsv", ".txt", ".md"  # Other formats fail to parse when truncated.

logger = logging.getLogger(__name__)


class FaqReloader:
    """Polls a file's status, which also works through symbolic links and on network mounts.

    Args:
        path: The FAQ's file.
        load_faq: Reads it.

    Attributes:
        faq: The FAQ in service.
        is_stale: Whether the file's current version was rejected.
        reload_count: How many later versions were loaded.
        failure_count: How many were rejected.
    """

    def __init__(self, path: Path, load_faq: Callable[[], Faq]) -> None:
        self._path, self._load_faq = path, load_faq
        self._loaded_status = self._previous_status = self._read_status()
        self.faq, self._content = load_faq(), path.read_bytes() if path.is_file() else b""
        self.is_stale, self.reload_count, self.failure_count = False, 0, 0
        self._is_requested = threading.Event()

    def start(self) -> None:
        """Polls on a daemon thread."""

        def poll_forever() -> None:
            while True:
                if is_forced := self._is_requested.wait(POLL_SECONDS):
                    self._is_requested.clear()
                self.poll(is_forced)

        threading.Thread(target=poll_forever, name="iarnn-reload", daemon=True).start()

    def request_reload(self) -> None:
        """Makes the polling thread reload now, even if the file looks truncated."""
        self._is_requested.set()

    def poll(self, is_forced: bool = False) -> None:
        """Reloads a changed file whose status is the same as at the previous call."""
        previous, status = self._previous_status, self._read_status()
        self._previous_status = status
        if not is_forced and (status != previous or status == self._loaded_status):
            return
        try:
            if not self._path.is_file():
                raise InputError(f"{self._path}: no such file")
            if _is_open_for_writing(self._path):
                if not self.is_stale:
                    self._report_failure(f"{self._path}: a process still has it open for writing")
                return
            content, faq = self._path.read_bytes(), self._load_faq()
            if status != self._read_status():
                return
            if not is_forced and self._is_truncated(content, faq):
                raise InputError(
                    f"{self._path}: it looks truncated. If it is complete, send SIGHUP"
                )
        except Exception as error:  # Whatever the cause, the old FAQ stays and polling continues.
            self._report_failure(str(error))
        else:
            self.faq, self._content, self.is_stale = faq, content, False
            self.reload_count += 1
            logger.info("Reloaded %s: %d entries", self._path, len(faq))
        self._loaded_status = status

    def _is_truncated(self, content: bytes, faq: Faq) -> bool:
        """Whether the file ends inside a line of the old version, or lacks many final entries."""
        old_entries = self.faq.entries
        if len(faq) < _MIN_KEPT_FRACTION * len(old_entries) - 1:
            # Edits may have changed any of the text that is left, so only the end is compared.
            texts = {text for row in faq.rows for text in (row.question, row.answer) if text}
            if not any({row.question, row.answer} & texts for row in old_entries[-1]):
                return True
        last_line = content.rpartition(b"\n")[2].rstrip()
        if not last_line or self._path.suffix.lower() not in _LINE_FORMATS:
            return False
        old_lines = [
            line.rstrip() for line in self._content.split(b"\n") if line.startswith(last_line)
        ]
        return bool(old_lines) and last_line not in old_lines

    def _report_failure(self, cause: str) -> None:
        self.is_stale = True
        self.failure_count += 1
        logger.warning("The old FAQ stays in service. %s", cause)

    def _read_status(self) -> tuple[int, ...]:
        with contextlib.suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return ()


def _is_open_for_writing(path: Path) -> bool:
    """Whether Linux denies a read lease on the file. It is False unless this user owns the file."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("rb") as file:
        try:
            # If a writer opened it during the lease, the default SIGIO would end the process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
