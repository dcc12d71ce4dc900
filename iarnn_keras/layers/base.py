"""Types and a decorator that all layers share."""

from typing import Any, TypedDict

import keras

Tensor = Any
Shape = tuple[int | None, ...]

serializable = keras.saving.register_keras_serializable(package="iarnn_keras")


class Layout(TypedDict):
    """Where each of `T` tokens belongs, when `N` sequences are concatenated with no padding."""

    rows: Tensor  # int32[T]: the segment id of the token's sequence. Saved models hold this key.
    positions: Tensor  # int32[T]: its index in that sequence
    lengths: Tensor  # int32[N]
