"""The environment of tests and doctests."""

import gc
import os

import pytest

# As in the command, so that its results equal the library's to the last bit.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# The tests' graphs are tiny and run in several processes, which are fastest with a thread each.
for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(name, "1")

# It has no doctest, and can't be imported without the `teacher` extra.
collect_ignore = ["iarnn_keras/distillation/int8.py"]


def pytest_collection_finish():
    gc.freeze()  # Tracing triggers many collections, which can skip the imported modules.
    gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IARNN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
