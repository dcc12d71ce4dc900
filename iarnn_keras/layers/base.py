"""Types, a decorator and mask handling that all layers share."""

from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable(package="iarnn_keras")

MASKED_VALUE = -1e4  # below any state, cosine or logit
_MAX_LOGIT = 60.0  # Sums of `e^60`, and quotients by `e^−60`, are finite in float32.


class MaskConsumer(keras.layers.Layer):
    """A layer that takes a mask, and doesn't propagate it to its outputs."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        return None


def get_mask_weights(values: Tensor, *masks: Tensor | None) -> Tensor:
    """Returns the first mask that isn't None as `[batch, time, 1]` floats, or else ones.

    Keras passes a propagated mask as `mask` to a call with one tensor, and as `{name}_mask` to a
    call with several. A layer that takes either passes both here.
    """
    for mask in masks:
        if mask is not None:
            return ops.expand_dims(ops.cast(mask, values.dtype), 2)
    return ops.ones_like(values[:, :, :1])


def to_mask_bias(weights: Tensor) -> Tensor:
    """Returns 0 where `weights` is 1, and `MASKED_VALUE` where it is 0."""
    return (1 - weights) * MASKED_VALUE


def exponentiate(logits: Tensor) -> Tensor:
    """Returns `e^logits`, clipped to a range in which a softmax needs no shift by the maximum."""
    return ops.exp(ops.maximum(ops.minimum(logits, _MAX_LOGIT), -_MAX_LOGIT))


def normalize_vectors(vectors: Tensor, epsilon: float) -> Tensor:
    """Returns `x / √(‖x‖² + epsilon)` along the last axis."""
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), -1, keepdims=True) + epsilon)
