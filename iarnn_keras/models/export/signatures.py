"""The functions that a SavedModel serves for pairs of texts."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.inference import language
from iarnn_keras.inference.scorer import ModelInfo
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.strings import TENSORFLOW
from iarnn_keras.layers.tokenizer import tokenize_groups
from iarnn_keras.models.export.micro_batches import PairFunction
from iarnn_keras.models.keras_scorer import KerasScorer, trace_function

SCORE_SPECS = {
    "score": tf.TensorSpec([None]),
    "cut": tf.TensorSpec([None], tf.bool),
    "token_span": tf.TensorSpec([None, 2], tf.int32),
}


def flag_unknown_language(info: ModelInfo, questions: Tensor) -> Tensor:
    """Computes `info.flag_unknown_language` in the graph, for `string[N]` questions."""
    if info.is_multilingual:
        return tf.zeros(tf.shape(questions), tf.bool)
    tokenizer, weights, threshold = language.load_detector()
    questions = TENSORFLOW.apply_rule(questions, language.ACRONYM_RULE)
    ((ids, _),) = tokenize_groups(tokenizer.vocabulary, [questions], [language.MAX_TOKENS])
    values, rows = tf.gather(weights, ids.values), ids.value_rowids()
    return tf.math.unsorted_segment_sum(values, rows, tf.size(questions)) > threshold


def build_score_signature(scorer: KerasScorer) -> Any:
    """Returns `serving_default`, from `string[B]` pairs to `SCORE_SPECS` and `probability`."""
    info = scorer.info

    def score(question: Tensor, candidate: Tensor) -> dict[str, Tensor]:
        outputs = PairFunction(scorer.compute_outputs, SCORE_SPECS, info).apply(question, candidate)
        distinct, inverse_indices = tf.unique(question)
        is_unreliable = tf.gather(flag_unknown_language(info, distinct), inverse_indices)
        probability = info.calibration.compute_probabilities(
            outputs["score"], is_unreliable, ops=keras.ops
        )
        return {**outputs, "probability": probability}

    return trace_function(score)


def build_explain_signature(scorer: KerasScorer) -> Any:
    """Returns `explain`, whose outputs are for the best segment and have a fixed width."""
    info, tokens = scorer.info, tf.constant(["", *scorer.vocabulary.tokens])
    width = min(info.max_answer_tokens, info.segment_size)
    specs = {
        "ids": tf.TensorSpec([None, width], tf.int32),
        "attention": tf.TensorSpec([None, width]),
        "length": tf.TensorSpec([None], tf.int32),
    }

    def explain_batch(*pairs: Tensor) -> dict[str, Tensor]:
        outputs = scorer.compute_outputs(*pairs)
        mask = tf.sequence_mask(outputs["length"], width)
        ids, attention = (
            tf.where(
                mask, tf.pad(values, [[0, 0], [0, width]])[:, :width], tf.zeros((), values.dtype)
            )
            for values in (outputs["ids"] + 1, outputs["attention"])
        )
        return {"ids": ids, "attention": attention, "length": outputs["length"]}

    def explain(question: Tensor, candidate: Tensor) -> dict[str, Tensor]:
        indices = tf.range(tf.size(candidate))
        function = PairFunction(explain_batch, specs, info)
        outputs = function.map_batches(question, candidate, indices, tf.zeros_like(indices))
        return {"tokens": tf.gather(tokens, outputs.pop("ids")), **outputs}

    return trace_function(explain)
