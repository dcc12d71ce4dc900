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

from iarnn_keras.inference.scorer import ModelInfo, Scorer
from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.pooling import StaticPooling
from iarnn_keras.layers.segments import SplitSegments, SplitWindows
from iarnn_keras.layers.tokenizer import tokenize_groups
from iarnn_keras.layers.word_vectors import WordVectors
from iarnn_keras.models.calibration import compute_weights_checksum
from iarnn_keras.models.runtime import check_runtime
from iarnn_keras.models.siamese import SiameseGraph

_INSPECTED_PAIRS_PER_CALL = 64
_EMBEDDING_WINDOW = 16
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
        return _get_scorer, (self.ranker, self.requested_thread_count)

    @functools.cached_property
    def graph(self) -> keras.Model:
        graph = self._symbolic_graph
        with _tracing_lock:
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
            ranker.name, *limits, config.temperature, ranker.is_multilingual, calibration, faq
        )

    @property
    def version(self) -> str:
        return f"{compute_weights_checksum(self.ranker):08x}"

    def run_signature(self, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with _tracing_lock:
            function = self._get_traced(name)
        outputs = function(**{k: tf.constant(v) for k, v in inputs.items()})
        return {key: value.numpy() for key, value in outputs.items()}

    def trace_signature(self, name: str, word_vectors: WordVectors | None = None) -> Any:
        """Returns the concrete function `score`, `embed` or `lookup`, which takes token ids.

        Args:
            name: The function's name.
            word_vectors: A layer to use instead of the ranker's own.
        """
        words = word_vectors or self.ranker.word_vectors
        network: Any = self._build_token_network(words) if name == "score" else None

        def score(
            question_ids: Tensor,
            question_lengths: Tensor,
            candidate_ids: Tensor,
            candidate_lengths: Tensor,
            question_indices: Tensor,
            is_paraphrase: Tensor,
        ) -> dict[str, Tensor]:
            question, pairs = [question_ids, question_lengths], [question_indices, is_paraphrase]
            return network([*question, candidate_ids, candidate_lengths, *pairs], training=False)

        def embed(ids: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            return {"embeddings": _embed_tokens(words, ids, lengths)}

        def lookup(ids: Tensor) -> dict[str, Tensor]:
            rows = words(tf.expand_dims(ids, 0))
            return {key: tf.squeeze(rows[key], 0) for key in ("vectors", "static_embeddings")}

        functions: dict[str, Any] = {"score": score, "embed": embed, "lookup": lookup}
        return trace_function(functions[name], tf.int32)

    def _build_token_network(self, words: WordVectors) -> keras.Model:
        """Returns the graph after the tokenizer, with `words` as its embedding layer."""
        graph = self._symbolic_graph
        with _tracing_lock:
            network = keras.Model([*graph.token_inputs.values()], graph.token_outputs)
            if words is self.ranker.word_vectors:
                return network
            return keras.models.clone_model(
                network,
                clone_function=lambda layer: words if isinstance(layer, WordVectors) else layer,
            )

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

        Its `ids` and `attention` are those of each candidate's best segment, padded after `length`.
        """
        specs = (tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.string, tf.int32))
        return tf.function(self._compute_outputs, tuple(specs), autograph=False)

    def _compute_outputs(
        self, question: Tensor, candidate: Tensor, is_paraphrase: Tensor
    ) -> dict[str, Any]:
        outputs = self.graph([question, candidate[:, None], is_paraphrase], training=False)
        span = outputs["token_span"]
        return {
            "score": tf.reshape(outputs["scores"], [-1]),
            "cut": outputs["truncated"],
            "length": span[:, 1] - span[:, 0],
            **{key: outputs[key] for key in ("token_span", "question_vector", "ids", "attention")},
        }

    def compute_embeddings(self, texts: Tensor) -> Tensor:
        """Returns the static embeddings of `string[B]` texts."""
        ((ids, _),) = tokenize_groups(
            self.vocabulary, [texts], [self.ranker.config.max_answer_tokens]
        )
        return _embed_tokens(self.ranker.word_vectors, ids.values, ids.row_lengths())


def _get_scorer(ranker: Any, thread_count: int | None) -> Scorer:
    return ranker.scorer.with_thread_count(thread_count)


def _embed_tokens(word_vectors: WordVectors, ids: Tensor, lengths: Tensor) -> Tensor:
    """Returns `[N, dim]` static embeddings. It pools windows, so a long text pads no other."""
    zeros = tf.zeros_like(lengths)
    segments = SplitSegments(2**30)(ids, lengths, zeros, zeros)
    windows = SplitWindows(_EMBEDDING_WINDOW)(ids, segments)
    rows = tf.gather(windows["by_segment"], tf.reshape(segments["by_candidate"], [-1]))
    embeddings = word_vectors(windows["ids"], mask=windows["mask"])["static_embeddings"]
    return StaticPooling()(embeddings, windows=rows)


def trace_function(function: Callable[..., Any], dtype: tf.DType = tf.string) -> Any:
    """Returns the concrete function for arguments that are all vectors of `dtype`."""
    specs = [tf.TensorSpec([None], dtype, name) for name in inspect.signature(function).parameters]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _encode_utf8(texts: Sequence[str], max_tokens: int) -> np.ndarray:
    """Encodes one character more than the model reads, so that it still detects truncation."""
    limit = max_tokens * BYTES_PER_TOKEN + 1
    return np.array([text[:limit].encode(errors="replace") for text in texts], object)
