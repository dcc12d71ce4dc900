"""Turns the concatenated token ids of several texts into dense tensors.

A candidate is split into segments, which are scored separately, and a segment into windows, which
are the rows that the other layers read. Row 0 of both is empty, and unused indices point to it.
"""

from typing import Any, NamedTuple, TypedDict

import keras
import tensorflow as tf

from iarnn_keras.config import get_segment_overlap
from iarnn_keras.inference.scorer import EMPTY_SCORE
from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.layers.word_vectors import Words

# A segment's lexical score is `Σ idf · count / (count + 0.3)` over the question's tokens.
_COUNT_SATURATION = 0.3


class Segments(TypedDict):
    """The `S` segments of `N` candidates."""

    starts: Tensor  # int32[S]: the index of its first token among the concatenated ids
    spans: Tensor  # int32[S, 2]: its first and end token in its candidate
    lengths: Tensor  # int32[S]
    question_indices: Tensor  # int32[S]
    is_paraphrase: Tensor  # int32[S]
    by_candidate: Tensor  # int32[N, most segments]: each candidate's segments


class Windows(TypedDict):
    """The `R` windows of `S` segments."""

    ids: Tensor  # int32[R, size]
    mask: Tensor  # bool[R, size]
    positions: Tensor  # int32[R, size]: each token's index in its segment
    segment_indices: Tensor  # int32[R]
    question_indices: Tensor  # int32[R], or `[1]` for one question, which is then broadcast
    by_segment: Tensor  # int32[S, most windows]: each segment's windows


@serializable
class PadSequences(keras.layers.Layer):
    """Returns `int32[N, time]` ids and their mask, for concatenated ids and `int32[N]` lengths.

    Args:
        multiple: `time` is the smallest positive multiple of this that holds the longest text.

    Example:
        >>> ids, mask = PadSequences()(tf.constant([5, 6, 7]), tf.constant([1, 2]))
        >>> ids.numpy().tolist(), mask.numpy().tolist()
        ([[5, 0], [6, 7]], [[True, False], [True, True]])
    """

    def __init__(self, multiple: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.multiple = multiple

    def call(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        width = _count_parts(lengths, self.multiple) * self.multiple
        return _slice_rows(ids, tf.cumsum(lengths, exclusive=True), lengths, width)


@serializable
class SplitSegments(keras.layers.Layer):
    """Splits each candidate into the fewest segments of equal length that cover it.

    Args:
        size: The most tokens in a segment. Neighbours share a quarter of that.
        prune: Whether to keep only a candidate's best segment by a lexical score, so that the
            network's cost doesn't grow with its length.

    Call arguments:
        ids, lengths: The `N` candidates' concatenated ids, and `int32[N]` lengths.
        question_indices, is_paraphrase: `int32[N]`, each candidate's question and task.
        question: The questions' `WordVectors`, for pruning.

    Example:
        >>> pair = tf.constant([0])
        >>> SplitSegments(8)(tf.range(14), tf.constant([14]), pair, pair)["spans"].numpy().tolist()
        [[0, 0], [0, 8], [6, 14]]
    """

    def __init__(self, size: int, prune: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.prune = size, prune

    def call(
        self,
        ids: Tensor,
        lengths: Tensor,
        question_indices: Tensor,
        is_paraphrase: Tensor,
        question: Words | None = None,
    ) -> Segments:
        overlap = get_segment_overlap(self.size)
        stride, offsets = self.size - overlap, tf.cumsum(lengths, exclusive=True)
        # These are `[N, most segments]` grids.
        numbers = tf.range(_count_parts(lengths - overlap, stride))
        extents = tf.expand_dims(lengths - overlap, 1)
        counts = tf.maximum((extents + (stride - 1)) // stride, 1)
        firsts, ends = numbers * extents // counts, (numbers + 1) * extents // counts + overlap
        starts = tf.expand_dims(offsets, 1) + firsts
        is_used = numbers < tf.minimum(counts, tf.expand_dims(lengths, 1))

        def prune_segments() -> Tensor:
            entries = _Entries.from_mask(is_used)
            sizes = entries.select(ends - firsts)
            segment_ids, _ = _slice_rows(ids + 1, entries.select(starts), sizes, self.size)
            scores = _score_lexically(segment_ids, question, entries.repeat(question_indices))
            best = tf.argmax(tf.gather(scores, entries.indices), 1, tf.int32)
            return is_used & tf.equal(numbers, tf.expand_dims(best, 1))

        if self.prune:
            is_used = tf.cond(tf.size(numbers) > 1, prune_segments, lambda: is_used)
        entries = _Entries.from_mask(is_used)
        spans = [entries.select(firsts), entries.select(ends)]
        return Segments(
            starts=entries.select(starts),
            spans=tf.stack(spans, 1),
            lengths=spans[1] - spans[0],
            question_indices=entries.repeat(question_indices),
            is_paraphrase=entries.repeat(is_paraphrase),
            by_candidate=entries.indices,
        )


@serializable
class SplitWindows(keras.layers.Layer):
    """Splits each of `Segments` into rows of `size` tokens. Only its last row has padding.

    Args:
        size: The tokens in a window. With 0, a window is a whole segment.
    """

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    def call(self, ids: Tensor, segments: Segments) -> Windows:
        lengths = segments["lengths"]
        size = self.size or _count_parts(lengths, 1)
        # These are `[S, most windows]` grids.
        firsts = tf.range(_count_parts(lengths, size)) * size
        remaining = tf.expand_dims(lengths, 1) - firsts
        entries = _Entries.from_mask(remaining > 0)
        sizes = entries.select(remaining)
        positions = entries.repeat(lengths) - sizes
        starts = entries.repeat(segments["starts"]) + positions
        window_ids, mask = _slice_rows(ids, starts, sizes, size)
        question_indices = entries.repeat(segments["question_indices"])
        has_one_question = tf.cast(tf.reduce_max(question_indices) < 1, tf.int32)
        index_count = tf.maximum(tf.size(sizes) * (1 - has_one_question), 1)
        return Windows(
            ids=window_ids,
            mask=mask,
            positions=tf.expand_dims(positions, 1) + tf.range(size),
            segment_indices=entries.repeat(tf.range(tf.size(lengths))),
            question_indices=question_indices[:index_count],
            by_segment=entries.indices,
        )


@serializable
class SelectBestSegment(keras.layers.Layer):
    """Returns each candidate's score, and the index and the token span of its best segment.

    Of equal segments the first is best. A candidate with no tokens gets the lowest score.
    """

    def call(self, scores: Tensor, segments: Segments) -> tuple[Tensor, Tensor, Tensor]:
        scores = tf.concat([[EMPTY_SCORE], scores[1:]], 0)
        indices = segments["by_candidate"]
        columns = tf.argmax(tf.gather(scores, indices), 1, tf.int32)
        row_starts = tf.range(tf.size(columns)) * tf.shape(indices)[1]
        best = tf.gather(tf.reshape(indices, [-1]), row_starts + columns)
        return tf.gather(scores, best), best, tf.gather(segments["spans"], best)


class _Entries(NamedTuple):
    """Packs the true cells of a `[rows, columns]` mask into a vector, whose index 0 is padding."""

    indices: Tensor  # int32[rows, columns]: each entry's index in the list, or 0 if it is false
    flat_indices: Tensor
    row_indices: Tensor

    @classmethod
    def from_mask(cls, mask: Tensor) -> _Entries:
        flags = tf.reshape(mask, [-1])
        counts = tf.cast(flags, tf.int32)
        flat_indices = tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)
        indices = tf.reshape(tf.cumsum(counts) * counts, tf.shape(mask))
        return cls(indices, flat_indices, flat_indices // tf.shape(mask)[1])

    def select(self, grid: Tensor) -> Tensor:
        """Packs a `[rows, columns]` grid: a 0, and then its value at each true cell."""
        return tf.concat([[0], tf.gather(tf.reshape(grid, [-1]), self.flat_indices)], 0)

    def repeat(self, values: Tensor) -> Tensor:
        """Packs `[rows]` values: a 0, and then the value of each true cell's row."""
        return tf.concat([[0], tf.gather(values, self.row_indices)], 0)


def _count_parts(lengths: Tensor, size: Tensor) -> Tensor:
    """Returns how many parts of `size` the largest of `lengths` needs, and at least 1."""
    return (tf.maximum(tf.reduce_max(lengths), 1) + (size - 1)) // size


def _slice_rows(ids: Tensor, starts: Tensor, sizes: Tensor, width: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each `ids[start : start + size]`, padded or truncated to `width`, and a mask."""
    columns = tf.range(width)
    mask = columns < tf.expand_dims(sizes, 1)
    indices = (tf.expand_dims(starts + 1, 1) + columns) * tf.cast(mask, tf.int32)
    return tf.gather(tf.concat([[0], ids], 0), indices), mask


def _score_lexically(match_ids: Tensor, question: Any, question_indices: Tensor) -> Tensor:
    """Scores `[S, size]` segments by their exact matches. The empty segment gets 0."""
    question_ids, idf = (tf.gather(question[k], question_indices) for k in ("match_ids", "idf"))
    match_ids = tf.expand_dims(tf.cast(match_ids, idf.dtype), 1)
    counts = tf.reduce_sum(
        tf.nn.relu(1 - tf.math.squared_difference(question_ids, match_ids)), 2, keepdims=True
    )
    return tf.reduce_sum(idf * counts / (counts + _COUNT_SATURATION), [1, 2])
