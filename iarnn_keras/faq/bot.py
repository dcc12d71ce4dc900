"""Answers questions from an FAQ."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from iarnn_keras.data.entry_names import EntryNames
from iarnn_keras.data.readers.faq_rows import read_faq_rows
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.row_filter import RowFilter
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, FaqRow, Where, list_faq_texts, to_faq_rows
from iarnn_keras.faq.index import build_index, group_by_answer
from iarnn_keras.faq.pipeline import MIN_SHORTLIST_SIZE, FaqPipeline, FaqScores, Shortlist
from iarnn_keras.faq.runtime import Runtime
from iarnn_keras.inference.arguments import check_top_k, resolve_threshold, to_text_list
from iarnn_keras.inference.loading import Model, load_scorer_for_corpora
from iarnn_keras.inference.ranking import flag_unknown_language, merge_columns
from iarnn_keras.inference.reranker import Reranker
from iarnn_keras.io.files import PathLike

ANSWERED, AMBIGUOUS, NO_MATCH = STATUSES = "answered", "ambiguous", "no_match"
_MAX_SUGGESTIONS, _QUESTIONS_PER_BATCH, _ENTRIES_PER_BATCH = 3, 128, 128
# Each filter has an index of its own. The cache holds this many times the FAQ's rows, or more.
_CACHE_FACTOR, _MIN_CACHED_ROWS = 4, 50_000


class FaqResult(TypedDict):
    """An entry in a ranking. It also has the other columns of the row that matched best."""

    corpus_id: int  # the entry's index
    score: float
    probability: float
    text: str  # the same as `answer`
    id: str
    question: str
    answer: str


class Decision(NamedTuple):
    """What a bot does with a question.

    Attributes:
        status: "answered", "ambiguous" if it abstains though entries are close, or "no_match".
        answer: The best entry, unless the bot abstains.
        suggestions: If it is ambiguous, those entries.
        ranking: The `top_k` best entries.
    """

    status: str
    answer: FaqResult | None
    suggestions: list[FaqResult]
    ranking: list[FaqResult]


class Faq:
    """A bot over an FAQ, on LiteRT. It needs no training, and is thread-safe.

    An entry is an answer with all its paraphrases. A result has `corpus_id` (the entry's index),
    `score`, `probability`, `answer` (also as `text`), the best-matching `question`, that row's
    `id`, and its other columns. A column with one of these names gets the prefix `column_`.

    Args:
        entries: A file that `read_examples` can read; or records such as `{"question": ...,
            "answer": ..., "url": ...}`, in which the question may be a list; or examples.
        model: What `Reranker` takes. Defaults to the bundled model for the entries' language.
        threshold: The lowest probability of a good answer. Defaults to the model's for FAQs.
        revision: The branch, tag or commit of a Hugging Face model.
        thread_count: As in `Reranker`.
        **options: The column names, `right_label` and `encoding`, as in `read_examples`.

    Raises:
        InputError: If the entries can't be read, or the model can't be loaded.

    Example:
        >>> faq = Faq([{"question": "How do I cancel my order?", "answer": "Choose Cancel."}])
        >>> faq.ask("can i cancel an order")["answer"], faq.ask("Is it raining?")
        ('Choose Cancel.', None)
    """

    def __init__(
        self,
        entries: PathLike | Iterable[Mapping[str, Any] | Example | FaqRow],
        model: Model = None,
        threshold: float | None = None,
        revision: str | None = None,
        *,
        thread_count: int | None = None,
        **options: Any,
    ) -> None:
        self.source_rows = _load_rows(entries, ReadOptions(**options))
        self.entries = group_by_answer(self.source_rows)
        self.rows = [row for rows in self.entries for row in rows]
        self._corpus_ids = list(range(len(self.entries)))
        self.ids = _assign_ids(self.entries, self._corpus_ids)
        self.names = EntryNames(self.source_rows)
        self._subsets: dict[bytes, Faq] = {}  # by row indices, least recently used first
        self.scorer = load_scorer_for_corpora(
            model, list_faq_texts(self.rows), revision, thread_count
        )
        self.model = Reranker(self.scorer)
        self.threshold = resolve_threshold(threshold, self.scorer.info.faq_calibration.threshold)
        self.index = build_index(self.entries, self.scorer)

    def __len__(self) -> int:
        return len(self.entries)

    def ask(
        self, question: str, where: Where | None = None, threshold: float | None = None
    ) -> FaqResult | None:
        """Answers one question.

        Args:
            question: The user's question.
            where: Values that a row's columns must have, or lists of allowed values. The result
                is that of an FAQ with only the matching rows.
            threshold: Replaces the bot's `threshold` for this call.

        Returns:
            The best entry, or None if its probability is below the threshold.

        Raises:
            InputError: If `question` isn't a string, or `where` names an unknown column.
        """
        return self.ask_many([question], where, threshold)[0]

    def ask_many(
        self, questions: Sequence[str], where: Where | None = None, threshold: float | None = None
    ) -> list[FaqResult | None]:
        """Like `ask` for each question, but faster."""
        return [decision.answer for decision in self.decide_many(questions, 0, where, threshold)]

    def decide(
        self,
        question: str,
        top_k: int | None = 1,
        where: Where | None = None,
        threshold: float | None = None,
    ) -> Decision:
        """Like `ask` and `rank` together, and tells why the bot abstains."""
        return self.decide_many([question], top_k, where, threshold)[0]

    def decide_many(
        self,
        questions: Sequence[str],
        top_k: int | None = 1,
        where: Where | None = None,
        threshold: float | None = None,
    ) -> list[Decision]:
        """Like `decide` for each question, but faster."""
        check_top_k(top_k)
        threshold = resolve_threshold(threshold, self.threshold)
        questions = to_text_list(questions)
        if (faq := self if where is None else self._select_subset(where)) is None:
            return [Decision(NO_MATCH, None, [], []) for _ in questions]
        count = len(faq) if top_k is None else max(2 * top_k, MIN_SHORTLIST_SIZE)
        results = faq.score_entries(questions, count)
        return [faq._build_decision(scores, top_k, threshold) for scores in results]

    def rank(
        self, question: str, top_k: int | None = None, where: Where | None = None
    ) -> list[FaqResult]:
        """Ranks the entries, regardless of the threshold.

        Args:
            question: The user's question.
            top_k: How many to return, from a shortlist. By default, all are scored and returned.
            where: As in `ask`.

        Returns:
            The entries, best first.

        Raises:
            InputError: As in `ask`, or if `top_k` isn't a count.
        """
        return self.decide(question, top_k, where).ranking

    def rank_many(
        self, questions: Sequence[str], top_k: int | None = None, where: Where | None = None
    ) -> list[list[FaqResult]]:
        """Like `rank` for each question, but faster."""
        return [decision.ranking for decision in self.decide_many(questions, top_k, where)]

    def score_entries(
        self, questions: Sequence[str], min_count: int = MIN_SHORTLIST_SIZE
    ) -> Iterator[FaqScores]:
        """Yields the arrays behind each question's ranking, for at least `min_count` entries."""
        pipeline = FaqPipeline(Runtime(self.scorer), self.index)
        info = pipeline.runtime.info
        for batch in itertools.batched(questions, _QUESTIONS_PER_BATCH, strict=False):
            shortlists = [pipeline.build_shortlist(question, min_count) for question in batch]
            requests = [shortlist.request for shortlist in shortlists]
            texts, tasks = zip(*map(pipeline.list_pairs, shortlists), strict=True)
            counts = np.array(list(map(len, texts)))
            indices = np.arange(len(batch)).repeat(counts)
            pairs: list[Any] = [np.concatenate(texts), indices, np.concatenate(tasks)]
            scores = self.scorer.score_pairs(requests, *pairs).scores
            flags = flag_unknown_language(self.scorer, requests, info)
            for shortlist, end, count, flag in zip(
                shortlists, counts.cumsum(), counts, flags, strict=True
            ):
                outputs = _score_in_batches(pipeline, shortlist, scores[end - count : end])
                yield pipeline.rank_entries(shortlist, outputs, flag)

    @functools.cached_property
    def _filter(self) -> RowFilter:
        return RowFilter(self.source_rows)

    def _select_subset(self, where: Where) -> Faq | None:
        """Returns the bot of the matching rows, whose results have this one's `corpus_id`."""
        indices = self._filter.match_rows(where)
        if len(indices) in (0, len(self.source_rows)):
            return self if len(indices) else None
        if (subset := self._subsets.pop(indices.tobytes(), None)) is None:
            subset = Faq([self.source_rows[i] for i in indices], self.model)
            corpus_ids = {rows[0].answer: i for i, rows in enumerate(self.entries)}
            subset._corpus_ids = [corpus_ids[rows[0].answer] for rows in subset.entries]
            subset.ids = _assign_ids(subset.entries, subset._corpus_ids)
            capacity = max(_CACHE_FACTOR * len(self.source_rows), _MIN_CACHED_ROWS) - len(indices)
            for key, cached in reversed(self._subsets.copy().items()):
                if (capacity := capacity - len(cached.source_rows)) < 0:
                    self._subsets.pop(key, None)
        self._subsets[indices.tobytes()] = subset
        return subset

    def _build_decision(self, scores: FaqScores, top_k: int | None, threshold: float) -> Decision:
        def build_results(indices: Any) -> list[FaqResult]:
            columns = (column[indices].tolist() for column in scores[:4])
            return [self._build_result(*row) for row in zip(*columns, strict=True)]

        ranking = build_results(slice(top_k))
        if scores.probabilities[0] >= threshold and not scores.has_conflict[0]:
            return Decision(ANSWERED, build_results([0])[0], [], ranking)
        is_close = scores.single_entry_probabilities[:_MAX_SUGGESTIONS] >= threshold
        if is_close[0] and not scores.has_conflict[0]:
            is_close[:2] = True  # The runner-up caused the abstention.
        suggestions = build_results(np.flatnonzero(is_close))
        return Decision(AMBIGUOUS if suggestions else NO_MATCH, None, suggestions, ranking)

    def _build_result(
        self, entry_id: int, paraphrase_id: int, score: float, probability: float
    ) -> FaqResult:
        row = self.rows[paraphrase_id]
        result = {
            "corpus_id": self._corpus_ids[entry_id],
            "score": score,
            "probability": probability,
            "text": row.answer,
            "id": self.ids[paraphrase_id],
            "question": row.question,
            "answer": row.answer,
        }
        return merge_columns(result, row.columns, exclude="id")


def _score_in_batches(
    pipeline: FaqPipeline, shortlist: Shortlist, pair_scores: np.ndarray
) -> dict[str, np.ndarray]:
    """Runs `pipeline.score_entries` on a batch of entries at a time, which bounds its memory."""
    pair_scores = pair_scores.reshape(2, -1)
    starts = range(0, len(shortlist.entry_ids), _ENTRIES_PER_BATCH)
    batches = [slice(start, start + _ENTRIES_PER_BATCH) for start in starts]
    outputs = [pipeline.score_entries(shortlist.select(b), pair_scores[:, b]) for b in batches]
    return {name: np.concatenate([batch[name] for batch in outputs]) for name in outputs[0]}


def _assign_ids(entries: Sequence[Sequence[FaqRow]], corpus_ids: Sequence[int]) -> list[str]:
    """Returns each row's id: its own, its entry's first, or a unique form of `corpus_id`."""
    explicit_ids, ids = {row.id for rows in entries for row in rows}, []
    for corpus_id, rows in zip(corpus_ids, entries, strict=True):
        default = str(corpus_id)
        while default in explicit_ids:
            default = f"_{default}"
        default = next((row.id for row in rows if row.id), default)
        ids += [row.id or default for row in rows]
    return ids


def _load_rows(entries: Any, options: ReadOptions) -> list[FaqRow]:
    if isinstance(entries, str | os.PathLike):
        return read_faq_rows(Path(entries), options)
    if isinstance(entries, Mapping):
        raise InputError("Expected a list of entries, each with a `question` and an `answer`")
    items = entries.to_dict("records") if hasattr(entries, "columns") else list(entries)
    if not items or not isinstance(items[0], Example | FaqRow):
        return read_faq_rows(items, options)
    if options != ReadOptions():
        raise InputError("Column options apply to a file or to records, not to examples")
    return to_faq_rows(items) if isinstance(items[0], Example) else items
