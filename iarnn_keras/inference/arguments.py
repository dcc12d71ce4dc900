"""Validates the arguments that the inference classes share."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from iarnn_keras.config import MAX_ANSWER_TOKENS
from iarnn_keras.errors import InputError
from iarnn_keras.examples import check_texts

# A text, or a dict with a `text`.
type Candidate = str | Mapping[str, Any]


def to_text_list(texts: Iterable[str]) -> list[str]:
    """Returns `texts` as a list, or raises `InputError` if one isn't a string."""
    check_texts(texts)
    texts = texts if isinstance(texts, list) else list(texts)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Questions and answers must be strings. Received: {text!r:.60}")
    return texts


def to_candidate_list(candidates: Iterable[Any]) -> list[Any]:
    """Returns `candidates` as a list, or raises `InputError` if it is a single candidate."""
    check_texts(candidates)
    return candidates if isinstance(candidates, list) else list(candidates)


def to_candidate_texts(candidates: list[Any]) -> list[str]:
    """Returns each candidate's text. For a list of strings, that is the list itself."""
    if all(isinstance(candidate, str) for candidate in candidates):
        return candidates
    for candidate in candidates:
        if isinstance(candidate, Mapping) and "text" not in candidate:
            raise InputError(
                f"A candidate that is a dict needs a `text`. Received: {candidate!r:.60}"
            )
    return to_text_list([c["text"] if isinstance(c, Mapping) else c for c in candidates])


def check_top_k(top_k: int | None) -> None:
    """Raises `InputError` unless `top_k` is None or a count."""
    if top_k is not None and not (isinstance(top_k, int | np.integer) and top_k >= 0):
        raise InputError(f"`top_k` must be a non-negative integer. Received: top_k={top_k!r}")


def check_token_limit(limit: int | None) -> None:
    """Raises `InputError` unless `limit` is None or a valid `max_answer_tokens`."""
    is_valid = isinstance(limit, int | np.integer) and 0 < limit <= MAX_ANSWER_TOKENS
    if limit is not None and not is_valid:
        raise InputError(
            f"`max_answer_tokens` must be from 1 to {MAX_ANSWER_TOKENS}. Received: {limit!r}"
        )


def resolve_threshold(threshold: float | None, default: float) -> float:
    """Returns `threshold`, or `default` for None. Raises `InputError` unless it is in [0, 1]."""
    if threshold is None:
        return default
    if not (isinstance(threshold, numbers.Real) and 0 <= float(threshold) <= 1):
        raise InputError(f"`threshold=` must be from 0 to 1. Received: {threshold!r}")
    return threshold
