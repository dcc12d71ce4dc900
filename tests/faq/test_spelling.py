"""The FAQ bot's spelling correction."""

import keras
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

import iarnn_keras as ik
from iarnn_keras.faq.spelling import SpellingIndex, build_spelling_index, correct_spelling
from iarnn_keras.layers.strings import TENSORFLOW

WORDS = st.text("qxé", min_size=4, max_size=6)


def build_table(values):
    return tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer([*values], [*values.values()]), 0
    )


@given(st.lists(WORDS, min_size=1, max_size=8), WORDS)
def test_correction_is_the_most_frequent_word_at_osa_distance_1(words, word):
    index, text = build_spelling_index(words, ["[UNK]"]), f"an {word}, 漢字漢字!"
    corrected = correct_spelling(text, index)
    near = [other for other in words if OSA.distance(word, other) == 1 and other[0] == word[0]]
    expected = word if word in words or not near else max(near, key=words.count)
    assert corrected == text.replace(word, expected)
    tables = map(build_table, [{"unused": 1}, *index[1:3]])
    graph_index = SpellingIndex(*tables, tf.constant(index.corrections))
    actual = correct_spelling(tf.constant(text), graph_index, TENSORFLOW, keras.ops)
    assert actual.numpy().decode() == corrected


def test_typos_are_corrected_and_known_words_are_not(bot):
    assert bot.ask("i want to cancle my order") == bot.ask("i want to cancel my order") is not None
    assert correct_spelling("Pasword border", bot.index.spelling) == "password border"


def test_corrected_question_is_no_exact_match(reranker):
    faq = ik.Faq([{"question": "How do I cancel my order?", "answer": "Online."}], reranker)
    assert 0.9 < faq.ask("How do I cancle my order?")["probability"] < 1


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        *[("reactivate", "deactivate"), ("MySQL", "MSSQL"), ("MySQL", "mssql"), ("WebP", "webm")],
        *[("charge", "charger"), ("refund", "refunded"), ("doesn", "doesnt")],
    ],
)
def test_other_term_is_not_corrected(stored, asked):
    assert correct_spelling(asked, build_spelling_index([stored], [])) == asked
