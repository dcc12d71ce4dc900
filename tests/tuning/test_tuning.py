"""Hyperparameter search: its trials, its output files, and resuming after a killed process."""

import concurrent.futures
import csv
import json
import sys
from types import SimpleNamespace

import keras_tuner
import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.models.building import resolve_config
from iarnn_keras.training import fit_loop
from iarnn_keras.training.run_directory import RunDirectory
from iarnn_keras.tuning import oracles, search, trial, tuner
from iarnn_keras.tuning.hypermodel import RankerHyperModel
from iarnn_keras.tuning.search import tune
from iarnn_keras.tuning.space import SearchSpace
from tests.models.test_contract import NegatedCell, ScalingCell
from tests.support import (
    DEMO_FAQ,
    MINIMAL,
    ROOT,
    TINY,
    build_toy_examples,
    find_free_port,
    wait_for_exit,
    wait_for_line,
    write_pairs,
)

PINNED = {**MINIMAL, "epochs": 2}
SEARCH = [sys.executable, ROOT / "tuning/search.py", *(f"--{k}={v}" for k, v in PINNED.items())]
EXAMPLES = build_toy_examples(30)


def read_trial_table(directory):
    with (directory / "search/trials.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def scripted(monkeypatch):
    """Replaces training by a known function of the dropout, and lists the epochs trained."""
    trained = []

    def fit(model, splits, progress, on_epoch, verbose):
        config = model.config
        assert not splits.tests, "no trial sees test data"
        if config.variant == "OARNN":
            raise ValueError("first line\nsecond line")
        for epoch in range(len(progress.history), config.epochs + 1):
            trained.append((config, epoch))
            progress.history.append({"epoch": epoch, "dev_map": config.dropout + epoch / 100})
        on_epoch(progress)
        return progress

    monkeypatch.setattr(
        tuner, "build_seeded_ranker", lambda config, _: SimpleNamespace(config=config)
    )
    monkeypatch.setattr(trial, "fit_ranker", fit)
    monkeypatch.setattr(tuner, "add_training_targets", lambda splits, *arguments: splits)
    monkeypatch.setattr(search, "run_training", lambda config, *arguments: config)
    return trained


@pytest.mark.parametrize("algorithm", oracles.ORACLES)
def test_algorithms_start_from_recipe_and_select_best_trial(algorithm, scripted, tmp_path):
    best_config = tune(
        EXAMPLES,
        tmp_path,
        test=build_toy_examples(3, 50),
        algorithm=algorithm,
        max_trials=10,
        epochs=6,
    )
    rows = read_trial_table(tmp_path)
    assert [row["trial"] for row in rows] == [str(number) for number in range(1, 11)]
    assert scripted[0][0] == ik.Config(task="rerank", epochs=6)
    best = max(float(row["dev_map"] or 0) for row in rows)
    assert best_config.dropout + best_config.epochs / 100 == pytest.approx(best)
    for row in rows:
        assert bool(row["margin"]) == (row["loss"] == "hinge")
        assert bool(row["occam_strength"]) == ("OCCAM" in row["variant"])
        assert row["error"] == ("ValueError: first line" if row["variant"] == "OARNN" else "")
    if algorithm == "hyperband":
        first_epochs = dict(reversed(scripted))
        assert 3 in first_epochs.values(), "a promoted trial goes on from its second epoch"


def test_search_on_query_log_uses_its_faq(scripted, tmp_path, monkeypatch, bot):
    monkeypatch.setattr(search, "run_training", lambda config, splits, *arguments: splits)
    log = [ik.Example(f"{row.question} please", [row.answer], [1]) for row in bot.rows[:20]]
    splits = tune(log, tmp_path, faq=DEMO_FAQ, max_trials=1)
    assert {row.answer for row in splits.faq} == {row.answer for row in bot.rows}


def test_search_continues_after_failed_trials(scripted, tmp_path):
    with pytest.raises(
        ik.InputError, match=r"No trial completed\. The first error: ValueError: first line"
    ):
        tune(EXAMPLES, tmp_path, max_trials=5, variant="OARNN")
    saved = json.loads((tmp_path / "search/oracle.json").read_text())
    assert [trial["status"] for trial in saved["trials"]] == ["FAILED"] * 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dropout": 0.2}, "searched="),
        ({"epochs": 4}, "epochs=3"),
        ({"algorithm": "bayesian"}, "algorithm='random'"),
        ({"examples": EXAMPLES[1:]}, "other data"),
    ],
)
def test_resume_with_other_space_or_data_raises(change, message, scripted, tmp_path):
    arguments = {"examples": EXAMPLES, "output_dir": tmp_path, "max_trials": 2}
    tune(**arguments)
    with pytest.raises(ik.InputError, match=f"a search started with .*{message}"):
        tune(**arguments | change)
    tune(**arguments | change, overwrite=True)


def test_resume_with_a_changed_custom_cell_raises(scripted, tmp_path, monkeypatch):
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(ScalingCell))
    tune(EXAMPLES, tmp_path, max_trials=1)
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(NegatedCell))
    with pytest.raises(ik.InputError, match="search started with other code"):
        tune(EXAMPLES, tmp_path, max_trials=2)


def test_finished_search_can_be_extended_and_blocks_other_runs(scripted, tmp_path):
    best_config = tune(EXAMPLES, tmp_path, max_trials=2, variant="GRU", epochs=1)
    directory = RunDirectory(tmp_path)
    directory.delete_tracked("checkpoint.npz")
    with pytest.raises(ik.InputError, match="it holds search"):
        directory.check_can_run(overwrite=False)
    directory.write_files({"metrics.json": "", "config.json": json.dumps(vars(best_config))})
    with pytest.raises(ik.InputError, match="finished run"):
        tune(EXAMPLES, tmp_path, max_trials=2, variant="GRU", epochs=1)
    tune(EXAMPLES, tmp_path, max_trials=3, variant="GRU", epochs=1)
    assert len(read_trial_table(tmp_path)) == 3 and [epoch for _, epoch in scripted] == [0, 1] * 3
    assert len(list(tmp_path.glob("search/trial_*"))) == 1


def test_final_run_of_faq_search_is_the_best_trial(no_export, tmp_path):
    """The vocabulary and the IDF also come from the paraphrase lists, and aren't checkpointed."""
    settings = {"variant": "GRU", "loss": "softmax", "epochs": 1, "keep_best": False}
    metrics = tune(
        DEMO_FAQ, tmp_path, max_trials=1, **TINY, **settings, bidirectional=False
    ).metrics
    (row,) = read_trial_table(tmp_path)
    assert metrics["dev"]["faq"]["mrr"] == pytest.approx(float(row["dev_map"]), abs=1e-4)


def test_search_does_not_replace_unfinished_run(tmp_path):
    RunDirectory(tmp_path).write_files({"checkpoint.npz": ""})
    with pytest.raises(ik.InputError, match="an unfinished run"):
        tune(EXAMPLES, tmp_path)


def test_search_space_excludes_pinned_and_irrelevant_settings(run_dir):
    def build_space(corpus=None, has_paraphrases=False, **pinned):
        return SearchSpace(resolve_config(pinned, corpus, has_paraphrases), pinned)

    assert list(build_space(variant="gru", loss="hinge").ranges) == [
        "dropout",
        "learning_rate",
        "margin",
    ]
    assert (
        "units"
        in build_space(init_from="none").ranges.keys() - build_space(init_from=run_dir).ranges
    )
    assert list(build_space(has_paraphrases=True).ranges) == ["dropout", "learning_rate"]
    paper = build_space("trecqa", recipe="paper")
    assert paper.build_config(keras_tuner.HyperParameters()) == paper.base_config
    with pytest.raises(ik.InputError, match="Nothing is left"):
        build_space(**json.loads((run_dir / "config.json").read_text()))


@pytest.mark.slow
def test_killed_search_resumes_and_best_config_reproduces(start, tmp_path, no_export):
    data, directory = write_pairs(tmp_path / "pairs.csv", EXAMPLES), tmp_path / "search"
    command = [*SEARCH, f"--train={data}", f"--output_dir={directory}", "--max_trials=4"]
    process = start(*command)
    wait_for_line(process, "Trial 3:")
    wait_for_line(process, "Epoch 1 of")
    process.kill()
    process.wait()
    output = wait_for_exit(start(*command))
    started = [line[:7] for line in output.splitlines() if line.startswith("Trial") and "=" in line]
    assert started == ["Trial 3", "Trial 4"]

    scores = [float(row["dev_map"]) for row in read_trial_table(directory)]
    metrics = json.loads((directory / "metrics.json").read_text())
    assert len(scores) == 4 and metrics["dev"]["map"] == pytest.approx(max(scores), abs=1e-4)
    assert (directory / "saved_model/1/saved_model.pb").is_file()
    assert "<svg" in (directory / "search/trials.svg").read_text()
    config = json.loads((directory / "config.json").read_text())
    assert ik.train(ik.read_examples(data), tmp_path / "again", **config).metrics == metrics


@pytest.fixture
def chief_environment(monkeypatch):
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(find_free_port()))
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")


@pytest.mark.slow
def test_parallel_search_reassigns_a_dead_workers_trial(
    start, tmp_path, monkeypatch, chief_environment, no_export
):
    data = write_pairs(tmp_path / "pairs.csv", EXAMPLES)
    command = [*SEARCH, f"--train={data}", f"--output_dir={tmp_path / 'workers'}"]
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        chief = pool.submit(tune, data, tmp_path / "chief", max_trials=3, **PINNED)
        try:
            killed = start(*command, KERASTUNER_TUNER_ID="killed")
            mismatched = start(*command, "--seed=1", KERASTUNER_TUNER_ID="mismatched")
            wait_for_line(killed, "Trial 1")
            killed.kill()
            assert "The chief was started with" in wait_for_exit(mismatched, status=2)
            worker = start(*command, KERASTUNER_TUNER_ID="worker")
            wait_for_line(worker, "Trial 2")
        finally:
            monkeypatch.setattr(oracles, "TIMEOUT_SECONDS", 20)
        assert "Trial 1:" in wait_for_exit(worker)
        best = chief.result()
    scores = [float(row["dev_map"]) for row in read_trial_table(tmp_path / "chief")]
    assert len(scores) == 3 and best.metrics["dev"]["map"] == pytest.approx(max(scores), abs=1e-4)
    assert not (tmp_path / "workers/metrics.json").exists()


def test_chief_stops_when_no_worker_reports(tmp_path, monkeypatch, chief_environment):
    monkeypatch.setattr(oracles, "TIMEOUT_SECONDS", 1)
    with pytest.raises(ik.InputError, match="No trial completed"):
        tune(EXAMPLES, tmp_path, **PINNED)


def test_worker_stops_when_the_chief_is_missing(tmp_path, monkeypatch, chief_environment):
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "tuner0")
    monkeypatch.setattr("keras_tuner.src.distribute.oracle_client.TIMEOUT", 0.2)
    with pytest.raises(ConnectionError, match="No reply from the chief"):
        tune(EXAMPLES, tmp_path, **PINNED)
    monkeypatch.delenv("KERASTUNER_ORACLE_PORT")
    with pytest.raises(ik.InputError, match="also needs KERASTUNER_ORACLE_PORT"):
        tune(EXAMPLES, tmp_path)


def test_stock_tuner_search_accepts_datasets(tmp_path):
    train, dev = build_toy_examples(24, first=100), build_toy_examples(9, first=200)
    hypermodel = RankerHyperModel(EXAMPLES, **MINIMAL, variant="GRU", loss="softmax")
    stock = keras_tuner.RandomSearch(hypermodel, hypermodel.objective, 1, directory=tmp_path)
    stock.search(ik.to_dataset(train), validation_data=ik.to_dataset(dev), epochs=2, verbose=0)
    assert (hypermodel.splits.train, hypermodel.splits.dev) == (train, dev)
    expected = ik.evaluate(stock.get_best_models()[0], dev).metrics["map"]
    assert stock.oracle.get_best_trials()[0].score == pytest.approx(expected)


def test_keras_tuner_restores_best_epoch(tmp_path, monkeypatch):
    dev_maps, weights = iter([0.1, 0.5, 0.7, 0.6]), []

    def compute_scripted_metric(model, examples):
        weights.append(model.get_layer("encoder").get_weights()[0])
        return next(dev_maps)

    monkeypatch.setattr(fit_loop, "compute_dev_metric", compute_scripted_metric)
    hypermodel = RankerHyperModel(EXAMPLES, **MINIMAL, epochs=3, variant="GRU", loss="softmax")
    stock = keras_tuner.RandomSearch(hypermodel, hypermodel.objective, 1, directory=tmp_path)
    stock.search()
    assert stock.oracle.get_best_trials()[0].score == pytest.approx(0.7)
    selected = stock.get_best_models()[0].get_layer("encoder").get_weights()[0]
    assert [np.array_equal(selected, epoch_weights) for epoch_weights in weights] == [
        False,
        False,
        True,
        False,
    ]
