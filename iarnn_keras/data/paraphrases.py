"""Relates questions to an FAQ's entries, and builds examples that match paraphrases."""

import collections
from collections.abc import Iterator, Sequence

import numpy as np

from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.examples import Example, FaqRow
from iarnn_keras.text.normalization import format_as_question, normalize_key

_HARD_NEGATIVES, _RANDOM_NEGATIVES, _SEARCH_DEPTH = 4, 8, 60


def flag_paraphrased(examples: Sequence[Example], rows: Sequence[FaqRow]) -> list[bool]:
    """Returns, for each example, whether `rows` have another question for its entry."""
    keys = collections.defaultdict(set)
    for row in rows:
        keys[row.answer].add(normalize_key(row.question))
    return [
        any(key not in ("", own_key) for answer in example.right[:1] for key in keys[answer])
        for example in examples
        for own_key in [normalize_key(example.question)]
    ]


def build_paraphrase_examples(
    examples: Sequence[Example], rows: Sequence[FaqRow]
) -> Iterator[Example]:
    """Yields each question with a paraphrase as the positive, and other entries' as negatives.

    A question with no paraphrase gets no positive. Its example then only carries teacher scores,
    which keep the model from forgetting how to match paraphrases.
    """
    rows = [row for row in rows if row.question]
    if not rows:
        return
    indices_by_answer, rng = collections.defaultdict(list), np.random.default_rng(0)
    for i, row in enumerate(rows):
        indices_by_answer[row.answer].append(i)
    keys = [normalize_key(row.question) for row in rows]
    texts = [format_as_question(row.question) for row in rows]
    rankings = Bm25Index(texts).search([example.question for example in examples], _SEARCH_DEPTH)
    for example, ranking in zip(examples, rankings, strict=True):
        key, answers = normalize_key(example.question), set(example.right)
        sampled = [
            i for text in example.right for i in rng.permutation(indices_by_answer[text])[:2]
        ]
        # The nearest paraphrase, as at inference. A random one would penalize word overlap.
        positives = [
            i for i in (*ranking, *sampled) if rows[i].answer in answers and keys[i] != key
        ]
        hard, random = (
            [
                i
                for i in indices
                if rows[i].answer not in answers and rows[i].answer not in example.excluded_answers
            ]
            for indices in (ranking, rng.integers(len(rows), size=_RANDOM_NEGATIVES))
        )
        labels: dict[str, float] = {}
        for i in (*positives[:1], *hard[:_HARD_NEGATIVES], *random):
            if keys[i] != key:
                labels.setdefault(texts[i], float(rows[i].answer in answers))
        if labels:
            yield Example(example.question, list(labels), list(labels.values()), is_paraphrase=True)
