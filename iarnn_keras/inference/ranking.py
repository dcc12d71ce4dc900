"""Scores and sorts lists of candidates with a `Scorer`."""

import itertools
import logging
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from iarnn_keras.config import MULTILINGUAL
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.inference.arguments import (
    Candidate,
    check_token_limit,
    check_top_k,
    to_candidate_list,
    to_candidate_texts,
    to_text_list,
)
from iarnn_keras.inference.fusion import fuse_ranks
from iarnn_keras.inference.model_selection import select_scorer
from iarnn_keras.inference.scorer import ModelInfo, Scorer
from iarnn_keras.sorting import find_top_k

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


def rank_lists(
    scorer: Scorer,
    questions: Sequence[str],
    answers: Sequence[Candidate] | Sequence[Sequence[Candidate]],
    top_k: int | None = None,
    rank_fusion: bool = False,
    max_answer_tokens: int | None = None,
) -> list[list[RankedCandidate]]:
    """Implements `Reranker.rank_many`."""
    check_top_k(top_k)
    check_token_limit(max_answer_tokens)
    questions, items = to_text_list(questions), to_candidate_list(answers)
    if not items or isinstance(items[0], str | Mapping):
        documents, lists = [items] * len(questions), [to_candidate_texts(items)] * len(questions)
    else:
        documents = list(map(to_candidate_list, items))
        lists = list(map(to_candidate_texts, documents))
    _check_lists(questions, lists)
    scorers = [select_scorer(scorer, *pair) for pair in zip(questions, lists, strict=True)]
    results = score_lists(scorers, questions, lists, max_answer_tokens)
    log_truncation(scorer, sum(np.count_nonzero(r.truncated) for r in results), max_answer_tokens)
    rankings = [
        build_ranking(*arguments, top_k, rank_fusion)
        for arguments in zip(scorers, results, lists, strict=True)
    ]
    for ranking, candidates, texts in zip(rankings, documents, lists, strict=True):
        if candidates is not texts:
            add_document_fields(ranking, candidates)
    return rankings


def score_lists(
    scorers: Scorer | Sequence[Scorer],
    questions: Sequence[str],
    lists: Sequence[Sequence[str]],
    max_tokens: np.ndarray | int | None = None,
    is_paraphrase: np.ndarray | bool = False,
) -> list[ListScores]:
    """Scores each question's candidates, without sorting them.

    The scorer may differ by list, and the options by pair.
    """
    _check_lists(questions, lists)
    if isinstance(scorers, Scorer):
        return _score_with(scorers, questions, lists, max_tokens, is_paraphrase)
    if len(distinct := set(scorers)) == 1:
        return _score_with(scorers[0], questions, lists, max_tokens, is_paraphrase)
    results: dict[int, ListScores] = {}
    for scorer in distinct:
        flags = [other is scorer for other in scorers]
        pair_flags = np.repeat(flags, list(map(len, lists)))
        arguments: list[Any] = [list(itertools.compress(v, flags)) for v in (questions, lists)]
        arguments += [
            v[pair_flags] if isinstance(v, np.ndarray) else v for v in (max_tokens, is_paraphrase)
        ]
        indices = np.flatnonzero(flags).tolist()
        results.update(zip(indices, _score_with(scorer, *arguments), strict=True))
    return [results[i] for i in range(len(lists))]


def _check_lists(questions: Sequence[str], lists: Sequence[Sequence[str]]) -> None:
    if len(questions) != len(lists):
        raise InputError(f"Received {len(questions)} questions, but {len(lists)} lists of answers")
    if (length := max(map(len, lists), default=0)) > MAX_CANDIDATES:
        raise InputError(f"A question may have {MAX_CANDIDATES:,} candidates. Received: {length:,}")


def _score_with(
    scorer: Scorer,
    questions: Sequence[str],
    lists: Sequence[Sequence[str]],
    max_tokens: np.ndarray | int | None,
    is_paraphrase: np.ndarray | bool,
) -> list[ListScores]:
    lengths = list(map(len, lists))
    question_indices = np.arange(len(lists), dtype=np.int32).repeat(lengths)
    candidates = list(itertools.chain.from_iterable(lists))
    pairs = scorer.score_pairs(questions, candidates, question_indices, is_paraphrase, max_tokens)
    info = scorer.info  # A Keras scorer reads this from its weights.
    is_unreliable = flag_unknown_language(scorer, questions, info)
    probabilities = info.calibration.compute_probabilities(
        pairs.scores, is_unreliable[question_indices]
    )
    if len(lists) == 1:
        return [ListScores(*pairs, probabilities)]
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [ListScores(*[c[a:b] for c in (*pairs, probabilities)]) for a, b in bounds]


def score_examples(
    scorer: Scorer, examples: Sequence[Example], logs_truncation: bool = False
) -> list[np.ndarray]:
    """Returns the scores of each example's candidates."""
    questions, lists = [e.question for e in examples], [e.candidates for e in examples]
    tasks = np.repeat([e.is_paraphrase for e in examples], np.fromiter(map(len, lists), int))
    scorers = [select_scorer(scorer, *pair) for pair in zip(questions, lists, strict=True)]
    results = score_lists(scorers, questions, lists, is_paraphrase=tasks)
    if logs_truncation:
        log_truncation(scorer, sum(int(result.truncated.sum()) for result in results))
    return [result.scores for result in results]


def build_ranking(
    scorer: Scorer,
    result: ListScores,
    texts: Sequence[str],
    top_k: int | None = None,
    rank_fusion: bool = False,
) -> list[RankedCandidate]:
    """Sorts one list's results, and finds the character span of each one's best segment."""
    keys = fuse_ranks(result.scores) if rank_fusion else result.scores
    order = find_top_k(keys, top_k)
    ranking = []
    for i, score, is_truncated, (first, end), token_count, probability in zip(
        order.tolist(), *[column[order].tolist() for column in result], strict=True
    ):
        text = texts[i]
        is_partial = is_truncated or end - first < token_count
        span = (
            scorer.tokenizer.find_segment_span(text, first, end) if is_partial else (0, len(text))
        )
        item: RankedCandidate = {
            "corpus_id": i,
            "score": score,
            "probability": probability,
            "text": text,
            "span_start": span[0],
            "span_end": span[1],
        }
        if rank_fusion:
            item["fusion_score"] = float(keys[i])
        ranking.append(item)
    return ranking


def add_document_fields(ranking: list[RankedCandidate], documents: Sequence[Any]) -> None:
    """Gives each result the other fields of its candidate, if that is a dict."""
    for index, result in enumerate(ranking):
        if isinstance(document := documents[result["corpus_id"]], Mapping):
            ranking[index] = merge_columns(result, document, exclude="text")


def merge_columns(result: Any, columns: Mapping[str, Any], exclude: str) -> Any:
    """Adds a user's fields to a result. One whose name is in use gets the prefix `column_`."""
    names = (name for name in columns if name != exclude)
    return result | {f"column_{name}" if name in result else name: columns[name] for name in names}


def flag_unknown_language(
    scorer: Scorer, questions: Sequence[str], info: ModelInfo | None = None
) -> np.ndarray:
    """Returns whether each question is in a language that the model lacks, warning once."""
    if scorer.is_default:  # `select_scorer` gives it only English questions.
        return np.zeros(len(questions), bool)
    flags = (info or scorer.info).flag_unknown_language(questions)
    if flags.any() and scorer not in _warned_scorers:
        _warned_scorers.add(scorer)
        logger.warning(
            "A question isn't in English, which is all that the model knows, so its probabilities "
            "are kept below the threshold. For other languages, pass `model=%r`",
            MULTILINGUAL,
        )
    return flags


def log_truncation(
    scorer: Scorer, pair_count: int | np.integer, max_answer_tokens: int | None = None
) -> None:
    """Warns if any pair was truncated."""
    if pair_count:
        logger.warning(describe_truncation(scorer.info, pair_count, max_answer_tokens))


def describe_truncation(
    info: ModelInfo, pair_count: int | np.integer, max_answer_tokens: int | None
) -> str:
    """Returns the message for truncated pairs, with the limits that applied."""
    return (
        f"Truncated {pair_count} pairs: max_question_tokens={info.max_question_tokens}, "
        f"max_answer_tokens={max_answer_tokens or info.max_answer_tokens}"
    )
