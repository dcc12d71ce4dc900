"""A vocabulary with its vectors, and their reduction to the size that a model needs."""

from typing import NamedTuple

import numpy as np

from iarnn_keras.inference.vocabulary import Vocabulary

# About the norm of a word2vec vector, which the paper's settings assume.
VECTOR_NORM = 4.0


class Embeddings(NamedTuple):
    """A vocabulary, a row of `vectors` for each token, and whether it isn't only English."""

    vocabulary: Vocabulary
    vectors: np.ndarray
    is_multilingual: bool = False


def reduce_dimension(embeddings: Embeddings, dim: int) -> Embeddings:
    """Centres the vectors, keeps at most `dim` principal components, and sets their scale."""
    vectors = embeddings.vectors.astype(np.float32)
    if len(vectors) > vectors.shape[1]:  # Centring a handful of vectors would distort them.
        vectors -= vectors.mean(axis=0)
    if dim < vectors.shape[1]:
        vectors = vectors @ compute_principal_axes(vectors, dim)
    vectors *= VECTOR_NORM / (np.linalg.norm(vectors, axis=1).mean() or 1)
    vectors[embeddings.vocabulary.unknown_id] = 0
    return embeddings._replace(vectors=vectors)


def compute_principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """Returns the `[dim, count]` directions in which the rows vary most."""
    axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred)[1][:, : -count - 1 : -1]
    # An eigenvector's sign is arbitrary, and a seed should give one run on any machine.
    return (axes * np.sign(axes.sum(axis=0))).astype(np.float32)
