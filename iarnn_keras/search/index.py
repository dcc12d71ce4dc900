"""`DocumentIndex`, which keeps a collection's index up to date and searches it."""

import itertools
import logging
import os
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
import tqdm

from iarnn_keras.data.documents.files import SUFFIXES, DocumentFiles
from iarnn_keras.data.documents.records import DocumentRecords
from iarnn_keras.data.terms import extract_subword_terms, extract_terms, fold_text
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.arguments import check_top_k, resolve_threshold, to_text_list
from iarnn_keras.inference.language import flag_non_english, sample_prefixes
from iarnn_keras.inference.loading import Model, load_scorer
from iarnn_keras.inference.ranking import merge_columns
from iarnn_keras.io.files import PathLike
from iarnn_keras.search import scoring
from iarnn_keras.search.passages import split_passages
from iarnn_keras.search.store import (
    Document,
    PassageStore,
    Retriever,
    StoredPassage,
    get_cache_file,
)
from iarnn_keras.text.rules import PYTHON

# A search scans for new files at most this often, and for at most this fraction of the time.
_MIN_SCAN_INTERVAL_SECONDS, _MAX_SCAN_FRACTION = 1.0, 0.05
_FILES_PER_TRANSACTION, _LANGUAGE_SAMPLE_SIZE = 200, 6
_MAX_QUESTION_BYTES, _MAX_COPIES = 2000, 10

logger = logging.getLogger(__name__)


class SearchResult(TypedDict):
    """A passage, and the sentence in it that best answers the question."""

    text: str  # the sentence, which is `passage[span_start:span_end]`
    passage: str
    path: str
    heading: str  # the enclosing headings, joined by " > "
    line: int | None  # where the sentence starts, from 1. None in a PDF.
    page: int | None  # in a PDF, from 1
    score: float
    probability: float
    span_start: int
    span_end: int


class DocumentIndex:
    """Answers questions from documents, on LiteRT. It needs no training, and is thread-safe.

    It reads Markdown, plain text, reStructuredText, HTML and PDF. A file that can't be read is
    logged as a warning, and skipped. The index of files is cached, and follows their changes.

    Args:
        documents: A directory, a file or a glob pattern; or dicts with `text`, and optionally a
            `path`, a `heading` and other fields, which their results then have.
        model: What `Reranker` takes.
        threshold: The lowest probability of a good answer.
        revision: The branch, tag or commit of a Hugging Face model.
        thread_count: As in `Reranker`.
        show_progress: Whether a terminal shows a progress bar while many files are read.

    Raises:
        InputError: If there is no document with text, or there are too many.

    Example:
        >>> index = DocumentIndex([{"text": "We open at nine. Parking is free.", "path": "shop"}])
        >>> index.ask("Is parking free?")["text"], index.ask("Who wrote Emma?")
        ('Parking is free.', None)
    """

    def __init__(
        self,
        documents: PathLike | Iterable[Mapping[str, Any]],
        model: Model = None,
        threshold: float | None = None,
        revision: str | None = None,
        *,
        thread_count: int | None = None,
        show_progress: bool = False,
    ) -> None:
        self.threshold = resolve_threshold(threshold, scoring.CALIBRATION.threshold)
        self.scorer = load_scorer(model, revision, thread_count)
        self.source: DocumentFiles | DocumentRecords
        if isinstance(documents, str | os.PathLike):
            self.source = DocumentFiles(documents)
            self._store = PassageStore(get_cache_file(self.source.key))
        else:
            self.source, self._store = DocumentRecords(documents), PassageStore(None)
        self._show_progress, self._refresh_lock = show_progress, threading.RLock()
        self._logged_problems, self._next_scan_time = set[str](), 0.0
        self._retriever = self._update_store(None)
        if not len(self):
            name = documents if isinstance(documents, str | os.PathLike) else "`documents`"
            raise InputError(
                f"{name}: no document with text was found. The formats are {', '.join(SUFFIXES)}"
            )

    def __len__(self) -> int:
        """Returns the number of passages."""
        return len(self._retriever.passage_ids)

    def search(self, question: str, top_k: int = 3) -> list[SearchResult]:
        """Finds the best passages, regardless of the threshold.

        Args:
            question: The question, in the documents' language.
            top_k: The most results to return. A passage needs a word of the question.

        Returns:
            The results, best first.

        Raises:
            InputError: If `question` isn't a string, or `top_k` isn't a count.
        """
        if top_k is None:
            raise InputError("`top_k` must be a non-negative integer. Received: top_k=None")
        check_top_k(top_k)
        question = PYTHON.clip_text(to_text_list([question])[0], _MAX_QUESTION_BYTES)
        stored, bm25_scores = self.retrieve(question, max(scoring.RETRIEVED_COUNT, 2 * top_k))
        if not stored:
            return []
        passages = [item.passage for item in stored]
        ranking = scoring.score_passages(self.scorer, question, passages, bm25_scores, top_k)
        rows = zip(*(column[:top_k].tolist() for column in ranking[:4]), strict=True)
        return [self._build_result(stored[index], *values) for index, *values in rows]

    def ask(self, question: str, threshold: float | None = None) -> SearchResult | None:
        """Answers one question.

        Args:
            question: As in `search`.
            threshold: Replaces the index's `threshold` for this call.

        Returns:
            The best result, or None if its probability is below the threshold.

        Raises:
            InputError: If `question` isn't a string, or `threshold` isn't from 0 to 1.
        """
        threshold = resolve_threshold(threshold, self.threshold)
        return next((r for r in self.search(question, 1) if r["probability"] >= threshold), None)

    def refresh(self) -> None:
        """Indexes new and changed files now. A search does so too, at most once a second."""
        with self._refresh_lock:
            self._retriever = self._update_store(self._retriever)

    def retrieve(self, question: str, count: int) -> tuple[list[StoredPassage], np.ndarray]:
        """Returns BM25's best passages and their scores. Of equal passages, it keeps one."""
        if time.monotonic() > self._next_scan_time:
            self._refresh_unless_busy()
        question = fold_text(question)
        terms = [*extract_terms([question])[0], *extract_subword_terms(question)]
        matches, is_outdated = self._find_current(terms, count)
        if is_outdated and self._refresh_unless_busy():
            matches, _ = self._find_current(terms, count)
        return [item for item, _ in matches], np.array([score for _, score in matches])

    def _find_current(self, terms: list[str], count: int) -> tuple[list[Any], bool]:
        """Returns `(passage, score)` pairs from unchanged files, and whether any had changed."""
        matches, is_outdated = dict[tuple[str, str], Any](), False
        for passage_id, score in self._retriever.find_passages(terms, _MAX_COPIES * count):
            item = self._store.get_passage(passage_id)
            if item and item.version == self.source.get_version(item.name):
                matches.setdefault(item.passage[:2], (item, score))
            else:
                is_outdated = True
            if len(matches) == count:
                break
        return list(matches.values()), is_outdated

    def _refresh_unless_busy(self) -> bool:
        """Refreshes, or returns False at once if another thread is doing so."""
        if not self._refresh_lock.acquire(blocking=False):
            return False
        try:
            self.refresh()
        finally:
            self._refresh_lock.release()
        return True

    def _update_store(self, retriever: Retriever | None) -> Retriever:
        start = time.monotonic()
        (versions, problems), stored = self.source.scan(), self._store.list_documents()
        interval = max(_MIN_SCAN_INTERVAL_SECONDS, (time.monotonic() - start) / _MAX_SCAN_FRACTION)
        self._store.replace_documents(Document(name, "") for name in stored if name not in versions)
        changed = [n for n in versions if n not in stored or stored[n].version != versions[n]]
        if changed:
            logger.info("Indexing %s documents", f"{len(changed):,}")
            is_hidden = None if self._show_progress else True  # None shows it only in a terminal.
            names = tqdm.tqdm(changed, "Reading", leave=False, disable=is_hidden, delay=1)
            documents = (self._read_document(name, versions[name]) for name in names)
            for batch in itertools.batched(documents, _FILES_PER_TRANSACTION, strict=False):
                self._store.replace_documents(batch)
            stored = self._store.list_documents()
        problems += [stored[name].error for name in versions if name in stored]
        for problem in problems:
            if problem and problem not in self._logged_problems:
                logger.warning("Skipped %s", problem)
        self._logged_problems = set(problems)
        retriever = self._store.load_retriever(retriever)
        self._next_scan_time = time.monotonic() + interval
        return retriever

    def _read_document(self, name: str, version: str) -> Document:
        try:
            passages = list(split_passages(self.source.read_blocks(name)))
        except InputError as error:
            return Document(name, version, error=str(error))
        except Exception as error:  # A parser's failure on one file must not stop the others.
            cause = f"{self.source.get_path(name)}: {summarize_error(error)}"
            return Document(name, version, error=cause)
        texts = [fold_text(f"{passage.heading} {passage.text}") for passage in passages]
        terms = extract_terms(texts)
        if flag_non_english(sample_prefixes(texts, _LANGUAGE_SAMPLE_SIZE)).any():
            terms = [[*row, *extract_subword_terms(t)] for row, t in zip(terms, texts, strict=True)]
        return Document(name, version, passages, terms)

    def _build_result(
        self, stored: StoredPassage, sentence_index: int, score: float, probability: float
    ) -> SearchResult:
        text, heading, page, sentences = stored.passage
        start, end, line = sentences[sentence_index]
        result = SearchResult(
            text=text[start:end],
            passage=text,
            path=self.source.get_path(stored.name),
            heading=heading,
            line=line,
            page=page,
            score=score,
            probability=probability,
            span_start=start,
            span_end=end,
        )
        return merge_columns(result, self.source.get_fields(stored.name), exclude="")
