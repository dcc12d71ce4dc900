"""The paper's plain recurrent cell."""

from collections.abc import Sequence

from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.cells.base import Cell, Kernels
from iarnn_keras.layers.products import matmul


@serializable
class TanhCell(Cell):
    """The plain encoder, `h' = tanh(W_ih x + W_hh h + b)`. It takes `Cell`'s arguments.

    Example:
        >>> import keras
        >>> tuple(keras.layers.RNN(TanhCell(8))(ops.ones((2, 5, 3))).shape)
        (2, 8)
    """

    def kernel_shapes(self, input_dim: int) -> dict[str, tuple[int, int]]:
        units = self.units
        return {"input": (input_dim, units), "state": (units, units), "bias": (1, units)}

    def project_input(self, kernels: Kernels, inputs: Tensor) -> list[Tensor]:
        return [matmul(inputs, kernels["input"]) + kernels["bias"]]

    def step(
        self, kernels: Kernels, inputs: Sequence[Tensor], question: Tensor | None, state: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        return ops.tanh(inputs[0] + matmul(state, kernels["state"])), None
