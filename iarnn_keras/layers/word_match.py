"""Compares each word of an answer with each word of its question."""

from typing import TypedDict

import keras
import tensorflow as tf

from iarnn_keras.layers import litert_ops
from iarnn_keras.layers.base import Layout, Tensor, serializable
from iarnn_keras.layers.blocks import Blocks, build_blocks
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.query_vectors import EXPANSION_COUNT, Queries
from iarnn_keras.layers.segments import segment_max, segment_sum
from iarnn_keras.layers.word_vectors import Words, get_bigram_ids

COVERAGE_KINDS = ("close", "close_early", "nearest", "occurs", "saturated_count", "bigram")
# An answer token's features, of which the fifth is its IDF.
FEATURE_COUNT, _IDF_COLUMN = 7 + EXPANSION_COUNT, 4
# A match this many tokens into the answer counts 1/e as much toward matching its opening.
_DECAY_TOKENS = 8
# BM25's usual constants, with a sentence's length as the typical one.
_K1, _B, _TYPICAL_LENGTH = 1.2, 0.75, 30


class Matches(TypedDict):
    """How `N` answers with `T` tokens, in `R` blocks of `B`, match questions of `W` tokens."""

    answer_features: Tensor  # [T, 15]
    coverage: Tensor  # [N, W, 6]: each of `COVERAGE_KINDS`, for each token of the question
    expansion_maxima: Tensor  # [N, 8]: each expansion's best cosine
    length: Tensor  # [N, 1]: the answer's log length, near 0 for a sentence
    cosines: Tensor  # [R, B, W]
    blocks: Blocks
    block_questions: Tensor  # int32[R]


@serializable
class WordMatch(keras.layers.Layer):
    """Computes match features from word vectors and IDF. It has no weights.

    An answer token gets its best cosine to a question token, whether it is one of them, both of
    these weighted by IDF, its own IDF, whether it ends a bigram of the question, `e^(−t/8)` for its
    position `t`, and its cosine to each expansion. A question token gets the square of its best
    cosine to an answer token, the same with the answer's opening favoured, that cosine itself,
    whether it occurs, BM25's saturated count, and whether the bigram that it ends occurs.

    `question_indices` gives the question of each answer.
    """

    def call(
        self, queries: Queries, answer: Words, layout: Layout, question_indices: Tensor
    ) -> Matches:
        blocks = build_blocks(layout)
        block_questions = tf.gather(question_indices, blocks["layout"]["rows"])
        words = tf.gather(answer["inverse_indices"], blocks["token_indices"])
        products = _compute_cosines(
            answer["unit_vectors"], words, queries["vectors"], block_questions
        )
        expansions, cosines = tf.split(products, [EXPANSION_COUNT, -1], 2)
        cosines = tf.nn.relu(cosines)
        is_same, is_bigram = _match_exactly(queries["ids"], block_questions, answer, layout, blocks)
        positions = tf.expand_dims(tf.cast(layout["positions"], cosines.dtype), 1)
        earliness = tf.gather(tf.exp(positions / (-2 * _DECAY_TOKENS)), blocks["token_indices"])

        question_idf = tf.gather(tf.transpose(queries["idf"], [0, 2, 1]), block_questions)
        best, same, weighted, bigram = (
            tf.reduce_max(values, 2, keepdims=True)
            for values in (cosines, is_same, cosines * question_idf, is_bigram)
        )
        idf = tf.gather(answer["idf"], words)
        features = 2 * tf.concat([best, same, weighted, same * idf, idf, bigram], 2)
        features = tf.concat([features, tf.square(earliness), 3 * expansions], 2)

        maxima = [
            tf.reduce_max(v, 1) for v in (expansions, cosines, cosines * earliness, is_bigram)
        ]
        maxima = segment_max(tf.concat(maxima, 1), blocks["layout"])
        expansion_maxima, maxima = tf.split(maxima, [EXPANSION_COUNT, -1], 1)
        nearest, early, bigrams = tf.split(maxima, 3, 1)
        counts = segment_sum(tf.reduce_sum(is_same * blocks["mask"], 1), blocks["layout"])
        lengths = tf.expand_dims(tf.cast(layout["lengths"], cosines.dtype), 1)
        saturated = counts / (counts + (_K1 * (1 - _B) + _K1 * _B / _TYPICAL_LENGTH * lengths))
        kinds = [tf.square(nearest), tf.square(early), nearest, tf.minimum(counts, 1), saturated]
        return Matches(
            answer_features=tf.gather(
                tf.reshape(features, [-1, FEATURE_COUNT]), blocks["entry_indices"]
            ),
            coverage=tf.stack([*kinds, bigrams], 2),
            expansion_maxima=expansion_maxima,
            length=tf.math.log1p(lengths) / 2 - 1.5,
            cosines=cosines,
            blocks=blocks,
            block_questions=block_questions,
        )


@serializable
class QuestionFeatures(keras.layers.Layer):
    """Gives each question token an answer token's features, with 0 for all but the IDF."""

    def call(self, words: Words) -> Tensor:
        idf = tf.gather(words["idf"], words["inverse_indices"])
        return tf.pad(2 * idf, [[0, 0], [_IDF_COLUMN, FEATURE_COUNT - _IDF_COLUMN - 1]])


def _compute_cosines(
    vectors: Tensor, words: Tensor, queries: Tensor, block_questions: Tensor
) -> Tensor:
    """Returns `vectors[words] · queries[block_questions]ᵀ`, as `[R, B, 8 + W]`."""
    if not litert_ops.is_enabled():
        return matmul(
            tf.gather(vectors, words), tf.gather(queries, block_questions), transpose_y=True
        )
    # A micro-batch has few questions, so all their products with the distinct words are cheaper.
    table = matmul(vectors, tf.reshape(queries, [-1, queries.shape[-1]]), transpose_y=True)
    table = tf.reshape(table, [-1, tf.shape(queries)[1]])
    return tf.gather(table, words * tf.shape(queries)[0] + tf.expand_dims(block_questions, 1))


def _match_exactly(
    question_ids: Tensor, block_questions: Tensor, answer: Words, layout: Layout, blocks: Blocks
) -> tuple[Tensor, Tensor]:
    """Returns `[R, B, W]` indicators of equal tokens, and of equal bigrams that they end."""
    ids = tf.gather(get_bigram_ids(answer, layout), blocks["token_indices"])
    # On the question's side, 0 becomes −1, so that it matches nothing.
    question_ids = tf.transpose(question_ids + tf.minimum(question_ids, 1) - 1, [0, 2, 1])
    pairs = zip(
        tf.split(ids, 2, 2), tf.split(tf.gather(question_ids, block_questions), 2, 1), strict=True
    )
    is_same, has_same_previous = (
        tf.stop_gradient(tf.nn.relu(1 - tf.math.squared_difference(*pair))) for pair in pairs
    )
    return is_same, is_same * has_same_previous
