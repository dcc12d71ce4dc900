"""The layers that store a model's calibration."""

from typing import Any

import keras
import numpy as np
from keras import ops

from iarnn_keras.inference.scorer import EMPTY_SCORE, PlattScaling
from iarnn_keras.layers.base import Tensor, serializable


@serializable
class Calibration(keras.layers.Layer):
    """`σ(slope · score + offset)`, and the probability below which no answer is good enough.

    `iarnn_keras.calibrate` sets all three weights from dev data.

    Args:
        slope: The initial slope.

    Example:
        >>> float(Calibration()(keras.ops.zeros(())))
        0.5
    """

    def __init__(self, slope: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for name, value in self._list_initial_values(slope).items():
            initializer = keras.initializers.Constant(value)
            setattr(self, name, self.add_weight((), initializer, trainable=False, name=name))
        self.built = True

    def _list_initial_values(self, slope: float) -> dict[str, float]:
        return {"slope": slope, "offset": 0.0, "threshold": 0.5}

    @property
    def scaling(self) -> PlattScaling:
        """The weights, as plain numbers."""
        # Each request reads them, and `get_weights` is several times slower.
        return PlattScaling(*(float(weight.value.numpy()) for weight in self.weights))

    def set_scaling(self, scaling: PlattScaling) -> None:
        """Assigns the weights."""
        self.set_weights([np.array(value) for value in scaling[: len(self.weights)]])

    def call(self, scores: Tensor) -> Tensor:
        return ops.where(scores > EMPTY_SCORE, ops.sigmoid(scores * self.slope + self.offset), 0.0)


class FaqCalibration(Calibration):
    """Adds `margin_slope · margin` to the logit. A `slope` of 0 means that it was never fitted."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(slope=0.0, **kwargs)

    def _list_initial_values(self, slope: float) -> dict[str, float]:
        return super()._list_initial_values(slope) | {"margin_slope": 0.0}


class CalibrationRecord(keras.layers.Layer):
    """The model's state when it was last calibrated, stored as weights so that it is saved.

    Attributes:
        checksum: The CRC-32 of the model's other weights, or −1 if a saved file lacks it.
        probe_score: The model's mean score on `PROBE_PAIRS`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.checksum = self.add_weight((), "zeros", "int64", trainable=False, name="checksum")
        self.probe_score = self.add_weight((), "zeros", trainable=False, name="probe_score")
        self.built = True

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()):
            super().load_own_variables(store)
        else:
            self.checksum.assign(-1)
