"""Attention over the states, as in OARNN."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Layout, Shape, Tensor, serializable
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.segments import segment_max, segment_sum


@serializable
class OuterAttention(keras.layers.Layer):
    """Pools states by their relevance to the question.

        s_t = softmax_t(w_msᵀ tanh(W_hm h_t + W_qm r_q))
        r_a = Σ s_t h_t

    Args:
        units: The size of the tanh layer.
        kernel_regularizer: Penalises the weights.

    Returns:
        The pooled states `[N, dim]`, and the attention `[T]`.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> pooled, attention = OuterAttention(8)(*Unpad()(tf.ones((1, 2, 3))), tf.ones((1, 6)))
        >>> attention.numpy().tolist()
        [0.5, 0.5]
    """

    def __init__(self, units: int, kernel_regularizer: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def build(self, states_shape: Shape, question_shape: Shape) -> None:
        def add_kernel(name: str, *shape: int | None) -> keras.Variable:
            return self.add_weight(
                shape, "orthogonal", regularizer=self.kernel_regularizer, name=name
            )

        self.state_kernel = add_kernel("state", states_shape[-1], self.units)
        self.question_kernel = add_kernel("question", question_shape[-1], self.units)
        self.score_kernel = add_kernel("score", self.units, 1)

    def call(self, states: Tensor, layout: Layout, question: Tensor) -> tuple[Tensor, Tensor]:
        segment_ids = layout["rows"]
        query = tf.gather(matmul(question, self.question_kernel), segment_ids)
        logits = matmul(tf.tanh(matmul(states, self.state_kernel) + query), self.score_kernel)
        maxima = segment_max(logits, layout)
        weights = tf.exp(logits - tf.stop_gradient(tf.gather(maxima, segment_ids)))
        weights /= tf.gather(segment_sum(weights, layout), segment_ids)
        return segment_sum(weights * states, layout), weights[:, 0]

    def get_config(self) -> dict[str, Any]:
        regularizer = keras.regularizers.serialize(self.kernel_regularizer)
        return {**super().get_config(), "units": self.units, "kernel_regularizer": regularizer}
