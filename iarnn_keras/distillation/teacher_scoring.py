"""Adds teacher scores to examples."""

import itertools
import logging
from collections.abc import Sequence

import numpy as np

from iarnn_keras.config import CROSS_ENCODER, TEACH_CANDIDATES
from iarnn_keras.data.negatives import HARD_NEGATIVES, add_negatives, lacks_negatives
from iarnn_keras.distillation.teachers import Teacher, load_teacher
from iarnn_keras.examples import Example, count_pairs

logger = logging.getLogger(__name__)


def teach(
    examples: Sequence[Example],
    teacher: str = CROSS_ENCODER,
    *,
    pool: Sequence[str] | None = None,
    mine: int = TEACH_CANDIDATES,
    verbose: bool = False,
) -> list[Example]:
    """Mines more candidates, and scores all of them with a teacher. A second call resumes.

    Args:
        examples: Questions with any candidates, or with none if there is a `pool`.
        teacher: The Hugging Face name or the directory of a cross-encoder or a sentence encoder.
        pool: The answers to mine candidates from. Defaults to the examples' own.
        mine: How many of BM25's top matches to add to each question.
        verbose: Whether to show a progress bar.

    Returns:
        The examples, with their `teacher_scores`.

    Raises:
        InputError: If the teacher can't be loaded, or the `teacher` extra isn't installed.
    """
    model = load_teacher(teacher, verbose)
    examples = [example.with_teacher_scores(None) for example in examples]
    if lacks_negatives(examples):
        examples = add_negatives(examples, pool, hard=HARD_NEGATIVES + mine)
    elif mine:
        examples = add_negatives(examples, pool, hard=mine, random=0)
    logger.info("Scoring %s pairs with %s", f"{count_pairs(examples):,}", teacher)
    examples = add_teacher_scores(examples, model)
    _log_agreement(examples)
    return examples


def add_teacher_scores(examples: Sequence[Example], teacher: Teacher) -> list[Example]:
    """Returns the examples with the teacher's scores for their candidates."""
    pairs = [(example.question, text) for example in examples for text in example.candidates]
    scores = iter(teacher.score_pairs(pairs) if pairs else ())
    return [e.with_teacher_scores(itertools.islice(scores, len(e.candidates))) for e in examples]


def _log_agreement(examples: Sequence[Example]) -> None:
    agrees = [e.labels[int(np.argmax(e.teacher_scores or []))] > 0 for e in examples if e.right]
    message = f"The teacher ranks a positive first for {sum(agrees)} of {len(agrees)} questions"
    if 2 * sum(agrees) < len(agrees):
        logger.warning("%s. It may lower accuracy: check that it supports your language", message)
    elif agrees:
        logger.info(message)
