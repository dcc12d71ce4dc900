"""Compares each word of an answer with each word of its question."""

from typing import TypedDict

import keras
from keras import ops

from iarnn_keras.layers.base import (
    MaskConsumer,
    Tensor,
    get_mask_weights,
    serializable,
    to_mask_bias,
)
from iarnn_keras.layers.pooling import pool_tokens, pool_windows
from iarnn_keras.layers.products import gather, matmul
from iarnn_keras.layers.query_vectors import EXPANSION_COUNT, Queries
from iarnn_keras.layers.word_vectors import Words

COVERAGE_KINDS = ("close", "close_early", "nearest", "occurs", "saturated_count", "bigram")
# An answer token's features, of which the fifth is its IDF.
FEATURE_COUNT, _IDF_COLUMN = 7 + EXPANSION_COUNT, 4
# A match this many tokens into the answer counts 1/e as much toward matching its opening.
_DECAY_TOKENS = 8
# BM25's usual constants, with a sentence's length as the typical one.
_K1, _B, _TYPICAL_LENGTH = 1.2, 0.75, 30


class Matches(TypedDict):
    """How `N` answers, in `[batch, time]` tokens, match their questions of `W` tokens."""

    answer_features: Tensor  # [batch, time, 15]
    cosines: Tensor  # [batch, time, W]: at least 0
    coverage: Tensor  # [N, W, 6]: each of `COVERAGE_KINDS`, for each token of the question
    expansion_maxima: Tensor  # [N, 8]: each expansion's best cosine
    length: Tensor  # [N, 1]: the answer's log length, near 0 for a sentence


@serializable
class WordMatch(MaskConsumer):
    """Computes match features from word vectors and IDF. It has no weights.

    | For | Features |
    | --- | --- |
    | an answer token | its best cosine to a question token, and whether it is one; both, weighted
      by IDF; its IDF; whether it ends a bigram of the question; `e^(−t/8)` for its position `t`;
      its cosine to each expansion |
    | a question token | the square of its best cosine to an answer token; the same, decayed by
      position; that cosine; whether it occurs; BM25's saturated count; whether its bigram occurs |

    Call arguments:
        queries: The output of `QueryVectors`.
        words: The answers' `WordVectors`.
        mask: `bool[batch, time]`.
        positions: `int32[batch, time]`, each token's index in its answer. By default, in its row.
        question_indices: `int32[batch]`, each row's question. By default, row `i` has question `i`.
        windows: `int32[N, most windows]`, each answer's rows, which must be consecutive. By
            default, a row is a whole answer.
    """

    def call(
        self,
        queries: Queries,
        words: Words,
        mask: Tensor = None,
        positions: Tensor = None,
        question_indices: Tensor = None,
        windows: Tensor = None,
    ) -> Matches:
        idf, weights = words["idf"], get_mask_weights(words["idf"], mask)
        if positions is None:
            positions = ops.cumsum(weights, 1) - 1
        else:
            positions = ops.expand_dims(ops.cast(positions, idf.dtype), 2)
        decay = ops.exp(positions / (-2 * _DECAY_TOKENS))
        expansions, cosines = (
            words["scales"]
            * matmul(words["vectors"], gather(vectors, question_indices), transpose_y=True)
            for vectors in (queries["expansions"], queries["vectors"])
        )
        cosines = ops.relu(cosines)
        is_same, is_bigram = _match_exactly(queries, words, positions, question_indices)

        question_idf = gather(ops.transpose(queries["idf"], (0, 2, 1)), question_indices)
        best, same, weighted, bigram = (
            ops.max(values, 2, keepdims=True)
            for values in (cosines, is_same, cosines * question_idf, is_bigram)
        )
        features = [2 * ops.concatenate([best, same, weighted, same * idf, idf, bigram], 2)]
        features += [ops.square(decay), 3 * expansions]

        maxima = [ops.max(values, 1) for values in (cosines, cosines * decay, is_bigram)]
        maxima = pool_windows(ops.max, ops.concatenate(maxima, 1), windows)
        nearest, early, bigrams = ops.split(maxima, 3, 1)
        counts, lengths = (pool_tokens(ops.sum, values, windows) for values in (is_same, weights))
        saturated = counts / (counts + (_K1 * (1 - _B) + _K1 * _B / _TYPICAL_LENGTH * lengths))
        kinds = [ops.square(nearest), ops.square(early), nearest, ops.minimum(counts, 1.0)]
        expansion_maxima = pool_tokens(ops.max, expansions + to_mask_bias(weights), windows)
        return Matches(
            answer_features=ops.concatenate(features, 2),
            cosines=cosines,
            coverage=ops.stack([*kinds, saturated, bigrams], 2),
            expansion_maxima=ops.maximum(expansion_maxima, -1.0),
            length=ops.log(lengths + 1) / 2 - 1.5,
        )


@serializable
class QuestionFeatures(keras.layers.Layer):
    """Gives each question token an answer token's features, with 0 for all but the IDF."""

    def call(self, idf: Tensor) -> Tensor:
        return ops.pad(2 * idf, [[0, 0], [0, 0], [_IDF_COLUMN, FEATURE_COUNT - _IDF_COLUMN - 1]])


def _match_exactly(
    queries: Queries, words: Words, positions: Tensor, question_indices: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Returns `[batch, time, W]` indicators of equal tokens, and of equal bigrams that they end."""
    ids = words["match_ids"]
    previous_ids = ops.pad(ops.reshape(ids, (-1,))[:-1], [[1, 0]])
    previous_ids = ops.reshape(previous_ids, ops.shape(ids)) * ops.minimum(positions, 1.0)
    # On the question's side, 0 becomes −1, so that it matches nothing.
    question_ids = ops.transpose(queries["match_ids"], (0, 2, 1))
    question_ids = gather(question_ids + ops.minimum(question_ids, 1.0) - 1, question_indices)
    previous_question_ids = ops.pad(question_ids[:, :, :-1] + 1, [[0, 0], [0, 0], [1, 0]]) - 1
    is_same, has_same_previous = (
        ops.stop_gradient(ops.relu(1 - ops.square(left - right)))
        for left, right in ((ids, question_ids), (previous_ids, previous_question_ids))
    )
    return is_same, is_same * has_same_previous
