"""The layers that condition a match on the whole question, and on the task."""

from typing import TypedDict

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Layout, Shape, Tensor, serializable
from iarnn_keras.layers.padding import pad
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.word_vectors import Words, get_bigram_ids

EXPANSION_COUNT = 8
_CONTEXT_SCALE = 0.1


class Queries(TypedDict):
    """`Q` questions, padded to the `W` tokens of the longest."""

    vectors: Tensor  # [Q, 8 + W, dim]: unit vectors of the expansions, then of the tokens
    idf: Tensor  # [Q, W, 1]
    ids: Tensor  # [Q, W, 2]: the `Words.match_ids` of each token and the one before, or 0
    states: Tensor  # [Q, W, state size]
    inputs: Tensor  # [Q, W, input size]: what the encoder read


@serializable
class QueryVectors(keras.layers.Layer):
    """Computes the vectors that an answer's tokens are compared with.

    A token's is `normalize(unit vector + 0.1 · W h)`, where `h` is its state and `W` starts at 0.
    Query expansion adds 8 unit vectors, which are linear in the question's vector `r_q`.
    """

    def build(self, words_shape: dict[str, Shape], states_shape: Shape) -> None:
        dim, state_dim = words_shape["vectors"][-1] or 0, states_shape[-1]
        self.context = self.add_weight((state_dim, dim), "zeros", name="context")
        self.expansion = self.add_weight((state_dim, EXPANSION_COUNT * dim), name="expansion")

    def call(
        self, words: Words, layout: Layout, inputs: Tensor, states: Tensor, question: Tensor
    ) -> Queries:
        unit_vectors, idf = (
            tf.gather(words[k], words["inverse_indices"]) for k in ("unit_vectors", "idf")
        )
        ids, context = get_bigram_ids(words, layout), matmul(states, _CONTEXT_SCALE * self.context)
        vectors = unit_vectors + context * tf.minimum(ids[:, :1], 1)
        expansions = matmul(question, self.expansion)
        expansions = tf.reshape(expansions, [-1, EXPANSION_COUNT, vectors.shape[-1]])
        width = tf.maximum(tf.reduce_max(layout["lengths"]), 1)
        columns = [vectors, idf, ids, states, inputs]
        padded = pad(tf.concat(columns, 1), layout, width)
        vectors, idf, ids, states, inputs = tf.split(padded, [c.shape[1] for c in columns], 2)
        vectors = tf.concat([expansions, vectors], 1)
        vectors *= tf.math.rsqrt(tf.reduce_sum(tf.square(vectors), 2, keepdims=True) + 1e-8)
        return Queries(vectors=vectors, idf=idf, ids=ids, states=states, inputs=inputs)


@serializable
class TaskEmbedding(keras.layers.Layer):
    """Adds a learned vector to `r_q` where the task is to match a stored question.

    A repetition of the question is the best candidate for that task, and no answer for the other.
    """

    def build(self, question_shape: Shape) -> None:
        self.vector = self.add_weight((question_shape[-1],), "zeros", name="vector")

    def call(self, question: Tensor, is_paraphrase: Tensor) -> Tensor:
        return question + tf.expand_dims(tf.cast(is_paraphrase, question.dtype), 1) * self.vector
