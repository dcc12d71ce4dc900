"""The paper's two similarities between a question's and an answer's vector."""

from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import Tensor, serializable

# Keeps a norm's gradient finite at zero.
_EPSILON = 1e-12


def _compute_norm(vectors: Tensor) -> Tensor:
    return ops.sqrt(ops.maximum(ops.sum(ops.square(vectors), axis=-1), _EPSILON))


@serializable
class Cosine(keras.layers.Layer):
    """`xᵀy / (‖x‖ ‖y‖)` along the last axis, and 0 if either vector is zero.

    Example:
        >>> round(float(Cosine()(ops.array([3.0, 4.0]), ops.array([1.0, 0.0]))), 3)
        0.6
    """

    def call(self, question: Tensor, answer: Tensor) -> Tensor:
        norms = _compute_norm(question) * _compute_norm(answer)
        return ops.sum(question * answer, axis=-1) / norms


@serializable
class GESD(keras.layers.Layer):
    """`1 / (1 + ‖x − y‖) · σ(γ (xᵀy + c))` along the last axis (Feng et al., 2015).

    Args:
        gamma: The sigmoid's slope, γ.
        offset: Its offset, c.

    Example:
        >>> round(float(GESD(offset=0.0)(ops.array([3.0, 0.0]), ops.array([0.0, 4.0]))), 4)
        0.0833
    """

    def __init__(self, gamma: float = 1.0, offset: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gamma = gamma
        self.offset = offset

    def call(self, question: Tensor, answer: Tensor) -> Tensor:
        agreement = ops.sigmoid(self.gamma * (ops.sum(question * answer, axis=-1) + self.offset))
        return agreement / (1 + _compute_norm(question - answer))
