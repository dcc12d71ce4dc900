"""Language detection, and the probabilities of a model that knows only English."""

import json
from pathlib import Path

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.language import flag_non_english, is_non_english_vocabulary
from iarnn_keras.models.export.signatures import flag_unknown_language
from tests.support import build_toy_examples, get_scores

FOREIGN = [
    "Wie storniere ich meine Bestellung?",
    "Ich liebe Katzen",
    "Wer hat das Buch Emma geschrieben?",
    "Comment puis-je annuler ma commande ?",
    "¿Cuánto cuesta el envío?",
    "Jak mogę anulować zamówienie?",
    "Bagaimana cara membatalkan pesanan?",
    "я люблю кошек",
    "如何取消订单",
    "किताब कहाँ है",
    "ఆర్డర్ ఎలా రద్దు చేయాలి",
]
ENGLISH = [
    "Vec<String> to HashMap<usize, Vec<u8>>",
    "kubectl CrashLoopBackOff nginx systemctl",
    "Beyoncé songs",
    "la liga table",
    "What does спасибо mean in Russian?",
    "robert de niro films",
    "λ calculus",
    "install kde plasma",
    "São Paulo office",
    "José García phone number",
    "IST timezone",
    "EU OS support",
    "",
]
WORDS = [word for text in FOREIGN + ENGLISH for word in text.split()]
TEXTS = st.lists(
    st.sampled_from([*WORDS, "5!", "-R", "-lR", "e\u0301", "?", ".", "\t", "\xa0", "ΟΣ"])
).map(" ".join)


@pytest.fixture(scope="module")
def english():
    return ik.Reranker("general")


def test_other_languages_are_flagged_but_code_and_names_are_not():
    assert flag_non_english(FOREIGN + ENGLISH).tolist() == [t in FOREIGN for t in FOREIGN + ENGLISH]


def test_vocabularies_are_told_apart(english):
    assert not is_non_english_vocabulary(english.scorer.vocabulary.tokens)
    path = ModelRepository("google-bert/bert-base-multilingual-cased").get_file("vocab.txt")
    assert is_non_english_vocabulary(path.read_text("utf-8").split("\n"))


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_detection_agrees_across_backends(english, texts):
    actual = flag_unknown_language(english.scorer.info, tf.constant(texts))
    assert actual.numpy().tolist() == flag_non_english(texts).tolist()


@pytest.mark.parametrize("text", FOREIGN)
def test_probability_in_an_unknown_language_stays_below_the_threshold(english, text):
    assert english.rank(text, [text])[0]["probability"] < english.threshold
    logits = ik.CrossEncoder(english).predict([(text, text), (text, "It rains.")])
    scores = get_scores(english, text, [text, "It rains."])
    assert logits.argmax() == scores.argmax() and logits.max() <= -2


def test_names_in_english_questions_do_not_cap_probabilities():
    case = json.loads((Path(__file__).parent / "cases/faq_english_names.json").read_bytes())
    results = ik.Faq(case["entries"]).ask_many([query["question"] for query in case["queries"]])
    answers = [result and result["answer"] for result in results]
    assert sum(a == q["expected"] for a, q in zip(answers, case["queries"], strict=True)) >= 7


def test_training_text_in_another_language_removes_the_cap(tmp_path):
    examples = [
        ik.Example(f"как {e.question[-1]} заказ", e.candidates, e.labels)
        for e in build_toy_examples(9)
    ]
    ik.build_ranker(examples=examples, init_from="general").save(tmp_path / "model.keras")
    assert not ik.load(tmp_path).scorer.info.flag_unknown_language(["я люблю кошек"]).any()
