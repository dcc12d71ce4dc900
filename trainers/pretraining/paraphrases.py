"""Builds examples whose candidates are similar questions, for matching an FAQ's paraphrases."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.distillation.teachers import SentenceEncoderTeacher
from iarnn_keras.examples import Example
from iarnn_keras.text.normalization import format_as_question

_NEAREST_COUNT, _SAMPLED_COUNT, _SEARCH_DEPTH, _BM25_COUNT, _RANDOM_COUNT = 4, 3, 40, 3, 2
_SELF_MATCH_FRACTION = 0.15
_QUESTIONS_PER_CLUSTER, _PROBED_CLUSTERS = 400, 8


def build_question_similarity_examples(
    texts: Sequence[str], teacher: SentenceEncoderTeacher
) -> Iterator[Example]:
    """Yields a scored example for each text, with its nearest neighbours and its BM25 matches."""
    vectors = teacher.embed_texts(texts)
    for i, (example, indices) in enumerate(sample_similar_questions(texts, vectors, len(texts))):
        yield example.with_teacher_scores(teacher.scale_cosines(vectors[indices] @ vectors[i]))


def sample_similar_questions(
    texts: Sequence[str], vectors: np.ndarray, count: int
) -> Iterator[tuple[Example, list[int]]]:
    """Yields an unscored example for each of the first `count` texts, and its texts' indices."""
    rng = np.random.default_rng(0)
    rankings = Bm25Index(texts).search(texts[:count], _BM25_COUNT + 1)
    for i, (neighbours, ranking) in enumerate(
        zip(_find_neighbours(vectors, count), rankings, strict=True)
    ):
        neighbours = neighbours[(neighbours != i) & (neighbours >= 0)]
        matches = {
            *neighbours[:_NEAREST_COUNT],
            *rng.permutation(neighbours[_NEAREST_COUNT:])[:_SAMPLED_COUNT],
            *ranking,
            *rng.integers(len(texts), size=_RANDOM_COUNT),
        }
        indices = sorted(matches | {i} if rng.random() < _SELF_MATCH_FRACTION else matches - {i})
        candidates = [format_as_question(texts[j]) for j in indices]
        yield Example(texts[i], candidates, [0.0] * len(indices), is_paraphrase=True), indices


def _find_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    import faiss

    description = f"IVF{max(1, len(vectors) // _QUESTIONS_PER_CLUSTER)},SQ8"
    index: Any = faiss.index_factory(vectors.shape[1], description, faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 64
    index.train(vectors)
    index.add(vectors)
    index.nprobe = _PROBED_CLUSTERS
    return index.search(vectors[:count], _SEARCH_DEPTH + 1)[1]
