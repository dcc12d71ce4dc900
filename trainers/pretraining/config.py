"""The settings of distillation from passages."""

from typing import NamedTuple

from iarnn_keras.config import CROSS_ENCODER, SENTENCE_ENCODER

QUERY_GENERATOR = "google/flan-t5-small"


class DistillationConfig(NamedTuple):
    """How teacher-scored examples are generated from passages.

    Attributes:
        teacher: The model that scores sentences and passages.
        paraphrase_teacher: The sentence encoder that scores pairs of questions, or "none".
        query_generator: The model that generates synthetic queries.
        real_query_count: How many real queries get candidates.
        synthetic_query_count: How many queries to generate.
        passage_fraction: The fraction of queries whose candidates are passages, not sentences.
    """

    teacher: str = CROSS_ENCODER
    paraphrase_teacher: str = SENTENCE_ENCODER
    query_generator: str = QUERY_GENERATOR
    real_query_count: int = 30_000
    synthetic_query_count: int = 226_000
    passage_fraction: float = 0.2
