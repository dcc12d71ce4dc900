"""Looks up the vectors and the IDF of each distinct token."""

from typing import Any, TypedDict

import keras
import tensorflow as tf

from iarnn_keras.layers import litert_ops
from iarnn_keras.layers.base import Layout, Shape, Tensor, serializable

# Stands for an IDF of 0, which marks `[UNK]`. Its gradient is too small to move it.
LOG_OF_ZERO = -40.0
_MIN_IDF = 1e-12


class Words(TypedDict):
    """The `U` distinct tokens among `T`."""

    vectors: Tensor  # float32[U, dim]
    unit_vectors: Tensor  # float32[U, dim]: zero for `[UNK]`
    match_ids: Tensor  # float32[U, 1]: the id plus 1, and 0 for `[UNK]`, which matches no token
    idf: Tensor  # float32[U, 1]
    static_embeddings: Tensor  # float32[U, topic_dim or dim]: summed over a text to embed it
    inverse_indices: Tensor  # int32[T]: each token's row in the others


def get_bigram_ids(words: Words, layout: Layout) -> Tensor:
    """Returns `[T, 2]`: the `match_ids` of each token, and of the one before it in its sequence."""
    ids = tf.gather(words["match_ids"], words["inverse_indices"])
    has_previous = tf.expand_dims(tf.cast(tf.minimum(layout["positions"], 1), ids.dtype), 1)
    return tf.stop_gradient(tf.concat([ids, tf.pad(ids[:-1], [[1, 0], [0, 0]]) * has_previous], 1))


@serializable
class WordVectors(keras.layers.Layer):
    """An embedding table that returns each distinct token once, so later layers do less.

    Args:
        vocabulary_size: The number of tokens.
        dim: The size of a vector.
        frozen: Whether the vectors never train. They are then stored as float16.
        topic_dim: The size of a second table, of static embeddings. With 0, a token's static
            embedding is its vector times its IDF.
        train_idf: Whether the IDF trains.

    Example:
        >>> words = WordVectors(10, 4)(tf.constant([7, 3, 7]))
        >>> tuple(words["vectors"].shape), words["inverse_indices"].numpy().tolist()
        ((2, 4), [0, 1, 0])
    """

    def __init__(
        self,
        vocabulary_size: int,
        dim: int,
        frozen: bool = True,
        topic_dim: int = 0,
        train_idf: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.dim = dim
        self.frozen = frozen
        self.topic_dim = topic_dim
        self.train_idf = train_idf

    def build(self, ids_shape: Shape) -> None:
        def add_table(name: str, dim: int, frozen: bool) -> keras.Variable:
            return self.add_weight(
                (self.vocabulary_size, dim),
                "zeros",
                dtype="float16" if frozen else "float32",
                trainable=not frozen,
                autocast=False,
                name=name,
            )

        self.table = add_table("table", self.dim, self.frozen)
        self.log_idf = self.add_weight(
            (self.vocabulary_size, 1), "zeros", trainable=self.train_idf, name="log_idf"
        )
        self.static_table = add_table("topics", self.topic_dim, True) if self.topic_dim else None

    @property
    def tables(self) -> list[keras.Variable]:
        """The table of vectors, and any table of static embeddings."""
        return [self.table] if self.static_table is None else [self.table, self.static_table]

    def call(self, ids: Tensor) -> Words:
        distinct, inverse_indices = tf.unique(ids)

        def gather_rows(table: keras.Variable) -> Tensor:
            if litert_ops.is_enabled():
                return litert_ops.gather_constant_rows(table, distinct)
            return tf.cast(tf.gather(table.value, distinct), self.compute_dtype)

        vectors, idf = gather_rows(self.table), tf.exp(gather_rows(self.log_idf))
        static = vectors * idf if self.static_table is None else gather_rows(self.static_table)
        is_known = tf.cast(idf > _MIN_IDF, idf.dtype)
        squares = tf.reduce_sum(tf.square(vectors), 1, keepdims=True)
        return Words(
            vectors=vectors,
            unit_vectors=vectors * (tf.math.rsqrt(squares + 1e-6) * is_known),
            match_ids=tf.expand_dims(tf.cast(distinct + 1, idf.dtype), 1) * is_known,
            idf=idf,
            static_embeddings=static,
            inverse_indices=inverse_indices,
        )
