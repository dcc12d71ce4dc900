"""Converts the Keras graph after its tokenizer to a LiteRT file, and verifies the result."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.litert import LiteRTScorer, append_metadata
from iarnn_keras.inference.loading import GENERAL_FILES, LITERT_FILE, compute_archive_checksum
from iarnn_keras.io.silence import preserve_root_logger, suppress_native_stderr
from iarnn_keras.layers import litert_ops
from iarnn_keras.models.quantization import save_compressed
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.samples import EDGE_CASE_PAIRS, PROBE_PAIRS

TOLERANCE = 1e-3


def convert_to_litert(model: Ranker, keras_file: Path | None = None) -> bytes:
    """Returns the content of a LiteRT file. `keras_file` is the saved model that it goes beside.

    Raises:
        InputError: If the model has an op that LiteRT lacks, or its scores differ after conversion.
    """
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    try:
        with litert_ops.enable(), preserve_root_logger(), suppress_native_stderr():
            functions = list(map(model.scorer.trace_signature, ("score", "embed", "lookup")))
            flatbuffer = tf.lite.TFLiteConverter.from_concrete_functions(functions, root).convert()
        checksum = compute_archive_checksum(keras_file) if keras_file else None
        content = append_metadata(flatbuffer, model.scorer.info, model.vocabulary, checksum)
        difference = _measure_difference(model, LiteRTScorer(content, Path(LITERT_FILE)))
    except OSError:
        raise
    except Exception as error:  # The converter's error type is private.
        raise InputError(
            f"The model can't be converted to LiteRT: {summarize_error(error)}"
        ) from error
    if not difference <= TOLERANCE:
        raise InputError(f"The LiteRT model's scores differ from Keras's by {difference:.2g}")
    return content


def save_as_general_model(model: Ranker) -> None:
    """Replaces the general model in a checkout of the package. It takes `compact.keras`."""
    keras_file, litert_file = GENERAL_FILES
    network = model.copy()
    for table in network.word_vectors.tables:
        table.assign(np.zeros(table.shape, table.dtype))
    save_compressed(network, keras_file)
    litert_file.write_bytes(convert_to_litert(model, keras_file))


def _measure_difference(model: Ranker, converted: LiteRTScorer) -> float:
    questions, candidates = zip(*PROBE_PAIRS, *EDGE_CASE_PAIRS, strict=True)
    expected, actual = (
        np.append(
            scorer.score_pairs(questions, candidates, np.arange(len(questions))).scores,
            scorer.embed_texts(candidates),
        )
        for scorer in (model.scorer, converted)
    )
    return float(np.abs(actual - expected).max())
