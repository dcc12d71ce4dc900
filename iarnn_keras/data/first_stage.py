"""Builds examples from a BEIR collection, with a first stage's results as the candidates."""

import functools
import logging
from collections.abc import Iterable
from pathlib import Path

from iarnn_keras.config import FIRST_STAGE_DEPTH
from iarnn_keras.data.beir import read_beir, read_run
from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.data.terms import DOCUMENT_PARAMETERS
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, RetrievedExample
from iarnn_keras.sorting import find_top_k

logger = logging.getLogger(__name__)


class FirstStage:
    """A BEIR directory, with the top `depth` documents of a TREC run, or else of BM25."""

    def __init__(
        self, directory: Path, run_file: Path | None = None, depth: int = FIRST_STAGE_DEPTH
    ) -> None:
        if depth < 1:
            raise InputError(f"`depth=` must be positive. Received: {depth}")
        self._directory, self._run_file, self._depth = directory, run_file, depth
        self._collection = read_beir(directory)
        self._run = None if run_file is None else read_run(run_file, self._collection)
        self.splits = list(self._collection.qrels)

    def load_examples(self, split: str) -> list[Example]:
        """Returns an example for each judged query. One that the run lacks has no candidates."""
        documents, queries, all_qrels = self._collection
        if split not in all_qrels:
            raise InputError(f"{self._directory}: it has no qrels/{split}.tsv, only {self.splits}")
        qrels, name = all_qrels[split], "bm25" if self._run is None else "first_stage"
        if self._run is not None and (missing := len(qrels.keys() - self._run.keys())):
            if missing == len(qrels):
                raise InputError(f"{self._run_file}: it has no query of the {split} split")
            logger.warning("%s: it lacks %d judged queries, which score 0", self._run_file, missing)
        examples: list[Example] = []
        for (query, grades), ids in zip(qrels.items(), self._retrieve(list(qrels)), strict=True):
            # As in BEIR's own evaluation, a query that is also a document doesn't retrieve itself.
            ids = [i for i in ids if i != query or i in grades][: self._depth]
            texts, labels = [documents[i] for i in ids], [float(grades.get(i, 0)) for i in ids]
            examples.append(
                RetrievedExample(queries[query], texts, labels, None, query, ids, grades, name)
            )
        return examples

    def _retrieve(self, query_ids: list[str]) -> Iterable[list[str]]:
        if self._run is not None:
            return [self._run.get(query, []) for query in query_ids]
        ids = list(self._collection.documents)
        texts = map(self._collection.queries.__getitem__, query_ids)
        return (
            [ids[i] for i in find_top_k(scores, self._depth + 1)]
            for scores in self._index.score_all(list(texts))
        )

    @functools.cached_property
    def _index(self) -> Bm25Index:
        return Bm25Index(list(self._collection.documents.values()), DOCUMENT_PARAMETERS)
