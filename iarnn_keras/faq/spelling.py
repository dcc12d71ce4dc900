"""Corrects a question's spelling against an FAQ's own words.

A word that neither the lexicon, the model nor the FAQ has becomes the FAQ's most frequent word that
is one insertion, deletion, substitution or transposition away. A typo seldom changes the first
letter, so that is kept. A name with a later capital, such as "MSSQL" or "WebM", is never corrected,
and no word is corrected to one.
"""

import collections
from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.faq.assets import load_lexicon
from iarnn_keras.text.rules import PYTHON, Array, Rule, Strings, Text, compile_pattern

# In a script with no spaces, a run of letters is a whole phrase, so only these are corrected.
_WORD_PATTERN = r"[\p{Latin}\p{Cyrillic}\p{Greek}]{4,}"
_ISOLATE_WORDS = Rule(f"({_WORD_PATTERN})", "\n\\1\n")
_MAX_WORD_LENGTH, _MAX_CORRECTIONS = 32, 20_000
# Of the pieces of a text, only those of the last kind are corrected.
_PIECE_PATTERNS = r".+\p{Lu}.*", f".{{{_MAX_WORD_LENGTH}}}.+", _WORD_PATTERN
_WILDCARD = "*"


class SpellingIndex(NamedTuple):
    """Lookup tables of lower-case words."""

    lexicon_words: Any
    other_known_words: Any  # the model's tokens and the FAQ's words
    patterns: Any  # maps each correction, also with any one letter as a wildcard, to its index
    corrections: Array  # string[]: "", and then from the least frequent word to the most

    def flag_unknown(self, words: Array, strings: Strings = PYTHON) -> Array:
        """Returns whether no table has each of the lower-case `words`."""
        in_lexicon = strings.look_up(self.lexicon_words, words)
        return in_lexicon + strings.look_up(self.other_known_words, words) == 0


def build_spelling_index(texts: Iterable[str], tokens: Iterable[str]) -> SpellingIndex:
    """Indexes an FAQ's texts, for a model with these tokens."""
    find_words = compile_pattern(_WORD_PATTERN).findall
    spellings = collections.Counter(word for text in texts for word in find_words(text))
    counts = collections.Counter[str]()
    for word, count in spellings.items():
        if word[1:].islower() and len(word) <= _MAX_WORD_LENGTH:
            counts[word.lower()] += count
    corrections = ["", *(word for word, _ in counts.most_common(_MAX_CORRECTIONS)[::-1])]
    patterns = {word: index for index, word in enumerate(corrections)}
    patterns |= {
        word[:i] + _WILDCARD + word[i + 1 :]: index
        for index, word in enumerate(corrections)
        for i in range(1, len(word))
    }
    known_words = dict.fromkeys([*tokens, *map(str.lower, spellings)], 1)
    return SpellingIndex(load_lexicon().words, known_words, patterns, np.array(corrections, object))


def correct_spelling(
    text: Text, index: SpellingIndex, strings: Strings = PYTHON, ops: ModuleType = np
) -> Text:
    """Returns a one-line `text` with its typos corrected."""

    def correct_word(word: Text) -> Text:
        prefixes, letters, suffixes = strings.split_at_each_index(strings.lowercase(word))
        insertions = prefixes[1:] + _WILDCARD + suffixes[1:]
        substitutions = prefixes[1:-1] + _WILDCARD + suffixes[2:]
        deletions = prefixes[1:-1] + suffixes[2:]
        transpositions = prefixes[1:-2] + letters[2:-1] + letters[1:-2] + suffixes[3:]
        variants = ops.concatenate([insertions, substitutions, deletions, transpositions])
        best = ops.max(strings.look_up(index.patterns, variants))
        return ops.where(best > 0, index.corrections[best], word)[()]

    text = strings.apply_rule(text, _ISOLATE_WORDS)
    pieces = strings.split(text, "\n")
    is_word = strings.classify(pieces, _PIECE_PATTERNS) == len(_PIECE_PATTERNS)
    is_unknown = index.flag_unknown(strings.split(strings.lowercase(text), "\n"), strings)
    return strings.join(strings.map_where(correct_word, pieces, is_word & is_unknown), "")
