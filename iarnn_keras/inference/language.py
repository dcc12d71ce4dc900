"""Tells English from other languages, by a logistic regression on the general model's tokens."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iarnn_keras.config import GENERAL
from iarnn_keras.inference.model_files import BUNDLED_FILES, DETECTOR_FILE, read_metadata
from iarnn_keras.inference.tokenizer import WordPieceTokenizer, get_tokenizer
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.text.rules import PYTHON, Rule

MAX_TOKENS = 48  # of a text that the detector reads
# The tokens are lower-cased, which would make German "ist" of "IST".
ACRONYM_RULE = Rule(r"(?:^| )[A-Z]{2,4}(?:[ ?.,]|\z)", " ")
_CHARACTERS_PER_TOKEN = 5
_CORPUS_SAMPLE_SIZE, _MIN_CORPUS_FRACTION = 1000, 0.1
_FREQUENT_TOKEN_COUNT, _TOKENS_PER_TEXT = 30_000, 10


class LanguageDetector(NamedTuple):
    """A text isn't English if the sum of its tokens' weights is over `threshold`."""

    tokenizer: WordPieceTokenizer
    weights: np.ndarray
    threshold: float


@functools.cache
def load_bundled_tokenizer(name: str) -> WordPieceTokenizer:
    """Returns a bundled model's tokenizer, without loading the model."""
    metadata = read_metadata(BUNDLED_FILES[name][1])
    return get_tokenizer(Vocabulary.from_config(metadata["vocabulary"]))


@functools.cache
def load_detector() -> LanguageDetector:
    """Returns the detector that ships with the general model."""
    values = np.load(DETECTOR_FILE).astype(np.float32)
    return LanguageDetector(load_bundled_tokenizer(GENERAL), values[:-1], float(values[-1]))


def flag_non_english(texts: Sequence[str]) -> np.ndarray:
    """Returns whether each text is in another language than English.

    Example:
        >>> flag_non_english(["Wie geht es dir?", "Vec<String> len"]).tolist()
        [True, False]
    """
    tokenizer, weights, threshold = load_detector()
    texts = [PYTHON.apply_rule(text, ACRONYM_RULE) for text in texts]
    ids, lengths, _ = tokenizer.encode(texts, MAX_TOKENS)
    rows = np.arange(len(texts)).repeat(lengths)
    return np.bincount(rows, weights[ids], len(texts)) > threshold


def sample_prefixes(texts: Sequence[str], count: int) -> list[str]:
    """Returns the starts of up to `count` texts, in adjacent pairs, as languages may alternate."""
    size, step = MAX_TOKENS * _CHARACTERS_PER_TOKEN, max(-(-2 * len(texts) // count), 2)
    return [text[:size] for i in range(0, len(texts), step) for text in texts[i : i + 2]]


def is_non_english_corpus(texts: Sequence[str]) -> bool:
    """Returns whether over a tenth of `texts` are in other languages than English."""
    flags = flag_non_english(sample_prefixes(texts, _CORPUS_SAMPLE_SIZE))
    return bool(flags.sum() > _MIN_CORPUS_FRACTION * len(flags))


def is_non_english_vocabulary(tokens: Sequence[str]) -> bool:
    """Like `is_non_english_corpus`, for a vocabulary's first words, which are its most frequent."""
    words = [token for token in tokens[:_FREQUENT_TOKEN_COUNT] if not token.startswith("##")]
    starts = range(0, len(words), _TOKENS_PER_TEXT)
    return is_non_english_corpus([" ".join(words[i : i + _TOKENS_PER_TEXT]) for i in starts])
