"""The Occam penalty, which encourages sparse attention."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Layout, Shape, Tensor, serializable
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.segments import segment_sum


@serializable
class OccamPenalty(keras.layers.Layer):
    """Passes states through, and adds `strength · max(w_qpᵀ r_q, floor) · Σ_t α_t` to the loss.

    The penalty is the mean over the sequences that have tokens.

    Args:
        strength: Scales the penalty. The paper's formula has 1.
        floor: The paper's λ_q.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> states, layout = Unpad()(tf.ones((1, 4, 3)))
        >>> occam = OccamPenalty()
        >>> _ = occam(states, layout, attention=tf.fill([4], 0.5), question=tf.zeros((1, 6)))
        >>> round(float(occam.losses[0]), 3)  # 0.05 · 4 · 0.5
        0.1
    """

    def __init__(self, strength: float = 1.0, floor: float = 0.05, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strength = strength
        self.floor = floor

    def build(self, states_shape: Shape, question_shape: Shape) -> None:
        self.kernel = self.add_weight((question_shape[-1], 1), "orthogonal", name="kernel")

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape

    def compute_strengths(self, question: Tensor) -> Tensor:
        """Returns `max(w_qpᵀ r_q, floor)` for each question."""
        return tf.maximum(matmul(question, self.kernel)[:, 0], self.floor)

    def call(self, states: Tensor, layout: Layout, attention: Tensor, question: Tensor) -> Tensor:
        total = tf.reduce_sum(self.compute_strengths(question) * segment_sum(attention, layout))
        count = tf.math.count_nonzero(layout["lengths"], dtype=total.dtype)
        self.add_loss(self.strength * tf.math.divide_no_nan(total, count))
        return states
