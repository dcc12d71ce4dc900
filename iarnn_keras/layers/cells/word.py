"""The IARNN-WORD cell."""

from collections.abc import Sequence

from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.cells.base import Kernels
from iarnn_keras.layers.cells.gru import GRUCell
from iarnn_keras.layers.products import matmul


@serializable
class WordAttentionCell(GRUCell):
    """A GRU that reads `α x`, where `α = σ(r_qᵀ M_qi x)`. It takes `Cell`'s arguments.

    Example:
        >>> import keras
        >>> rnn = keras.layers.RNN(WordAttentionCell(8, question_dim=6))
        >>> question = ops.ones((2, 6))
        >>> tuple(rnn(ops.ones((2, 5, 3)), initial_state=[ops.zeros((2, 8)), question]).shape)
        (2, 8)
    """

    attends = True

    def kernel_shapes(self, input_dim: int) -> dict[str, tuple[int, int]]:
        return {**super().kernel_shapes(input_dim), "input_key": (input_dim, self.question_dim)}

    def project_input(self, kernels: Kernels, inputs: Tensor) -> list[Tensor]:
        return [*super().project_input(kernels, inputs), matmul(inputs, kernels["input_key"])]

    def query(self, question: Tensor, state: Tensor) -> Tensor:
        """Returns the attention query `[batch, *]`, whose product with the input's key gives α."""
        return question

    def step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        if question is None:
            return super().step(kernels, inputs, None, state)
        gates, candidate, key = inputs
        attention = ops.sigmoid(ops.sum(self.query(question, state) * key, axis=-1, keepdims=True))
        # α is a scalar, so W(α x) = α (W x).
        return self.update(kernels, attention * gates, attention * candidate, state)[0], attention
