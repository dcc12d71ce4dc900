"""BM25, as the baseline, the default first stage and the source of hard negatives."""

import itertools
from collections.abc import Iterator, Sequence

import bm25s
import numpy as np
import scipy.sparse

from iarnn_keras.data.terms import SENTENCE_PARAMETERS, extract_terms
from iarnn_keras.examples import Example, collect_candidates
from iarnn_keras.sorting import find_top_k

# `search` skips terms with a higher document frequency, which bounds its time.
_MAX_DOCUMENT_FREQUENCY = 10_000
_QUERIES_PER_BATCH, _SCORES_PER_BATCH = 256, 2**22


class Bm25Index:
    """A BM25 index, with English stems and stop words."""

    def __init__(
        self, documents: Sequence[str], parameters: tuple[float, float] = SENTENCE_PARAMETERS
    ) -> None:
        self._index = bm25s.BM25(*parameters)
        terms = extract_terms(documents)
        # bm25s can't index a corpus with no terms.
        self._index.index(terms if any(terms) else [[" "]] * len(documents), show_progress=False)
        matrix = self._index.scores
        self._weights = scipy.sparse.csr_array(  # [terms, documents]
            (matrix["data"], matrix["indices"], matrix["indptr"]),
            (len(matrix["indptr"]) - 1, matrix["num_docs"]),
        )

    def search(self, queries: Sequence[str], top_k: int) -> Iterator[np.ndarray]:
        """Yields the indices of up to `top_k` matching documents for each query, best first."""
        is_rare = np.diff(self._weights.indptr) <= _MAX_DOCUMENT_FREQUENCY
        counts = self._count_terms(queries).multiply(is_rare).tocsr()
        counts.eliminate_zeros()
        for start in range(0, len(queries), _QUERIES_PER_BATCH):
            matches = counts[start : start + _QUERIES_PER_BATCH] @ self._weights
            matches.sort_indices()
            for first, end in itertools.pairwise(matches.indptr):
                yield matches.indices[first:end][find_top_k(matches.data[first:end], top_k)]

    def score_all(self, queries: Sequence[str]) -> Iterator[np.ndarray]:
        """Yields each query's score for every document."""
        counts, step = self._count_terms(queries), _SCORES_PER_BATCH // self._weights.shape[1] + 1
        for start in range(0, len(queries), step):
            yield from (counts[start : start + step] @ self._weights).toarray()

    def score_pairs(
        self, queries: Sequence[str], query_indices: np.ndarray, document_indices: np.ndarray
    ) -> np.ndarray:
        """Scores only the pairs at these indices, in linear time."""
        weights = self._weights.T.tocsr()[document_indices]
        counts = self._count_terms(queries)[query_indices]
        return weights.multiply(counts).sum(axis=1).astype(np.float32)

    def _count_terms(self, queries: Sequence[str]) -> scipy.sparse.csr_array:
        id_lists = [self._index.get_tokens_ids(terms) for terms in extract_terms(queries)]
        ids = np.fromiter(itertools.chain.from_iterable(id_lists), int)
        content = np.ones(len(ids), np.float32), ids, np.cumsum([0, *map(len, id_lists)])
        counts = scipy.sparse.csr_array(content, (len(id_lists), self._weights.shape[0]))
        counts.sum_duplicates()
        return counts


def compute_bm25_scores(
    examples: Sequence[Example], parameters: tuple[float, float] = SENTENCE_PARAMETERS
) -> list[np.ndarray]:
    """Scores each example's candidates, with statistics from all the examples' candidates."""
    documents = collect_candidates(examples)
    index_by_text = {text: i for i, text in enumerate(documents)}
    lengths = [len(example.candidates) for example in examples]
    scores = Bm25Index(documents, parameters).score_pairs(
        [example.question for example in examples],
        np.repeat(np.arange(len(examples)), lengths),
        np.array([index_by_text[text] for example in examples for text in example.candidates]),
    )
    return np.split(scores, np.cumsum(lengths)[:-1])
