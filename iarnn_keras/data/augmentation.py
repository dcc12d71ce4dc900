"""Per-epoch sampling and augmentation of training examples."""

import dataclasses
import re
import string
from collections.abc import Sequence

import numpy as np

from iarnn_keras.config import Config
from iarnn_keras.data.negatives import add_negatives
from iarnn_keras.examples import Example

_LONG_WORD = re.compile(r"[^\W\d_]{4,}")


def filter_trainable(examples: Sequence[Example], config: Config) -> list[Example]:
    """Keeps the examples that have teacher scores, or a positive and a source of negatives."""
    return [
        example
        for example in examples
        if example.teacher_scores
        or (example.right and (config.random_negatives or example.has_negative))
    ]


def augment_examples(examples: Sequence[Example], config: Config, seed: int) -> list[Example]:
    """Samples long lists, and adds the config's random negatives and typos."""
    examples = sample_candidates(examples, config.list_size, seed)
    if config.random_negatives:
        examples = add_negatives(examples, hard=0, random=config.random_negatives, seed=seed)
    rng = np.random.default_rng(seed)
    return [
        dataclasses.replace(e, question=add_typo(e.question, rng))
        if rng.random() < config.typos
        else e
        for e in examples
    ]


def sample_candidates(examples: Sequence[Example], size: int, seed: int) -> list[Example]:
    """Samples `size` candidates from each longer list, keeping positives and negatives."""
    rng = np.random.default_rng(seed)

    def sample(example: Example) -> Example:
        labels = np.asarray(example.labels)
        positives = rng.permutation(np.flatnonzero(labels))
        negatives = rng.permutation(np.flatnonzero(labels == 0))
        positives = positives[: max(size // 2, size - len(negatives))]
        return example.select([*positives, *negatives[: size - len(positives)]])

    return [example if len(example.candidates) <= size else sample(example) for example in examples]


def add_typo(text: str, rng: np.random.Generator) -> str:
    """Deletes, doubles, swaps or replaces one letter of one word, but never its first."""
    words = list(_LONG_WORD.finditer(text))
    if not words:
        return text
    word = words[rng.integers(len(words))]
    index = rng.integers(word.start() + 1, word.end() - 1)
    first, second = text[index], text[index + 1]
    letter = string.ascii_lowercase[rng.integers(26)]
    edits = (second, first, first + first + second, second + first, letter + second)
    return text[:index] + edits[rng.integers(len(edits))] + text[index + 2 :]
