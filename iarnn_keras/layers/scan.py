"""`keras.ops.scan`, in a form that LiteRT can convert when the batch size isn't static."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops, tree

from iarnn_keras.layers.base import Tensor


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]], carry: Any, inputs: Any, zeros: Any
) -> tuple[Any, Any]:
    """Applies `carry, output = step(carry, input)` along axis 0 of nested `inputs`.

    Returns the last carry and the stacked outputs, which have the structure and shapes of `zeros`.
    """
    if keras.backend.backend() != "tensorflow":
        return ops.scan(step, carry, inputs)
    import tensorflow as tf

    count = tf.shape(tree.flatten(inputs)[0])[0]

    def to_array(values: Tensor) -> tf.TensorArray:
        # The converter rejects an empty array whose elements have no static shape.
        return tf.TensorArray(values.dtype, count).unstack(values)

    def run_step(i: Tensor, carry: Any, outputs: list[Any]) -> tuple[Tensor, Any, list[Any]]:
        items = tree.pack_sequence_as(inputs, [array.read(i) for array in input_arrays])
        carry, output = step(carry, items)
        outputs = [a.write(i, v) for a, v in zip(outputs, tree.flatten(output), strict=True)]
        return i + 1, carry, outputs

    input_arrays, outputs = ([*map(to_array, tree.flatten(values))] for values in (inputs, zeros))
    _, carry, outputs = tf.while_loop(lambda i, *_: i < count, run_step, (0, carry, outputs))
    return carry, tree.pack_sequence_as(zeros, [array.stack() for array in outputs])
