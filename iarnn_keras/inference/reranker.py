"""Ranks candidate answers with a `Scorer`."""

import itertools
import logging
import numbers
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from iarnn_keras.backend import PYTHON
from iarnn_keras.config import MAX_ANSWER_TOKENS, MULTILINGUAL_ENCODER
from iarnn_keras.errors import InputError
from iarnn_keras.examples import check_texts
from iarnn_keras.inference.fusion import fuse_ranks
from iarnn_keras.inference.loading import Model, load_scorer
from iarnn_keras.inference.scorer import ModelInfo, Scorer

MAX_CANDIDATES = 1_000_000

_warned_scorers = weakref.WeakSet[Scorer]()
logger = logging.getLogger(__name__)


class RankedCandidate(TypedDict):
    """One candidate in a ranking."""

    corpus_id: int
    score: float
    probability: float
    text: str
    span_start: int
    span_end: int
    fusion_score: NotRequired[float]


class ListScores(NamedTuple):
    """The results for one question's candidates, in input order."""

    scores: np.ndarray
    truncated: np.ndarray
    token_spans: np.ndarray
    token_counts: np.ndarray
    probabilities: np.ndarray


class Reranker:
    """Ranks candidate answers to a question, on LiteRT. It is thread-safe, and can be pickled.

    Args:
        model: A run directory, a `.tflite` or `.keras` file, a Hugging Face name or a `Ranker`.
            Defaults to the general model. One with no LiteRT file runs on TensorFlow.
        revision: The branch, tag or commit of a Hugging Face model.
        thread_count: The most threads that score at once. Defaults to the cores that the process's
            affinity and cgroup quota allow, up to 4.

    Raises:
        InputError: If the model doesn't exist or is damaged.

    Example:
        >>> Reranker().rank("Who wrote Emma?", ["It rains.", "Austen wrote Emma."])[0]["corpus_id"]
        1
    """

    def __init__(
        self, model: Model = None, revision: str | None = None, *, thread_count: int | None = None
    ) -> None:
        self.scorer = load_scorer(model, revision, thread_count)

    @property
    def threshold(self) -> float:
        """If the top candidate's probability is below this, there is no good answer."""
        return self.scorer.info.calibration.threshold

    def rank(
        self,
        question: str,
        answers: Sequence[str],
        top_k: int | None = None,
        *,
        rank_fusion: bool = False,
        max_answer_tokens: int | None = None,
    ) -> list[RankedCandidate]:
        """Ranks the candidates for one question. A long one gets the score of its best segment.

        Args:
            question: The question.
            answers: The candidates. `corpus_id` is an index into this list.
            top_k: How many to return. Defaults to all.
            rank_fusion: Whether to sort by a `fusion_score`: the reciprocal rank fusion of the
                model's order with that of `answers`, which is the first stage's.
            max_answer_tokens: How much of a candidate is read. Defaults to the model's limit.
                Truncation is logged as a warning.

        Returns:
            A `{"corpus_id", "score", "probability", "text", "span_start", "span_end"}` for each,
            best first. The span has the offsets of the best segment in `text`.

        Raises:
            InputError: If a text isn't a string, or `top_k` or the limit isn't a count.
        """
        lists = [to_text_list(answers)]
        return self.rank_many(
            [question], lists, top_k, rank_fusion=rank_fusion, max_answer_tokens=max_answer_tokens
        )[0]

    def rank_many(
        self,
        questions: Sequence[str],
        answers: Sequence[str] | Sequence[Sequence[str]],
        top_k: int | None = None,
        *,
        rank_fusion: bool = False,
        max_answer_tokens: int | None = None,
    ) -> list[list[RankedCandidate]]:
        """Like `rank` for each question, but faster.

        Args:
            questions: The questions.
            answers: A list of candidates for each question, or one list for all of them.
            top_k: How many to return for each question. Defaults to all.
            rank_fusion: As in `rank`.
            max_answer_tokens: As in `rank`.

        Returns:
            A ranking for each question.

        Raises:
            InputError: As in `rank`, or if the numbers of questions and lists differ.
        """
        check_top_k(top_k)
        check_token_limit(max_answer_tokens)
        check_texts(answers)
        questions, items = to_text_list(questions), list[Any](answers)
        if not items or isinstance(items[0], str):
            lists = [to_text_list(items)] * len(questions)
        else:
            lists = list(map(to_text_list, items))
        results = self.score_lists(questions, lists, max_answer_tokens)
        self.log_truncation(sum(np.count_nonzero(r.truncated) for r in results), max_answer_tokens)
        return [
            self.build_ranking(*pair, top_k, rank_fusion)
            for pair in zip(results, lists, strict=True)
        ]

    def build_ranking(
        self, result: ListScores, texts: Sequence[str], top_k: int | None, rank_fusion: bool = False
    ) -> list[RankedCandidate]:
        """Sorts one list's results."""
        keys = fuse_ranks(result.scores) if rank_fusion else result.scores
        order = PYTHON.find_top_k(keys, top_k)
        scores, probabilities = result.scores[order].tolist(), result.probabilities[order].tolist()
        ranking: list[RankedCandidate] = [
            {
                "corpus_id": i,
                "score": score,
                "probability": probability,
                "text": texts[i],
                "span_start": 0,
                "span_end": len(texts[i]),
            }
            for i, score, probability in zip(order.tolist(), scores, probabilities, strict=True)
        ]
        spans = result.token_spans
        is_partial = (spans[:, 1] - spans[:, 0] < result.token_counts) | result.truncated
        for rank in is_partial[order].nonzero()[0]:
            item, tokens = ranking[rank], spans[order[rank]].tolist()
            span = self.scorer.tokenizer.find_segment_span(item["text"], *tokens)
            item["span_start"], item["span_end"] = span
        for item in ranking if rank_fusion else ():
            item["fusion_score"] = float(keys[item["corpus_id"]])
        return ranking

    def score_lists(
        self,
        questions: Sequence[str],
        lists: Sequence[Sequence[str]],
        max_tokens: np.ndarray | int | None = None,
        is_paraphrase: np.ndarray | bool = False,
    ) -> list[ListScores]:
        """Scores each question's candidates, without sorting them. The options may be by pair."""
        lengths = list(map(len, lists))
        if len(questions) != len(lists):
            raise InputError(
                f"Received {len(questions)} questions, but {len(lists)} lists of answers"
            )
        if max(lengths, default=0) > MAX_CANDIDATES:
            raise InputError(
                f"A question may have {MAX_CANDIDATES:,} candidates. Received: {max(lengths):,}"
            )
        question_indices = np.arange(len(lists)).repeat(lengths)
        candidates = list(itertools.chain.from_iterable(lists))
        pairs = self.scorer.score_pairs(
            questions, candidates, question_indices, is_paraphrase, max_tokens
        )
        info = self.scorer.info  # A Keras scorer reads this from its weights.
        is_unreliable = np.array(self.flag_unknown_language(questions, info), bool)
        probabilities = info.calibration.compute_probabilities(
            pairs.scores, is_unreliable[question_indices]
        )
        bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        return [ListScores(*(c[a:b] for c in (*pairs, probabilities))) for a, b in bounds]

    def flag_unknown_language(
        self, questions: Iterable[str], info: ModelInfo | None = None
    ) -> list[bool]:
        """Returns whether each question is in a language that the model lacks, warning once."""
        flags = list(map((info or self.scorer.info).is_unknown_language, questions))
        if any(flags) and self.scorer not in _warned_scorers:
            _warned_scorers.add(self.scorer)
            logger.warning(
                "A question is in a language that the model wasn't trained on, so its "
                "probabilities are kept below the threshold. Train a model with the embeddings %s",
                MULTILINGUAL_ENCODER,
            )
        return flags

    def log_truncation(
        self, pair_count: int | np.integer, max_answer_tokens: int | None = None
    ) -> None:
        """Warns if any pair was truncated."""
        if pair_count:
            logger.warning(self.describe_truncation(pair_count, max_answer_tokens))

    def describe_truncation(
        self, pair_count: int | np.integer, max_answer_tokens: int | None
    ) -> str:
        """Returns the message for truncated pairs, with the limits that applied."""
        info = self.scorer.info
        return (
            f"Truncated {pair_count} pairs: max_question_tokens={info.max_question_tokens}, "
            f"max_answer_tokens={max_answer_tokens or info.max_answer_tokens}"
        )


def to_text_list(texts: Iterable[str]) -> list[str]:
    """Returns `texts` as a list, or raises `InputError` if one isn't a string."""
    check_texts(texts)
    texts = texts if isinstance(texts, list) else list(texts)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Questions and answers must be strings. Received: {text!r:.60}")
    return texts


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


def has_answer(ranking: Sequence[Mapping[str, Any]], threshold: float) -> bool:
    """Returns whether some result's probability reaches `threshold`."""
    return any(result["probability"] >= threshold for result in ranking)
