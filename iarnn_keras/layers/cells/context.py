"""The IARNN-CONTEXT cell."""

from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.cells.word import WordAttentionCell


@serializable
class ContextAttentionCell(WordAttentionCell):
    """A GRU that reads `α x`, where `α = σ((M_qc r_q + M_hc h)ᵀ x)`. It takes `Cell`'s arguments.

    The weight `input_key` is `[M_qc, M_hc]`, so this is WORD with the query `[r_q, h]`.

    Example:
        >>> import keras
        >>> rnn = keras.layers.RNN(ContextAttentionCell(8, question_dim=6))
        >>> question = ops.ones((2, 6))
        >>> tuple(rnn(ops.ones((2, 5, 3)), initial_state=[ops.zeros((2, 8)), question]).shape)
        (2, 8)
    """

    def kernel_shapes(self, input_dim: int) -> dict[str, tuple[int, int]]:
        key_shape = (input_dim, self.question_dim + self.units)
        return {**super().kernel_shapes(input_dim), "input_key": key_shape}

    def query(self, question: Tensor, state: Tensor) -> Tensor:
        return ops.concatenate([question, state], axis=-1)
