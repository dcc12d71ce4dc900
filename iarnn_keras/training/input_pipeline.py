"""Converts examples to the batches that `fit`, `evaluate` and `predict` take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from iarnn_keras.data.negatives import mine_missing_negatives
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.ranking_metrics import PADDING_LABEL
from iarnn_keras.examples import Example, collect_candidates


def to_dataset(
    examples: Sequence[Example],
    batch_size: int = 16,
    *,
    shuffle: bool = False,
    seed: int = 0,
    negatives: bool = True,
) -> tf.data.Dataset:
    """Batches examples for Keras.

    Lists are padded to the longest one, with "" and the label −1. If any example has teacher
    scores, the inputs also have `teacher_scores[B, L]`, with NaN where there is none. If any is a
    paraphrase example, the inputs also have `is_paraphrase[B]`.

    Args:
        examples: The questions, each with its candidates.
        batch_size: The number of questions in a batch.
        shuffle: Whether each epoch has a new order. By default the order is kept, so that the
            rows of `predict` line up with the examples.
        seed: Seeds the order.
        negatives: Whether lists with no negative, as in an FAQ, get some from the other lists.
            They follow the list's own candidates.

    Returns:
        Batches of `({"question": [B], "candidates": [B, L]}, labels[B, L])`.

    Raises:
        InputError: If `examples` is empty.
    """
    if not examples:
        raise InputError("`examples` is empty")
    if negatives:
        examples = mine_missing_negatives(examples)
    # Each text is stored once, however many lists it is in. Row 0 is the padding.
    texts = ["", *collect_candidates(examples)]
    index_by_text = {text: i for i, text in enumerate(texts)}
    lengths = [len(example.candidates) for example in examples]
    text_indices = np.fromiter(
        (index_by_text[text] for e in examples for text in e.candidates), np.int32
    )
    candidates = tf.RaggedTensor.from_row_lengths(text_indices, lengths)
    labels = candidates.with_values(np.concatenate([e.labels for e in examples], dtype="float32"))
    scores = None
    if any(example.teacher_scores for example in examples):
        scores = candidates.with_values(
            np.concatenate([*map(_get_teacher_scores, examples)], dtype="float32")
        )
    questions = tf.constant([example.question for example in examples])
    answers, tasks = tf.constant(texts), np.array([e.is_paraphrase for e in examples])

    def gather_batch(indices: tf.Tensor) -> tuple[dict[str, Any], Any]:
        def gather_padded(lists: tf.RaggedTensor, padding: float) -> tf.Tensor:
            return tf.gather(lists, indices).to_tensor(padding, shape=[None, max(lengths)])

        inputs = {
            "question": tf.gather(questions, indices),
            "candidates": tf.gather(answers, gather_padded(candidates, 0)),
        }
        if tasks.any():
            inputs["is_paraphrase"] = tf.gather(tasks, indices)
        if scores is not None:
            inputs["teacher_scores"] = gather_padded(scores, math.nan)
        return inputs, gather_padded(labels, PADDING_LABEL)

    indices = tf.data.Dataset.range(len(examples))
    if shuffle:
        indices = indices.shuffle(len(examples), seed)
    batches = indices.batch(batch_size).map(gather_batch)
    return batches.prefetch(2).with_options(get_dataset_options())


def to_padded_arrays(examples: Sequence[Example]) -> tuple[np.ndarray, ...]:
    """Returns one batch's questions, tasks, candidates, teacher scores and labels."""
    shape = len(examples), max((len(example.candidates) for example in examples), default=1)
    candidates = np.full(shape, "", object)
    scores, labels = (np.full(shape, padding, np.float32) for padding in (math.nan, PADDING_LABEL))
    for i, example in enumerate(examples):
        index = i, slice(len(example.candidates))
        candidates[index], labels[index] = example.candidates, example.labels
        scores[index] = _get_teacher_scores(example)
    questions = np.array([example.question for example in examples], object)
    tasks = np.array([example.is_paraphrase for example in examples], bool)
    return questions, tasks, candidates, scores, labels


def get_dataset_options() -> tf.data.Options:
    """Returns the options of every training pipeline."""
    result = tf.data.Options()
    result.autotune.enabled = False  # It has nothing to tune, and delays each epoch's end.
    # Each worker takes its own part of every batch, so all run the same number of steps.
    result.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return result


def _get_teacher_scores(example: Example) -> Sequence[float]:
    return example.teacher_scores or [math.nan] * len(example.candidates)
