"""A toy task, and ways to run the product in other processes."""

import base64
import csv
import functools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

import iarnn_keras as ik
from iarnn_keras.data.splits import TrainingData, build_splits
from iarnn_keras.data.task import Task
from iarnn_keras.inference.tokenizer import WordPieceTokenizer

ROOT = Path(__file__).parent.parent
DEMO_FAQ = ROOT / "iarnn_keras/cli/demo_faq.csv"
TINY = {"embeddings": "random", "embedding_dim": 16, "units": 6, "learning_rate": 0.02}
TINY["window"] = 2  # Each step of a window is traced, which takes most of a test's time.
# For tests of processes, files and arguments, which don't depend on the network. It traces faster.
MINIMAL = TINY | {"similarity": "cosine", "bidirectional": False, "segment_tokens": 0}
MINIMAL_FLAGS = [f"--{name}={value}" for name, value in MINIMAL.items()]
IARNN = [sys.executable, "-m", "iarnn_keras"]
_CUES = {"who": "person", "where": "place", "when": "date"}
_FILLER = ["the", "old", "red", "very", "is", "of", "a", "near"]


def build_toy_examples(count, first=0):
    """The positive has the cue of the question's first word, so word overlap can't find it."""
    rng = np.random.default_rng(first)
    examples = []
    for number in range(first, first + count):
        topic = list(_CUES)[number % 3]
        cues = rng.permutation(list(_CUES.values())).tolist()
        texts = [" ".join([*rng.choice(_FILLER, rng.integers(1, 4)), cue]) for cue in cues]
        labels = [float(cue == _CUES[topic]) for cue in cues]
        examples.append(ik.Example(f"{topic} is item {number}", texts, labels))
    return examples


def write_pairs(path, examples):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["question", "candidate", "label"])
        for example in examples:
            pairs = zip(example.candidates, example.labels, strict=True)
            writer.writerows([example.question, text, int(label)] for text, label in pairs)
    return path


def build_corpus_splits(corpus, config=None):
    config = config or ik.Config()
    train = corpus.load_training_examples(config.train_split)
    data = TrainingData(train, corpus.load_examples("dev"), corpus.load_test_splits())
    return build_splits(data, config, Task())


def encode(vocabulary, texts):
    """Returns each text's ids from the Python tokenizer."""
    ids, lengths, _ = WordPieceTokenizer(vocabulary).encode(texts)
    return [row.tolist() for row in np.split(ids, lengths.cumsum()[:-1])]


def read_files(directory):
    """Returns the content of each file below a directory."""
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def get_scores(model, question, answers):
    ranking = sorted(model.rank(question, answers), key=lambda answer: answer["corpus_id"])
    return np.array([answer["score"] for answer in ranking])


def run_python(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
        timeout=600,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for_line(process, line):
    """Reads a process from the `start` fixture until a line starts with `line`."""
    output = []
    for output_line in process.stdout:
        if output_line.startswith(line):
            return
        output.append(output_line)
    raise AssertionError(f"No line starts with {line!r}:\n{''.join(output)[-3000:]}")


def wait_for_exit(process, status=0):
    """Returns the remaining output of a process from the `start` fixture."""
    output = process.stdout.read()
    assert process.wait() == status, output[-3000:]
    return output


def run_signatures(requests, python=sys.executable):
    """Runs `(export, signature, inputs)` requests in a process that never imports the package."""

    def encode_value(value):
        if isinstance(value, bytes):
            return {"b64": base64.b64encode(value).decode()}
        return str(value)

    client = _start_session_client(python)
    print(json.dumps(requests, default=encode_value), file=client.stdin, flush=True)
    if not (reply := client.stdout.readline()):
        _start_session_client.cache_clear()
        raise AssertionError("The session client failed: see its standard error")
    return json.loads(reply)


@functools.cache
def _start_session_client(python):
    """One for all tests, because TensorFlow is slow to import. It ends when its input closes."""
    command = [python, ROOT / "tests/session_client.py"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def get_float_weights(model):
    """Leaves out the calibration checksum, which any rounding difference changes."""
    return [weight for weight in model.get_weights() if weight.dtype.kind == "f"]
