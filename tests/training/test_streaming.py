"""Training that streams its lists."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.data.shards import Shards, write_examples, write_shards
from iarnn_keras.data.splits import TrainingData, build_splits
from iarnn_keras.data.task import Task
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.models.batch_conversion import iterate_examples
from iarnn_keras.training import fit_loop
from iarnn_keras.training.checkpoints import Checkpoint
from iarnn_keras.training.epochs import StreamedEpochs
from tests.support import (
    IARNN,
    MINIMAL,
    MINIMAL_FLAGS,
    TINY,
    build_toy_examples,
    get_float_weights,
    wait_for_exit,
)
from tests.training.test_cluster import build_worker_environments

EXAMPLES = build_toy_examples(160)


@pytest.fixture
def pattern(tmp_path):
    write_shards(EXAMPLES, OutputDirectory(tmp_path / "lists"))
    return f"{tmp_path}/lists/lists-*.jsonl"


def test_one_shard_reads_and_batches_with_its_tasks(tmp_path):
    examples = [
        ik.Example("Who?", ["Austen.", "Rain."], [0, 0], [5, -5]),
        ik.Example("Who?", ["Who is it?", "Why?"], [0, 0], [9, -9], is_paraphrase=True),
    ]
    write_examples(examples, tmp_path / "lists.jsonl")
    assert ik.read_examples(tmp_path / "lists.jsonl") == examples
    assert list(iterate_examples(ik.to_dataset(examples))) == examples


def test_epoch_yields_each_training_question_once(pattern):
    config = ik.Config(batch_size=16)
    splits = build_splits(TrainingData(Shards.from_pattern(pattern)), config, Task())
    shards = splits.shards.partition(0, 1, lambda message: [message])
    epochs = StreamedEpochs(shards, config, tf.distribute.get_strategy())
    batches = epochs.get_batches(1, 0).take(epochs.steps).as_numpy_iterator()
    seen = [text.decode() for inputs, _ in batches for text in inputs["question"]]
    assert sorted(seen + [e.question for e in splits.dev]) == sorted(e.question for e in EXAMPLES)


@pytest.mark.slow
def test_mid_epoch_resume_gives_same_weights(pattern, tmp_path, monkeypatch, no_export):
    # Adam scales up the rounding in gradients that should be 0.
    settings = TINY | {
        "bidirectional": False,
        "epochs": 2,
        "optimizer": "adadelta",
        "learning_rate": 5.0,
    }
    uninterrupted = ik.train(pattern, tmp_path / "uninterrupted", **settings)
    save, resumed_at = Checkpoint.save, []

    def save_and_stop(checkpoint, directory, progress):
        save(checkpoint, directory, progress)
        if (len(progress.history), progress.step) == (2, 4):
            raise KeyboardInterrupt
        resumed_at.append(progress.step)

    monkeypatch.setattr(fit_loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        ik.train(pattern, tmp_path / "interrupted", **settings)
    resumed_at.clear()
    resumed = ik.train(pattern, tmp_path / "interrupted", **settings)
    assert resumed_at[0] == 5 and uninterrupted.metrics["best_epoch"] > 0
    assert resumed.metrics["history"] == [
        pytest.approx(e, abs=0.01) for e in uninterrupted.metrics["history"]
    ]
    for actual, expected in zip(
        get_float_weights(resumed.model), get_float_weights(uninterrupted.model), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_invalid_shard_line_error_names_line(pattern, tmp_path, monkeypatch):
    monkeypatch.setattr("iarnn_keras.data.shards._MIN_SAMPLE_BYTES", 8000)
    with (tmp_path / "lists/lists-00003.jsonl").open("a") as shard:
        shard.write(json.dumps({"question": "q", "candidates": ["a"], "labels": [1, 0]}) + "\n")
    with pytest.raises(ik.InputError, match=r"lists-00003\.jsonl, line 21: expected"):
        ik.train(pattern, tmp_path / "run", **MINIMAL, epochs=1)


@pytest.mark.slow
def test_two_workers_each_read_half_of_bytes(pattern, tmp_path, start):
    command = [*IARNN, "train", "--strategy=multi_worker", f"--train={pattern}", *MINIMAL_FLAGS]
    job = [
        start(*command, "--epochs=4", f"--output_dir={tmp_path}/run", TF_CONFIG=item)
        for item in build_worker_environments()
    ]
    read = [
        re.search(r"reading 4 of 8 shards \(([\d,]+) bytes", wait_for_exit(item))[1] for item in job
    ]
    first, second = (int(item.replace(",", "")) for item in read)
    assert first + second == sum(file.stat().st_size for file in Shards.from_pattern(pattern).files)
    assert first == pytest.approx(second, rel=0.05)
    history = json.loads((tmp_path / "run/metrics.json").read_text())["history"]
    assert history[-1]["dev_map"] > history[0]["dev_map"] + 0.1
