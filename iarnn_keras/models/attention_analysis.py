"""The paper's analyses of where attention goes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from iarnn_keras.config import VARIANTS
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.models.ranker import Ranker

BINS = 10
QUESTION_WORDS = ("who", "why", "how", "when", "where", "what")


def compute_attention_by_position(model: Ranker, examples: Sequence[Example]) -> np.ndarray:
    """Returns the mean fraction of an answer's attention that falls on each tenth of it."""
    fractions = []
    for attention in _iterate_attention(model, examples):
        if attention.sum() > 0:
            # A token that straddles two tenths is split between them, so even attention is flat.
            cumulative = np.concatenate([[0], np.cumsum(attention)]) / attention.sum()
            edges = np.interp(
                np.linspace(0, 1, BINS + 1), np.linspace(0, 1, len(cumulative)), cumulative
            )
            fractions.append(np.diff(edges))
    if not fractions:
        raise InputError("No answer has a token with any attention")
    return np.mean(fractions, axis=0)


def compute_position_bias(fractions: np.ndarray) -> float:
    """Returns the fraction of attention that would have to move for all tenths to be equal."""
    return float(np.abs(fractions - 1 / len(fractions)).sum() / 2)


def compute_sparsity(model: Ranker, examples: Sequence[Example]) -> dict[str, float]:
    """Returns the mean attention, and the fraction of an answer's on its most attended fifth."""
    answers = [np.sort(row)[::-1] for row in _iterate_attention(model, examples) if row.sum() > 0]
    top = [np.interp(len(a) / 5, range(len(a) + 1), [0, *np.cumsum(a)]) / a.sum() for a in answers]
    return {"mean": float(np.concatenate(answers).mean()), "top_fifth": float(np.mean(top))}


def compute_occam_strengths(model: Ranker, examples: Sequence[Example]) -> dict[str, float]:
    """Returns the mean `max(w_qpᵀ r_q, λ_q)` of the questions whose first question word is each."""
    if not VARIANTS[model.config.variant].occam:
        raise InputError(f"This needs an Occam variant. Received: {model.config.variant}")
    questions = [example.question for example in examples]
    weights = np.concatenate(
        [
            model.get_layer("occam").compute_strengths(outputs["question_vector"])
            for outputs in model.scorer.inspect_pairs([(question, "") for question in questions])
        ]
    )
    pattern = re.compile(rf"\b({'|'.join(QUESTION_WORDS)})\b")
    words = np.array([match[1] if (match := pattern.search(q.lower())) else "" for q in questions])
    return {word: float(weights[words == word].mean()) for word in QUESTION_WORDS if word in words}


def _iterate_attention(model: Ranker, examples: Sequence[Example]) -> Iterator[Any]:
    pairs = [(example.question, text) for example in examples for text in example.candidates]
    for outputs in model.scorer.inspect_pairs(pairs):
        for attention, length in zip(
            outputs["attention"].numpy(), outputs["length"].numpy(), strict=True
        ):
            yield attention[:length].astype(float)
