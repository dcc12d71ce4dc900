"""The `[batch, list]` arguments of ranking losses and metrics."""

from typing import Any, NamedTuple

from keras import ops

from iarnn_keras.layers.base import Tensor


class ListBatch(NamedTuple):
    """The arguments of a ranking loss or metric, as dense float32."""

    labels: Tensor  # [batch, list]
    scores: Tensor
    candidate_weights: Tensor
    list_weights: Tensor | None  # [batch]


def to_list_batch(
    labels: Tensor, scores: Tensor, weights: Tensor | None, padding: float = -1.0
) -> ListBatch:
    """Pads ragged lists. `weights` are for lists if they are `[batch]`, and else for candidates."""
    labels, scores = (
        ops.convert_to_tensor(to_dense(values, fill), "float32")
        for values, fill in ((labels, padding), (scores, 0))
    )
    weights = None if weights is None else ops.convert_to_tensor(to_dense(weights, 0), "float32")
    if weights is None or len(weights.shape) < 2:
        return ListBatch(labels, scores, ops.ones_like(labels), weights)
    weights = weights * ops.ones_like(labels)
    return ListBatch(ops.where(weights > 0, labels, padding), scores, weights, None)


def to_dense(values: Tensor, padding: Any) -> Tensor:
    """Pads a ragged tensor, and returns any other as it is."""
    if not hasattr(values, "to_tensor"):
        return values
    return values.to_tensor(
        padding if values.dtype == "string" else ops.cast(padding, values.dtype)
    )
