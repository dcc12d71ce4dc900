"""Ranking losses over `[batch, list]` scores, where the label −1 marks padding.

Each gives one value for a list, so its scale depends neither on the list's length nor on padding.
"""

import math
from typing import Any

import keras
from keras import ops

from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.list_batches import to_list_batch

__all__ = ["Distillation", "PairwiseHinge", "Softmax"]


class ListLoss(keras.losses.Loss):
    """The base of the losses. Lists may be ragged, and sample weights `[batch]` or `[batch, list]`.

    A candidate with the weight 0 counts as padding. A subclass supplies `compute_per_list`.
    """

    padding = -1.0

    def compute_per_list(self, labels: Tensor, scores: Tensor, weights: Tensor) -> Tensor:
        """Returns the loss of each list."""
        raise NotImplementedError

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        lists = to_list_batch(y_true, y_pred, sample_weight, self.padding)
        # Keras accepts only `[batch]` weights here, so the others are stacked on the labels.
        stacked = ops.stack([lists.labels, lists.candidate_weights], axis=-1)
        return super().__call__(stacked, lists.scores, lists.list_weights)

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return self.compute_per_list(y_true[..., 0], y_pred, y_true[..., 1])


@serializable
class PairwiseHinge(ListLoss):
    """The mean of `max(0, margin − positive + negative)` over a list's pairs with different labels.

    A pair is weighed by the difference of its labels, which matters only for graded ones, and by
    any sample weight of its better candidate.

    Args:
        margin: How far a positive should score above a negative.

    Example:
        >>> loss = PairwiseHinge(margin=0.1)([[1, 0, 0]], [[0.5, 0.9, -0.5]])
        >>> round(float(loss), 3)  # (0.5 + 0) / 2
        0.25
    """

    def __init__(self, margin: float = 0.15, name: str = "pairwise_hinge", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.margin = margin

    def compute_per_list(self, labels: Tensor, scores: Tensor, weights: Tensor) -> Tensor:
        is_real = ops.cast(labels >= 0, scores.dtype)
        pairs = ops.relu(labels[:, :, None] - labels[:, None, :]) * is_real[:, None, :]
        hinges = ops.relu(self.margin - scores[:, :, None] + scores[:, None, :])
        total = ops.sum(weights[:, :, None] * pairs * hinges, (1, 2))
        return ops.divide_no_nan(total, ops.sum(pairs, (1, 2)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "margin": self.margin}


@serializable
class Softmax(ListLoss):
    """The cross-entropy between a list's labels, scaled to sum to 1, and its scores' softmax.

    A list with no positive has loss 0.

    Args:
        temperature: Divides the scores. Use about 0.1 for cosines.

    Example:
        >>> round(float(Softmax()([[1, 0, -1]], [[2.0, 2.0, 9.0]])), 3)  # −log(1/2)
        0.693
    """

    def __init__(self, temperature: float = 1.0, name: str = "softmax", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.temperature = temperature

    def compute_per_list(self, labels: Tensor, scores: Tensor, weights: Tensor) -> Tensor:
        logits = ops.where(labels >= 0, scores / self.temperature, -1e9)
        gains = ops.relu(labels)
        targets = ops.divide_no_nan(gains, ops.sum(gains, axis=-1, keepdims=True))
        return -ops.sum(weights * targets * ops.log_softmax(logits), axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "temperature": self.temperature}


@serializable
class Distillation(ListLoss):
    """`CE(softmax(teacher / 2), softmax(score / 2)) + regression · Huber(score − teacher)`.

    It takes a teacher's logits instead of labels, with NaN where there is none. The first term
    trains the order. The second gives scores one meaning across questions, which "no good answer"
    needs. It is the mean over the list, and has a Huber delta of 2.

    Args:
        scale: Multiplies the scores.
        regression: The weight of the second term.

    Example:
        >>> loss = Distillation()([[1.0, 1.0, float("nan")]], [[4.0, 4.0, 9.0]])
        >>> round(float(loss), 3)  # −log(1/2) + 0.1 · (3 − 1)
        0.893
    """

    padding = math.nan
    _TEMPERATURE, _HUBER_DELTA = 2.0, 2.0

    def __init__(
        self, scale: float = 1.0, regression: float = 0.1, name: str = "distillation", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.scale = scale
        self.regression = regression

    def compute_per_list(self, labels: Tensor, scores: Tensor, weights: Tensor) -> Tensor:
        is_real = ops.logical_not(ops.isnan(labels))
        real = ops.cast(is_real, scores.dtype)
        teacher, scores = (
            ops.where(is_real, logits, -1e9) for logits in (labels, self.scale * scores)
        )
        targets = real * ops.softmax(teacher / self._TEMPERATURE)
        order = -ops.sum(weights * targets * ops.log_softmax(scores / self._TEMPERATURE), axis=-1)

        errors = ops.abs(scores - teacher)
        quadratic = ops.minimum(errors, self._HUBER_DELTA)
        huber = weights * (ops.square(quadratic) / (2 * self._HUBER_DELTA) + errors - quadratic)
        return order + self.regression * ops.divide_no_nan(ops.sum(huber, -1), ops.sum(real, -1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale, "regression": self.regression}
