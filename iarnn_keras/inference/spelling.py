"""Corrects a question's spelling against an FAQ's own words, in Python and in the SavedModel.

A word that neither the model's vocabulary nor the FAQ has becomes the FAQ's most frequent word at
an optimal string alignment distance of 1: one insertion, deletion, substitution or transposition.
A typo seldom changes the first letter, as in "deactivate" and "reactivate", so that is kept. So is
a word with a later capital, such as "MSSQL" or "WebM".
"""

import collections
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.backend import Array, Backend, Rule, Text, compile_pattern

# In a script with no spaces, a run of letters is a whole phrase, so only these are corrected.
_WORD_PATTERN = r"[\p{Latin}\p{Cyrillic}\p{Greek}]{4,}"
_ISOLATE_WORDS = Rule(f"({_WORD_PATTERN})", "\n\\1\n")
_LATER_CAPITAL = r".\p{Lu}"
_MAX_WORD_BYTES, _MAX_CORRECTIONS = 64, 20_000
_WILDCARD = "*"


class SpellingIndex(NamedTuple):
    """The words that need no correction, and those that others are corrected to."""

    known_words: Any  # a table
    # A table from each of `words`, also with any one letter as a wildcard, to its index.
    patterns: Any
    words: Array  # string[], from the least frequent to the most


def build_spelling_index(texts: Iterable[str], tokens: Iterable[str]) -> SpellingIndex:
    """Indexes an FAQ's texts, for a model with these tokens."""
    find_words = compile_pattern(_WORD_PATTERN).findall
    counts = collections.Counter(word for text in texts for word in find_words(text.lower()))
    words = [w for w, _ in counts.most_common(_MAX_CORRECTIONS) if len(w) <= _MAX_WORD_BYTES][::-1]
    patterns = {word: i for i, word in enumerate(words)}
    patterns |= {
        f"{w[:j]}{_WILDCARD}{w[j + 1 :]}": i for i, w in enumerate(words) for j in range(1, len(w))
    }
    return SpellingIndex(
        dict.fromkeys([*tokens, *counts], 1), patterns, np.array([*words, ""], object)
    )


def correct_spelling(text: Text, index: SpellingIndex, ops: Backend) -> Text:
    """Returns a text of one line with its misspelled words replaced."""

    def correct_word(word: Text) -> Text:
        variants = _list_variants(ops.lowercase(ops.clip_text(word, _MAX_WORD_BYTES)), ops)
        matches = ops.look_up(index.patterns, variants)
        best = ops.take(matches, ops.find_top_k(matches, 1))[0]
        is_typo = (best >= 0) & (ops.count_matches(word, _LATER_CAPITAL) == 0)
        return ops.cond(is_typo, lambda: index.words[best], lambda: word)

    pieces = ops.split_lines(ops.apply_rule(text, _ISOLATE_WORDS))
    is_unknown = ops.look_up(index.known_words, ops.map_texts(ops.lowercase, pieces)) < 0
    return ops.join_texts(
        ops.map_where(correct_word, pieces, is_unknown & (ops.arange(pieces) % 2 > 0))
    )


def _list_variants(word: Text, ops: Backend) -> Array:
    prefixes, suffixes = ops.split_at_each_index(word)
    letters = ops.map_texts(
        lambda text: ops.apply_rule(text, Rule(r"^(.).*", r"\1")), suffixes[:-1]
    )
    return ops.concatenate(
        [
            prefixes[1:] + _WILDCARD + suffixes[1:],
            prefixes[1:-1] + _WILDCARD + suffixes[2:],
            prefixes[1:-1] + suffixes[2:],
            prefixes[1:-2] + letters[2:] + letters[1:-1] + suffixes[3:],
        ]
    )
