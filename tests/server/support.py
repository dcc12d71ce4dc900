"""Runs `iarnn serve` on loopback."""

import contextlib
import os
import subprocess
import sys
import time
from typing import NamedTuple

KEY = "a-test-key"
QUERY = "Who wrote Emma?"
DOCUMENTS = ["Emma is set in Surrey.", "Jane Austen is the author of Emma.", "It rains."]


class Server(NamedTuple):
    url: str
    process: subprocess.Popen

    @property
    def address(self):
        return "127.0.0.1", int(self.url.rpartition(":")[2])


@contextlib.contextmanager
def run_server(*flags, key=KEY, setup=""):
    """`setup` is Python that runs first. No request's text may reach the server's output."""
    script = f"{setup}\nfrom iarnn_keras.cli.main import launch; launch()"
    command = [sys.executable, "-c", script, "serve", "--port=0", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        command, env={**os.environ, "IARNN_API_KEY": key}, text=True, **pipes
    ) as process:
        try:
            yield Server(
                next(line.split()[2] for line in process.stdout if "Serving on" in line), process
            )
        finally:
            process.terminate()
        output = process.stdout.read()
    assert "Emma" not in output and "Traceback" not in output and process.returncode == 0, output


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
