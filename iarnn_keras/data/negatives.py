"""Mines hard and random negatives."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.examples import Example, collect_candidates
from iarnn_keras.text.normalization import normalize_key

HARD_NEGATIVES, RANDOM_NEGATIVES = 5, 10
# Labelled corpora have a few questions with no negative. Above this fraction, negatives are mined.
MINING_FRACTION = 0.1
# Searching block by block keeps the time linear in the number of questions.
_QUESTIONS_PER_BLOCK = 20_000
_EXTRA_DRAWS = 8  # to replace draws that are already in the list


def lacks_negatives(examples: Sequence[Example], fraction: float = 0.5) -> bool:
    """Whether more than `fraction` of the examples have no negative."""
    return sum(not example.has_negative for example in examples) > fraction * len(examples)


def mine_missing_negatives(examples: Sequence[Example]) -> list[Example]:
    """Mines for the examples with no negative, if they are over `MINING_FRACTION` of all."""
    if not lacks_negatives(examples, MINING_FRACTION):
        return list(examples)
    # Only from the examples' own candidates: any other text would be seen only as a negative.
    mined = add_negatives(examples)
    return [old if old.has_negative else new for old, new in zip(examples, mined, strict=True)]


def add_negatives(
    examples: Sequence[Example],
    pool: Sequence[str] | None = None,
    *,
    hard: int = HARD_NEGATIVES,
    random: int = RANDOM_NEGATIVES,
    seed: int = 0,
) -> list[Example]:
    """Adds negatives to each example, never a candidate or a positive of its question.

    Args:
        examples: The questions to mine for.
        pool: The texts to draw from. Defaults to the examples' own candidates.
        hard: How many of BM25's top matches to add.
        random: How many random texts to add.
        seed: Seeds the random ones.
    """
    rng = np.random.default_rng(seed)
    positives: dict[str, set[str]] = {}
    for example in examples:
        keys = map(normalize_key, example.right)
        positives.setdefault(normalize_key(example.question), set()).update(keys)

    mined = []
    for block in _split_blocks(examples):
        texts = collect_candidates(block) if pool is None else pool
        text_keys = [normalize_key(text) for text in texts]
        exclusions = [
            positives[normalize_key(e.question)] | set(map(normalize_key, e.candidates))
            for e in block
        ]
        rankings: Iterable[Iterable[int]] = [()] * len(block)
        if hard:
            depth = hard + max(map(len, exclusions)) + _EXTRA_DRAWS
            rankings = Bm25Index(texts).search([e.question for e in block], depth)
        for example, excluded, ranking in zip(block, exclusions, rankings, strict=True):
            draw_count = random + hard + len(excluded) + len(example.excluded_answers)
            draws = rng.choice(
                len(texts), min(draw_count + _EXTRA_DRAWS, len(texts)), replace=False
            )
            indices: list[int] = []
            for order, count in ((ranking, hard), (draws, random)):
                allowed = [i for i in order if texts[i] not in example.excluded_answers]
                indices += itertools.islice(_skip_excluded(allowed, text_keys, excluded), count)
            mined.append(example.with_negatives([texts[i] for i in indices]))
    return mined


def _split_blocks(examples: Sequence[Example]) -> Iterator[Sequence[Example]]:
    count = -(-len(examples) // _QUESTIONS_PER_BLOCK)
    for block in range(count):
        yield examples[block * len(examples) // count : (block + 1) * len(examples) // count]


def _skip_excluded(
    indices: Iterable[int], keys: Sequence[str], excluded: set[str]
) -> Iterator[int]:
    for index in indices:
        if keys[index] not in excluded:
            excluded.add(keys[index])
            yield index
