"""Pools each sequence's states into one vector."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Layout, Tensor, serializable
from iarnn_keras.layers.segments import segment_max, segment_sum


@serializable
class MeanPooling(keras.layers.Layer):
    """The mean of each sequence's states, or zeros for an empty one.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> MeanPooling()(*Unpad()(tf.constant([[[1.0], [3.0]]]))).numpy().tolist()
        [[2.0]]
    """

    def call(self, states: Tensor, layout: Layout) -> Tensor:
        lengths = tf.cast(tf.maximum(layout["lengths"], 1), states.dtype)
        return segment_sum(states, layout) / tf.expand_dims(lengths, 1)


@serializable
class MaxPooling(keras.layers.Layer):
    """The largest value of each sequence's states, or zeros for an empty one.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> MaxPooling()(*Unpad()(tf.constant([[[1.0], [3.0]]]))).numpy().tolist()
        [[3.0]]
    """

    def call(self, states: Tensor, layout: Layout) -> Tensor:
        return segment_max(states, layout)


@serializable
class LastPooling(keras.layers.Layer):
    """The state that each direction ends on, or zeros for an empty sequence.

    Args:
        bidirectional: Whether the second half of each state was read backwards.

    Example:
        >>> from iarnn_keras.layers import Unpad
        >>> LastPooling()(*Unpad()(tf.constant([[[1.0, 2.0], [3.0, 4.0]]]))).numpy().tolist()
        [[3.0, 2.0]]
    """

    def __init__(self, bidirectional: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bidirectional = bidirectional

    def call(self, states: Tensor, layout: Layout) -> Tensor:
        last = tf.gather(layout["lengths"] - 1, layout["rows"])
        ends = [last, 0] if self.bidirectional else [last]
        halves = [
            half * tf.cast(tf.equal(layout["positions"], end), states.dtype)[:, None]
            for half, end in zip(tf.split(states, len(ends), axis=1), ends, strict=True)
        ]
        return segment_sum(tf.concat(halves, axis=1), layout)
