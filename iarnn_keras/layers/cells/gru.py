"""The paper's GRU cell."""

from collections.abc import Sequence

from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.cells.base import Cell, Kernels
from iarnn_keras.layers.products import matmul


@serializable
class GRUCell(Cell):
    """The paper's GRU. Unlike Keras's, it has no biases, and `z` weighs the new value.

        z = σ(W_xz x + W_hz h)
        f = σ(W_xf x + W_hf h)
        c = tanh(W_xh x + W_hh (f ⊙ h))
        h' = (1 − z) ⊙ h + z ⊙ c

    It takes `Cell`'s arguments.

    Example:
        >>> import keras
        >>> tuple(keras.layers.RNN(GRUCell(8))(ops.ones((2, 5, 3))).shape)
        (2, 8)
    """

    def kernel_shapes(self, input_dim: int) -> dict[str, tuple[int, int]]:
        return {
            "input_gates": (input_dim, 2 * self.units),  # [W_xz, W_xf]
            "input_candidate": (input_dim, self.units),  # W_xh
            "state_gates": (self.units, 2 * self.units),  # [W_hz, W_hf]
            "state_candidate": (self.units, self.units),  # W_hh
        }

    def project_input(self, kernels: Kernels, inputs: Tensor) -> list[Tensor]:
        return [matmul(inputs, kernels[name]) for name in ("input_gates", "input_candidate")]

    def step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        return self.update(kernels, inputs[0], inputs[1], state)[0], None

    def update(
        self, kernels: Kernels, gate_input: Tensor, candidate_input: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns the next state and the update gate `z`, given the projected input."""
        gates = ops.sigmoid(gate_input + matmul(state, kernels["state_gates"]))
        update, reset = ops.split(gates, 2, axis=-1)
        recurrent = matmul(reset * state, kernels["state_candidate"])
        return state + update * (ops.tanh(candidate_input + recurrent) - state), update
