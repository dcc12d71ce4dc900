"""The SavedModel's `ask` signature, which runs `FaqPipeline` on tensors."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.faq.bot import Faq
from iarnn_keras.faq.pipeline import FaqPipeline
from iarnn_keras.faq.runtime import MAX_WORD_TOKENS, Runtime
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.strings import TENSORFLOW
from iarnn_keras.layers.tokenizer import tokenize_groups
from iarnn_keras.models.export.micro_batches import PairFunction
from iarnn_keras.models.export.signatures import SCORE_SPECS, flag_unknown_language
from iarnn_keras.models.faq_graph import FaqGraph
from iarnn_keras.models.keras_scorer import KerasScorer, trace_function
from iarnn_keras.text.rules import PYTHON


class _TensorFlowRuntime(Runtime):
    ops, strings = keras.ops, TENSORFLOW
    scorer: KerasScorer

    def __init__(self, scorer: KerasScorer) -> None:
        super().__init__(scorer)
        self.graph = FaqGraph(self.assets.directory, self.info.is_multilingual)

    def embed_texts(self, texts: Tensor) -> Tensor:
        return self.scorer.compute_embeddings(texts)

    def tokenize_words(self, words: Tensor) -> tuple[Tensor, Tensor]:
        ((ids, _),) = tokenize_groups(self.assets.tokenizer.vocabulary, [words], [MAX_WORD_TOKENS])
        return tf.gather(self.assets.token_vectors, ids.values), ids.value_rowids()

    def sort_indices(self, scores: Tensor) -> Tensor:
        return tf.math.top_k(scores, tf.size(scores)).indices

    def run_graph(self, name: str, **inputs: Tensor) -> dict[str, Tensor]:
        return getattr(self.graph, name)(**inputs)


def build_ask_signature(scorer: KerasScorer, faq: Faq) -> tuple[Any, list[Any]]:
    """Returns `ask`, and the variables and tables that it reads."""
    runtime = _TensorFlowRuntime(scorer)
    resources: list[Any] = [weight.value for weight in runtime.graph.tagger.weights]

    def create_resources(value: Any) -> Any:
        if isinstance(value, tuple):
            return type(value)(*map(create_resources, value))
        if isinstance(value, dict):
            items = value or {"": 0}  # An empty table can't be initialized.
            initializer = tf.lookup.KeyValueTensorInitializer(list(items), list(items.values()))
            resources.append(tf.lookup.StaticHashTable(initializer, 0))
        else:
            resources.append(tf.Variable(value, trainable=False))
        return resources[-1]

    stored_index = create_resources(faq.index)
    ids, answers = (
        create_resources(list(map(PYTHON.clip_text, texts)))
        for texts in (faq.ids, [row.answer for row in faq.rows])
    )
    score_pairs = PairFunction(scorer.compute_outputs, SCORE_SPECS, runtime.info).map_batches

    def ask(question: Tensor) -> dict[str, Tensor]:
        index = tf.nest.map_structure(
            lambda v: v.value() if isinstance(v, tf.Variable) else v, stored_index
        )
        pipeline = FaqPipeline(runtime, index)

        def find_top_entry(message: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            shortlist = pipeline.build_shortlist(message)
            requests, (texts, tasks) = shortlist.request[None], pipeline.list_pairs(shortlist)
            pair_scores = score_pairs(requests, texts, 0 * tasks, tasks)["score"]
            outputs = pipeline.score_entries(shortlist, tf.reshape(pair_scores, [2, -1]))
            is_unreliable = flag_unknown_language(runtime.info, requests)[0]
            scores = pipeline.rank_entries(shortlist, outputs, is_unreliable)
            return scores.paraphrase_ids[0], scores.probabilities[0], scores.has_conflict[0]

        rows, probability, has_conflict = tf.map_fn(
            find_top_entry, question, fn_output_signature=(tf.int32, tf.float32, tf.bool)
        )
        return {
            "answer": tf.gather(answers, rows),
            "id": tf.gather(ids, rows),
            "probability": probability,
            "has_answer": (probability >= faq.threshold) & ~has_conflict,
        }

    return trace_function(ask), resources
