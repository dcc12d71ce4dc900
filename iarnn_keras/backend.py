"""The string and array operations of code that runs both in Python and in a TensorFlow graph.

Question normalization, probabilities, the FAQ score and ranking metrics are written once,
against this interface. `layers/backend.py` implements it in TensorFlow.
"""

import functools
import re
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex

Array = Any
Text = Any  # A `str`, or in TensorFlow a string tensor.
_MIN_PARTITION_SIZE = 256  # Fewer values are faster to sort than to partition first.


@functools.cache
def compile_pattern(pattern: str) -> Any:
    """Uses `regex` only for Unicode properties, as its backtracking can take quadratic time."""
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


class Backend:
    """The Python implementation, on strings and NumPy arrays. `*_rows` reduces axis 1."""

    def apply_rule(self, text: Text, rule: Rule) -> Text:
        if rule.trigger not in text:
            return text
        return _bind_method(rule.pattern, "sub")(rule.replacement, text)

    def count_matches(self, text: Text, pattern: str) -> Array:
        return len(_bind_method(pattern, "findall")(text))

    def normalize_spacing(self, text: Text) -> Text:
        """Applies NFC, collapses whitespace to single spaces, and strips it from both ends."""
        return " ".join(unicodedata.normalize("NFC", text).split())

    def clip_text(self, text: Text, max_bytes: int = sys.maxsize, keep_end: bool = False) -> Text:
        """Returns the first or last `max_bytes` of UTF-8. A lone surrogate becomes "?"."""
        window = slice(-max_bytes, None) if keep_end else slice(max_bytes)
        return text[window].encode(errors="replace")[window].decode(errors="ignore")

    def lowercase(self, text: Text) -> Text:
        return text.lower()

    def strip_trailing(self, text: Text, characters: str) -> Text:
        return text.rstrip(characters)

    def split_lines(self, text: Text) -> Array:
        return np.array(text.split("\n"), object)

    def join_texts(self, texts: Array) -> Text:
        return "".join(texts)

    def split_at_each_index(self, text: Text) -> tuple[Array, Array]:
        """Returns `text[:i]` and `text[i:]`, for `i` from 0 to the number of characters."""
        pairs = np.array([(text[:i], text[i:]) for i in range(len(text) + 1)], object)
        return pairs[:, 0], pairs[:, 1]

    def map_texts(self, function: Any, texts: Array) -> Array:
        """Applies a function of element-wise string operations to a vector of texts."""
        return np.array([function(text) for text in texts], object)

    def map_where(self, function: Any, texts: Array, mask: Array) -> Array:
        """Applies any function of one text to the texts that `mask` selects."""
        texts = texts.copy()
        texts[mask] = [function(text) for text in texts[mask]]
        return texts

    def build_table(self, values: Mapping[str, int]) -> Any:
        """Returns what `look_up` takes."""
        return values

    def look_up(self, table: Any, keys: Array) -> Array:
        """Returns the value of each of a vector of keys, or −1."""
        return np.array([table.get(key, -1) for key in keys], int)

    def search_sorted(self, values: Array, queries: Array) -> Array:
        """Returns the index of the first of `values` that is at least each query."""
        return values.searchsorted(queries)

    def minimum(self, left: Array, right: Array) -> Array:
        return np.minimum(left, right)

    def maximum(self, left: Array, right: Array) -> Array:
        return np.maximum(left, right)

    def to_long(self, values: Array) -> Array:
        return np.asarray(values, np.int64)

    def cond(self, condition: Array, if_true: Any, if_false: Any) -> Array:
        """Calls one of two functions."""
        return if_true() if condition else if_false()

    def to_float(self, values: Array) -> Array:
        return np.asarray(values, np.float32)

    def arange(self, values: Array) -> Array:
        """Returns the indices of the last axis."""
        return np.arange(values.shape[-1])

    def concatenate(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        return np.concatenate(arrays, axis)

    def take(self, values: Array, indices: Array) -> Array:
        return values[indices]

    def take_along_rows(self, values: Array, indices: Array) -> Array:
        """Returns `values[i, indices[i, j]]`."""
        return values[np.arange(len(values))[:, None], indices]

    def where(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        return np.where(condition, if_true, if_false)

    def count_true(self, flags: Array) -> Array:
        return np.count_nonzero(flags)

    def sum_rows(self, values: Array) -> Array:
        return values.sum(1)

    def argmax_rows(self, values: Array) -> Array:
        return values.argmax(1)

    def cumsum_rows(self, values: Array) -> Array:
        return values.cumsum(1)

    def cumprod_rows(self, values: Array) -> Array:
        return values.cumprod(1)

    def log(self, values: Array) -> Array:
        return np.log(values)

    def softplus(self, values: Array) -> Array:
        return np.logaddexp(np.float32(0), values)

    def sigmoid(self, values: Array) -> Array:
        return np.exp(-self.softplus(-values))

    def dot_rows(self, left: Array, right: Array) -> Array:
        """Returns `left @ right.T`."""
        return left @ right.T

    def segment_sum(self, values: Array, segment_ids: Array, starts: Array) -> Array:
        """Sums consecutive, non-empty segments of rows, given both as ids and as start indices."""
        return np.add.reduceat(values, starts)

    def segment_max(self, values: Array, segment_ids: Array, starts: Array) -> Array:
        return np.maximum.reduceat(values, starts)

    def find_top_k(self, values: Array, top_k: Any = None) -> Array:
        """Returns the indices of the largest values on the last axis. Ties keep their order."""
        if values.ndim == 1 and top_k and len(values) > max(_MIN_PARTITION_SIZE, top_k):
            indices = np.flatnonzero(values >= np.partition(values, -top_k)[-top_k])
            return indices[(-values[indices]).argsort(kind="stable")[:top_k]]
        return (-values).argsort(kind="stable")[..., :top_k]

    def find_tie_bounds(self, values: Array) -> tuple[Array, Array]:
        """For rows in descending order, returns where each value's tie starts and ends."""
        starts, ends = (
            np.array([row.searchsorted(row, side) for row in -values]) for side in ("left", "right")
        )
        return starts, ends


PYTHON = Backend()
