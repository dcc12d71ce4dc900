"""Matrix products that are as fast on a new shape as on a known one.

On newer CPUs TensorFlow hands `MatMul` and `BatchMatMulV2` to oneDNN, which compiles and keeps a
kernel for each shape. With no padding, nearly every request has new shapes. It leaves
`BatchMatMulV3` alone.
"""

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Tensor, serializable


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    """Multiplies matrices, or stacks of them. Only TensorFlow can transpose them first."""
    if keras.backend.backend() != "tensorflow":
        return keras.ops.matmul(x, y)
    x = tf.convert_to_tensor(x)
    y = tf.convert_to_tensor(y, x.dtype)
    return tf.raw_ops.BatchMatMulV3(x=x, y=y, Tout=x.dtype, adj_x=transpose_x, adj_y=transpose_y)


@serializable
class Dense(keras.layers.Dense):
    """Keras's `Dense`, with `matmul`."""

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(matmul(inputs, self.kernel) + self.bias)
