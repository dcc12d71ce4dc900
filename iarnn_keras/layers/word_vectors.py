"""Looks up the vectors and the IDF of each token."""

from typing import Any, TypedDict

import keras
from keras import ops

from iarnn_keras.layers.base import MaskConsumer, Shape, Tensor, get_mask_weights, serializable
from iarnn_keras.layers.products import gather

# Stands for an IDF of 0, which marks `[UNK]`. Its gradient is too small to move it.
LOG_OF_ZERO = -40.0
_MIN_IDF = 1e-12


class Words(TypedDict):
    """The tokens of `[batch, time]` ids."""

    vectors: Tensor  # [batch, time, dim]
    scales: Tensor  # [batch, time, 1]: one over the vector's norm, and 0 for `[UNK]` and padding
    match_ids: Tensor  # [batch, time, 1]: the id plus 1, and 0 for `[UNK]` and for padding
    idf: Tensor  # [batch, time, 1]: 0 for padding
    static_embeddings: Tensor  # [batch, time, topic_dim or dim]: zeros for padding


@serializable
class WordVectors(MaskConsumer):
    """An embedding table that also gives each token's IDF and its static embedding.

    Args:
        vocabulary_size: The number of tokens.
        dim: The size of a vector.
        frozen: Whether the vectors never train. They are then stored as float16.
        topic_dim: The size of a second table, of static embeddings. With 0, a token's static
            embedding is its vector times its IDF.
        train_idf: Whether the IDF trains.

    Returns:
        `Words`, for `int32[batch, time]` ids.

    Example:
        >>> words = WordVectors(10, 4)(ops.array([[7, 3, 7]]))
        >>> tuple(words["vectors"].shape), tuple(words["idf"].shape)
        ((1, 3, 4), (1, 3, 1))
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

    def gather_rows(self, table: keras.Variable, ids: Tensor) -> Tensor:
        """Returns `table[ids]` in the compute dtype."""
        return ops.cast(gather(table.value, ids), self.compute_dtype)

    def gather_static_embeddings(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Returns rows of the static table, and zeros where `mask` is false."""
        rows = self.gather_rows(self.static_table, ids)
        return rows * get_mask_weights(rows, mask)

    def compute_scales(self, vectors: Tensor, ids: Tensor) -> Tensor:
        """Returns one over the norm of the `vectors` of these `ids`."""
        return ops.rsqrt(ops.sum(ops.square(vectors), -1, keepdims=True) + 1e-6)

    def call(self, ids: Tensor, mask: Tensor = None) -> Words:
        vectors = self.gather_rows(self.table, ids)
        idf = ops.exp(self.gather_rows(self.log_idf, ids)) * get_mask_weights(vectors, mask)
        is_known = ops.cast(idf > _MIN_IDF, idf.dtype)
        if self.static_table is None:
            static_embeddings = vectors * idf
        else:
            static_embeddings = self.gather_static_embeddings(ids, mask)
        return Words(
            vectors=vectors,
            scales=self.compute_scales(vectors, ids) * is_known,
            match_ids=ops.expand_dims(ops.cast(ids + 1, idf.dtype), 2) * is_known,
            idf=idf,
            static_embeddings=static_embeddings,
        )
