"""Lets each token of the question attend to the answer's states."""

import math

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Shape, Tensor, serializable
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.query_vectors import Queries
from iarnn_keras.layers.segments import segment_max, segment_sum
from iarnn_keras.layers.word_match import Matches

DIM = 32
_COSINE_WEIGHT = 8.0


@serializable
class LateInteraction(keras.layers.Layer):
    """`s = 2 · (A h_answer) · (B [h_question, x]) / √32 + 8 · cosine`, for each pair of tokens.

    Returns:
        For each answer and question token, `max s / 8` as `[N, W, 1]`, and
        `2 · softmax(s) · (C h_answer)` as `[N, W, 32]`, both over the answer's tokens.
    """

    def build(self, queries_shape: dict[str, Shape], states_shape: Shape) -> None:
        query_dim = sum(queries_shape[name][-1] or 0 for name in ("states", "inputs"))
        self.query = self.add_weight((query_dim, DIM), name="query")
        self.key = self.add_weight((states_shape[-1], DIM), name="key")
        self.value = self.add_weight((states_shape[-1], DIM), name="value")

    def call(self, queries: Queries, states: Tensor, matches: Matches) -> tuple[Tensor, Tensor]:
        blocks, layout = matches["blocks"], matches["blocks"]["layout"]
        inputs = tf.concat([queries["states"], queries["inputs"]], 2)
        projected = matmul(inputs, 2 / math.sqrt(DIM) * self.query)
        keys, values = (
            tf.gather(matmul(states, kernel), blocks["token_indices"])
            for kernel in (self.key, 2 * self.value)
        )
        logits = matmul(keys, tf.gather(projected, matches["block_questions"]), transpose_y=True)
        logits += _COSINE_WEIGHT * matches["cosines"]

        maxima = segment_max(tf.reduce_max(logits, 1), layout)
        shifts = tf.gather(tf.expand_dims(tf.stop_gradient(maxima), 1), layout["rows"])
        weights = tf.exp(logits - shifts) * blocks["mask"]
        totals = tf.maximum(segment_sum(tf.reduce_sum(weights, 1), layout), 1e-6)
        sums = segment_sum(matmul(weights, values, transpose_x=True), layout)
        return tf.expand_dims(maxima / _COSINE_WEIGHT, 2), sums / tf.expand_dims(totals, 2)
