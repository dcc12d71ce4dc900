"""The in-graph tokenizer. It gives the same ids as `inference/tokenizer.py`."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
import tensorflow_text as tf_text

from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN, UNKNOWN, Vocabulary
from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.strings import TENSORFLOW
from iarnn_keras.text.markup import ENTITY_PATTERN, get_entities


@serializable
class Tokenizer(keras.layers.Layer):
    """Tokenizes `string[N]` texts. It accepts any bytes.

    Args:
        vocabulary: The `Vocabulary`, or its config.
        max_tokens: Longer texts are truncated.

    Returns:
        The ids `int32[N, time]`, padded with 0; their mask; and `bool[N]`: which were truncated.

    Example:
        >>> tokenizer = Tokenizer(Vocabulary(("[UNK]", "cat", "##s")), max_tokens=8)
        >>> ids, mask, truncated = tokenizer(tf.constant(["Cats purr", "cat"]))
        >>> ids.numpy().tolist(), mask.numpy().sum(axis=1).tolist()
        ([[1, 2, 0], [1, 0, 0]], [3, 1])
    """

    def __init__(
        self, vocabulary: Vocabulary | dict[str, Any], max_tokens: Any, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False
        if isinstance(vocabulary, dict):
            vocabulary = Vocabulary.from_config(vocabulary)
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens

    def call(self, texts: Tensor) -> Any:
        ((ids, truncated),) = tokenize_groups(self.vocabulary, [texts], [self.max_tokens])
        lengths = tf.cast(ids.row_lengths(), tf.int32)
        mask = tf.sequence_mask(lengths, tf.maximum(tf.reduce_max(lengths), 1))
        return ids.to_tensor(shape=tf.shape(mask)), mask, truncated

    def get_config(self) -> dict[str, Any]:
        config = {"vocabulary": self.vocabulary.get_config(), "max_tokens": self.max_tokens}
        return super().get_config() | config


@serializable
class PairTokenizer(Tokenizer):
    """Tokenizes `string[B]` questions and `string[B, L]` candidates, each distinct question once.

    `max_tokens` has a limit for questions, and one for candidates.

    Returns:
        The arguments of the LiteRT `score` signature for the `B · L` pairs, and `bool[B · L]`:
        which pairs had a text truncated.
    """

    def call(self, questions: Tensor, candidates: Tensor, is_paraphrase: Tensor) -> Any:  # type: ignore[override]
        def repeat_by_list(values: Tensor) -> Tensor:
            return tf.reshape(tf.broadcast_to(values[:, None], tf.shape(candidates)), [-1])

        distinct, inverse_indices = tf.unique(questions)
        # The empty segment refers to question 0, so an empty batch needs one too.
        distinct = tf.pad(distinct, [[0, 1 - tf.minimum(tf.size(distinct), 1)]], constant_values="")
        groups = [distinct, tf.reshape(candidates, [-1])]
        question_indices = repeat_by_list(inverse_indices)
        (question_ids, question_truncated), (ids, truncated) = tokenize_groups(
            self.vocabulary, groups, self.max_tokens
        )
        tokens = {
            "question_ids": question_ids.values,
            "question_lengths": tf.cast(question_ids.row_lengths(), tf.int32),
            "candidate_ids": ids.values,
            "candidate_lengths": tf.cast(ids.row_lengths(), tf.int32),
            "question_indices": question_indices,
            "is_paraphrase": repeat_by_list(is_paraphrase),
        }
        return tokens, truncated | tf.gather(question_truncated, question_indices)


def tokenize_groups(
    vocabulary: Vocabulary, groups: Sequence[Tensor], limits: Sequence[int]
) -> list[tuple[tf.RaggedTensor, Tensor]]:
    """Returns the ids of each vector of texts, up to its limit, and which texts were truncated."""
    pairs = list(zip(groups, limits, strict=True))
    prefixes = [_clip_texts(texts, limit * BYTES_PER_TOKEN) for texts, limit in pairs]
    encoded = encode_texts(vocabulary, tf.concat(prefixes, 0))
    splits, sizes = tf.cast(encoded.row_splits, tf.int32), [tf.size(texts) for texts in groups]
    starts, ends = tf.split(splits[:-1], sizes), tf.split(splits[1:], sizes)

    results = []
    for (texts, limit), start, end in zip(pairs, starts, ends, strict=True):
        indices = tf.ragged.range(start, tf.minimum(end, start + limit), row_splits_dtype=tf.int32)
        truncated = (end - start > limit) | (tf.strings.length(texts) > limit * BYTES_PER_TOKEN)
        results.append((indices.with_values(tf.gather(encoded.values, indices.values)), truncated))
    return results


def encode_texts(vocabulary: Vocabulary, texts: Tensor) -> tf.RaggedTensor:
    """Returns all the token ids of each of `string[N]` texts."""
    texts = TENSORFLOW.apply_rules(texts, vocabulary.markup_rules)
    texts = texts if vocabulary.plain else _decode_entities(texts)
    texts = TENSORFLOW.apply_rules(texts, vocabulary.symbol_rules)
    if vocabulary.lowercase and vocabulary.keep_accents:
        texts = TENSORFLOW.lowercase(texts)
    texts = _build_normalizer(vocabulary.strips_accents).normalize(texts)
    texts = TENSORFLOW.apply_rules(texts, vocabulary.word_rules)
    return _build_wordpiece(vocabulary).tokenize(texts)


def _clip_texts(texts: Tensor, max_bytes: int) -> Tensor:
    """Truncates `string[N]` texts to `max_bytes`. It decodes them only if one is too long."""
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
        # `tf.unique` numbers values by first occurrence, so it serves as a lookup table.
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
