"""Fits static embeddings: token vectors whose sum approximates a sentence encoder's embedding."""

from collections.abc import Callable, Sequence

import numpy as np

from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.models.embeddings.idf import compute_idf, count_tokens, flag_emoji
from iarnn_keras.models.embeddings.table import VECTOR_NORM, compute_principal_axes

_BATCH_SIZE, _LEARNING_RATE = 8192, 0.08


def fit_static_embeddings(
    vocabulary: Vocabulary,
    texts: Sequence[str],
    embed: Callable[[Sequence[str]], np.ndarray],
    dim: int,
    inputs: Sequence[str] | None = None,
) -> np.ndarray:
    """Returns a vector for each token, from one epoch of Adagrad on the cosine to the targets.

    Args:
        vocabulary: The tokens.
        texts: The texts whose embeddings are the targets.
        embed: The sentence encoder.
        dim: How many of its principal components to keep.
        inputs: What is tokenized instead of each text, such as a copy with a typo.
    """
    targets, rng = embed(texts), np.random.default_rng(0)
    targets -= targets.mean(axis=0)
    axes = compute_principal_axes(targets, dim)
    targets = _normalize_rows(targets @ axes)
    # A token starts from its own embedding. The encoder gives all emoji the same one.
    table = embed([token.removeprefix("##") for token in vocabulary.tokens])
    table, is_emoji = (table - table.mean(axis=0)) @ axes, flag_emoji(vocabulary)
    table[is_emoji] = rng.normal(size=table[is_emoji].shape)
    table = _normalize_rows(table) * compute_idf(vocabulary, texts)[:, None]

    counts, accumulator = count_tokens(vocabulary, inputs or texts), np.ones(len(table), np.float32)
    for batch in np.array_split(rng.permutation(len(texts)), len(texts) // _BATCH_SIZE + 1):
        sums = counts[batch] @ table
        norms = np.linalg.norm(sums, axis=1, keepdims=True) + 1e-3
        cosines = (sums * targets[batch]).sum(axis=1, keepdims=True) / norms
        gradient = counts[batch].T @ ((targets[batch] - cosines * sums / norms) / norms)
        gradient[vocabulary.unknown_id] = 0
        accumulator += np.square(gradient).sum(axis=1)
        table += _LEARNING_RATE * gradient / np.sqrt(accumulator)[:, None]
    return table * (VECTOR_NORM / np.linalg.norm(table, axis=1).mean())


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
