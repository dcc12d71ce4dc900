"""Token counts and inverse document frequencies."""

import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from iarnn_keras.inference.tokenizer import get_tokenizer
from iarnn_keras.inference.vocabulary import EMOJI_PATTERN, Vocabulary
from iarnn_keras.layers.word_vectors import LOG_OF_ZERO

# Otherwise a word that is split into four pieces would count as four words.
_CONTINUATION_WEIGHT = 0.6
# Emoji are rare, but usually decorative, so they count as little as a stop word.
MAX_EMOJI_IDF = 0.05


def count_tokens(vocabulary: Vocabulary, texts: Sequence[str]) -> scipy.sparse.csr_array:
    """Returns the `[texts, tokens]` matrix of counts."""
    ids, lengths, _ = get_tokenizer(vocabulary).encode(texts)
    content = np.ones(len(ids), np.float32), ids.copy(), np.concatenate([[0], lengths.cumsum()])
    counts = scipy.sparse.csr_array(content, (len(texts), len(vocabulary.tokens)))
    counts.sum_duplicates()
    return counts


def compute_idf(vocabulary: Vocabulary, texts: Sequence[str]) -> np.ndarray:
    """Returns BM25's IDF of each token, scaled so that an unseen one has 1. `[UNK]` has 0."""
    frequencies = np.bincount(
        count_tokens(vocabulary, texts).indices, minlength=len(vocabulary.tokens)
    )
    idf = np.log((len(texts) + 1) / (frequencies + 0.5)) / np.log(2 * len(texts) + 2)
    idf[[token.startswith("##") for token in vocabulary.tokens]] *= _CONTINUATION_WEIGHT
    idf[flag_emoji(vocabulary)] *= MAX_EMOJI_IDF
    idf[vocabulary.unknown_id] = 0
    return idf.astype(np.float32)


def to_log_idf(idf: np.ndarray) -> np.ndarray:
    """Returns the IDF as `WordVectors` stores it."""
    return np.log(np.maximum(idf, np.exp(LOG_OF_ZERO))).reshape(-1, 1)


def flag_emoji(vocabulary: Vocabulary) -> np.ndarray:
    """Returns whether each token is an emoji."""
    return np.array(list(map(re.compile(EMOJI_PATTERN).fullmatch, vocabulary.tokens)), bool)
