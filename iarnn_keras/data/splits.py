"""Builds train, dev and test splits that share no question."""

import dataclasses
import logging
import types
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from iarnn_keras.config import Config
from iarnn_keras.data import negatives
from iarnn_keras.data.augmentation import filter_trainable
from iarnn_keras.data.entry_names import resolve_entry_names
from iarnn_keras.data.paraphrases import build_paraphrase_examples
from iarnn_keras.data.shards import Shards
from iarnn_keras.data.task import Task
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, FaqRow, RetrievedExample, collect_candidates
from iarnn_keras.text.normalization import normalize_key

DEV_FRACTION, MAX_DEV_QUESTIONS = 0.2, 1000
# A question with no negative is ranked against all the answers, or against this many random ones.
# An FAQ's bot is evaluated against all its entries, so its answers' text needs only a few.
MAX_EVALUATION_NEGATIVES, _FAQ_EVALUATION_NEGATIVES = 300, 9

logger = logging.getLogger(__name__)


class TrainingData(NamedTuple):
    """The user's data, before splitting.

    Attributes:
        faq: The FAQ, if the examples are a log of queries to it.
        corpus: The name of the public corpus that the examples come from.
    """

    train: Sequence[Example] | Shards
    dev: Sequence[Example] | None = None
    tests: Mapping[str, Sequence[Example]] = types.MappingProxyType({})
    faq: Sequence[FaqRow] = ()
    corpus: str | None = None


class Splits(NamedTuple):
    """The data of one run.

    Attributes:
        shards: What training streams, if anything. `train` is then their sample.
        faq: For the `faq` task, the rows that the bot stores, held-out questions included.
        paraphrases: The training questions, each against that FAQ's questions.
    """

    train: list[Example]
    dev: list[Example]
    tests: dict[str, list[Example]]
    shards: Shards | None = None
    faq: Sequence[FaqRow] = ()
    paraphrases: Sequence[Example] = ()

    @property
    def dev_metric(self) -> str:
        """The name of the metric that selects the epoch."""
        return "MRR" if self.faq else "MAP"


def build_splits(data: TrainingData, config: Config, task: Task) -> Splits:
    """Removes leakage, holds out dev questions if there are none, and mines negatives.

    The result doesn't depend on the run's seed, so runs on the same data are comparable.
    """
    shards = data.train if isinstance(data.train, Shards) else None
    examples = data.train.sample if isinstance(data.train, Shards) else data.train
    examples = resolve_entry_names(examples, data.faq)
    pool = [row.answer for row in task.faq or data.faq]
    if not pool and negatives.lacks_negatives(examples):
        pool = collect_candidates(examples)
    train, held_out = _separate_held_out(examples, data)
    held_out_keys = frozenset(
        normalize_key(e.question) for split in held_out.values() for e in split
    )
    rows = [row for row in task.faq or data.faq if normalize_key(row.question) not in held_out_keys]
    if any(row.question for row in data.faq):
        train += [Example(row.question, [row.answer], [1.0]) for row in rows if row.question]
    trains_network = not config.train_topics  # Static embeddings learn from positives alone.
    matches_paraphrases = task.faq and trains_network and config.similarity == "match"
    paraphrases = list(build_paraphrase_examples(train, rows)) if matches_paraphrases else []

    if shards:
        shards = dataclasses.replace(shards, held_out_keys=held_out_keys)
    elif trains_network and config.mine_negatives:
        if negatives.lacks_negatives(train, negatives.MINING_FRACTION):
            logger.info("Mining hard and random negatives for training")
        train = negatives.mine_missing_negatives(train)
    if trains_network and not filter_trainable(train, config):
        raise InputError("No training question has both a positive and a negative")
    dev = held_out["dev"]
    some_lack_negatives = negatives.lacks_negatives(dev, negatives.MINING_FRACTION)
    if some_lack_negatives and not negatives.lacks_negatives(dev):
        trivial_count = sum(not example.has_negative for example in dev)
        message = "%d dev questions have no negative, so any ranking is perfect"
        logger.warning(message, trivial_count)
    tests = {
        name: prepare_for_evaluation(split, pool, name, bool(task.faq))
        for name, split in held_out.items()
    }
    return Splits(train, tests.pop("dev"), tests, shards, task.faq, paraphrases)


def prepare_for_evaluation(
    examples: Sequence[Example],
    pool: Sequence[str] = (),
    name: str = "evaluation",
    is_faq: bool = False,
) -> list[Example]:
    """Adds random negatives from `pool` if most examples have none. Raises without a positive."""
    if not any(example.right for example in examples):
        if not all(example.teacher_scores for example in examples) or not examples:
            raise InputError(f"No {name} question has a positive")
        logger.warning(
            "The %s data has no labels, so the teacher's top answer is the positive", name
        )
        examples = [_label_by_teacher(example) for example in examples]
    examples = [example.with_teacher_scores(None) for example in examples]
    if not negatives.lacks_negatives(examples) or isinstance(examples[0], RetrievedExample):
        return examples
    # Random ones only: negatives mined with BM25 would be biased against the BM25 baseline.
    pool = list(dict.fromkeys([*pool, *collect_candidates(examples)]))
    count = _FAQ_EVALUATION_NEGATIVES if is_faq else MAX_EVALUATION_NEGATIVES
    logger.info("Ranking each %s question against %d answers", name, min(len(pool), count + 1))
    return negatives.add_negatives(examples, pool, hard=0, random=count)


def _separate_held_out(
    examples: Sequence[Example], data: TrainingData
) -> tuple[list[Example], dict[str, Sequence[Example]]]:
    """Returns the training examples, and dev and test splits that have none of their questions."""
    held_out = {"dev": data.dev or [], **data.tests}
    held_out = {name: resolve_entry_names(split, data.faq) for name, split in held_out.items()}
    keys = {normalize_key(example.question) for split in held_out.values() for example in split}
    train = [example for example in examples if normalize_key(example.question) not in keys]
    if dropped_count := len(examples) - len(train):
        logger.info("Dropped %d training questions that are also in dev or test", dropped_count)
    if data.dev is None:
        train, held_out["dev"] = _hold_out_dev(train)
        logger.info("Held out %d dev questions, which leaves %d", len(held_out["dev"]), len(train))
    return train, held_out


def _label_by_teacher(example: Example) -> Example:
    scores = example.teacher_scores or []
    return dataclasses.replace(example, labels=[float(score == max(scores)) for score in scores])


def _hold_out_dev(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    keys = [normalize_key(example.question) for example in examples]
    answerable = {key for key, example in zip(keys, examples, strict=True) if example.right}
    fraction = min(DEV_FRACTION, MAX_DEV_QUESTIONS / max(len(keys), 1))
    rng = np.random.default_rng(0)
    dev_keys: set[str] = set()
    # Stratified by answerability, and sorted so that the order of the rows doesn't matter.
    for group in (sorted(answerable), sorted(set(keys) - answerable)):
        dev_keys.update(
            group[i] for i in rng.permutation(len(group))[: round(len(group) * fraction)]
        )
    if not dev_keys or (answerable and not dev_keys & answerable):
        raise InputError(f"Only {len(answerable or keys)} questions: too few to hold out dev data")
    train = [e for key, e in zip(keys, examples, strict=True) if key not in dev_keys]
    dev = [e for key, e in zip(keys, examples, strict=True) if key in dev_keys]

    # A positive that only dev has must not be learned as a negative.
    dev_only = {text for e in dev for text in e.right} - {text for e in train for text in e.right}
    train = [e.select([i for i, t in enumerate(e.candidates) if t not in dev_only]) for e in train]
    return [example for example in train if example.candidates], dev
