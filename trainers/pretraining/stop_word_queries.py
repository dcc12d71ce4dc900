"""Builds examples whose query has only stop words, which train a model to abstain."""

import collections
import re
from collections.abc import Sequence

import numpy as np

from iarnn_keras.examples import MIN_TEACHER_SCORE, Example

_COMMON_WORDS, _MAX_WORDS = 60, 4
_MARKS = ("", "", "?", "?", ".", "!", "...", "??", ",", "-")


def build_stop_word_examples(
    examples: Sequence[Example], fraction: float, seed: int
) -> list[Example]:
    """Copies some examples, keeping only a few frequent words of the question, or only a mark.

    The candidates share those words, as they would with a user's small talk, and score lowest.
    """
    words = [re.findall(r"\w+", example.question.lower()) for example in examples]
    counts = collections.Counter(word for text in words for word in text)
    # In a small set, the commonest words soon include its subject.
    common = {word for word, _ in counts.most_common(min(_COMMON_WORDS, len(examples) // 50))}
    rng, copies = np.random.default_rng(seed), []
    for i in np.flatnonzero(rng.random(len(examples)) < fraction).tolist():
        stop_words = [word for word in words[i] if word in common and rng.random() < 0.7]
        question = " ".join(stop_words[:_MAX_WORDS]) + rng.choice(_MARKS)
        size = len(examples[i].candidates)
        targets = [0.0] * size, [MIN_TEACHER_SCORE] * size
        is_paraphrase = examples[i].is_paraphrase
        copies.append(
            Example(question, examples[i].candidates, *targets, is_paraphrase=is_paraphrase)
        )
    return copies
