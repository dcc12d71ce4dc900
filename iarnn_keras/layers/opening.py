"""Pools the first tokens of a question."""

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Layout, Shape, Tensor, serializable
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.segments import segment_sum

_DECAY_TOKENS = 3


@serializable
class Opening(keras.layers.Layer):
    """`Σ_t e^(−t/3) · tanh(W [h_t, x_t]) / 2`, which carries "who" or "how many".

    A mean over all the states dilutes those words, and they give the expected answer type.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> states, layout = Unpad()(tf.ones((2, 5, 8)))
        >>> tuple(Opening()(states, tf.ones((10, 3)), layout).shape)
        (2, 8)
    """

    def build(self, states_shape: Shape, inputs_shape: Shape) -> None:
        dim = states_shape[-1] or 0
        self.kernel = self.add_weight((dim + (inputs_shape[-1] or 0), dim), name="kernel")

    def call(self, states: Tensor, inputs: Tensor, layout: Layout) -> Tensor:
        weights = tf.exp(tf.cast(layout["positions"], states.dtype) / -_DECAY_TOKENS) / 2
        values = tf.tanh(matmul(tf.concat([states, inputs], 1), self.kernel))
        return segment_sum(tf.expand_dims(weights, 1) * values, layout)
