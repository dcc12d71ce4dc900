"""Runs the app under uvicorn, and handles signals."""

import ctypes
import platform
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette

from iarnn_keras.server.protocol import MAX_CONNECTIONS, TimeoutProtocol
from iarnn_keras.server.reloading import FaqReloader

# Requests that are unfinished after this get a 503, so that the process exits within 10 seconds.
SHUTDOWN_TIMEOUT_SECONDS = 8
_RESERVED_FILES = 96  # for other uses than connections
# The values of glibc's M_TRIM_THRESHOLD (−1) and M_MMAP_THRESHOLD (−3). By default they rise with
# the largest freed block, and each thread's arena then retains that of the largest request.
_MALLOC_OPTIONS = {-1: 8 * 2**20, -3: 2 * 2**20}


def run_server(
    app: Starlette,
    listener: socket.socket,
    reloader: FaqReloader | None,
    on_ready: Callable[[], None],
) -> None:
    """Serves until SIGTERM or SIGINT. SIGHUP reloads the FAQ."""
    config = uvicorn.Config(
        app,
        http=TimeoutProtocol,
        ws="none",
        lifespan="off",
        access_log=False,
        proxy_headers=False,
        log_level="warning",
        backlog=MAX_CONNECTIONS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again after its shutdown, which with this handler exits with 0.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, lambda *_: reloader.request_reload() if reloader else None)
        file_limit = _raise_file_limit(MAX_CONNECTIONS + _RESERVED_FILES)
        limit = min(TimeoutProtocol.max_connections, file_limit - _RESERVED_FILES)
        TimeoutProtocol.max_connections = limit
    if platform.libc_ver()[0] == "glibc":
        for option in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(*option)
    if reloader:
        reloader.start()
    on_ready()
    server.run([listener])


def _raise_file_limit(count: int) -> int:
    """Returns how many files may be open, up to `count`. The usual soft limit is 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    count = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))
    return count
