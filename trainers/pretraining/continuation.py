"""Builds the lists on which a released model continues to train: labelled ones, and replay.

Replay has the starting model's own scores as targets. Without it, the labelled Wikipedia sentences
make the model forget documentation, code and paraphrases.
"""

import dataclasses
import logging
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np

from iarnn_keras import losses
from iarnn_keras.data.augmentation import augment_examples
from iarnn_keras.data.bm25 import Bm25Index
from iarnn_keras.examples import Example
from iarnn_keras.inference.ranking import score_examples
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training.input_pipeline import to_dataset
from iarnn_keras.training.optimizers import build_optimizer

from .corpus import PretrainingCorpus
from .paraphrases import sample_similar_questions
from .robustness import add_robustness
from .stop_word_queries import build_stop_word_examples

_PASSAGE_LOGITS = 4.0  # `label_logits` for whole passages
_REPLAY_DEPTH = 5
_OPENING_WORDS, _STOP_WORD_FRACTION = 7, 0.02
_FORUM_SOURCES = "se_", "stackexchange", "mqr", "medquad", "dolly"

logger = logging.getLogger(__name__)


class ListCounts(NamedTuple):
    """How many lists of each kind to train on, at most."""

    labelled_sentences: int
    labelled_passages: int
    teacher_scored: int
    passage_replay: int
    paraphrase_replay: int


def build_continuation_examples(
    corpus: PretrainingCorpus,
    labelled: Sequence[Example],
    scorer: Scorer,
    counts: ListCounts,
    label_logits: float,
    seed: int,
) -> list[Example]:
    """Returns the labelled lists, teacher-scored ones and replay, perturbed."""
    rng = np.random.default_rng(seed)
    logger.info("Scoring the labelled lists and the replay with the starting model")
    passages = _build_labelled_passages(labelled, counts.labelled_passages, rng)
    replay = _build_passage_replay(corpus, counts.passage_replay, rng)
    replay += _build_paraphrase_replay(corpus, scorer, counts.paraphrase_replay, rng)
    if counts.labelled_sentences < len(labelled):
        labelled = _sample(labelled, counts.labelled_sentences, rng)
    examples = [
        *(_add_label_bonus(e, label_logits) for e in _add_scores(labelled, scorer)),
        *(_add_label_bonus(e, _PASSAGE_LOGITS) for e in _add_scores(passages, scorer)),
        *_sample(corpus.scored_examples, counts.teacher_scored, rng),
        *_add_scores(replay, scorer),
    ]
    examples = add_robustness(examples, rng)
    return examples + build_stop_word_examples(examples, _STOP_WORD_FRACTION, seed)


def fit_one_epoch(model: Ranker, examples: Sequence[Example], verbose: int = 0) -> None:
    """Trains on batches of questions of similar length, as a batch is padded to its longest."""
    config, rng = model.config, np.random.default_rng(model.config.seed)
    examples = augment_examples(_sample(examples, len(examples), rng), config, config.seed)
    lengths = model.scorer.tokenizer.encode([example.question for example in examples]).lengths
    order = np.argsort(lengths, kind="stable")[: len(lengths) - len(lengths) % config.batch_size]
    batches = rng.permutation(order.reshape(-1, config.batch_size))
    dataset = to_dataset([examples[i] for i in batches.flat], config.batch_size, negatives=False)
    model.compile(build_optimizer(config, len(batches)), losses.Softmax())
    keras.Model.fit(model, dataset, shuffle=False, verbose=verbose)


def _add_scores(examples: Sequence[Example], scorer: Scorer) -> list[Example]:
    scores = score_examples(scorer, examples)
    return list(map(Example.with_teacher_scores, examples, scores, strict=True))


def _add_label_bonus(example: Example, logits: float) -> Example:
    """Adds `logits` times the centred labels to the scores, which keeps their scale."""
    bonus = logits * (np.array(example.labels) - np.mean(example.labels))
    unlabelled = dataclasses.replace(example, labels=[0.0] * len(bonus))
    return unlabelled.with_teacher_scores(bonus + example.teacher_scores)


def _build_labelled_passages(
    labelled: Sequence[Example], count: int, rng: np.random.Generator
) -> list[Example]:
    """Ranks a question's whole passage against its BM25 matches among the other questions'."""
    texts = list(dict.fromkeys(" ".join(example.candidates) for example in labelled))
    sample = _sample(labelled, count, rng)
    rankings = Bm25Index(texts).search([example.question for example in sample], _REPLAY_DEPTH)
    examples = []
    for example, ranking in zip(sample, rankings, strict=True):
        others = [texts[i] for i in ranking if not any(t in texts[i] for t in example.right)]
        others = others[: _REPLAY_DEPTH - 2]
        candidates = [" ".join(example.candidates), *others]
        examples.append(Example(example.question, candidates, [1, *[0] * len(others)]))
    return examples


def _build_passage_replay(
    corpus: PretrainingCorpus, count: int, rng: np.random.Generator
) -> list[Example]:
    """Gives forum questions, titles and sentence openings their BM25 matches outside Wikipedia."""
    passages = [
        passage
        for collection in corpus.other_collections or [corpus.passages]
        for passage in collection
        if passage.source != "wikipedia"
    ]
    count //= 3
    questions = [query.text for query in corpus.queries if query.source.startswith(_FORUM_SOURCES)]
    queries = [
        *_sample(questions, count, rng),
        *(passage.title for passage in _sample(passages, count, rng)),
        *(" ".join(p.text.split()[:_OPENING_WORDS]) for p in _sample(passages, count, rng)),
    ]
    texts = [passage.text for passage in passages]
    rankings = Bm25Index(texts).search(queries, _REPLAY_DEPTH)
    return [
        Example(query, [texts[i] for i in ranking], [0.0] * len(ranking))
        for query, ranking in zip(queries, rankings, strict=True)
        if len(ranking) > 1
    ]


def _build_paraphrase_replay(
    corpus: PretrainingCorpus, scorer: Scorer, count: int, rng: np.random.Generator
) -> list[Example]:
    texts = list(dict.fromkeys(query.text for query in corpus.queries))
    texts = _sample(texts, 8 * count, rng)
    lists = sample_similar_questions(texts, scorer.embed_texts(texts), count)
    return [example for example, _ in lists]


def _sample[Item](items: Sequence[Item], count: int, rng: np.random.Generator) -> list[Item]:
    return [items[i] for i in rng.permutation(len(items))[:count]]
