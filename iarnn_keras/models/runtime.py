"""Checks that the Keras ranker can run in this process."""

import functools
import os

import keras

from iarnn_keras.errors import InputError

_get_first_pid = functools.cache(os.getpid)


def check_runtime() -> None:
    """Raises on another backend than TensorFlow, or where TensorFlow would deadlock."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"A ranker reads text with TensorFlow's ops, and Keras is using {backend}. Set "
            "KERAS_BACKEND=tensorflow. The cells and `QuestionRNN` work on any backend"
        )
    if _get_first_pid() != os.getpid():
        raise RuntimeError(
            "This process was forked after a model was loaded, and TensorFlow's threads don't "
            "survive that. Use ik.Reranker, which works after a fork, load models only after the "
            "fork, or start workers with multiprocessing's `spawn`"
        )
