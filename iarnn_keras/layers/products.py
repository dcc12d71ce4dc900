"""Matrix products and gathers that avoid the overhead of `keras.ops` on TensorFlow.

On newer CPUs TensorFlow hands `MatMul` and `BatchMatMulV2` to oneDNN, which compiles and keeps a
kernel for each shape, and nearly every request has new shapes. It leaves `BatchMatMulV3` alone.
`keras.ops.take` spends three more ops on negative indices.
"""

from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import Tensor, serializable

_IS_TENSORFLOW = keras.backend.backend() == "tensorflow"
if _IS_TENSORFLOW:
    import tensorflow as tf


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    """Multiplies matrices, or stacks of them, after transposing either."""
    x = ops.convert_to_tensor(x)
    y = ops.convert_to_tensor(y, x.dtype)
    if len(x.shape) == 3 and len(y.shape) == 2 and x.shape[1] and not transpose_x:
        # As a stack of products, the gradient of `y` would be computed for each, and summed.
        product = matmul(ops.reshape(x, (-1, x.shape[2])), y, transpose_y=transpose_y)
        return ops.reshape(product, (-1, x.shape[1], product.shape[1]))
    if _IS_TENSORFLOW:
        options = {"Tout": x.dtype, "adj_x": transpose_x, "adj_y": transpose_y}
        return tf.raw_ops.BatchMatMulV3(x=x, y=y, **options)
    x = ops.swapaxes(x, -1, -2) if transpose_x else x
    return ops.matmul(x, ops.swapaxes(y, -1, -2) if transpose_y else y)


def gather(values: Tensor, indices: Tensor | None) -> Tensor:
    """Returns `values[indices]` for non-negative indices, or for None, `values`."""
    if indices is None:
        return values
    return tf.gather(values, indices) if _IS_TENSORFLOW else ops.take(values, indices, axis=0)


@serializable
class Dense(keras.layers.Dense):
    """Keras's `Dense`, with `matmul`."""

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(matmul(inputs, self.kernel) + self.bias)


@serializable
class Gather(keras.layers.Layer):
    """Returns the rows `values[indices]`."""

    def call(self, values: Tensor, indices: Tensor) -> Any:
        return gather(values, indices)
