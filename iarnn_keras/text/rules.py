"""The string operations of rules that run both in Python and in a SavedModel.

`layers/strings.py` implements the same interface in TensorFlow.
"""

import functools
import re
import sys
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

Array = Any
Text = Any  # A `str`, or in TensorFlow a string tensor.


@functools.cache
def compile_pattern(pattern: str) -> Any:
    """Compiles with `re` unless the pattern has Unicode properties: `regex` can be quadratic."""
    return regex.compile(pattern) if "\\p{" in pattern.lower() else re.compile(pattern)


@functools.cache
def _bind_method(pattern: str, name: str) -> Any:
    method = getattr(compile_pattern(pattern), name)
    # By default `regex` releases the GIL for each match, which is slow among threads.
    is_stock = isinstance(compile_pattern(pattern), re.Pattern)
    return method if is_stock else functools.partial(method, concurrent=False)


class Rule(NamedTuple):
    """A substitution in the syntax common to RE2 and `regex`: no lookaround, `\\s` or `\\w`.

    Attributes:
        trigger: A substring of every match. Python skips the rule for a text without it.
    """

    pattern: str
    replacement: str
    trigger: str = ""


class Strings:
    """The Python implementation. A vector of texts is a NumPy array of objects."""

    def apply_rule(self, text: Text, rule: Rule) -> Text:
        if rule.trigger not in text:
            return text
        return _bind_method(rule.pattern, "sub")(rule.replacement, text)

    def apply_rules(self, text: Text, rules: Sequence[Rule]) -> Text:
        return functools.reduce(self.apply_rule, rules, text)

    def normalize_spacing(self, text: Text) -> Text:
        """Applies NFC, collapses whitespace to single spaces, and strips it from both ends."""
        return " ".join(unicodedata.normalize("NFC", text).split())

    def clip_text(self, text: Text, max_bytes: int = sys.maxsize) -> Text:
        """Returns the first `max_bytes` of UTF-8. A lone surrogate becomes "?"."""
        return text[:max_bytes].encode(errors="replace")[:max_bytes].decode(errors="ignore")

    def clip_middle(self, text: Text, head_bytes: int, tail_bytes: int) -> Text:
        """Returns the first `head_bytes` of UTF-8, and the last `tail_bytes` of the rest."""
        data = text.encode(errors="replace")
        return (data[:head_bytes] + data[head_bytes:][-tail_bytes:]).decode(errors="ignore")

    def lowercase(self, text: Text) -> Text:
        return text.lower()

    def strip_trailing(self, text: Text, characters: str) -> Text:
        return text.rstrip(characters)

    def split(self, text: Text, separator: str) -> Array:
        return np.array(text.split(separator), object)

    def split_at_each_index(self, text: Text) -> tuple[Array, Array, Array]:
        """Returns `text[:i]`, `text[i:i + 1]` and `text[i:]`, for `i` from 0 to `len(text)`."""
        rows = [(text[:i], text[i : i + 1], text[i:]) for i in range(len(text) + 1)]
        return tuple(np.array(rows, object).T)

    def join(self, texts: Array, separator: str) -> Text:
        return separator.join(texts)

    def map_rows(self, function: Callable[[Any], Text], rows: Array) -> Array:
        """Returns the text that `function` gives for each of `rows`."""
        return np.array([function(row) for row in rows], object)

    def map_where(self, function: Callable[[Text], Text], texts: Array, mask: Array) -> Array:
        """Applies `function` to the texts that `mask` selects, and keeps the others."""
        texts = texts.copy()
        texts[mask] = [function(text) for text in texts[mask]]
        return texts

    def classify(self, texts: Array, patterns: Sequence[str]) -> Array:
        """Numbers each text by the first pattern that matches all of it, from 1, or else 0."""
        match = _bind_method("|".join(f"({pattern})" for pattern in patterns), "fullmatch")
        return np.array([result.lastindex if (result := match(t)) else 0 for t in texts], np.int32)

    def look_up(self, table: Mapping[str, int], keys: Sequence[Text]) -> Array:
        """Returns the value of each key, or 0 for a missing one."""
        return np.array([table.get(key, 0) for key in keys], np.int32)


PYTHON = Strings()
