"""The `Scorer` of a Keras ranker, and the graph functions that its exports share."""

import functools
import inspect
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.scorer import ModelInfo, Scorer
from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.segments import build_layout
from iarnn_keras.layers.static_cosine import pool_static_embeddings
from iarnn_keras.layers.tokenizer import tokenize_groups
from iarnn_keras.models.calibration import compute_weights_checksum
from iarnn_keras.models.runtime import check_runtime
from iarnn_keras.models.siamese import SiameseGraph

_INSPECTED_PAIRS_PER_CALL = 64
# Building a Keras model from intermediate tensors modifies their graph, so it isn't thread-safe.
_tracing_lock = threading.RLock()


class KerasScorer(Scorer):
    """Runs a ranker's current weights on TensorFlow.

    It is a plain object, so that Keras doesn't save the graph's layers a second time.

    Attributes:
        graph: The ranker's graph, from `[question, candidates, is_paraphrase]` to all its outputs.
    """

    def __init__(self, ranker: Any, graph: SiameseGraph) -> None:
        super().__init__(ranker.vocabulary)
        self.ranker, self._symbolic_graph = ranker, graph
        self._get_traced = functools.cache(self.trace_signature)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_scorer, (self.ranker, None, self.requested_thread_count)

    @functools.cached_property
    def graph(self) -> keras.Model:
        graph = self._symbolic_graph
        return keras.Model([*graph.inputs.values(), graph.is_paraphrase], graph.outputs)

    @property
    def info(self) -> ModelInfo:
        check_runtime()  # before TensorFlow could deadlock
        ranker, config = self.ranker, self.ranker.config
        with tf.init_scope():
            calibration, faq = ranker.calibration.scaling, ranker.faq_calibration.scaling
        limits = config.max_question_tokens, config.max_answer_tokens, config.segment_size
        faq = faq if faq.slope else calibration
        return ModelInfo(
            ranker.name, *limits, config.temperature, ranker.languages, calibration, faq
        )

    @property
    def version(self) -> str:
        return f"{compute_weights_checksum(self.ranker):08x}"

    def run_signature(self, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with _tracing_lock:
            function = self._get_traced(name)
        outputs = function(**{k: tf.constant(v) for k, v in inputs.items()})
        return {key: value.numpy() for key, value in outputs.items()}

    def trace_signature(self, name: str) -> Any:
        """Returns the concrete function `score`, `embed` or `lookup`, which takes token ids."""
        graph, word_vectors = self._symbolic_graph, self.ranker.word_vectors
        network = keras.Model(keras.tree.flatten(graph.token_inputs), graph.token_outputs)

        def score(
            question_ids: Tensor,
            question_lengths: Tensor,
            candidate_ids: Tensor,
            candidate_lengths: Tensor,
            question_indices: Tensor,
            is_paraphrase: Tensor,
        ) -> dict[str, Tensor]:
            question = question_ids, build_layout(question_lengths)
            pairs = candidate_ids, candidate_lengths, question_indices, is_paraphrase
            return network(keras.tree.flatten([question, pairs]), training=False)

        def embed(ids: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            return {"embeddings": pool_static_embeddings(word_vectors(ids), build_layout(lengths))}

        def lookup(ids: Tensor) -> dict[str, Tensor]:
            words = word_vectors(ids)
            names = "vectors", "static_embeddings"
            return {key: tf.gather(words[key], words["inverse_indices"]) for key in names}

        functions: dict[str, Any] = {"score": score, "embed": embed, "lookup": lookup}
        return trace_function(functions[name], tf.int32)

    def inspect_pairs(self, pairs: Sequence[tuple[str, str]]) -> Iterator[dict[str, Any]]:
        """Yields `compute_outputs` for the pairs, a batch at a time."""
        info = self.info
        for batch in itertools.batched(pairs, _INSPECTED_PAIRS_PER_CALL, strict=False):
            limits = info.max_question_tokens, info.max_answer_tokens
            sides = map(_encode_utf8, zip(*batch, strict=True), limits, strict=True)
            yield self.compute_outputs(*map(tf.constant, sides), tf.zeros(len(batch), tf.int32))

    @functools.cached_property
    def compute_outputs(self) -> Any:
        """The graph function of `string[B]` pairs and `int32[B]` tasks, which is traced once.

        Its `ids`, `attention` and their `layout` are those of each candidate's best segment.
        """
        specs = (tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.string, tf.int32))
        return tf.function(self._compute_outputs, tuple(specs), autograph=False)

    def _compute_outputs(
        self, question: Tensor, candidate: Tensor, is_paraphrase: Tensor
    ) -> dict[str, Any]:
        outputs = self.graph([question, candidate[:, None], is_paraphrase], training=False)
        best, lengths = outputs["best_segment"], outputs["layout"]["lengths"]
        layout = build_layout(tf.gather(lengths, best))
        starts = tf.gather(tf.cumsum(lengths, exclusive=True), best)
        token_indices = tf.gather(starts, layout["rows"]) + layout["positions"]
        return {
            "score": tf.reshape(outputs["scores"], [-1]),
            "cut": outputs["truncated"],
            "token_span": outputs["token_span"],
            "layout": layout,
            "question_vector": tf.gather(outputs["question_vector"], best),
            **{name: tf.gather(outputs[name], token_indices) for name in ("ids", "attention")},
        }

    def compute_embeddings(self, texts: Tensor) -> Tensor:
        """Returns the static embeddings of `string[B]` texts."""
        ((ids, layout, _),) = tokenize_groups(
            self.vocabulary, [texts], [self.ranker.config.max_answer_tokens]
        )
        return pool_static_embeddings(self.ranker.word_vectors(ids), layout)


def trace_function(function: Callable[..., Any], dtype: tf.DType = tf.string) -> Any:
    """Returns the concrete function for arguments that are all vectors of `dtype`."""
    specs = [tf.TensorSpec([None], dtype, name) for name in inspect.signature(function).parameters]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _encode_utf8(texts: Sequence[str], max_tokens: int) -> np.ndarray:
    """Keeps one character more than the model reads, so that it still detects truncation."""
    limit = max_tokens * BYTES_PER_TOKEN + 1
    return np.array([text[:limit].encode(errors="replace") for text in texts], object)
