"""The requests that TF Serving replays before it serves a version."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from iarnn_keras.samples import EDGE_CASE_PAIRS, PROBE_PAIRS

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
# Fixed text, so that an export never holds sentences of its training data.
WARMUP_PAIRS = (*PROBE_PAIRS[:2], *EDGE_CASE_PAIRS)


def write_warmup(version: Path, signatures: Mapping[str, Any]) -> None:
    """Writes requests of few rows, as a server with a small `max_batch_size` rejects others.

    One has enough text to be split, which takes another path through the graph.
    """
    path = version / WARMUP_FILE
    path.parent.mkdir()
    question, candidate = EDGE_CASE_PAIRS[0]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, function in signatures.items():
            for pairs in (WARMUP_PAIRS[:1], WARMUP_PAIRS[1:], [(question, candidate * 250)]):
                log = prediction_log_pb2.PredictionLog()
                request = log.predict_log.request
                request.model_spec.signature_name = name
                specs = function.structured_input_signature[0]
                for spec, texts in zip(specs, zip(*pairs, strict=True), strict=False):
                    request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(texts, tf.string))
                writer.write(log.SerializeToString())
