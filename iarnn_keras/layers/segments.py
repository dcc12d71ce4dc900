"""Reductions over each sequence of a `Layout`."""

import tensorflow as tf

from iarnn_keras.layers import litert_ops
from iarnn_keras.layers.base import Layout, Tensor


def build_layout(lengths: Tensor) -> Layout:
    """Returns the layout of concatenated sequences with these lengths."""
    ends, token_count = tf.cumsum(lengths), tf.reduce_sum(lengths)
    boundaries = tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, token_count + 1)
    segment_ids = tf.cumsum(boundaries)[:-1]
    positions = tf.range(token_count) - tf.gather(ends - lengths, segment_ids)
    return Layout(rows=segment_ids, positions=positions, lengths=lengths)


def segment_sum(values: Tensor, layout: Layout) -> Tensor:
    """Sums `[T, ...]` values over each sequence."""
    if litert_ops.is_enabled():
        return tf.math.unsorted_segment_sum(values, layout["rows"], tf.size(layout["lengths"]))
    return _pad_segments(tf.math.segment_sum(values, layout["rows"]), layout)


def segment_max(values: Tensor, layout: Layout) -> Tensor:
    """Returns the maximum of each sequence's `[T]` or `[T, dim]` values, or 0 for an empty one."""
    if litert_ops.is_enabled():
        maxima = tf.math.unsorted_segment_max(values, layout["rows"], tf.size(layout["lengths"]))
        mask = tf.cast(tf.minimum(layout["lengths"], 1), values.dtype)
        return maxima * (mask if len(values.shape) == 1 else tf.expand_dims(mask, 1))
    return _pad_segments(tf.math.segment_max(values, layout["rows"]), layout)


def segment_sum_rows(table: Tensor, indices: Tensor, layout: Layout) -> Tensor:
    """Returns `segment_sum(table[indices])`."""
    if litert_ops.is_enabled():
        return segment_sum(tf.gather(table, indices), layout)
    count = tf.size(layout["lengths"])
    return tf.sparse.segment_sum(table, indices, layout["rows"], num_segments=count)


def _pad_segments(segments: Tensor, layout: Layout) -> Tensor:
    """Sorted segment ops are ten times as fast as unsorted ones, but omit trailing empty ones."""
    missing = tf.size(layout["lengths"]) - tf.shape(segments)[0]
    padded = tf.pad(segments, [[0, missing], *[[0, 0]] * (len(segments.shape) - 1)])
    padded.set_shape([None, *segments.shape[1:]])
    return padded
