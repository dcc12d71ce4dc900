"""Converts the Keras graph after its tokenizer to a LiteRT file, and verifies the result."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.litert import LiteRTScorer, append_metadata
from iarnn_keras.inference.model_files import LITERT_FILE, compute_archive_checksum
from iarnn_keras.io.silence import preserve_root_logger, suppress_native_stderr
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.word_vectors import WordVectors
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.samples import EDGE_CASE_PAIRS, PROBE_PAIRS

TOLERANCE = 1e-3


class _ConstantWordVectors(WordVectors):
    """Stores another layer's tables as constants, in LiteRT's smallest lossless dtype for each."""

    def __init__(self, source: WordVectors) -> None:
        super().__init__(source.vocabulary_size, source.dim, dtype="float32", name=source.name)
        self.table, self.log_idf = source.table, source.log_idf
        self.static_table = source.static_table
        self.built = True

    def gather_rows(self, table: keras.Variable, ids: Tensor) -> Tensor:
        levels, step = _gather_levels(table, ids)
        return levels * step

    def gather_static_embeddings(self, ids: Tensor, mask: Tensor) -> Tensor:
        if mask is None:
            return self.gather_rows(self.static_table, ids)
        # Padding reads a last row of zeros. Pooling normalizes, so the step can be left out.
        ids += (self.vocabulary_size - ids) * (1 - tf.cast(mask, ids.dtype))
        return _gather_levels(self.static_table, ids)[0]

    def compute_scales(self, vectors: Tensor, ids: Tensor) -> Tensor:
        with tf.init_scope():
            scales = super().compute_scales(tf.cast(self.table.value, tf.float32), None).numpy()
        return tf.gather(scales, ids)


def _gather_levels(table: keras.Variable, ids: Tensor) -> tuple[Tensor, float]:
    """Returns `levels` and `step`, whose product is `table[ids]`. The id `len(table)` gives 0."""
    with tf.init_scope():
        values = np.pad(table.numpy(), [[0, 1], [0, 0]])
    if values.dtype != np.float16:
        return tf.gather(values, ids), 1.0
    step = float(np.abs(values[values != 0]).min(initial=1))
    levels = values.astype(np.float32) / step
    if np.abs(levels).max() < 128 and np.array_equal(levels, levels.round()):
        return tf.cast(tf.gather(levels.astype(np.int8), ids), tf.float32), step
    # LiteRT can't gather float16, but it can gather the same bits as int16.
    rows = tf.cast(tf.bitcast(tf.gather(values.view(np.int16), ids), tf.float16), tf.float32)
    # This changes no value, and keeps the converter from moving the cast past a later gather.
    return tf.maximum(rows, tf.float16.min), 1.0


def convert_to_litert(model: Ranker, keras_file: Path | None = None) -> bytes:
    """Returns the content of a LiteRT file. `keras_file` is the saved model that it goes beside.

    Raises:
        InputError: If the model has an op that LiteRT lacks, or its scores differ after conversion.
    """
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    try:
        with preserve_root_logger(), suppress_native_stderr():
            tables = _ConstantWordVectors(model.word_vectors)
            names = "score", "embed", "lookup"
            functions = [model.scorer.trace_signature(name, tables) for name in names]
            converter = tf.lite.TFLiteConverter.from_concrete_functions(functions, root)
            # The recurrence then writes each step's state without copying the earlier states.
            converter._experimental_enable_dynamic_update_slice = True
            converter.exclude_conversion_metadata = True  # It would parse the result once more.
            flatbuffer = converter.convert()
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
