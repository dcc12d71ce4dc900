"""Fine-tunes only the static embeddings on an FAQ, with a contrastive loss over its paraphrases.

A few paraphrases an entry are too few to improve the rest of the general model.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.layers.base import Tensor
from iarnn_keras.models.embeddings.idf import count_tokens
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.text.normalization import strip_final_mark
from iarnn_keras.training.epochs import get_epoch_seed

_LOGIT_SCALE, _BATCH_SIZE = 10.0, 1500
_MIN_STEPS, _PASSES = 6, 3  # in an epoch
_GROUP_SIZE = 16  # Paraphrases of an entry are shuffled in groups, so that batches have positives.


class ParaphraseEpochs:
    """Like `InMemoryEpochs`, with each question's token counts as input.

    The labels `[B, B]` compare the batch's questions: 1 for the same entry, 0 for another, and −1
    for the question itself, or for an entry that its filter excludes.

    Attributes:
        token_ids: The tokens that the questions have, which are the columns of the counts.
    """

    def __init__(self, model: Ranker, examples: Sequence[Example]) -> None:
        examples = [example for example in examples if example.right]
        if model.word_vectors.static_table is None or not examples:
            raise InputError("`train_topics=True` needs an FAQ, and a model with static embeddings")
        counts = count_tokens(model.vocabulary, [strip_final_mark(e.question) for e in examples])
        self.token_ids = np.setdiff1d(counts.indices, [model.vocabulary.unknown_id])
        self._counts, self._config = counts[:, self.token_ids], model.config
        answers = [example.right[0] for example in examples]
        distinct_answers, self._entry_ids = np.unique(
            np.array(answers, object), return_inverse=True
        )
        filters: dict[frozenset[str], int] = {}
        self._filter_ids = np.array(
            [filters.setdefault(e.excluded_answers, len(filters)) for e in examples]
        )
        self._is_excluded = np.array(
            [[a in excluded for a in distinct_answers] for excluded in filters]
        )
        self.steps = max(_MIN_STEPS, math.ceil(_PASSES * len(examples) / _BATCH_SIZE))

    def get_batches(self, epoch: int, first_step: int) -> tf.data.Dataset:
        """Returns an epoch's batches from `first_step` on."""

        def generate_batches() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            rng = np.random.default_rng(get_epoch_seed(self._config, epoch))
            for _ in range(self.steps):
                order = rng.permutation(len(self._entry_ids))
                order = order[self._entry_ids[order].argsort(kind="stable")]
                groups = np.array_split(order, len(order) // _GROUP_SIZE + 1)
                order = np.concatenate([groups[i] for i in rng.permutation(len(groups))])
                indices = order[:_BATCH_SIZE]
                counts = self._counts[indices]
                counts.data[rng.random(counts.nnz) < self._config.dropout] = 0
                yield counts.toarray(), self._build_labels(indices)

        specs = tf.TensorSpec([None, len(self.token_ids)]), tf.TensorSpec([None, None], tf.int8)
        batches = tf.data.Dataset.from_generator(generate_batches, output_signature=specs)
        return batches.skip(first_step)

    def _build_labels(self, indices: np.ndarray) -> np.ndarray:
        entry_ids = self._entry_ids[indices]
        labels = (entry_ids[:, None] == entry_ids).astype(np.int8)
        labels[self._is_excluded[np.ix_(self._filter_ids[indices], entry_ids)]] = -1
        np.fill_diagonal(labels, -1)
        return labels


class StaticEmbeddingModel(keras.Model):
    """A trainable copy of some static embeddings. It compares each question with its batch."""

    def __init__(self, ranker: Ranker, token_ids: np.ndarray) -> None:
        super().__init__(dtype="float32")
        # Behind a function, or Keras would count the ranker's table as this model's weight.
        self._get_target: Callable[[], Any] = lambda: ranker.word_vectors.static_table
        self._token_ids = token_ids
        self.table = self.add_weight((len(token_ids), ranker.word_vectors.topic_dim), "zeros")
        self.table.assign(np.asarray(self._get_target())[token_ids])
        self.built = True

    def call(self, counts: Tensor) -> Tensor:
        embeddings = tf.math.l2_normalize(counts @ self.table.value, 1)
        return _LOGIT_SCALE * tf.matmul(embeddings, embeddings, transpose_b=True)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> Tensor:
        is_other, is_positive = y >= 0, y > 0
        total, positive = (
            tf.reduce_logsumexp(tf.where(mask, y_pred, -1e4), 1) for mask in (is_other, is_positive)
        )
        losses = tf.boolean_mask(total - positive, tf.reduce_any(is_positive, 1))
        return tf.math.divide_no_nan(tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32))

    def update_ranker(self) -> None:
        """Writes the trained rows to the ranker's table."""
        table = self._get_target().numpy()
        table[self._token_ids] = self.table.numpy()
        self._get_target().assign(table)
