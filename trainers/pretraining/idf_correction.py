"""Learns a correction of each token's IDF from its vector, so that it holds in every language."""

import contextlib
from collections.abc import Iterator
from unittest import mock

import keras

from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.products import Dense
from iarnn_keras.models.ranker import Ranker

_UNITS = 32


@contextlib.contextmanager
def learn_idf_correction(model: Ranker) -> Iterator[None]:
    """Adds `network(vector)` to the log IDF during training, then folds it into the table."""
    words = model.word_vectors
    network = keras.Sequential(
        [keras.Input([words.dim]), Dense(_UNITS, "tanh"), Dense(1, kernel_initializer="zeros")]
    )
    gather_rows = words.gather_rows

    def gather_corrected_rows(table: keras.Variable, ids: Tensor) -> Tensor:
        rows = gather_rows(table, ids)
        if table is not words.log_idf:
            return rows
        vectors = keras.ops.reshape(gather_rows(words.table, ids), (-1, words.dim))
        return rows + keras.ops.reshape(network(vectors), keras.ops.shape(rows))

    variables = [*words._trainable_variables, *network.trainable_variables]
    with mock.patch.dict(
        vars(words), gather_rows=gather_corrected_rows, _trainable_variables=variables
    ):
        yield
    corrected = words.log_idf + network(keras.ops.cast(words.table, "float32"))
    words.log_idf.assign(keras.ops.cast(keras.ops.cast(corrected, "float16"), "float32"))
