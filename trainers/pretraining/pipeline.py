"""Builds teacher-scored examples from unlabelled passages and queries."""

import itertools
import logging
from collections.abc import Collection, Iterator

import numpy as np

from iarnn_keras.distillation.teacher_scoring import add_teacher_scores
from iarnn_keras.distillation.teachers import SentenceEncoderTeacher, load_teacher
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.text.normalization import normalize_key

from .config import DistillationConfig
from .corpus import PretrainingCorpus, Query
from .paraphrases import build_question_similarity_examples
from .passages import CandidateSampler
from .query_generator import QueryGenerator
from .stop_word_queries import build_stop_word_examples
from .synthetic_queries import (
    KEYWORDS,
    QUERIES_PER_BLOCK,
    generate_query_blocks,
)

_STOP_WORD_FRACTION = 0.02

logger = logging.getLogger(__name__)


def build_scored_examples(
    corpus: PretrainingCorpus,
    config: DistillationConfig,
    held_out_keys: Collection[str] = (),
    verbose: bool = False,
) -> list[Example]:
    """Returns sentence, passage, paraphrase and stop-word examples. A second call resumes.

    Args:
        corpus: The text. A query with a scored example gets no other sentence example.
        config: The models, and the numbers of queries.
        held_out_keys: The `normalize_key` of each question that must be in no example.
        verbose: Whether to show progress bars in a terminal.
    """
    teacher = load_teacher(config.teacher, verbose)
    encoder = load_paraphrase_teacher(config, verbose)
    examples = list(corpus.scored_examples)
    texts = [query.text for query in corpus.queries]
    for sampler, seed, queries in _iterate_query_blocks(corpus, config, verbose):
        examples += add_teacher_scores(list(sampler.build_examples(queries, seed)), teacher)
        texts += [query.text for query in queries if query.source != KEYWORDS]
        logger.info("Scored the candidates of %s queries", f"{len(examples):,}")
    examples = [e for e in examples if normalize_key(e.question) not in held_out_keys]
    texts = [text for text in texts if normalize_key(text) not in held_out_keys]
    if encoder and len(texts := list(dict.fromkeys(texts))) > 1:
        logger.info("Comparing %s questions with each other", f"{len(texts):,}")
        examples += build_question_similarity_examples(texts, encoder)
    return examples + build_stop_word_examples(examples, _STOP_WORD_FRACTION, seed=0)


def load_paraphrase_teacher(
    config: DistillationConfig, verbose: bool
) -> SentenceEncoderTeacher | None:
    """Returns the config's sentence encoder, unless it is "none"."""
    if (name := config.paraphrase_teacher).lower() == "none":
        return None
    if not isinstance(encoder := load_teacher(name, verbose), SentenceEncoderTeacher):
        raise InputError(f"`paraphrase_teacher=` takes a sentence encoder. Received: {name}")
    return encoder


def _iterate_query_blocks(
    corpus: PretrainingCorpus, config: DistillationConfig, verbose: bool
) -> Iterator[tuple[CandidateSampler, int, list[Query]]]:
    """Yields blocks of real and synthetic queries, each with its collection's sampler and a seed.

    Collections get synthetic queries in proportion to their size. Passages with a real query get
    none, unless all have one.
    """
    collections = [*corpus.other_collections, corpus.passages]
    for passages in collections:
        sampler = CandidateSampler(passages, config.passage_fraction)
        indices = list(range(len(passages)))
        if passages is corpus.passages:
            real = _select_real_queries(corpus)[: config.real_query_count]
            for seed, batch in enumerate(itertools.batched(real, QUERIES_PER_BLOCK, strict=False)):
                yield sampler, seed, list(batch)
            indices = sorted({*indices} - {query.passage for query in corpus.queries}) or indices
        if count := config.synthetic_query_count * len(passages) // sum(map(len, collections)):
            logger.info("Generating up to %s queries with %s", f"{count:,}", config.query_generator)
            generator = QueryGenerator(config.query_generator, verbose)
            blocks = generate_query_blocks(passages, indices, count, generator)
            yield from ((sampler, seed, block) for seed, block in enumerate(blocks))


def _select_real_queries(corpus: PretrainingCorpus) -> list[Query]:
    """Returns the queries that have no scored example, shuffled, those with a passage first."""
    scored_keys = {normalize_key(example.question) for example in corpus.scored_examples}
    queries = [query for query in corpus.queries if normalize_key(query.text) not in scored_keys]
    order = np.random.default_rng(0).permutation(len(queries))
    return sorted((queries[i] for i in order), key=lambda query: query.passage is None)
