"""Pools `[batch, time, dim]` states into one vector for each text.

A row is a whole text, unless there are `windows`: `int32[texts, most windows]`, the rows of each
text. Unused entries of `windows` point to a row that is fully masked.
"""

from collections.abc import Callable
from typing import Any

from keras import ops

from iarnn_keras.layers.base import (
    MaskConsumer,
    Tensor,
    get_mask_weights,
    normalize_vectors,
    serializable,
    to_mask_bias,
)
from iarnn_keras.layers.products import gather


def pool_windows(reduce: Callable[..., Tensor], values: Tensor, windows: Tensor | None) -> Tensor:
    """Reduces `[batch, ...]` values over each text's windows, with `ops.sum` or `ops.max`."""
    return values if windows is None else reduce(gather(values, windows), 1)


def pool_tokens(reduce: Callable[..., Tensor], values: Tensor, windows: Tensor | None) -> Tensor:
    """Reduces `[batch, time, dim]` values over each window's tokens, and then over its text."""
    return pool_windows(reduce, reduce(values, 1), windows)


@serializable
class MeanPooling(MaskConsumer):
    """The mean of each text's states, or zeros for an empty text.

    Example:
        >>> states = ops.array([[[1.0], [3.0], [9.0]]])
        >>> MeanPooling()(states, mask=ops.array([[True, True, False]])).numpy().tolist()
        [[2.0]]
    """

    def call(self, states: Tensor, mask: Tensor = None, windows: Tensor = None) -> Tensor:
        weights = get_mask_weights(states, mask)
        lengths = ops.maximum(pool_tokens(ops.sum, weights, windows), 1.0)
        return pool_tokens(ops.sum, states * weights, windows) / lengths


@serializable
class MaxPooling(MaskConsumer):
    """The largest value of each text's states, or zeros for an empty text.

    Example:
        >>> MaxPooling()(ops.array([[[1.0], [3.0]]])).numpy().tolist()
        [[3.0]]
    """

    def call(self, states: Tensor, mask: Tensor = None, windows: Tensor = None) -> Tensor:
        weights = get_mask_weights(states, mask)
        maxima = pool_tokens(ops.max, states + to_mask_bias(weights), windows)
        return maxima * ops.minimum(pool_tokens(ops.sum, weights, windows), 1.0)


@serializable
class StaticPooling(MaskConsumer):
    """A text's static embedding: the normalized sum of its tokens', or zeros if that sum is 0.

    Example:
        >>> StaticPooling()(ops.array([[[3.0, 0.0], [-3.0, 2.0]]])).numpy().tolist()
        [[0.0, 1.0]]
    """

    def call(self, embeddings: Tensor, mask: Tensor = None, windows: Tensor = None) -> Tensor:
        if mask is not None:
            embeddings = embeddings * get_mask_weights(embeddings, mask)
        return normalize_vectors(pool_tokens(ops.sum, embeddings, windows), 1e-12)


@serializable
class LastPooling(MaskConsumer):
    """The state that each direction ends on, or zeros for an empty text. A row is a whole text.

    Args:
        bidirectional: Whether the second half of each state was read backwards.

    Example:
        >>> LastPooling()(ops.array([[[1.0, 2.0], [3.0, 4.0]]])).numpy().tolist()
        [[3.0, 2.0]]
    """

    def __init__(self, bidirectional: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bidirectional = bidirectional

    def call(self, states: Tensor, mask: Tensor = None) -> Tensor:
        weights = get_mask_weights(states, mask)
        ranks = ops.cumsum(weights, 1)
        ends = [ops.sum(weights, 1, keepdims=True), 1.0][: 1 + self.bidirectional]
        halves = [
            ops.sum(half * weights * ops.cast(ops.equal(ranks, end), weights.dtype), 1)
            for half, end in zip(ops.split(states, len(ends), axis=2), ends, strict=True)
        ]
        return ops.concatenate(halves, 1)


@serializable
class JoinWindows(MaskConsumer):
    """Joins each text's windows into one row: from `[batch, time, ...]` to `[texts, time, ...]`."""

    def call(self, values: Tensor, windows: Tensor) -> Tensor:
        (text_count, window_count), size = ops.shape(windows), ops.shape(values)[1]
        shape = text_count, window_count * size, *values.shape[2:]
        return ops.reshape(gather(values, windows), shape)


@serializable
class ReshapeLike(MaskConsumer):
    """Reshapes the first `rank` axes of `values` to the first two axes of `target`."""

    def __init__(self, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rank = rank

    def call(self, values: Tensor, target: Tensor) -> Tensor:
        return ops.reshape(values, (*ops.shape(target)[:2], *values.shape[self.rank :]))
