"""Question normalization, in Python and in TensorFlow."""

import tensorflow as tf
from hypothesis import given

from iarnn_keras.layers.strings import TENSORFLOW
from iarnn_keras.text.normalization import normalize_key
from tests.inference.test_language import TEXTS


@given(TEXTS)
def test_key_normalization_agrees_across_backends(text):
    assert normalize_key(tf.constant(text), TENSORFLOW).numpy().decode() == normalize_key(text)
