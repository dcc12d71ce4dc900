"""The multilingual model, and the choice of a model when none is named."""

import json
import logging
import pickle
from pathlib import Path

import pytest
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.inference.model_files import BUNDLED_FILES
from iarnn_keras.training.preparation import collect_data, prepare_training
from tests.support import get_scores, run_python

GERMAN_FAQ = Path(__file__).parent / "../faq/cases/faq_german.csv"
ENGLISH = "How long does shipping take?", ["The shop sells hats.", "Shipping takes three days."]
GERMAN = (
    "Wie lange dauert der Versand?",
    ["Der Laden ist nicht groß.", "Die Lieferung dauert drei Tage."],
)
CHINESE = "运送需要多长时间", ["这家商店卖帽子。", "配送通常需要三天。"]
RUSSIAN = "Сколько длится доставка?", ["Магазин продаёт шляпы.", "Доставка занимает три дня."]


@pytest.fixture(scope="module")
def multilingual():
    return ik.Reranker("multilingual")


def test_multilingual_model_is_small_and_shares_the_threshold(multilingual, reranker):
    assert sum(path.stat().st_size for path in BUNDLED_FILES["multilingual"]) <= 22_000_000
    assert multilingual.threshold == reranker.threshold


@pytest.mark.parametrize(
    ("question", "answers"),
    [GERMAN, CHINESE, RUSSIAN, (GERMAN[0], ENGLISH[1]), (ENGLISH[0], RUSSIAN[1])],
)
def test_default_ranks_other_languages_with_multilingual_model(
    reranker, multilingual, question, answers
):
    ranking = reranker.rank(question, answers)
    assert ranking == multilingual.rank(question, answers) and ranking[0]["corpus_id"] == 1


def test_question_finds_its_segment_in_a_long_document_in_another_language(reranker):
    document = "The committee reviewed the budget and bought furniture. " * 40 + ENGLISH[1][1]
    (result,) = reranker.rank(GERMAN[0], [document])
    assert result["span_end"] == len(document)


def test_each_question_of_a_call_gets_its_own_model(reranker, multilingual):
    lists, english = [GERMAN, ENGLISH, CHINESE], ik.Reranker("general")
    models = multilingual, english, multilingual
    expected = [s for m, pair in zip(models, lists, strict=True) for s in get_scores(m, *pair)]
    rankings = pickle.loads(pickle.dumps(reranker)).rank_many(*zip(*lists, strict=True))
    scores = [r["score"] for row in rankings for r in sorted(row, key=lambda r: r["corpus_id"])]
    assert scores == pytest.approx(expected, abs=1e-4)
    logits = ik.CrossEncoder().predict([(q, text) for q, texts in lists for text in texts])
    assert logits == pytest.approx(expected, abs=1e-4)


def test_alternating_languages_are_sampled(reranker, multilingual):
    answers = [ENGLISH[1][0], GERMAN[1][1]] * 5
    assert reranker.rank(ENGLISH[0], answers) == multilingual.rank(ENGLISH[0], answers)
    entries = [
        {"question": q, "answer": f"{i}"} for i, q in enumerate([ENGLISH[0], GERMAN[0]] * 1000)
    ]
    assert ik.Faq(entries).scorer.info.is_multilingual


def test_named_model_never_switches(multilingual, reranker):
    assert multilingual.rank(*ENGLISH) != reranker.rank(*ENGLISH)
    assert ik.Reranker("general").rank(*GERMAN)[0]["probability"] < reranker.threshold
    assert not ik.Faq(GERMAN_FAQ, "general").scorer.info.is_multilingual


def test_english_text_does_not_load_multilingual_model():
    code = f"""import sys, iarnn_keras as ik
sys.addaudithook(lambda name, args: name == "open" and "multilingual" in str(args[0]) and print(1))
ik.Reranker().rank(*{ENGLISH}); print(0); ik.Reranker().rank(*{GERMAN})"""
    assert run_python("-c", code).split() == ["0", "1"]


@pytest.mark.parametrize("model", [None, ik.Reranker])
def test_faq_chooses_from_its_entries_and_logs_the_choice(model, caplog):
    with caplog.at_level(logging.INFO, "iarnn_keras"):
        faq = ik.Faq(GERMAN_FAQ, model and model())
    assert "`multilingual` model" in caplog.text
    assert faq.ask("kann ich meine Bestellung noch stornieren")["corpus_id"] == 2
    assert faq.ask("Wie backe ich einen Kuchen?") is None


def test_rank_command_names_the_model_of_each_reply(iarnn):
    lines = [json.dumps({"query": q, "documents": texts}) for q, texts in (GERMAN, ENGLISH)]
    replies = map(json.loads, iarnn("rank", stdin="\n".join(lines))[1].splitlines())
    assert [reply["model"] for reply in replies] == ["iarnn_gate_multilingual", "iarnn_gate"]


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "multilingual"), ({"init_from": "general"}, "general")]
)
def test_training_starts_from_the_model_for_its_text(settings, expected):
    assert prepare_training(collect_data(GERMAN_FAQ), settings)[0].init_from == expected


@pytest.mark.slow
def test_multilingual_model_trains_explains_and_exports(tmp_path):
    model = ik.train(GERMAN_FAQ, tmp_path / "run", epochs=1).model
    expected = get_scores(model, *GERMAN)
    assert get_scores(ik.Reranker(tmp_path / "run"), *GERMAN) == pytest.approx(expected, abs=1e-3)
    assert (tmp_path / "run/model.tflite").exists()
    assert "dauert" in model.explain(GERMAN[0], GERMAN[1][1]).tokens
    served = tf.saved_model.load(tmp_path / "run/saved_model/1")
    serve = served.signatures["serving_default"]
    reply = serve(question=tf.constant([GERMAN[0]] * 2), candidate=tf.constant(GERMAN[1]))
    assert reply["score"].numpy() == pytest.approx(expected, abs=1e-3)
    assert reply["probability"].numpy()[1] == pytest.approx(
        model.rank(*GERMAN)[0]["probability"], abs=1e-3
    )
