import logging

import keras
import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.examples import collect_candidates
from iarnn_keras.inference.ranking import score_lists
from iarnn_keras.models import calibration
from tests.support import DEMO_FAQ, MINIMAL, build_toy_examples


@pytest.mark.slow
def test_stock_fit_leaves_the_model_and_its_faq_calibrated(corpora, general, bot):
    train, dev = (
        ik.load_dataset("wikiqa", split, corpora / "wikiqa") for split in ("train", "dev")
    )
    model = ik.build_ranker("IARNN-GATE", examples=train)
    model.compile("adam", ik.losses.Softmax())
    model.fit(ik.to_dataset(train, shuffle=True), epochs=2, shuffle=False, verbose=0)
    actual, expected = (ik.evaluate(ranker, dev).metrics for ranker in (model, general))
    assert actual["triggering_f1"] > expected["triggering_f1"] - 0.03
    assert actual["calibration_error"] < 0.03
    questions = ["I can't remember my password", "Do you deliver abroad?", "Where is Peru?"]
    results = ik.Faq(DEMO_FAQ, model).ask_many(questions)
    assert [result and result["id"] for result in results] == [
        r and r["id"] for r in bot.ask_many(questions)
    ]


@pytest.mark.parametrize("source", ["dataset", "generator", "arrays", "validation_data"])
def test_fit_calibrates_on_validation_data_or_else_on_training_data(source):
    examples, dev = build_toy_examples(30), build_toy_examples(20, first=100)
    dataset = ik.to_dataset(examples, 30)
    arguments = {
        "dataset": {"x": dataset},
        "generator": {"x": (batch for batch in dataset), "steps_per_epoch": 1},
        "arrays": dict(zip("xy", next(iter(dataset)), strict=True)),
        "validation_data": {"x": dataset, "validation_data": ik.to_dataset(dev)},
    }[source]
    model = ik.build_ranker("GRU", examples, **MINIMAL)
    model.compile(keras.optimizers.Adam(0.05), ik.losses.Softmax())
    model.fit(**arguments, verbose=0, shuffle=False)
    actual = model.calibration.scaling
    ik.calibrate(model, dev if source == "validation_data" else examples)
    assert actual == pytest.approx(model.calibration.scaling, abs=1e-4)


def test_calibrate_samples_large_faq_and_keeps_all_its_answers(model, monkeypatch):
    scored = []

    def score_examples(scorer, examples, logs_truncation):
        scored.extend(examples)
        return [np.array(example.labels) for example in examples]

    monkeypatch.setattr(calibration, "score_examples", score_examples)
    faq = [ik.Example(f"question {i}", [f"answer {i}"], [1]) for i in range(1001)]
    ik.calibrate(model.copy(), faq)
    assert [example.question for example in scored] == [example.question for example in faq[::3]]
    assert len(collect_candidates(scored)) == len(faq)


def test_export_rejects_weights_that_changed_since_calibration(tmp_path, monkeypatch):
    examples = build_toy_examples(20)
    model = ik.build_ranker("GRU", examples, **MINIMAL)
    model.compile("adam", ik.losses.Softmax())
    model.train_on_batch(*next(iter(ik.to_dataset(examples))))
    model.save(tmp_path / "model.keras")
    for stale in (model, ik.load(tmp_path)):
        with pytest.raises(ik.InputError, match=r"ik\.calibrate"):
            ik.export(stale, tmp_path / "serving")
    ik.calibrate(model, examples)
    model.save(tmp_path / "model.keras")
    monkeypatch.setattr(logging.root, "handlers", [])
    assert ik.export(ik.load(tmp_path), tmp_path / "serving").name == "1"
    assert not logging.root.handlers


def test_calibration_recovers_known_probabilities(run_dir):
    model, rng = ik.load(run_dir), np.random.default_rng(0)
    examples = build_toy_examples(2000, first=500)
    raw = np.array(
        [
            item.scores
            for item in score_lists(
                model.scorer, *zip(*((e.question, e.candidates) for e in examples), strict=True)
            )
        ]
    )
    truth = 1 / (1 + np.exp(1 - 2 * (raw - raw.mean()) / raw.std()))
    labels = (rng.random(raw.shape) < truth).astype(float)
    labelled = [
        ik.Example(e.question, e.candidates, row.tolist())
        for e, row in zip(examples, labels, strict=True)
    ]
    ik.calibrate(model, labelled)
    np.testing.assert_allclose(model.calibration(raw), truth, atol=0.03)
    result = ik.evaluate(model, labelled).metrics
    assert result["calibration_error"] < 0.03
    for other in (0.1, 0.3, 0.6, 0.9):
        model.calibration.threshold.assign(other)
        assert (
            ik.evaluate(model, labelled).metrics["triggering_f1"] < result["triggering_f1"] + 0.01
        )
