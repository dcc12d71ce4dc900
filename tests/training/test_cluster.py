"""Several replicas, as real processes on loopback, against one process with the same batches."""

import json
import sys

import numpy as np
import pytest
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.training.cluster import create_strategy
from tests.support import (
    IARNN,
    MINIMAL,
    MINIMAL_FLAGS,
    build_toy_examples,
    find_free_port,
    wait_for_exit,
    wait_for_line,
    write_pairs,
)
from tests.training import strategy_worker

WORKER = [sys.executable, "-m", "tests.training.strategy_worker"]


def build_worker_environments():
    cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
    return [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in (0, 1)
    ]


@pytest.mark.slow
def test_fit_in_strategy_scope(start, tmp_path):
    processes = [start(*WORKER, "mirrored", tmp_path / "mirrored.npz")]
    for i, config in enumerate(build_worker_environments()):
        processes.append(start(*WORKER, "workers", tmp_path / f"{i}.npz", TF_CONFIG=config))
    alone = strategy_worker.fit(tf.distribute.get_strategy())
    for process in processes:
        wait_for_exit(process)

    mirrored, first, second = (np.load(tmp_path / f"{name}.npz") for name in ("mirrored", 0, 1))
    np.testing.assert_array_equal(first["weights"], second["weights"])
    assert alone["over_200_steps"] == [1]
    for result in (mirrored, first, second):
        for name, expected in alone.items():
            np.testing.assert_allclose(result[name], expected, atol=1e-5, err_msg=name)


@pytest.mark.slow
def test_job_resumes_after_worker_failure_and_matches_single_process(start, tmp_path, no_export):
    # 33 training questions, so that each epoch's last batch leaves one worker with nothing.
    data = write_pairs(tmp_path / "pairs.csv", build_toy_examples(41))
    settings = {"epochs": 6, "dropout": 0, "batch_size": 4}
    # Adam scales up the rounding in gradients that should be 0, even within one process.
    settings |= {"optimizer": "adadelta", "learning_rate": 5.0}
    flags = [f"--train={data}", *MINIMAL_FLAGS, *(f"--{k}={v}" for k, v in settings.items())]

    def start_job():
        command = [*IARNN, "train", "--strategy=multi_worker", *flags]
        return [
            start(*command, f"--output_dir={tmp_path / str(i)}", TF_CONFIG=config)
            for i, config in enumerate(build_worker_environments())
        ]

    chief, worker = start_job()
    wait_for_line(worker, "Epoch 3 of")
    worker.kill()
    assert wait_for_exit(chief, status=1).endswith("Start all of them again to resume\n")

    job = start_job()
    alone = ik.train(ik.read_examples(data), tmp_path / "alone", **MINIMAL | settings)
    for process in job:
        assert "Resuming after epoch" in wait_for_exit(process)
    assert not (tmp_path / "1").exists(), "only the chief writes"
    history = json.loads((tmp_path / "0/metrics.json").read_text())["history"]
    assert history == [pytest.approx(entry, abs=1e-4) for entry in alone.metrics["history"]]
    assert alone.metrics["best_epoch"] > 0
    weights = zip(ik.load(tmp_path / "0").weights, alone.model.weights, strict=True)
    for actual, expected in weights:
        if actual.trainable:
            np.testing.assert_allclose(
                actual.numpy(), expected.numpy(), atol=1e-4, err_msg=actual.path
            )


@pytest.mark.parametrize("config", ["", "{}", '{"cluster": {}, "task": {"type": "w", "index": 0}}'])
def test_misconfigured_worker_raises(config, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(ik.InputError, match="needs TF_CONFIG"):
        create_strategy("multi_worker")


def test_mirrored_strategy_logs_devices(iarnn, no_export, tmp_path):
    data = write_pairs(tmp_path / "pairs.csv", build_toy_examples(30))
    flags = [f"--train={data}", "--output_dir=run", "--epochs=1", *MINIMAL_FLAGS]
    status, _, errors = iarnn("train", "--strategy=mirrored", *flags)
    assert status == 0 and ik.load("run").config.epochs == 1
    if not tf.config.list_physical_devices("GPU"):
        assert "device:CPU:0" in errors and "tensorflow[and-cuda]" in errors
