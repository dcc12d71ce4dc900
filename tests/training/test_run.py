"""Training runs: their output files, resuming, and overwriting."""

import errno
import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import pytrec_eval

import iarnn_keras as ik
from iarnn_keras.training import fit_loop
from iarnn_keras.training.run_directory import RunDirectory
from tests.support import (
    IARNN,
    MINIMAL,
    MINIMAL_FLAGS,
    ROOT,
    build_toy_examples,
    get_float_weights,
    get_scores,
    read_files,
    wait_for_exit,
    wait_for_line,
    write_pairs,
)

EXAMPLES = build_toy_examples(40)


def train(directory, examples=EXAMPLES, **settings):
    return ik.train(examples, directory, **{**MINIMAL, "epochs": 2, **settings})


def interrupt_training(directory, monkeypatch, **settings):
    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit_loop, "_run_epoch", stop)
        train(directory, **settings)


def test_run_directory_has_expected_files(run_dir):
    names = {path.name for path in run_dir.iterdir()}
    assert names == {
        ".iarnn-written",
        "README.md",
        "model.keras",
        "model.tflite",
        "config.json",
        "metrics.json",
        "report.html",
        "saved_model",
        "results",
        "tensorboard",
    }
    assert (run_dir / "saved_model/1/saved_model.pb").is_file()


def test_config_and_metrics_describe_the_saved_model(run_dir, model):
    assert ik.Config(**json.loads((run_dir / "config.json").read_text())) == model.config
    metrics = json.loads((run_dir / "metrics.json").read_text())
    assert metrics["dev"]["map"] == pytest.approx(max(e["dev_map"] for e in metrics["history"]))
    assert metrics["threshold"] == model.threshold != 0.5


def test_trec_files_reproduce_the_test_map(run_dir):
    metrics = json.loads((run_dir / "metrics.json").read_text())
    with (
        (run_dir / "results/test.qrels").open() as qrels,
        (run_dir / "results/test.run").open() as run,
    ):
        evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), {"map"})
        results = evaluator.evaluate(pytrec_eval.parse_run(run))
    assert metrics["test"]["map"] == pytest.approx(np.mean([q["map"] for q in results.values()]))


@pytest.mark.parametrize(("keep_best", "epoch"), [(True, 2), (False, 3)])
def test_best_or_last_epoch_is_selected(keep_best, epoch, tmp_path, monkeypatch, no_export):
    dev_maps, weights = iter([0.1, 0.5, 0.7, 0.6]), []

    def compute_scripted_metric(model, examples):
        weights.append(model.get_layer("encoder").get_weights()[0])
        return next(dev_maps)

    monkeypatch.setattr(fit_loop, "compute_dev_metric", compute_scripted_metric)
    model, metrics = train(tmp_path, epochs=3, keep_best=keep_best)
    selected = model.get_layer("encoder").get_weights()[0]
    assert metrics["best_epoch"] == epoch
    assert [np.array_equal(selected, epoch_weights) for epoch_weights in weights] == [
        i == epoch for i in range(4)
    ]


@pytest.mark.slow
def test_killed_command_resumes_to_same_model(start, tmp_path, no_export):
    data, directory = write_pairs(tmp_path / "pairs.csv", build_toy_examples(60)), tmp_path / "run"
    flags = [f"--train={data}", f"--output_dir={directory}", "--epochs=12", *MINIMAL_FLAGS]
    for stop, line in [(signal.SIGINT, "Epoch 3 of"), (signal.SIGKILL, "Keeping")]:
        process = start(*IARNN, "train", *flags)
        wait_for_line(process, line)
        while line == "Keeping" and not list(directory.glob(".tmp*/*/model.keras")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in wait_for_exit(process, 130 if stop == signal.SIGINT else -stop)
    assert "Resuming after epoch 12" in wait_for_exit(start(*IARNN, "train", *flags))

    uninterrupted = train(tmp_path / "uninterrupted", ik.read_examples(data), epochs=12)
    assert json.loads((directory / "metrics.json").read_text()) == uninterrupted.metrics
    for resumed, expected in zip(
        *map(get_float_weights, (ik.load(directory), uninterrupted.model)), strict=True
    ):
        np.testing.assert_array_equal(resumed, expected)
    assert not list(directory.rglob(".tmp*"))


def test_unfinished_run_rejects_other_settings_or_data(tmp_path, monkeypatch, no_export):
    interrupt_training(tmp_path, monkeypatch)
    with pytest.raises(ik.InputError, match=r"started with units=6\. .*overwrite=True"):
        train(tmp_path, units=7)
    with pytest.raises(ik.InputError, match="started with other data"):
        train(tmp_path, EXAMPLES[1:])
    assert train(tmp_path, epochs=0, overwrite=True).model.config.epochs == 0


def test_finished_run_requires_overwrite_and_stays_whole(tmp_path, monkeypatch, no_export):
    train(tmp_path, epochs=0)
    finished = read_files(tmp_path)
    with pytest.raises(ik.InputError, match="finished run"):
        train(tmp_path, epochs=0)
    interrupt_training(tmp_path, monkeypatch, overwrite=True)
    del finished[".iarnn-written"]
    assert finished.items() < read_files(tmp_path).items(), "the old run is whole"


def test_truncated_training_questions_are_logged(tmp_path, monkeypatch, caplog):
    interrupt_training(tmp_path, monkeypatch, max_question_tokens=3)
    assert "Truncated 32 training questions: `max_question_tokens=3`" in caplog.text


def test_changed_embeddings_block_resume(tmp_path, monkeypatch):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("who 1.0 2.0\n")
    interrupt_training(tmp_path, monkeypatch, embeddings=vectors)
    vectors.write_text("who 1.0 3.0\n")
    with pytest.raises(ik.InputError, match="started with other data"):
        train(tmp_path, embeddings=vectors)


def test_training_on_file_matches_training_on_examples(tmp_path, no_export):
    write_pairs(file := tmp_path / "pairs.csv", EXAMPLES)
    expected = train(tmp_path / "examples", ik.read_examples(file), epochs=0).metrics
    assert train(tmp_path / "file", file, epochs=0).metrics == expected


def test_concurrent_runs_cannot_share_directory(tmp_path):
    with (
        RunDirectory(tmp_path).acquire(overwrite=False),
        pytest.raises(ik.InputError, match="another run"),
    ):
        train(tmp_path)


def test_nan_loss_stops_run(tmp_path):
    with pytest.raises(ik.InputError, match=r"NaN .* epoch 1\. Lower `learning_rate"):
        train(tmp_path, learning_rate=1e30, batch_size=4, similarity="match")
    assert not (tmp_path / "model.keras").exists()


def test_full_disk_error_names_directory_and_keeps_checkpoint(tmp_path, monkeypatch):
    interrupt_training(tmp_path, monkeypatch)
    checkpoint = (tmp_path / "checkpoint.npz").read_bytes()

    def raise_disk_full(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match=f"No space left.*{tmp_path.name}"):
        train(tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("[!.]*.*")] == [checkpoint]


def test_init_from_run_extends_vocabulary(run_dir, model, tmp_path, no_export):
    new = [
        ik.Example(f"{e.question} §", [f"{t} ¶" for t in e.candidates], e.labels) for e in EXAMPLES
    ]
    fine_tuned, _ = ik.train(new, tmp_path, init_from=run_dir, epochs=0)
    assert fine_tuned.vocabulary.tokens == (*model.vocabulary.tokens, "¶", "§")
    for name in ("encoder", "head", "projection", "coverage"):
        for actual, expected in zip(
            *(m.get_layer(name).get_weights() for m in (fine_tuned, model)), strict=True
        ):
            np.testing.assert_array_equal(actual, expected)
    same, other = get_scores(fine_tuned, "§", ["§", "¶"])
    assert same > other


def test_fine_tuning_on_100_questions_stays_above_bm25(corpora, general, tmp_path, no_export):
    sample = [e for e in ik.load_dataset("wikiqa", "train", corpora / "wikiqa") if e.right][:100]
    dev = ik.load_dataset("wikiqa", "dev", corpora / "wikiqa")
    result = ik.train(sample, tmp_path, test=dev).metrics["test"]
    expected = ik.evaluate(general, dev).metrics["map"]
    assert result["starting_model"]["map"] == pytest.approx(expected, abs=1e-4)
    assert result["map"] > expected - 0.02
    assert result["map"] > result["bm25"]["map"] + 0.1


def test_run_survives_a_failed_litert_conversion(tmp_path, no_export, caplog):
    model, _ = train(tmp_path, epochs=0)
    assert "needs TensorFlow" in caplog.text and ik.Reranker(tmp_path).threshold == model.threshold


def test_general_model_is_selected_if_no_epoch_improves(general, tmp_path, monkeypatch, no_export):
    dev_maps = iter([0.6, 0.5])
    monkeypatch.setattr(fit_loop, "compute_dev_metric", lambda *_: next(dev_maps))
    model, metrics = ik.train(EXAMPLES, tmp_path, epochs=1, learning_rate=0.1)
    answers = EXAMPLES[0].candidates
    assert metrics["best_epoch"] == 0
    np.testing.assert_array_equal(
        get_scores(model, "who", answers), get_scores(general, "who", answers)
    )


@pytest.mark.parametrize(
    ("count", "settings", "is_kept"),
    [
        (9, {"epochs": 1}, True),
        (10, {"epochs": 0}, False),
        (9, {"epochs": 0, "variant": "RNN"}, False),
    ],
)
def test_calibration_is_skipped_with_few_dev_questions(
    count, settings, is_kept, general, tmp_path, no_export
):
    model, _ = ik.train(EXAMPLES[count:], tmp_path, dev=EXAMPLES[:count], **settings)
    assert (model.calibration.get_weights() == general.calibration.get_weights()) == is_kept


def test_format_1_run_loads_and_requires_overwrite(tmp_path, no_export):
    shutil.unpack_archive(ROOT / "tests/saved/format-1-run.zip", tmp_path)
    (tmp_path / "results/bm25.run").write_text("user_files")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    old = ik.load(tmp_path)
    again = ik.evaluate(old, build_toy_examples(10, first=100)).metrics
    assert (again["map"], old.threshold) == pytest.approx(
        (metrics["test"]["map"], metrics["threshold"])
    )
    settings = json.loads((tmp_path / "config.json").read_text()) | {"epochs": 0}
    with pytest.raises(ik.InputError, match="finished run"):
        ik.train(EXAMPLES, tmp_path, **settings)
    ik.train(EXAMPLES, tmp_path, overwrite=True, **settings)
    assert "weight_averaging" not in (tmp_path / "config.json").read_text()
    assert (tmp_path / "results/bm25.run").read_text() == "user_files"
    assert not (tmp_path / "results/test.run").exists()
