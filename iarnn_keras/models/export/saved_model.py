"""Writes, verifies and publishes one version of a SavedModel."""

import errno
import inspect
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

from iarnn_keras.errors import InputError
from iarnn_keras.faq.bot import Faq
from iarnn_keras.io import files
from iarnn_keras.models.export import signatures
from iarnn_keras.models.export.ask import build_ask_signature
from iarnn_keras.models.export.warmup import WARMUP_PAIRS, write_warmup
from iarnn_keras.models.ranker import Ranker


def export_saved_model(model: Ranker, base_directory: Path, faq: Faq | None = None) -> Path:
    """Adds the next version under `base_directory`, atomically, and returns its path."""
    check_base_directory(base_directory)
    functions = {
        "serving_default": signatures.build_score_signature(model.scorer),
        "explain": signatures.build_explain_signature(model.scorer),
    }
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    if faq is not None:
        functions["ask"], root.faq_resources = build_ask_signature(model.scorer, faq)
    with (
        files.add_path_to_disk_errors(base_directory),
        files.create_temporary_directory(base_directory) as version,
    ):
        try:
            tf.saved_model.save(root, str(version), functions)
            write_warmup(version, functions)
        except tf.errors.ResourceExhaustedError as error:
            # TensorFlow has one error type for a full disk and for a lack of memory.
            if os.strerror(errno.ENOSPC) not in error.message:
                raise
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        threshold = files.format_json({"threshold": model.threshold})
        (version / "assets.extra/threshold.json").write_text(threshold)
        _verify_scores(model, version)
        with files.lock_directory(base_directory, blocking=True):
            numbers = [int(path.name) for path in base_directory.iterdir() if path.name.isdecimal()]
            return version.rename(base_directory / str(max(numbers, default=0) + 1))


def check_base_directory(path: Path) -> None:
    """Raises `InputError` unless versions can be added under `path`."""
    files.check_writable(path)
    if (path / "saved_model.pb").exists():
        raise InputError(
            f"{path}: this is a SavedModel. Pass the directory that holds the versions"
        )


def _verify_scores(model: Ranker, version: Path) -> None:
    questions, candidates = zip(*WARMUP_PAIRS, strict=True)
    expected = model.scorer.score_pairs(questions, candidates, np.arange(len(questions))).scores
    config = tf.compat.v1.ConfigProto()
    # Optimizing the graph would take several times as long as this one run of it.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=tf.Graph(), config=config) as session:
        # Only this loader works as the server does. Unwrapped, it logs no deprecation notice.
        graph = inspect.unwrap(tf.compat.v1.saved_model.load)(session, ["serve"], str(version))
        signature = graph.signature_def["serving_default"]
        inputs = signature.inputs
        feeds = {inputs["question"].name: questions, inputs["candidate"].name: candidates}
        actual = session.run(signature.outputs["score"].name, feeds)
    if not np.allclose(actual, expected, atol=1e-4):
        raise RuntimeError(f"The export scores {actual}, but the Keras model scores {expected}")
