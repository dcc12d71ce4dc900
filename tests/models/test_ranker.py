"""`rank`, `explain`, `load` and the stock Keras methods."""

import json
import os
import signal
import warnings
import zipfile

import keras
import numpy as np
import pandas
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.inference.ranking import score_lists
from iarnn_keras.models.migrations import FORMAT_VERSION
from tests.support import MINIMAL, ROOT, build_toy_examples, get_scores

ANSWERS = ["a date", "the person", "the place", "the person"]


def test_rank_sorts_by_score_without_mutating_input(model):
    answers = list(ANSWERS)
    ranking = model.rank("who is it", answers)
    assert answers == ANSWERS
    assert [list(result) for result in ranking] == [
        ["corpus_id", "score", "probability", "text", "span_start", "span_end"]
    ] * 4
    assert [result["text"] for result in ranking] == [
        ANSWERS[result["corpus_id"]] for result in ranking
    ]
    for key in ("score", "probability"):
        assert [result[key] for result in ranking] == sorted(
            (result[key] for result in ranking), reverse=True
        )
    assert model.rank("who is it", np.array(ANSWERS), top_k=2) == ranking[:2]
    assert model.rank("who is it", []) == model.rank("who is it", ANSWERS, top_k=0) == []


@given(st.lists(st.tuples(st.text(), st.lists(st.text(st.characters()), max_size=4)), max_size=4))
def test_score_is_independent_of_batch(model, requests):
    questions, lists = [q for q, _ in requests], [answers for _, answers in requests]
    for ranking, (question, answers) in zip(
        model.rank_many(questions, lists), requests, strict=True
    ):
        batch_scores = [
            result["score"] for result in sorted(ranking, key=lambda result: result["corpus_id"])
        ]
        assert np.isfinite(batch_scores).all()
        np.testing.assert_allclose(batch_scores, get_scores(model, question, answers), atol=1e-4)


def test_micro_batching_preserves_scores(model):
    lists = [ANSWERS * 5001, ANSWERS, [], ANSWERS * 1000]
    questions = ["who", "where", "why", "when"]
    for question, answers, result in zip(
        questions, lists, score_lists(model.scorer, questions, lists), strict=True
    ):
        expected = np.tile(get_scores(model, question, ANSWERS), len(answers) // 4)
        np.testing.assert_allclose(result.scores, expected, atol=1e-4)


def test_rank_many_broadcasts_shared_answers(model):
    assert model.rank_many(["who", "when"], ANSWERS) == model.rank_many(
        ["who", "when"], [ANSWERS] * 2
    )


def test_new_lengths_cause_no_retracing(model, monkeypatch):
    model.rank("who", ["a"])
    monkeypatch.setattr(ik.layers.QuestionRNN, "call", lambda *pairs: pytest.fail("traced again"))
    for size in (1, 7, 50):
        assert len(model.rank("who " * size, ["the place " * size] * size)) == size


@pytest.mark.parametrize(
    ("question", "answer"),
    [("who", "red " * 10_000), ("who " * 257, "red"), ("who", " " * 99_999 + "red")],
    ids=range(3),
)
def test_truncation_is_logged(model, caplog, question, answer):
    model.rank("who", ["red " * 4096])
    assert not caplog.text
    assert model.rank(question, [answer])[0]["text"] == answer
    assert "Truncated 1 pairs" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("q", "one string"), "one string"),
        (("q", pandas.DataFrame({"answer": ["a"]})), "a whole DataFrame"),
        (("q", [None]), "must be strings"),
        (("q", ["a"], -1), "top_k"),
        (("q", ["a"] * 1_000_001), "1,000,000 candidates"),
    ],
    ids=range(5),
)
def test_invalid_arguments_raise(model, arguments, message):
    with pytest.raises(ik.InputError, match=message):
        model.rank(*arguments)


def test_explain_measures_word_ablation_effect(model):
    result = model.explain("who is it", "The  réd, Persons")
    assert result.tokens == ["the", "red", "[UNK]", "person", "##s"]
    assert [result.answer[start:end] for start, end in result.spans] == [
        "The",
        "réd",
        ",",
        "Person",
        "s",
    ]
    whole, without = get_scores(model, "who is it", [result.answer, "The réd,"])
    assert result.score == pytest.approx(whole, abs=1e-5)
    assert result.effect[3:] == pytest.approx([whole - without] * 2, abs=1e-5)


@given(st.text())
def test_explanation_escapes_answer_text(model, text):
    result = model.explain("<b>who", f"{text}<script>\x1b[2J")
    assert len(result.tokens) == len(result.attention) == len(result.effect) == len(result.spans)
    assert "<script" not in result._repr_html_() and "<b>who" not in result._repr_html_()
    assert "\x1b[2J" not in result.ansi()


def test_empty_answer_has_empty_explanation(model):
    result = model.explain("who", "")
    assert (result.tokens, result.effect, result.html()) == ([], [], "")


def test_keras_methods_and_callbacks_work(tmp_path, capsys):
    train = [*build_toy_examples(20), ik.Example("why", ["a"] * 5, [1, 0, 0, 0, 0])]
    model = ik.build_ranker("IARNN-WORD", train, **MINIMAL)
    model.compile("rmsprop", ik.losses.Softmax(), metrics=[ik.metrics.MeanAveragePrecision()])
    best = keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", "val_map", save_best_only=True)
    data = ik.to_dataset(train, 4)
    model.fit(data, validation_data=data, callbacks=[best], verbose=0, shuffle=False)
    model.summary()
    assert "(QuestionRNN)" in capsys.readouterr().out
    predicted = model.predict(data, verbose=0)
    assert predicted.shape == (21, 5)
    first_batch, _ = next(iter(data))
    one_call = model.predict(first_batch, verbose=0)
    np.testing.assert_allclose(one_call, predicted[: len(one_call)], atol=1e-5)
    np.testing.assert_allclose(
        predicted[7, :3], get_scores(model, train[7].question, train[7].candidates), atol=1e-5
    )
    restored = keras.models.load_model(tmp_path / "best.keras")
    assert restored.evaluate(data, verbose=0) == pytest.approx(model.evaluate(data, verbose=0))


def test_ragged_batches_match_padded_batches():
    train = [e.select(range(2 + i % 2)) for i, e in enumerate(build_toy_examples(8))]
    inputs = {
        "question": [e.question for e in train],
        "candidates": tf.ragged.constant([e.candidates for e in train]),
    }
    rows = tf.data.Dataset.from_tensor_slices(
        (inputs, tf.ragged.constant([e.labels for e in train]))
    )
    model, ragged = ik.build_ranker("GRU", train, **MINIMAL), rows.ragged_batch(4)
    model.compile("adam", ik.losses.Softmax(), metrics=[ik.metrics.MeanAveragePrecision()])
    model.fit(ragged, verbose=0, shuffle=False)
    padded = ik.to_dataset(train, 4, negatives=False)
    assert model.evaluate(ragged, verbose=0) == pytest.approx(model.evaluate(padded, verbose=0))


def test_mixed_precision_policy_does_not_change_scores(run_dir, model):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        assert ik.load(run_dir).rank("who", ANSWERS) == model.rank("who", ANSWERS)
        assert keras.config.dtype_policy().name == "mixed_float16"
    finally:
        keras.config.set_dtype_policy("float32")


def test_call_after_fork_raises(model):
    model.rank("who", ANSWERS)
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if not child:
        signal.alarm(20)
        try:
            model.rank("who", ANSWERS)
        except RuntimeError as error:
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_onnx_export_raises(model, tmp_path):
    with pytest.raises(ik.InputError, match="SavedModel"):
        model.export(tmp_path / "model.onnx", format="onnx")
    assert not list(tmp_path.iterdir())


def test_damaged_model_file_raises(run_dir, tmp_path):
    content = (run_dir / "model.keras").read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (b"", content[:middle], flipped):
        (tmp_path / "model.keras").write_bytes(damaged)
        with pytest.raises(ik.InputError, match=r"model\.keras: the model file is damaged"):
            ik.load(tmp_path)
    with pytest.raises(ik.InputError, match="no such model"):
        ik.load(tmp_path / "missing")


def test_released_formats_keep_their_scores():
    expected = json.loads((ROOT / "tests/saved/rankings.json").read_text())
    assert f"format-{FORMAT_VERSION}-default.keras" in expected
    for name, ranking in expected.items():
        loaded = ik.load(ROOT / "tests/saved" / name)
        assert loaded.rank("who is it", ANSWERS[:3]) == [
            pytest.approx(a | {"span_start": 0, "span_end": len(a["text"])}, abs=1e-4)
            for a in ranking
        ]


def test_newer_format_raises(run_dir, tmp_path):
    with (
        zipfile.ZipFile(run_dir / "model.keras") as old,
        zipfile.ZipFile(tmp_path / "new.keras", "w") as new,
    ):
        config = json.loads(old.read("config.json"))
        config["config"]["format_version"] += 1
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    with pytest.raises(ik.InputError, match=rf"new\.keras: .* format version {FORMAT_VERSION + 1}"):
        ik.load(tmp_path / "new.keras")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "LSTM"}, "`variant` must be one of .*GRU, .*'LSTM'"),
        ({"units": 0}, "`units` must be from 1"),
        ({"dropout": float("nan")}, "`dropout`"),
        ({"epochs": "3"}, "of type int"),
        ({"unit": 3}, "Did you mean `units`"),
    ],
)
def test_invalid_setting_raises(settings, message):
    with pytest.raises(ik.InputError, match=message):
        ik.build_ranker(**settings)
