"""The in-graph tokenizer. It gives the same ids as `inference/tokenizer.py`."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_text as tf_text

from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN, UNKNOWN, Vocabulary
from iarnn_keras.layers.backend import TENSORFLOW
from iarnn_keras.layers.base import Layout, Tensor, serializable
from iarnn_keras.layers.segments import build_layout
from iarnn_keras.text.markup import ENTITY_PATTERN, get_entities

Tokens = tuple[Tensor, Layout, Tensor]


@serializable
class Tokenizer(keras.layers.Layer):
    """Tokenizes `string[N]` texts. It accepts any bytes.

    Args:
        vocabulary: The `Vocabulary`, or its config.
        max_tokens: Longer texts are truncated. With a limit for each of several tensors of texts,
            the layer takes and returns lists, which is faster than a call for each.

    Returns:
        The concatenated ids `int32[T]`, their layout, and `bool[N]`: which texts were truncated.

    Example:
        >>> tokenizer = Tokenizer(Vocabulary(("[UNK]", "cat", "##s")), max_tokens=8)
        >>> ids, layout, truncated = tokenizer(tf.constant(["Cats purr", ""]))
        >>> ids.numpy().tolist(), layout["lengths"].numpy().tolist()
        ([1, 2, 0], [3, 0])
    """

    def __init__(
        self,
        vocabulary: Vocabulary | dict[str, Any],
        max_tokens: int | Sequence[int],
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False
        if isinstance(vocabulary, dict):
            vocabulary = Vocabulary.from_config(vocabulary)
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens

    def call(self, texts: Tensor) -> Tokens | list[Tokens]:
        if isinstance(self.max_tokens, int):
            return tokenize_groups(self.vocabulary, [texts], [self.max_tokens])[0]
        return tokenize_groups(self.vocabulary, texts, self.max_tokens)

    def get_config(self) -> dict[str, Any]:
        config = {"vocabulary": self.vocabulary.get_config(), "max_tokens": self.max_tokens}
        return super().get_config() | config


def tokenize_groups(
    vocabulary: Vocabulary, groups: Sequence[Tensor], limits: Sequence[int]
) -> list[Tokens]:
    """Like `Tokenizer`, for each tensor of texts and its token limit."""
    pairs = list(zip(groups, limits, strict=True))
    prefixes = [_clip_texts(texts, limit * BYTES_PER_TOKEN) for texts, limit in pairs]
    encoded = encode_texts(vocabulary, tf.concat(prefixes, 0))
    splits, sizes = tf.cast(encoded.row_splits, tf.int32), [tf.size(texts) for texts in groups]
    starts, ends = tf.split(splits[:-1], sizes), tf.split(splits[1:], sizes)

    results = []
    for (texts, limit), start, end in zip(pairs, starts, ends, strict=True):
        layout = build_layout(tf.minimum(end - start, limit))
        ids = tf.gather(encoded.values, tf.gather(start, layout["rows"]) + layout["positions"])
        truncated = (end - start > limit) | (tf.strings.length(texts) > limit * BYTES_PER_TOKEN)
        results.append((ids, layout, truncated))
    return results


def encode_texts(vocabulary: Vocabulary, texts: Tensor) -> tf.RaggedTensor:
    """Returns all the token ids of each of `string[N]` texts."""
    texts = functools.reduce(TENSORFLOW.apply_rule, vocabulary.markup_rules, texts)
    texts = texts if vocabulary.plain else _decode_entities(texts)
    texts = functools.reduce(TENSORFLOW.apply_rule, vocabulary.symbol_rules, texts)
    if vocabulary.lowercase and vocabulary.keep_accents:
        texts = TENSORFLOW.lowercase(texts)
    texts = _build_normalizer(vocabulary.strips_accents).normalize(texts)
    texts = functools.reduce(TENSORFLOW.apply_rule, vocabulary.word_rules, texts)
    return _build_wordpiece(vocabulary).tokenize(texts)


def _clip_texts(texts: Tensor, max_bytes: int) -> Tensor:
    """Clipping decodes the text, so it is skipped unless one is over the limit."""
    is_too_long = tf.strings.length(texts) > max_bytes
    return tf.cond(
        tf.reduce_any(is_too_long),
        lambda: tf.where(is_too_long, TENSORFLOW.clip_text(texts, max_bytes), texts),
        lambda: texts,
    )


def _decode_entities(texts: Tensor) -> Tensor:
    def decode() -> Tensor:
        # The normalizer turns this control character into a space, so it is free as a delimiter.
        escaped = tf.strings.regex_replace(texts, "\x01", " ")
        pieces = tf.strings.split(
            tf.strings.regex_replace(escaped, ENTITY_PATTERN, "\x01\\0\x01"), "\x01"
        )
        # A lookup with no table resource: an entity's first occurrence is its own index.
        entities = get_entities()
        indices = tf.unique(tf.concat([list(entities), pieces.values], 0)).idx[len(entities) :]
        decoded = tf.gather([*entities.values(), ""], tf.minimum(indices, len(entities)))
        values = tf.where(indices < len(entities), decoded, pieces.values)
        return tf.strings.unsorted_segment_join(values, pieces.value_rowids(), tf.size(texts))

    has_entity = tf.reduce_any(tf.strings.regex_replace(texts, ENTITY_PATTERN, "") != texts)
    return tf.ensure_shape(tf.cond(has_entity, decode, lambda: texts), [None])


@functools.cache
def _build_normalizer(strips_accents: bool) -> tf_text.FastBertNormalizer:
    with tf.init_scope():
        return tf_text.FastBertNormalizer(lower_case_nfd_strip_accents=strips_accents)


@functools.lru_cache(maxsize=4)
def _build_wordpiece(vocabulary: Vocabulary) -> tf_text.FastWordpieceTokenizer:
    with tf.init_scope():
        return tf_text.FastWordpieceTokenizer(
            vocabulary.get_normalized_tokens(),
            max_bytes_per_word=vocabulary.max_word_bytes,
            token_out_type=tf.int32,
            unknown_token=UNKNOWN,
        )
