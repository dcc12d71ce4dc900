"""Gives random vectors to the training words that a vocabulary lacks."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from iarnn_keras.config import MULTILINGUAL
from iarnn_keras.inference.language import is_non_english_corpus
from iarnn_keras.inference.tokenizer import get_tokenizer
from iarnn_keras.inference.vocabulary import EMOJI_RANGES, UNKNOWN, Vocabulary
from iarnn_keras.models.embeddings.table import VECTOR_NORM, Embeddings

MAX_NEW_WORDS = 100_000
# These scripts have no spaces, so a whole phrase would match only itself.
UNSPACED = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hiragana}\p{Katakana}]")
_MAX_WORD_BYTES = 100

logger = logging.getLogger(__name__)


def create_random_embeddings(texts: Sequence[str], dim: int, seed: int) -> Embeddings:
    """Gives random vectors to the texts' words, and to their letters, to spell unseen words."""
    empty = Embeddings(Vocabulary((UNKNOWN,)), np.zeros((1, dim), np.float32))
    words = _list_frequent_words(empty.vocabulary, texts)
    letters = _list_letter_pieces([*words, "abcdefghijklmnopqrstuvwxyz0123456789"])
    return _append_tokens(empty, [*filter(_is_single_word, words), *letters], seed)


def add_emoji(embeddings: Embeddings, seed: int) -> Embeddings:
    """Gives each emoji that the vocabulary lacks a random vector, so that it matches itself."""
    emoji = (chr(code) for first, last in EMOJI_RANGES for code in range(first, last + 1))
    return _append_tokens(embeddings, emoji, seed)


def add_unknown_words(embeddings: Embeddings, texts: Sequence[str], seed: int) -> Embeddings:
    """Gives a random vector to each word of `texts` that the vocabulary can't spell.

    If the texts are in a new language, so does each word that it spells nearly letter by letter.
    A phrase with no spaces gets vectors for its letters.
    """
    vocabulary = embeddings.vocabulary
    is_new_language = not embeddings.is_multilingual and is_non_english_corpus(texts)
    if is_new_language:
        logger.warning(
            "The training text is in a language that the vectors lack, so its words match only by "
            "spelling. For better accuracy, pass `init_from=%r`",
            MULTILINGUAL,
        )

    def is_unknown(word: str) -> bool:
        pieces = tokenizer.split_pieces(word)
        # All texts share the same letters, so letter by letter they would all match.
        is_fragmented = is_new_language and 2 * len(pieces) > len(word)
        return is_fragmented or pieces[0][0] == vocabulary.unknown_id

    tokenizer = get_tokenizer(vocabulary)
    words = list(filter(is_unknown, _list_frequent_words(vocabulary, texts)))
    letters = _list_letter_pieces([word for word in words if not _is_single_word(word)])
    embeddings = _append_tokens(embeddings, [*filter(_is_single_word, words), *letters], seed)
    return embeddings._replace(is_multilingual=embeddings.is_multilingual or is_new_language)


def _is_single_word(text: str) -> bool:
    return len(text.encode()) <= _MAX_WORD_BYTES and not UNSPACED.search(text)


def _list_letter_pieces(words: Sequence[str]) -> list[str]:
    letters = sorted(set("".join(words)))
    return [*letters, *(f"##{letter}" for letter in letters)]


def _list_frequent_words(vocabulary: Vocabulary, texts: Sequence[str]) -> list[str]:
    counts = get_tokenizer(vocabulary).count_words(texts)
    del counts["\N{REPLACEMENT CHARACTER}"]  # It stands for any word that is too long.
    return [word for word, _ in counts.most_common(MAX_NEW_WORDS)]


def _append_tokens(embeddings: Embeddings, tokens: Iterable[str], seed: int) -> Embeddings:
    vocabulary, vectors, _ = embeddings
    extended = tuple(dict.fromkeys([*vocabulary.tokens, *tokens]))
    count, dim = len(extended) - len(vectors), vectors.shape[1]
    if not count:
        return embeddings
    new_vectors = np.random.default_rng(seed).normal(0, VECTOR_NORM / dim**0.5, (count, dim))
    vectors = np.concatenate([vectors, new_vectors], dtype=np.float32)
    return embeddings._replace(
        vocabulary=dataclasses.replace(vocabulary, tokens=extended), vectors=vectors
    )
