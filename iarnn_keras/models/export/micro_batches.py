"""Splits a SavedModel's batch into micro-batches inside the graph, which bounds its memory."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from iarnn_keras.inference.micro_batches import BATCH_BYTES, TYPICAL_TOKEN_BYTES, estimate_cost
from iarnn_keras.inference.scorer import ModelInfo
from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN
from iarnn_keras.layers.base import Tensor

_PARALLEL_BATCHES = 8


class PairFunction(NamedTuple):
    """A function of `string[B]` pairs, and the specs of its results, each with a row per pair."""

    function: Callable[[Tensor, Tensor, Tensor], dict[str, Tensor]]
    specs: dict[str, tf.TensorSpec]
    info: ModelInfo

    def apply(self, question: Tensor, candidate: Tensor) -> dict[str, Tensor]:
        """Like `map_batches`, but a small batch skips the loop's overhead."""
        sizes = (tf.strings.length(question), tf.strings.length(candidate))
        cost = tf.reduce_sum(tf.cast(estimate_cost(*sizes), tf.float32))
        tasks = tf.zeros_like(question, tf.int32)
        # If the loop were inlined, a small batch would visit each of its ops to mark it as dead.
        run_loop = tf.function(
            lambda: self.map_batches(question, candidate, tf.range(tf.size(candidate)), tasks),
            autograph=False,
            experimental_attributes={"_noinline": True},
        )
        return tf.cond(cost < BATCH_BYTES, lambda: self._call(question, candidate, tasks), run_loop)

    def _call(self, *pairs: Tensor) -> dict[str, Tensor]:
        outputs = self.function(*pairs)
        return {name: outputs[name] for name in self.specs}

    def map_batches(
        self, questions: Tensor, candidates: Tensor, question_indices: Tensor, is_paraphrase: Tensor
    ) -> dict[str, Tensor]:
        """Applies the function to one micro-batch at a time, on all cores."""
        # One byte more than the model reads, so that it still detects truncation.
        questions = tf.strings.substr(
            questions, 0, self.info.max_question_tokens * BYTES_PER_TOKEN + 1
        )
        # Questions are padded to the longest in their batch, so similar lengths go together.
        question_bytes = tf.gather(tf.strings.length(questions), question_indices)
        question_bytes, order = tf.math.top_k(question_bytes, tf.size(question_bytes))
        candidate_bytes = tf.gather(tf.strings.length(candidates), order)
        candidate_bytes = tf.minimum(
            candidate_bytes, self.info.max_answer_tokens * TYPICAL_TOKEN_BYTES
        )
        costs = tf.cast(estimate_cost(question_bytes, candidate_bytes), tf.float64)
        total = tf.reduce_sum(costs) + 1
        count = tf.math.ceil(total / BATCH_BYTES)
        bounds = tf.searchsorted(tf.cumsum(costs), tf.range(count + 1) * total / count)
        batch_count = tf.size(bounds) - 1

        def run_batch(
            batch: Tensor, arrays: dict[str, tf.TensorArray]
        ) -> tuple[Tensor, dict[str, tf.TensorArray]]:
            indices = order[bounds[batch] : bounds[batch + 1]]
            question = tf.gather(questions, tf.gather(question_indices, indices))
            results = self.function(
                question, *(tf.gather(v, indices) for v in (candidates, is_paraphrase))
            )
            return batch + 1, {name: arrays[name].write(batch, results[name]) for name in arrays}

        arrays = {
            name: tf.TensorArray(
                spec.dtype, batch_count, element_shape=spec.shape, infer_shape=False
            )
            for name, spec in self.specs.items()
        }
        _, arrays = tf.while_loop(
            lambda batch, _: batch < batch_count,
            run_batch,
            (0, arrays),
            parallel_iterations=_PARALLEL_BATCHES,
        )
        inverse_order = tf.math.invert_permutation(order)
        return {name: tf.gather(array.concat(), inverse_order) for name, array in arrays.items()}
