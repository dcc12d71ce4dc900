"""The TensorFlow implementation of `iarnn_keras.text.rules.Strings`."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text

from iarnn_keras.text.rules import Array, Rule, Strings, Text

_COLLAPSE_WHITESPACE = Rule(r"[\t-\r\x1c-\x1f\x85\p{Z}]+", " ")  # as `str.split` defines it


class TensorFlowStrings(Strings):
    """See `Strings` for each operation. Those that map a text to a text also take `string[N]`."""

    def apply_rule(self, text: Text, rule: Rule) -> Text:
        return tf.strings.regex_replace(text, rule.pattern, rule.replacement)

    def normalize_spacing(self, text: Text) -> Text:
        text = tf_text.normalize_utf8(text, "NFC")
        return tf.strings.strip(self.apply_rule(text, _COLLAPSE_WHITESPACE))

    def clip_text(self, text: Text, max_bytes: int = sys.maxsize) -> Text:
        clipped = tf.strings.substr(text, 0, max_bytes)
        return tf.strings.unicode_transcode(clipped, "UTF-8", "UTF-8", errors="ignore")

    def clip_middle(self, text: Text, head_bytes: int, tail_bytes: int) -> Text:
        length = tf.strings.length(text)
        tail_start = tf.minimum(tf.maximum(length - tail_bytes, head_bytes), length)
        tail = tf.strings.substr(text + " ", tail_start, length - tail_start)
        text = tf.strings.substr(text, 0, head_bytes) + tail
        return self.clip_text(text, head_bytes + tail_bytes)

    def lowercase(self, text: Text) -> Text:
        # The op would truncate the text at a NUL.
        return tf.strings.lower(self.apply_rule(text, Rule(r"\x00", " ")), "utf-8")

    def strip_trailing(self, text: Text, characters: str) -> Text:
        return self.apply_rule(text, Rule(rf"[{characters}]+\z", ""))

    def split(self, text: Text, separator: str) -> Array:
        return tf.strings.split([text], separator).values

    def split_at_each_index(self, text: Text) -> tuple[Array, Array, Array]:
        length = tf.strings.length(text, unit="UTF8_CHAR")
        indices, copies = tf.range(length + 1), tf.fill([length + 1], text + " ")
        bounds = (0 * indices, indices), (indices, 0 * indices + 1), (indices, length - indices)
        return tuple(tf.strings.substr(copies, *pair, unit="UTF8_CHAR") for pair in bounds)

    def join(self, texts: Array, separator: str) -> Text:
        return tf.strings.reduce_join(texts, separator=separator)

    def map_rows(self, function: Callable[[Any], Text], rows: Array) -> Array:
        return tf.map_fn(function, rows, fn_output_signature=tf.TensorSpec([], tf.string))

    def map_where(self, function: Callable[[Text], Text], texts: Array, mask: Array) -> Array:
        indices = tf.where(mask)
        results = self.map_rows(function, tf.gather_nd(texts, indices))
        return tf.tensor_scatter_nd_update(texts, indices, results)

    def classify(self, texts: Array, patterns: Sequence[str]) -> Array:
        numbers = tf.zeros_like(texts, tf.int32)
        for number, pattern in reversed(list(enumerate(patterns, start=1))):
            numbers = tf.where(tf.strings.regex_full_match(texts, pattern), number, numbers)
        return numbers

    def look_up(self, table: Any, keys: Sequence[Text]) -> Array:
        return table.lookup(tf.convert_to_tensor(keys))


TENSORFLOW = TensorFlowStrings()
