"""Resolves the task, `rerank` or `faq`, which selects the recipe and the metric."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from iarnn_keras.config import AUTO, FAQ, RERANK, Config
from iarnn_keras.data.entry_names import resolve_entry_names
from iarnn_keras.data.negatives import lacks_negatives
from iarnn_keras.data.paraphrases import flag_paraphrased
from iarnn_keras.examples import Example, FaqRow, RetrievedExample, to_faq_rows

# More question and answer pairs than this are inferred to be data for a reranker.
MAX_FAQ_QUESTIONS = 50_000

logger = logging.getLogger(__name__)


class Task(NamedTuple):
    """A resolved task.

    Attributes:
        name: "rerank" or "faq".
        faq: For "faq", the rows that the bot stores.
        has_paraphrases: Whether most questions have a paraphrase among those rows.
    """

    name: str = RERANK
    faq: Sequence[FaqRow] = ()
    has_paraphrases: bool = False


def resolve_task(
    name: str,
    examples: Sequence[Example],
    answers: Sequence[FaqRow] = (),
    dev: Sequence[Example] | None = None,
) -> Task:
    """Returns the task `name`, or infers it if `name` is "auto".

    It is "faq" if `answers` is an FAQ, which makes `examples` a query log. It is also "faq" if most
    of `examples`, and of `dev`, have no negative, which makes `examples` the FAQ.
    """
    name, is_query_log = Config(task=name).task, any(row.question for row in answers)
    if name == AUTO:
        is_faq = (
            0 < len(examples) <= MAX_FAQ_QUESTIONS
            and lacks_negatives(examples)
            and (not dev or lacks_negatives(dev))
            and not (examples[0].teacher_scores or isinstance(examples[0], RetrievedExample))
        )
        name = FAQ if is_query_log or is_faq else RERANK
        logger.info("Inferred `task=%r` from the data", name)
    if name == RERANK:
        return Task()
    examples = [example for example in resolve_entry_names(examples, answers) if example.candidates]
    rows = answers if is_query_log else [*answers, *to_faq_rows(examples)]
    flags = flag_paraphrased([example for example in examples if example.right], rows)
    return Task(FAQ, rows, 2 * sum(flags) > len(flags))
