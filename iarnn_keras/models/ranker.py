"""The Keras model from raw strings to scores."""

import contextlib
import dataclasses
import inspect
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import keras

from iarnn_keras.config import Config
from iarnn_keras.errors import InputError
from iarnn_keras.inference.arguments import Candidate, to_candidate_list
from iarnn_keras.inference.ranking import RankedCandidate, rank_lists
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.layers.base import serializable
from iarnn_keras.layers.calibration import Calibration, CalibrationRecord, FaqCalibration
from iarnn_keras.layers.word_vectors import WordVectors
from iarnn_keras.models import migrations
from iarnn_keras.models.batch_conversion import iterate_examples
from iarnn_keras.models.calibration import calibrate, record_calibration
from iarnn_keras.models.distillation import DistillationMixin
from iarnn_keras.models.explanation import Explanation, explain_pair
from iarnn_keras.models.keras_scorer import KerasScorer
from iarnn_keras.models.replicated import ReplicatedModel
from iarnn_keras.models.runtime import check_runtime
from iarnn_keras.models.siamese import build_siamese_graph

_MAX_CALIBRATION_QUESTIONS, _MAX_GENERATOR_BATCHES = 2000, 100

logger = logging.getLogger(__name__)


@serializable
class Ranker(ReplicatedModel, DistillationMixin):
    """A functional model from `{"question": [B], "candidates": [B, L]}` to `[B, L]` scores.

    Create one with `build_ranker`, which also initializes its vectors.

    Args:
        config: The settings.
        vocabulary: The model's tokens.
        embedding_dim: The size of their vectors.
        topic_dim: The size of their static embeddings, if those have a table of their own.
        is_multilingual: Whether the model knows any language beside English.

    Attributes:
        scorer: The model as a `Scorer`, which runs on TensorFlow.
    """

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        embedding_dim: int,
        topic_dim: int = 0,
        is_multilingual: bool = False,
        **kwargs: Any,
    ) -> None:
        check_runtime()
        kwargs.setdefault("name", config.variant.lower().replace("-", "_"))
        with _use_float32():
            graph = build_siamese_graph(config, vocabulary, embedding_dim, topic_dim)
            super().__init__(inputs=graph.inputs, outputs=graph.outputs["scores"], **kwargs)
            self.calibration = Calibration(name="calibration")
            self.faq_calibration = FaqCalibration(name="faq_calibration")
            self.calibration_record = CalibrationRecord(name="calibration_record")
            self.config, self.vocabulary, self.is_multilingual = config, vocabulary, is_multilingual
            self.scorer = KerasScorer(self, graph)

    @property
    def word_vectors(self) -> WordVectors:
        """The layer that holds the vectors and the IDF."""
        return self.get_layer("word_vectors")

    @property
    def threshold(self) -> float:
        """If the top candidate's probability is below this, there is no good answer."""
        return self.calibration.scaling.threshold

    def rank(
        self, question: str, answers: Sequence[Candidate], top_k: int | None = None, **options: Any
    ) -> list[RankedCandidate]:
        """See `Reranker.rank`."""
        return self.rank_many([question], [to_candidate_list(answers)], top_k, **options)[0]

    def rank_many(
        self,
        questions: Sequence[str],
        answers: Sequence[Candidate] | Sequence[Sequence[Candidate]],
        top_k: int | None = None,
        **options: Any,
    ) -> list[list[RankedCandidate]]:
        """See `Reranker.rank_many`."""
        return rank_lists(self.scorer, questions, answers, top_k, **options)

    def explain(self, question: str, answer: str) -> Explanation:
        """Explains one pair's score.

        Args:
            question: The question.
            answer: The candidate to explain.

        Returns:
            An `Explanation`: the pair's `score` and `probability`, and the answer's `tokens` with
            their `spans`, `attention` and `effect` on the score.

        Raises:
            InputError: If a text isn't a string.
        """
        return explain_pair(self.scorer, question, answer)

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Runs Keras's `fit`, and then `calibrate` on the validation data, or else on `x`."""
        if self.calibration_record.checksum.numpy() < 0:
            record_calibration(self)
        arguments = inspect.signature(super().fit).bind(x, y, *args, **kwargs).arguments
        name = "x" if arguments.get("validation_data") is None else "validation_data"
        data = (x, y) if isinstance(arguments[name], dict) else arguments[name]
        if isinstance(data, Iterator):  # A generator can be read only once.
            batches = list(itertools.islice(data, _MAX_GENERATOR_BATCHES))
            arguments[name], data = (batch for batch in itertools.chain(batches, data)), batches
        history = super().fit(**arguments)
        examples: Any = iterate_examples(data)
        if name == "x" and (fraction := arguments.get("validation_split")):
            examples = itertools.islice(examples, int(len(y) * (1 - fraction)), None)
        examples = list(itertools.islice(examples, _MAX_CALIBRATION_QUESTIONS))
        if any(example.right or example.teacher_scores for example in examples):
            calibrate(self, examples)
        else:
            logger.warning("The data has no positive to calibrate on. Call ik.calibrate before use")
        return history

    def copy(self, **settings: Any) -> Ranker:
        """Returns the same model with no optimizer or strategy, and with `settings` changed."""
        words, config = self.word_vectors, dataclasses.replace(self.config, **settings)
        model = Ranker(config, self.vocabulary, words.dim, words.topic_dim, self.is_multilingual)
        model.set_weights(self.get_weights())
        return model

    def export(
        self, filepath: Any, format: str = "tf_saved_model", *args: Any, **kwargs: Any
    ) -> None:
        """Runs Keras's `export`. `iarnn_keras.export` suits TF Serving better."""
        if format != "tf_saved_model":
            raise InputError(
                "Only a SavedModel can hold the tokenizer's ops, so `format` must be "
                "'tf_saved_model'. For LiteRT, call ik.export(model, directory, format='litert'). "
                f"Received: {format!r}"
            )
        super().export(filepath, format, *args, **kwargs)

    def load_own_variables(self, store: Any) -> None:
        """Migrates the cells' weight paths of formats 1 to 3, before Keras loads the layers."""
        super().load_own_variables(store)
        if store.has_path(migrations.PACKED_RNN_PATH):
            migrations.redirect_cell_loaders(self)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": migrations.FORMAT_VERSION,
            "name": self.name,
            "settings": dataclasses.asdict(self.config),
            **self.vocabulary.get_config(),
            "embedding_dim": self.word_vectors.dim,
            "topic_dim": self.word_vectors.topic_dim,
            "is_multilingual": self.is_multilingual,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Ranker:
        settings, vocabulary = migrations.parse_settings(config), Vocabulary.from_config(config)
        sizes = config["embedding_dim"], config.get("topic_dim", 0)
        model = cls(
            settings, vocabulary, *sizes, migrations.is_multilingual(config), name=config["name"]
        )
        if config["format_version"] < 3:
            migrations.patch_loaders(model, config["format_version"])
        return model


@contextlib.contextmanager
def _use_float32() -> Iterator[None]:
    """Sets the dtype policy to float32. In float16, similar words can have a cosine of 1."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
