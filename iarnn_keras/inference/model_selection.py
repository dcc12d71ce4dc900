"""Chooses between the two bundled models by the language of the text, when none is named."""

import functools
import logging
import threading
from collections.abc import Sequence

from iarnn_keras.config import GENERAL, MULTILINGUAL
from iarnn_keras.inference.language import flag_non_english, is_non_english_corpus, sample_prefixes
from iarnn_keras.inference.litert import LiteRTScorer
from iarnn_keras.inference.model_files import BUNDLED_FILES
from iarnn_keras.inference.scorer import Scorer

_CANDIDATE_SAMPLE_SIZE = 6

_lock = threading.Lock()
logger = logging.getLogger(__name__)


def choose_model(*corpora: Sequence[str]) -> str:
    """Returns the name of the bundled model for stored or training texts, and logs a change."""
    if not any(map(is_non_english_corpus, corpora)):
        return GENERAL
    logger.info("Using the `%s` model, as the text isn't English", MULTILINGUAL)
    return MULTILINGUAL


def select_scorer(scorer: Scorer, question: str, candidates: Sequence[str]) -> Scorer:
    """Returns the multilingual scorer if `needs_multilingual`, and otherwise `scorer`."""
    is_replaced = needs_multilingual(scorer, question, candidates)
    return load_multilingual(scorer.thread_count) if is_replaced else scorer


def needs_multilingual(scorer: Scorer, question: str, candidates: Sequence[str]) -> bool:
    """Whether `scorer` is the default, and the question or a quarter of a sample isn't English."""
    if not scorer.is_default:
        return False
    sample = sample_prefixes(candidates, _CANDIDATE_SAMPLE_SIZE)
    question_flag, *flags = flag_non_english([question, *sample]).tolist()
    return question_flag or 4 * sum(flags) >= max(len(flags), 1)


def load_multilingual(thread_count: int) -> Scorer:
    """Returns the multilingual model, which a process loads once."""
    with _lock:
        return _load_multilingual(thread_count)


@functools.cache
def _load_multilingual(thread_count: int) -> Scorer:
    logger.info("Using the `%s` model for text that isn't English", MULTILINGUAL)
    litert_file = BUNDLED_FILES[MULTILINGUAL][1]
    return LiteRTScorer(litert_file.read_bytes(), litert_file, thread_count)
