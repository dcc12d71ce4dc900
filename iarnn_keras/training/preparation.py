"""Turns data and settings into the config, splits and model that training starts with."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from iarnn_keras.config import AUTO, FAQ, FROM_SCRATCH, RERANK, Config
from iarnn_keras.data.readers.examples import read_examples
from iarnn_keras.data.readers.faq_rows import read_faq_rows
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.shards import Shards, is_pattern
from iarnn_keras.data.splits import Splits, TrainingData, build_splits
from iarnn_keras.data.task import resolve_task
from iarnn_keras.distillation.teacher_scoring import teach
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, collect_candidates, list_example_texts, list_faq_texts
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.ranking import build_ranking, score_examples, score_lists
from iarnn_keras.io.files import PathLike
from iarnn_keras.models.building import build_from_config, resolve_config
from iarnn_keras.models.loading import read_saved_config
from iarnn_keras.models.ranker import Ranker

_MAX_TRAINING_SEGMENTS = 4

logger = logging.getLogger(__name__)


def collect_data(
    examples: Sequence[Example] | PathLike,
    dev: Sequence[Example] | None = None,
    test: Sequence[Example] | None = None,
    faq: PathLike | None = None,
) -> TrainingData:
    """Returns the data that the arguments of `train` name."""
    train: Any = examples
    if isinstance(examples, str | os.PathLike):
        path = os.fspath(examples)
        train = Shards.from_pattern(path) if is_pattern(path) else read_examples(path)
    rows = () if faq is None else read_faq_rows(Path(faq), ReadOptions())
    return TrainingData(train, dev, {} if test is None else {"test": test}, rows)


def prepare_training(data: TrainingData, settings: dict[str, Any]) -> tuple[Config, Splits]:
    """Resolves the task, then the config, then the splits."""
    name = Config(task=settings.get("task", AUTO)).task
    if isinstance(data.train, Shards):
        if name == FAQ:
            raise InputError("`task='faq'` needs an FAQ file, not a pattern of shards")
        task = resolve_task(RERANK, ())
    else:
        task = resolve_task(
            RERANK if data.corpus and name == AUTO else name, data.train, data.faq, data.dev
        )
    examples = data.train.sample if isinstance(data.train, Shards) else data.train
    corpora = [*list_faq_texts(data.faq), *list_example_texts(examples)]
    settings = settings | {"task": task.name}
    config = resolve_config(settings, data.corpus, task.has_paraphrases, corpora)
    return config, build_splits(data, config, task)


def build_seeded_ranker(config: Config, examples: Sequence[Example]) -> Ranker:
    """Seeds Python, NumPy and TensorFlow with the config's seed, and builds the model."""
    keras.utils.set_random_seed(config.seed)
    return build_from_config(config, examples)


def add_training_targets(splits: Splits, config: Config, verbose: bool) -> Splits:
    """Adds teacher scores to the training examples only.

    With no other teacher, the starting model is one, which limits forgetting.
    """
    if splits.shards and config.teacher:
        raise InputError("Shards come with their teacher scores, so leave `teacher=` out")
    if config.train_topics:
        return splits
    scored, unscored = splits.train, list(splits.paraphrases)
    if config.teacher:
        scored = teach(scored, config.teacher, mine=config.teacher_candidates, verbose=verbose)
    if not splits.shards and not any(example.teacher_scores for example in scored):
        scored, unscored = [], scored + unscored
    can_self_distill = unscored and config.init_from != FROM_SCRATCH and config.teacher_weight
    if can_self_distill and read_saved_config(config.init_from)[0].similarity == "match":
        scores = score_examples(load_scorer(config.init_from), unscored)
        unscored = [e.with_teacher_scores(row) for e, row in zip(unscored, scores, strict=True)]
    return splits._replace(train=scored + unscored, paraphrases=())


def crop_long_candidates(model: Ranker, examples: Sequence[Example]) -> list[Example]:
    """Replaces each long candidate by its best segment, which bounds a training step's memory."""
    limit = _MAX_TRAINING_SEGMENTS * model.config.segment_size
    texts = [text for text in collect_candidates(examples) if len(text) > limit]
    lengths = model.scorer.tokenizer.encode(texts, limit + 1).lengths
    long_texts = {text for text, length in zip(texts, lengths, strict=True) if length > limit}

    def crop(example: Example) -> Example:
        if not (texts := [text for text in example.candidates if text in long_texts]):
            return example
        (scores,) = score_lists(model.scorer, [example.question], [texts])
        segments = {
            r["text"]: r["text"][r["span_start"] : r["span_end"]]
            for r in build_ranking(model.scorer, scores, texts)
        }
        return dataclasses.replace(
            example, candidates=[segments.get(t, t) for t in example.candidates]
        )

    return list(map(crop, examples))


def log_truncation(model: Ranker, examples: Sequence[Example]) -> None:
    """Warns of training texts that exceed the model's token limits."""
    sides = {"question": [e.question for e in examples], "answer": collect_candidates(examples)}
    for side, texts in sides.items():
        limit = getattr(model.config, f"max_{side}_tokens")
        if count := model.scorer.tokenizer.encode(texts, limit).truncated.sum():
            logger.warning(
                "Truncated %d training %ss: `max_%s_tokens=%d`", count, side, side, limit
            )
