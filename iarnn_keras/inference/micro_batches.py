"""Splits a large call into micro-batches, which bounds its memory, and runs them on threads."""

import concurrent.futures
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

# Large enough to amortize a call's overhead, and small enough for the CPU cache.
BATCH_BYTES, _EMBEDDING_BATCH_BYTES = 24_000, 16_000
_BYTES_PER_PAIR, _BYTES_PER_QUESTION = 32, 300
_LONG_QUESTION_BYTES = 300
# The typical size of a token, for estimating how much of a long text is read.
TYPICAL_TOKEN_BYTES = 6
# For less work than this, another thread costs more than it saves.
_MIN_PARALLEL_BYTES = 3000

_thread_state = threading.local()


class Pairs(NamedTuple):
    """`N` candidates, each with the index of its question."""

    questions: Sequence[str]
    candidates: Sequence[str]
    question_indices: np.ndarray
    is_paraphrase: np.ndarray  # int32[N]
    max_tokens: np.ndarray  # int[N]: each candidate's limit
    max_question_tokens: int

    def select(self, indices: np.ndarray) -> Pairs:
        """Returns the pairs at `indices`, with only their questions."""
        used, inverse = np.unique(self.question_indices[indices], return_inverse=True)
        return Pairs(
            [self.questions[i] for i in used.tolist()],
            [self.candidates[i] for i in indices.tolist()],
            inverse,
            self.is_paraphrase[indices],
            self.max_tokens[indices],
            self.max_question_tokens,
        )


def estimate_cost(question_bytes: Any, candidate_bytes: Any) -> Any:
    """Estimates each pair's work, in bytes of candidate text. It takes arrays or tensors."""
    return question_bytes // 4 + candidate_bytes + _BYTES_PER_PAIR


def estimate_pair_costs(question_bytes: np.ndarray, candidate_bytes: np.ndarray) -> np.ndarray:
    """Like `estimate_cost`, but multiplied by the question's length if that is long."""
    costs = estimate_cost(question_bytes, candidate_bytes)
    return costs * np.maximum(question_bytes, _LONG_QUESTION_BYTES) // _LONG_QUESTION_BYTES


def disable_parallelism() -> None:
    """Makes this thread's calls serial, for a thread that is one of several workers."""
    _thread_state.is_serial = True


def score_in_batches(
    score_batch: Callable[[Pairs], Sequence[np.ndarray]], pairs: Pairs, thread_count: int
) -> Sequence[np.ndarray]:
    """Applies `score_batch` to micro-batches of one or more pairs, and joins its results."""
    is_parallel = _limit_threads(thread_count) > 1
    if _is_small(pairs, 2 * _MIN_PARALLEL_BYTES if is_parallel else BATCH_BYTES):
        return score_batch(pairs)
    question_bytes = estimate_text_bytes(pairs.questions, pairs.max_question_tokens)
    question_bytes = question_bytes[pairs.question_indices]
    candidate_bytes = estimate_text_bytes(pairs.candidates, pairs.max_tokens)
    costs = estimate_pair_costs(question_bytes, candidate_bytes)
    # A batch pads its questions to the longest, so long ones get batches of their own.
    is_long = question_bytes > _LONG_QUESTION_BYTES
    costs += _BYTES_PER_QUESTION // np.bincount(pairs.question_indices)[pairs.question_indices]
    order = np.argsort(-question_bytes, kind="stable")
    batches = [
        result
        for group in np.split(order, [np.count_nonzero(is_long)])
        if len(group)
        for result in _map_batches(
            lambda i: score_batch(pairs.select(i)), group, costs[group], BATCH_BYTES, thread_count
        )
    ]
    inverse_order = np.argsort(order)
    return [np.concatenate(field)[inverse_order] for field in zip(*batches, strict=True)]


def _is_small(pairs: Pairs, max_cost: int) -> bool:
    """Whether the pairs fit one batch. It avoids NumPy, whose overhead would slow a small call."""
    question_bytes, count = max(map(len, pairs.questions)), len(pairs.candidates)
    if question_bytes > _LONG_QUESTION_BYTES or len(pairs.questions) > count:
        return False
    return count * estimate_cost(question_bytes, 0) + sum(map(len, pairs.candidates)) < max_cost


def embed_in_batches(
    embed_batch: Callable[[Sequence[str]], np.ndarray],
    texts: Sequence[str],
    max_tokens: int,
    thread_count: int,
) -> np.ndarray:
    """Applies `embed_batch` to micro-batches of a non-empty sequence of texts."""
    if len(texts) == 1 or sum(estimate_cost(0, len(text)) for text in texts) < _MIN_PARALLEL_BYTES:
        return embed_batch(texts)
    costs = estimate_cost(0, estimate_text_bytes(texts, max_tokens))

    def embed_indices(indices: np.ndarray) -> np.ndarray:
        return embed_batch([texts[i] for i in indices.tolist()])

    indices = np.arange(len(texts))
    batches = _map_batches(embed_indices, indices, costs, _EMBEDDING_BATCH_BYTES, thread_count)
    return np.concatenate(batches)


def estimate_text_bytes(texts: Sequence[str], max_tokens: np.ndarray | int) -> np.ndarray:
    """Returns about how many bytes of each text are read."""
    return np.minimum(np.fromiter(map(len, texts), np.int64), max_tokens * TYPICAL_TOKEN_BYTES)


def _limit_threads(thread_count: int) -> int:
    return 1 if getattr(_thread_state, "is_serial", False) else thread_count


def _map_batches(
    function: Callable[[np.ndarray], Any],
    indices: np.ndarray,
    costs: np.ndarray,
    batch_cost: int,
    thread_count: int,
) -> list[Any]:
    cumulative = costs.cumsum()
    # Each core gets the same number of batches.
    core_count = min(_limit_threads(thread_count), max(1, cumulative[-1] // _MIN_PARALLEL_BYTES))
    batch_count = -(-cumulative[-1] // (batch_cost * core_count)) * core_count
    bounds = cumulative.searchsorted(np.arange(1, batch_count) * cumulative[-1] / batch_count)
    batches = [batch for batch in np.split(indices, bounds) if len(batch)]
    results: Iterator[Any] = map(function, batches)
    # After the main thread has returned, a pool rejects work, which then runs serially.
    with contextlib.suppress(RuntimeError):
        if core_count > 1 and len(batches) > 1:
            # A forked child doesn't inherit its parent's threads, so it needs its own pool.
            results = _create_thread_pool(os.getpid(), thread_count).map(function, batches)
    return list(results)


@functools.cache
def _create_thread_pool(process_id: int, thread_count: int) -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(thread_count, "iarnn")
