"""Wires the layers into one graph, from a question and its candidates to their scores."""

import pkgutil
from typing import Any, NamedTuple

import keras

from iarnn_keras import layers
from iarnn_keras.config import VARIANTS, Config
from iarnn_keras.errors import InputError
from iarnn_keras.layers import cells
from iarnn_keras.layers.base import Layout, Tensor
from iarnn_keras.layers.pairs import FlattenLists, Gather, RepeatByList, RestoreLists
from iarnn_keras.layers.products import Dense
from iarnn_keras.layers.static_cosine import StaticCosine
from iarnn_keras.layers.word_match import QuestionFeatures
from iarnn_keras.layers.word_vectors import Words

# With match features, a word vector is narrowed to this many values before the cell reads it.
_PROJECTED_DIM = 24


class _Texts(NamedTuple):
    words: Words
    layout: Layout


class _Pairs(NamedTuple):
    """The questions, and the segments of their candidates."""

    question: _Texts
    answer: _Texts
    question_indices: Tensor
    is_paraphrase: Tensor


class SiameseGraph(NamedTuple):
    """The symbolic tensors of a ranker."""

    inputs: dict[str, Tensor]
    is_paraphrase: Tensor  # int32[B]: zeros, unless a model takes it as an input
    outputs: dict[str, Any]  # `scores`, and the values that explain them
    # The part after the tokenizer: the questions' ids and layout, the candidates' ids and lengths,
    # and each pair's question index and task.
    token_inputs: list[Any]
    token_outputs: dict[str, Tensor]


def build_siamese_graph(
    config: Config, vocabulary: layers.Vocabulary, embedding_dim: int, topic_dim: int
) -> SiameseGraph:
    """Builds the layers, and connects them."""
    inputs = {
        "question": keras.Input((), dtype="string", name="question"),
        "candidates": keras.Input((None,), dtype="string", name="candidates"),
    }
    distinct, candidates, question_indices = FlattenLists(name="pairs")(*inputs.values())
    is_paraphrase = keras.ops.zeros_like(inputs["question"], "int32")
    tasks = RepeatByList(name="tasks")(is_paraphrase, inputs["candidates"])
    limits = config.max_question_tokens, config.max_answer_tokens
    tokenizer = layers.Tokenizer(vocabulary, limits, name="tokenizer")
    (question_ids, question_layout, question_truncated), (ids, layout, truncated) = tokenizer(
        [distinct, candidates]
    )
    segment_inputs = [ids, layout["lengths"], question_indices, tasks]
    segments = layers.SplitSegments(config.segment_size, name="segments")(*segment_inputs)

    vectors = layers.WordVectors(
        len(vocabulary.tokens),
        embedding_dim,
        frozen=not config.train_embeddings,
        topic_dim=topic_dim,
        train_idf=config.train_embeddings and config.similarity == "match",
        name="word_vectors",
    )
    pairs = _Pairs(
        _Texts(vectors(question_ids), question_layout),
        _Texts(vectors(segments["ids"]), segments["layout"]),
        segments["question_indices"],
        segments["is_paraphrase"],
    )
    network = _Network(config)
    score_segments = network.match if config.similarity == "match" else network.compare_vectors
    scores, attention, question_vector = score_segments(pairs)
    scores, best, spans = layers.SelectBestSegment(name="best_segment")(scores, segments)
    question_truncated = Gather(name="truncated")(question_truncated, question_indices)
    outputs = {
        "scores": RestoreLists(name="scores")(scores, inputs["candidates"]),
        "token_span": spans,
        "truncated": keras.ops.logical_or(truncated, question_truncated),
        "best_segment": best,
        "ids": segments["ids"],
        "layout": segments["layout"],
        "attention": attention,
        "question_vector": question_vector,
    }
    token_inputs = [question_ids, question_layout, *segment_inputs]
    token_outputs = {"scores": scores, "token_spans": spans}
    return SiameseGraph(inputs, is_paraphrase, outputs, token_inputs, token_outputs)


def _get_cell_class(name: str) -> type:
    cell = getattr(VARIANTS[name], "cell", None)
    if isinstance(cell, str):
        return pkgutil.resolve_name(f"{cells.__name__}.{cell}")
    if not (isinstance(cell, type) and issubclass(cell, layers.Cell)):
        raise InputError(
            f"`VARIANTS[{name!r}]` must be `ik.Variant(cls)`, with a subclass of `Cell` and not an "
            f"instance. Received: {VARIANTS[name]!r}"
        )
    return cell


class _Network:
    """The two ways to score segments. Each returns the scores, the attention and each `r_q`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._dropout = keras.layers.Dropout(config.dropout, name="dropout")
        self._per_pair = Gather(name="per_pair")
        self._encoder = self._build_encoder(_get_cell_class(config.variant), config.window, "")
        self._question_encoder = self._encoder
        if config.has_question_encoder:
            self._question_encoder = self._build_encoder(layers.GRUCell, 0, "question_")
        self._pooling: keras.layers.Layer = layers.MeanPooling(name="pooling")
        if config.pooling == "last":
            self._pooling = layers.LastPooling(config.bidirectional, name="pooling")

    def compare_vectors(self, pairs: _Pairs) -> tuple[Tensor, Tensor, Tensor]:
        """The paper's network: the cosine or GESD of the question's and the answer's vector."""
        question, answer = (
            {
                "inputs": self._dropout(words["vectors"]),
                "layout": layout,
                "inverse_indices": words["inverse_indices"],
            }
            for words, layout in (pairs.question, pairs.answer)
        )
        question_vector = self._pooling(self._question_encoder(**question)[0], question["layout"])
        question_vector = self._per_pair(question_vector, pairs.question_indices)
        _, attention, answer_vector = self._encode_answer(question_vector, **answer)
        similarity = layers.GESD if self._config.similarity == "gesd" else layers.Cosine
        scores = similarity(name="similarity")(question_vector, answer_vector)
        return scores, attention, question_vector

    def match(self, pairs: _Pairs) -> tuple[Tensor, Tensor, Tensor]:
        """The default network, which adds word matches, late interaction and a learned head."""
        question, answer, indices, is_paraphrase = pairs
        project, per_token = Dense(_PROJECTED_DIM, name="projection"), Gather(name="per_token")
        join = keras.layers.Concatenate(name="with_features")

        def build_inputs(words: Words, features: Tensor) -> Tensor:
            projected = project(self._dropout(words["vectors"]))
            return join([per_token(projected, words["inverse_indices"]), features])

        features = QuestionFeatures(name="question_features")(question.words)
        inputs = build_inputs(question.words, features)
        states, _ = self._question_encoder(inputs, question.layout)
        question_vector = self._pooling(states, question.layout)
        question_vector += layers.Opening(name="opening")(states, inputs, question.layout)
        queries = layers.QueryVectors(name="queries")(*question, inputs, states, question_vector)
        question_vector = self._per_pair(question_vector, indices)
        question_vector = layers.TaskEmbedding(name="task")(question_vector, is_paraphrase)

        matches = layers.WordMatch(name="word_match")(queries, *answer, indices)
        inputs = build_inputs(answer.words, matches["answer_features"])
        states, attention, answer_vector = self._encode_answer(
            question_vector, inputs, answer.layout
        )
        interaction = layers.LateInteraction(name="late_interaction")(queries, states, matches)
        static_cosine = StaticCosine(name="static_cosine")(*question, *answer, indices)
        coverage = layers.Coverage(name="coverage")(
            queries, matches, interaction, static_cosine, indices
        )
        max_states = layers.MaxPooling(name="max_states")(states, answer.layout)
        scores = layers.MatchHead(name="head")(coverage, question_vector, answer_vector, max_states)
        return scores, attention, question_vector

    def _encode_answer(
        self, question_vector: Tensor, inputs: Tensor, layout: Layout, **kwargs: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the states, the attention and the pooled vector."""
        states, attention = self._encoder(inputs, layout, question=question_vector, **kwargs)
        variant = VARIANTS[self._config.variant]
        if variant.occam:
            occam = layers.OccamPenalty(self._config.occam_strength, name="occam")
            states = occam(states, layout, attention, question_vector)
        if not variant.outer_attention:
            return states, attention, self._pooling(states, layout)
        outer = layers.OuterAttention(
            self._encoder.output_dim, self._build_regularizer(), name="outer_attention"
        )
        vector, attention = outer(states, layout, question_vector)
        return states, attention, vector

    def _build_encoder(self, cell_class: Any, window: int, prefix: str) -> layers.PackedRNN:
        config = self._config
        cell = cell_class(
            config.units,
            question_dim=config.units * (2 if config.bidirectional else 1),
            kernel_regularizer=self._build_regularizer(),
            name=f"{prefix}cell",
        )
        return layers.PackedRNN(cell, config.bidirectional, window, name=f"{prefix}encoder")

    def _build_regularizer(self) -> keras.Regularizer | None:
        return keras.regularizers.L2(self._config.l2) if self._config.l2 else None
