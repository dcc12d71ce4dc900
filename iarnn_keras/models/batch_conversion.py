"""Converts the data that Keras's `fit` takes back to examples."""

import itertools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iarnn_keras.examples import Example
from iarnn_keras.list_batches import to_dense


def iterate_examples(data: Any) -> Iterator[Example]:
    """Yields the lists of a dataset, an iterable of batches, or one `(inputs, labels)` batch."""
    if isinstance(data, tuple | list) and isinstance(data[0], dict):
        data = [tuple(data)]
    elif isinstance(data, keras.utils.PyDataset):
        indices = itertools.count() if data.num_batches is None else range(data.num_batches)
        data = map(data.__getitem__, indices)
    for batch in data:
        if isinstance(data, tf.distribute.DistributedDataset):
            batch = tf.distribute.get_strategy().experimental_local_results(batch)[0]
        inputs, labels, _ = keras.utils.unpack_x_y_sample_weight(batch)
        if labels is None:
            return
        questions, texts = (
            np.asarray(to_dense(inputs[name], "")) for name in ("question", "candidates")
        )
        teacher_scores = np.asarray(to_dense(inputs.get("teacher_scores", np.nan), np.nan))
        labels = np.asarray(to_dense(labels, -1), float)
        teacher_scores = np.broadcast_to(teacher_scores, labels.shape)
        tasks = np.broadcast_to(inputs.get("is_paraphrase", False), len(labels))
        rows = zip(questions, texts, labels, teacher_scores, tasks, strict=True)
        for question, candidates, grades, scores, is_paraphrase in rows:
            mask = grades >= 0
            yield Example(
                tf.compat.as_text(question),
                list(map(tf.compat.as_text, candidates[mask])),
                np.floor(grades[mask] + 0.5),  # A soft label is rounded.
                None if np.isnan(scores[mask]).any() else scores[mask],
                is_paraphrase=bool(is_paraphrase),
            )
