"""Selects the candidates for a teacher to score."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.examples import Example

from .corpus import Passage, Query

_SENTENCE_COUNT, _SOURCE_SENTENCE_COUNT, _PASSAGE_COUNT = 8, 5, 4
_SEARCH_DEPTH = 30


class CandidateSampler:
    """Gives each query sentences of its source passage, and BM25 matches from other passages.

    `passage_fraction` of the queries get whole passages, which cost a teacher more than sentences.
    A query with no source passage takes that of its top match.
    """

    def __init__(self, passages: Sequence[Passage], passage_fraction: float) -> None:
        self._passages, self._passage_fraction = passages, passage_fraction
        self._sentences = [sentence for passage in passages for sentence in passage.sentences]
        self._passage_ids = np.repeat(
            np.arange(len(passages)), [len(p.sentences) for p in passages]
        )
        # Later sentences seldom name their subject, so the title is indexed with each.
        self._index = Bm25Index([f"{p.title} {text}" for p in passages for text in p.sentences])

    def build_examples(self, queries: Sequence[Query], seed: int = 0) -> Iterator[Example]:
        """Yields an unlabelled example for each query."""
        rng = np.random.default_rng(seed)
        rankings = self._index.search([query.text for query in queries], _SEARCH_DEPTH)
        for query, ranking in zip(queries, rankings, strict=True):
            matches = [*ranking, *rng.integers(len(self._sentences), size=_SENTENCE_COUNT)]
            source = self._passages[
                self._passage_ids[matches[0]] if query.passage is None else query.passage
            ]
            if rng.random() < self._passage_fraction:
                others = (self._passages[self._passage_ids[i]].text for i in matches)
                texts = _take_distinct([source.text, *others], _PASSAGE_COUNT)
            else:
                texts = [source.sentences[i] for i in rng.permutation(len(source.sentences))]
                if query.sentence is not None:
                    texts.insert(0, source.sentences[query.sentence])
                if query.passage is None:
                    texts.insert(0, self._sentences[matches[0]])
                texts = _take_distinct(texts, _SOURCE_SENTENCE_COUNT)
                texts = _take_distinct(
                    [*texts, *(self._sentences[i] for i in matches)], _SENTENCE_COUNT
                )
            yield Example(query.text, texts, [0.0] * len(texts))


def _take_distinct(texts: Iterable[str], count: int) -> list[str]:
    return list(dict.fromkeys(texts))[:count]
