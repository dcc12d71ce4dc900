"""What the benchmarks share. Import it first: it silences TensorFlow."""

import argparse
import logging
import os
import platform
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
# Stock Keras RNNs warn of this even when they are given the mask.
warnings.filterwarnings("ignore", ".*does not support masking")

# A child's `ru_maxrss` starts at its parent's peak, so a small process starts each command.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def create_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, help="A directory of corpora. By default they download."
    )
    return parser


def parse_table_arguments(parser, tables):
    """Adds the arguments of a benchmark with several tables, and parses the command line."""
    parser.add_argument("tables", nargs="+", choices=tables)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    return parser.parse_args()


def load_split(arguments, corpus, split):
    import iarnn_keras as ik

    return ik.load_dataset(corpus, split, arguments.data and arguments.data / corpus)


def load_training_data(arguments, name, train_split=""):
    from iarnn_keras.data.splits import TrainingData
    from iarnn_keras.datasets import load_corpus

    corpus = load_corpus(name, arguments.data and arguments.data / name)
    train, dev = corpus.load_training_examples(train_split), corpus.load_examples("dev")
    return TrainingData(train, dev, corpus.load_test_splits(), corpus=name)


def run_command(*arguments, stdin=None):
    """Runs `iarnn`, and returns its seconds and peak memory in MB."""
    command = [sys.executable, "-m", "iarnn_keras", *arguments]
    launcher = [sys.executable, "-c", _LAUNCHER_SCRIPT]
    output = subprocess.check_output([*launcher, *command], stdin=stdin)
    seconds, kilobytes = map(float, output.split())
    return f"{seconds:.1f}", f"{kilobytes / 1024:,.0f}"


def time_call(function, *arguments):
    """Returns the call's seconds and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def read_memory_mb(field="VmHWM", process="self"):
    """Returns a process's peak memory, or with "VmRSS" its current memory. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def print_machine():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{name[1] if name else platform.machine()}, {os.process_cpu_count()} cores\n")


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
