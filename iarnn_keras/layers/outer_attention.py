"""Attention over the states, as in OARNN."""

from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import (
    MaskConsumer,
    Shape,
    Tensor,
    get_mask_weights,
    serializable,
    to_mask_bias,
)
from iarnn_keras.layers.products import matmul


@serializable
class OuterAttention(MaskConsumer):
    """Pools states by their relevance to the question.

        s_t = softmax_t(w_msᵀ tanh(W_hm h_t + W_qm r_q))
        r_a = Σ s_t h_t

    Args:
        units: The size of the tanh layer.
        kernel_regularizer: Penalises the weights.

    Returns:
        The pooled states `[batch, dim]`, and the attention `[batch, time]`.

    Example:
        >>> pooled, attention = OuterAttention(8)(ops.ones((1, 2, 3)), question=ops.ones((1, 6)))
        >>> attention.numpy().tolist()
        [[0.5, 0.5]]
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

    def call(
        self, states: Tensor, question: Tensor, mask: Tensor = None, states_mask: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        weights = get_mask_weights(states, mask, states_mask)
        query = ops.expand_dims(matmul(question, self.question_kernel), 1)
        logits = matmul(ops.tanh(matmul(states, self.state_kernel) + query), self.score_kernel)
        attention = ops.softmax(ops.squeeze(logits + to_mask_bias(weights), 2))
        attention = ops.expand_dims(attention, 2) * weights
        return ops.sum(attention * states, 1), ops.squeeze(attention, 2)

    def get_config(self) -> dict[str, Any]:
        regularizer = keras.regularizers.serialize(self.kernel_regularizer)
        return {**super().get_config(), "units": self.units, "kernel_regularizer": regularizer}
