"""Question normalization and language detection, in Python and in TensorFlow."""

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.layers.backend import TENSORFLOW
from iarnn_keras.text.languages import is_unknown_language
from iarnn_keras.text.normalization import normalize_key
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


def test_unknown_languages_are_flagged_but_code_and_names_are_not():
    assert [text for text in FOREIGN + ENGLISH if is_unknown_language(text, ())] == FOREIGN


@given(TEXTS)
def test_text_rules_agree_across_backends(text):
    assert normalize_key(tf.constant(text), TENSORFLOW).numpy().decode() == normalize_key(text)
    assert is_unknown_language(tf.constant(text), (), TENSORFLOW) == is_unknown_language(text, ())


@pytest.mark.parametrize("text", FOREIGN)
def test_probability_in_an_unknown_language_stays_below_the_threshold(reranker, text):
    assert reranker.rank(text, [text])[0]["probability"] < reranker.threshold
    logits = ik.CrossEncoder(reranker).predict([(text, text), (text, "It rains.")])
    scores = get_scores(reranker, text, [text, "It rains."])
    assert logits.argmax() == scores.argmax() and logits.max() <= -2


def test_training_text_adds_its_language_to_the_saved_model(tmp_path):
    examples = [
        ik.Example(f"как {e.question[-1]} заказ", e.candidates, e.labels)
        for e in build_toy_examples(9)
    ]
    ik.build_ranker(examples=examples).save(tmp_path / "model.keras")
    info = ik.load(tmp_path).scorer.info
    assert not info.is_unknown_language("я люблю кошек") and info.is_unknown_language(FOREIGN[0])
