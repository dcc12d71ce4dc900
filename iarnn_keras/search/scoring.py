"""Reranks BM25's passages, selects each one's best sentence, and estimates their probabilities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from iarnn_keras.inference.model_selection import select_scorer
from iarnn_keras.inference.ranking import flag_unknown_language
from iarnn_keras.inference.scorer import PlattScaling, Scorer
from iarnn_keras.search.passages import Passage
from iarnn_keras.sorting import find_top_k

RETRIEVED_COUNT, SHORTLIST_SIZE = 20, 5
# From `benchmarks/search.py fit`. The weights are those of the passage's logit, its best
# sentence's, and its BM25 score over the best one.
WEIGHTS = np.array([1.19, 0.48, 3.13])
CALIBRATION = PlattScaling(slope=0.133, offset=1.74, threshold=0.25, margin_slope=4.86)
# The score of "no passage", so that a poor match isn't probable when it is the only one.
_NO_PASSAGE_SCORE = -2.5
# Runners-up often give the same answer, so they count at most as one that ties with the best.
_MIN_LOG_SOFTMAX = np.log(0.5)


class PassageScores(NamedTuple):
    """The results for the `K` best passages, best first."""

    indices: np.ndarray  # [K]: into the retrieved passages
    sentence_indices: np.ndarray  # [K]: each one's best sentence
    scores: np.ndarray  # [K]
    probabilities: np.ndarray  # [K]
    features: np.ndarray  # [K, 3]: what `WEIGHTS` weighs


def score_passages(
    scorer: Scorer, question: str, passages: Sequence[Passage], bm25_scores: np.ndarray, count: int
) -> PassageScores:
    """Scores a non-empty list of passages, and returns the best `max(count, SHORTLIST_SIZE)`."""
    texts = [_add_heading(passage.text, passage.heading) for passage in passages]
    scorer = select_scorer(scorer, question, texts)
    calibration = (info := scorer.info).calibration

    def compute_logits(texts: list[str]) -> np.ndarray:
        """Returns calibrated logits, so that the same `WEIGHTS` suit every model."""
        scores = scorer.score_pairs([question], texts, np.zeros(len(texts), np.int32)).scores
        return calibration.slope * scores + calibration.offset

    logits, bm25_scores = compute_logits(texts), bm25_scores / bm25_scores.max()
    first_scores = (WEIGHTS[0] + WEIGHTS[1]) * logits + WEIGHTS[2] * bm25_scores
    indices = find_top_k(first_scores, max(count, SHORTLIST_SIZE))
    groups = [[passages[i].text[a:b] for a, b, _ in passages[i].sentences] for i in indices]
    ends = np.cumsum(list(map(len, groups)))
    by_passage = np.split(compute_logits([text for texts in groups for text in texts]), ends[:-1])
    best_logits = [row.max() for row in by_passage]
    features = np.stack([logits[indices], best_logits, bm25_scores[indices]], axis=1)

    scores = features @ WEIGHTS
    order = find_top_k(scores)
    scores = scores[order]
    is_unreliable = flag_unknown_language(scorer, [question], info)
    probabilities = CALIBRATION.compute_probabilities(
        scores, is_unreliable, compute_margins(scores)
    )
    sentence_indices = np.array([by_passage[i].argmax() for i in order])
    return PassageScores(indices[order], sentence_indices, scores, probabilities, features[order])


def compute_margins(scores: np.ndarray) -> np.ndarray:
    """Returns each score's log-softmax, lowered for a poor match. `scores` is descending."""
    log_softmax = scores - np.logaddexp.reduce(scores[:SHORTLIST_SIZE])
    log_softmax += max(_MIN_LOG_SOFTMAX - log_softmax[0], 0)
    return log_softmax - np.logaddexp(0, _NO_PASSAGE_SCORE - scores)


def _add_heading(text: str, heading: str) -> str:
    return f"{heading}: {text}" if heading else text
