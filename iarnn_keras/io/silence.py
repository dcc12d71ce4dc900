"""Keeps third-party libraries from printing, or from configuring the caller's logging."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from pathlib import Path

_STDERR = 2
_stderr_lock = threading.RLock()


@contextlib.contextmanager
def preserve_root_logger() -> Iterator[None]:
    """Stops `logging.basicConfig`, which absl and ONNX Runtime call, from adding a handler."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@contextlib.contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discards the process's standard error. LiteRT's C++ logger has no level setting."""
    with _stderr_lock, contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # A windowed process has no standard error.
            original = os.dup(_STDERR)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, _STDERR)
            os.dup2(stack.enter_context(Path(os.devnull).open("wb")).fileno(), _STDERR)
        yield
