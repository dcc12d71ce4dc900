"""Pools the first tokens of a question."""

from keras import ops

from iarnn_keras.layers.base import MaskConsumer, Shape, Tensor, get_mask_weights, serializable
from iarnn_keras.layers.products import matmul

_DECAY_TOKENS = 3


@serializable
class Opening(MaskConsumer):
    """`Σ_t e^(−t/3) · tanh(W [h_t, x_t]) / 2`, which carries "who" or "how many".

    A mean over all the states dilutes those words, and they give the expected answer type.

    Example:
        >>> tuple(Opening()(ops.ones((2, 5, 8)), inputs=ops.ones((2, 5, 3))).shape)
        (2, 8)
    """

    def build(self, states_shape: Shape, inputs_shape: Shape) -> None:
        dim = states_shape[-1] or 0
        self.kernel = self.add_weight((dim + (inputs_shape[-1] or 0), dim), name="kernel")

    def call(
        self, states: Tensor, inputs: Tensor, mask: Tensor = None, states_mask: Tensor = None
    ) -> Tensor:
        weights = get_mask_weights(states, mask, states_mask)
        decay = ops.exp((ops.cumsum(weights, 1) - 1) / -_DECAY_TOKENS) * weights / 2
        return ops.sum(
            decay * ops.tanh(matmul(ops.concatenate([states, inputs], 2), self.kernel)), 1
        )
