import functools
import io
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import hypothesis
import pytest
from tensorflow.python.util import tf_stack

import iarnn_keras as ik
from iarnn_keras.cli.main import main
from iarnn_keras.training import run_directory
from tests.support import DEMO_FAQ, ROOT, TINY, build_toy_examples

hypothesis.settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")
# Tracing records a Python stack for each op, only for error messages. That takes a tenth of the
# time under pytest, so all ops share one stack. Commands in other processes still record theirs.
tf_stack.extract_stack = functools.cache(tf_stack.extract_stack)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that need more than the README's install, so that CI can select them."""
    for item in items:
        for name in {"corpora", "teacher"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(name)


@pytest.fixture(scope="session")
def teacher():
    """The library that teachers run on."""
    return pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="session")
def corpora():
    if not os.environ.get("IARNN_TEST_DATA"):
        pytest.skip("IARNN_TEST_DATA names no directory of corpora")
    return Path(os.environ["IARNN_TEST_DATA"]).resolve()


@pytest.fixture
def start():
    """Starts commands, and kills any that hang or that outlive the test."""
    processes = []

    def restore_sigint():
        """A shell's background job ignores SIGINT, and so would its children."""
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def popen(*command, **environment):
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=restore_sigint,
        )
        processes.append(process)
        return process

    def kill_all():
        for process in processes:
            process.kill()

    watchdog = threading.Timer(400, kill_all)
    watchdog.start()
    yield popen
    watchdog.cancel()
    kill_all()


@pytest.fixture(scope="session")
def run_dir(tmp_path_factory):
    """A finished run on the toy task."""
    path = tmp_path_factory.mktemp("run")
    ik.train(build_toy_examples(60), path, test=build_toy_examples(10, first=100), **TINY, epochs=3)
    return path


@pytest.fixture(scope="session")
def model(run_dir):
    return ik.load(run_dir)


@pytest.fixture(scope="session")
def general():
    return ik.load()


@pytest.fixture(scope="session")
def reranker():
    return ik.Reranker()


@pytest.fixture(scope="session")
def bot(reranker):
    return ik.Faq(DEMO_FAQ, reranker)


@pytest.fixture
def iarnn(capsys, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`, and returns its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def no_export(monkeypatch):
    """Skips a run's exports and report, which are its slowest parts."""
    monkeypatch.setattr(run_directory, "export", lambda *arguments: None)
    monkeypatch.setattr(run_directory, "convert_to_litert", skip_conversion)
    monkeypatch.setattr(run_directory, "render_run_report", lambda *arguments: "")


def skip_conversion(*arguments):
    raise ik.InputError("This test skips the LiteRT conversion")
