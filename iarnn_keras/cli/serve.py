"""Runs `iarnn serve`."""

import importlib.util
import os
import socket
from pathlib import Path

from absl import flags

from iarnn_keras.cli import options
from iarnn_keras.errors import InputError
from iarnn_keras.inference.loading import load_scorer

_MODULES = "httptools", "prometheus_client", "starlette", "uvicorn"


def run(values: flags.FlagValues) -> None:
    if not all(map(importlib.util.find_spec, _MODULES)):
        raise InputError(
            'The server needs the `serve` extra: pip install ".[serve]", or "./lite[serve]"'
        )
    from iarnn_keras.server.access import is_loopback
    from iarnn_keras.server.app import create_app
    from iarnn_keras.server.query_log import QueryLog
    from iarnn_keras.server.reloading import FaqReloader
    from iarnn_keras.server.runner import run_server

    # A secret that was read from a file usually ends in a newline, which no header can hold.
    key, host = os.environ.get("IARNN_API_KEY", "").strip() or None, values.host
    if key is None and not is_loopback(host):
        raise InputError(f"--host={host} is not a loopback address; set IARNN_API_KEY")
    if not 0 <= values.port < 2**16:
        raise InputError(f"--port must be from 0 to 65535. Received: {values.port}")
    has_faq = bool(values.answers) if values.documents else options.has_faq(values)
    if has_faq and values.documents:
        options.reject_flags(values, ["threshold"], "is ambiguous with --answers and --documents")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, values.port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        scorer, reloader = load_scorer(values.model, thread_count=values.thread_count), None
        if has_faq:
            reloader = FaqReloader(Path(values.answers), lambda: options.load_faq(values, scorer))
        index = options.load_documents(values, scorer) if values.documents else None
        log = QueryLog(Path(values.query_log)) if values.query_log else None
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        run_server(
            create_app(scorer, reloader, key, log, index),
            listener,
            reloader,
            lambda: print(f"Serving on {url} (see /health)", flush=True),
        )
