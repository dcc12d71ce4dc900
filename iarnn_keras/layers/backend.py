"""The TensorFlow implementation of `iarnn_keras.backend.Backend`. String ops are element-wise."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text

from iarnn_keras.backend import Array, Backend, Rule, Text
from iarnn_keras.layers.products import matmul

_COLLAPSE_WHITESPACE = Rule(r"[\t-\r\x1c-\x1f\x85\p{Z}]+", " ")  # as `str.split` defines it


class TensorFlowBackend(Backend):
    """See `Backend` for each operation."""

    def apply_rule(self, text: Text, rule: Rule) -> Text:
        return tf.strings.regex_replace(text, rule.pattern, rule.replacement)

    def count_matches(self, text: Text, pattern: str) -> Array:
        with_one, with_none = (self.apply_rule(text, Rule(pattern, mark)) for mark in ("x", ""))
        return tf.strings.length(with_one) - tf.strings.length(with_none)

    def normalize_spacing(self, text: Text) -> Text:
        text = tf_text.normalize_utf8(text, "NFC")
        return tf.strings.strip(self.apply_rule(text, _COLLAPSE_WHITESPACE))

    def clip_text(self, text: Text, max_bytes: int = sys.maxsize, keep_end: bool = False) -> Text:
        start = tf.maximum(tf.strings.length(text) - max_bytes, 0) if keep_end else 0
        clipped = tf.strings.substr(text, start, max_bytes)
        return tf.strings.unicode_transcode(clipped, "UTF-8", "UTF-8", errors="ignore")

    def lowercase(self, text: Text) -> Text:
        # The op would truncate the text at a NUL.
        return tf.strings.lower(self.apply_rule(text, Rule(r"\x00", " ")), "utf-8")

    def strip_trailing(self, text: Text, characters: str) -> Text:
        return self.apply_rule(text, Rule(rf"[{characters}]+\z", ""))

    def split_lines(self, text: Text) -> Array:
        return tf.strings.split([text], "\n").values

    def join_texts(self, texts: Array) -> Text:
        return tf.strings.reduce_join(texts)

    def split_at_each_index(self, text: Text) -> tuple[Array, Array]:
        length = tf.strings.length(text, unit="UTF8_CHAR")
        indices, copies = tf.range(length + 1), tf.fill([length + 1], text)
        return (
            tf.strings.substr(copies, 0 * indices, indices, unit="UTF8_CHAR"),
            tf.strings.substr(copies + " ", indices, length - indices, unit="UTF8_CHAR"),
        )

    def map_texts(self, function: Any, texts: Array) -> Array:
        return function(texts)

    def map_where(self, function: Any, texts: Array, mask: Array) -> Array:
        indices = tf.where(mask)
        results = tf.map_fn(function, tf.gather_nd(texts, indices))
        return tf.tensor_scatter_nd_update(texts, indices, results)

    def build_table(self, values: Mapping[str, int]) -> Any:
        values = values or {"": -1}  # An empty table can't be initialized.
        initializer = tf.lookup.KeyValueTensorInitializer(list(values), list(values.values()))
        return tf.lookup.StaticHashTable(initializer, -1)

    def look_up(self, table: Any, keys: Array) -> Array:
        return table.lookup(keys)

    def search_sorted(self, values: Array, queries: Array) -> Array:
        return tf.reshape(tf.searchsorted(values, tf.reshape(queries, [-1])), tf.shape(queries))

    def minimum(self, left: Array, right: Array) -> Array:
        return tf.minimum(left, right)

    def maximum(self, left: Array, right: Array) -> Array:
        return tf.maximum(left, right)

    def to_long(self, values: Array) -> Array:
        return tf.cast(values, tf.int64)

    def cond(self, condition: Array, if_true: Any, if_false: Any) -> Array:
        return tf.cond(condition, if_true, if_false)

    def to_float(self, values: Array) -> Array:
        return tf.cast(values, tf.float32)

    def arange(self, values: Array) -> Array:
        return tf.range(tf.shape(values)[-1])

    def concatenate(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        return tf.concat(arrays, axis)

    def take(self, values: Array, indices: Array) -> Array:
        return tf.gather(values, indices)

    def take_along_rows(self, values: Array, indices: Array) -> Array:
        return tf.gather(values, indices, batch_dims=1)

    def where(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        return tf.where(condition, if_true, if_false)

    def count_true(self, flags: Array) -> Array:
        return tf.math.count_nonzero(flags, dtype=tf.int32)

    def sum_rows(self, values: Array) -> Array:
        return tf.reduce_sum(values, 1)

    def argmax_rows(self, values: Array) -> Array:
        return tf.argmax(values, 1, tf.int32)

    def cumsum_rows(self, values: Array) -> Array:
        return tf.cumsum(values, 1)

    def cumprod_rows(self, values: Array) -> Array:
        return tf.math.cumprod(values, 1)

    def log(self, values: Array) -> Array:
        return tf.math.log(values)

    def softplus(self, values: Array) -> Array:
        return tf.math.softplus(values)

    def dot_rows(self, left: Array, right: Array) -> Array:
        return matmul(left, right, transpose_y=True)

    def sigmoid(self, values: Array) -> Array:
        return tf.sigmoid(values)

    def segment_sum(self, values: Array, segment_ids: Array, starts: Array) -> Array:
        return tf.math.segment_sum(values, segment_ids)

    def segment_max(self, values: Array, segment_ids: Array, starts: Array) -> Array:
        return tf.math.segment_max(values, segment_ids)

    def find_top_k(self, values: Array, top_k: Any = None) -> Array:
        size = tf.shape(values)[-1]
        return tf.math.top_k(values, size if top_k is None else tf.minimum(top_k, size)).indices

    def find_tie_bounds(self, values: Array) -> tuple[Array, Array]:
        starts, ends = (tf.searchsorted(-values, -values, side) for side in ("left", "right"))
        return starts, ends


TENSORFLOW = TensorFlowBackend()
