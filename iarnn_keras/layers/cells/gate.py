"""The IARNN-GATE cell."""

from collections.abc import Sequence

from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.cells.base import Kernels
from iarnn_keras.layers.cells.gru import GRUCell
from iarnn_keras.layers.products import matmul


@serializable
class GateAttentionCell(GRUCell):
    """A GRU whose gates see the question. It takes `Cell`'s arguments.

        z = σ(W_xz x + W_hz h + M_qz r_q)
        f = σ(W_xf x + W_hf h + M_qf r_q)

    It has no attention weights. What it reports as attention is the mean of `z`: the fraction of
    the state that the token overwrites. At 0, the token leaves the state exactly as it was.

    Example:
        >>> import keras
        >>> rnn = keras.layers.RNN(GateAttentionCell(8, question_dim=6))
        >>> question = ops.ones((2, 6))
        >>> tuple(rnn(ops.ones((2, 5, 3)), initial_state=[ops.zeros((2, 8)), question]).shape)
        (2, 8)
    """

    attends = True

    def kernel_shapes(self, input_dim: int) -> dict[str, tuple[int, int]]:
        question_shape = (self.question_dim, 2 * self.units)  # [M_qz, M_qf]
        return {**super().kernel_shapes(input_dim), "question_gates": question_shape}

    def project_question(self, kernels: Kernels, question: Tensor) -> Tensor:
        return matmul(question, kernels["question_gates"])

    def step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        if question is None:
            return super().step(kernels, inputs, None, state)
        state, update = self.update(kernels, inputs[0] + question, inputs[1], state)
        return state, ops.mean(update, axis=-1, keepdims=True)
