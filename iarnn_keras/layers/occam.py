"""The Occam penalty, which encourages sparse attention."""

from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import Shape, Tensor, get_mask_weights, serializable
from iarnn_keras.layers.products import matmul


@serializable
class OccamPenalty(keras.layers.Layer):
    """Passes states through, and adds `strength · max(w_qpᵀ r_q, floor) · Σ_t α_t` to the loss.

    The penalty is the mean over the sequences that have tokens.

    Args:
        strength: Scales the penalty. The paper's formula has 1.
        floor: The paper's λ_q.

    Example:
        >>> occam, attention = OccamPenalty(), ops.full((1, 4), 0.5)
        >>> _ = occam(ops.ones((1, 4, 3)), attention, question=ops.zeros((1, 6)))
        >>> round(float(occam.losses[0]), 3)  # 0.05 · 4 · 0.5
        0.1
    """

    def __init__(self, strength: float = 1.0, floor: float = 0.05, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.strength = strength
        self.floor = floor

    def build(self, states_shape: Shape, question_shape: Shape) -> None:
        self.kernel = self.add_weight((question_shape[-1], 1), "orthogonal", name="kernel")

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape

    def compute_strengths(self, question: Tensor) -> Tensor:
        """Returns `max(w_qpᵀ r_q, floor)` for each question."""
        return ops.maximum(matmul(question, self.kernel)[:, 0], self.floor)

    def call(
        self,
        states: Tensor,
        attention: Tensor,
        question: Tensor,
        mask: Tensor = None,
        states_mask: Tensor = None,
    ) -> Tensor:
        weights = ops.squeeze(get_mask_weights(states, mask, states_mask), 2)
        total = ops.sum(self.compute_strengths(question) * ops.sum(attention * weights, 1))
        count = ops.sum(ops.minimum(ops.sum(weights, 1), 1.0))
        self.add_loss(self.strength * ops.divide_no_nan(total, count))
        return states
