import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from iarnn_keras.training.optimizers import LinearWarmupDecay, SparseAdadelta, SparseAdam


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (SparseAdadelta, functools.partial(keras.optimizers.Adadelta, rho=0.9, epsilon=1e-6)),
        (SparseAdam, functools.partial(keras.optimizers.Adam, beta_2=0.99)),
    ],
)
def test_sparse_adam_matches_keras_on_touched_rows(actual, expected):
    sparse = tf.IndexedSlices(tf.constant([[1.0], [2.0], [-4.0]]), tf.constant([2, 0, 2]), [4, 1])
    to_dense, results = tf.convert_to_tensor(sparse), []
    for kind, gradient in [(expected, to_dense), (actual, to_dense), (actual, sparse)]:
        table, optimizer = keras.Variable(np.ones((4, 1), "float32")), kind(0.1)
        for _ in range(3):
            optimizer.apply([gradient], [table])
        results.append(table.numpy())
    np.testing.assert_allclose(np.subtract(results[1:], 1), [results[0] - 1] * 2, rtol=1e-3)
    assert (results[2] != 1).ravel().tolist() == [True, False, True, False]


def test_sparse_adam_skips_untouched_rows():
    table, optimizer = keras.Variable(np.ones((2, 1), "float32")), SparseAdam(0.1)
    for row in (0, 1):
        before = table.numpy()
        optimizer.apply([tf.IndexedSlices(tf.ones((1, 1)), tf.constant([row]), [2, 1])], [table])
    assert table.numpy()[0] == before[0] != 1


def test_schedule_warms_up_and_decays_to_zero():
    rates = [float(LinearWarmupDecay(2.0, 3, 100)(step)) for step in (0, 1, 3, 50, 100)]
    assert rates == pytest.approx([0.5, 1, 1.94, 1, 0])
