"""Wires the layers into one graph, from a question and its candidates to their scores.

`Q` is the number of distinct questions, `S` of segments, and `R` of windows.
"""

import pkgutil
from typing import Any, NamedTuple

import keras
from keras import ops

from iarnn_keras import layers
from iarnn_keras.config import VARIANTS, Config
from iarnn_keras.errors import InputError
from iarnn_keras.layers import cells
from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.pooling import JoinWindows, ReshapeLike
from iarnn_keras.layers.products import Dense, Gather
from iarnn_keras.layers.segments import PadSequences, Segments, SplitWindows, Windows
from iarnn_keras.layers.tokenizer import PairTokenizer
from iarnn_keras.layers.word_match import QuestionFeatures
from iarnn_keras.layers.word_vectors import Words

# With match features, a word vector is narrowed to this many values before the cell reads it.
_PROJECTED_DIM = 24
_MAX_UNROLLED_WINDOW = 8


class SiameseGraph(NamedTuple):
    """The symbolic tensors of a ranker."""

    inputs: dict[str, Tensor]
    is_paraphrase: Tensor  # int32[B]: zeros, unless a model takes it as an input
    outputs: dict[str, Tensor]  # `scores`, and the values that explain them
    # The part after the tokenizer, which is the LiteRT `score` signature.
    token_inputs: dict[str, Tensor]
    token_outputs: dict[str, Tensor]


class _Pairs(NamedTuple):
    question: Words  # [Q, time]
    question_mask: Tensor
    answer: Words  # [R, window]
    segments: Segments
    windows: Windows


def build_siamese_graph(
    config: Config, vocabulary: layers.Vocabulary, embedding_dim: int, topic_dim: int
) -> SiameseGraph:
    """Builds the layers, and connects them."""
    question = keras.Input((), dtype="string", name="question")
    candidates = keras.Input((None,), dtype="string", name="candidates")
    is_paraphrase = ops.zeros_like(question, "int32")
    limits = config.max_question_tokens, config.max_answer_tokens
    tokenizer = PairTokenizer(vocabulary, limits, name="tokenizer")
    tokens, truncated = tokenizer(question, candidates, is_paraphrase)
    embed = layers.WordVectors(
        len(vocabulary.tokens),
        embedding_dim,
        frozen=not config.train_embeddings,
        topic_dim=topic_dim,
        train_idf=config.train_embeddings and config.similarity == "match",
        name="word_vectors",
    )

    # A question is one row. A candidate is split into segments, and those into rows of a window.
    pad = PadSequences(1 if config.has_question_encoder else config.window or 1, name="questions")
    question_ids, question_mask = pad(tokens["question_ids"], tokens["question_lengths"])
    question_words = embed(question_ids, mask=question_mask)
    prune = config.prune_segments and config.segment_tokens > 0
    segments = layers.SplitSegments(config.segment_size, prune, name="segments")(
        tokens["candidate_ids"],
        tokens["candidate_lengths"],
        tokens["question_indices"],
        tokens["is_paraphrase"],
        question_words,
    )
    windows = SplitWindows(config.window, name="windows")(tokens["candidate_ids"], segments)
    answer_words = embed(windows["ids"], mask=windows["mask"])

    pairs = _Pairs(question_words, question_mask, answer_words, segments, windows)
    score_segments = _score_by_match if config.similarity == "match" else _score_by_similarity
    scores, attention, question_vector = score_segments(config, pairs)
    scores, best, spans = layers.SelectBestSegment(name="best_segment")(scores, segments)

    outputs = {
        "scores": ReshapeLike(1, name="scores")(scores, candidates),
        "truncated": truncated,
        "token_span": spans,
        "ids": Gather()(JoinWindows()(windows["ids"], windows["by_segment"]), best),
        "attention": Gather()(attention, best),
        "question_vector": Gather()(question_vector, tokens["question_indices"]),
    }
    inputs = {"question": question, "candidates": candidates}
    return SiameseGraph(
        inputs, is_paraphrase, outputs, tokens, {"scores": scores, "token_spans": spans}
    )


def _score_by_similarity(config: Config, pairs: _Pairs) -> tuple[Tensor, Tensor, Tensor]:
    """Builds the paper's network. Returns the scores `[S]`, attention `[S, time]` and `r_q`."""
    dropout = keras.layers.Dropout(config.dropout, name="dropout")
    encoder = _build_encoder(config, _get_cell_class(config.variant), config.window)

    _, question_vector = _encode_question(
        config, encoder, dropout(pairs.question["vectors"]), pairs
    )
    r_q = Gather()(question_vector, pairs.segments["question_indices"])
    _, attention, r_a = _encode_answer(
        config, encoder, dropout(pairs.answer["vectors"]), r_q, pairs
    )
    similarity = layers.GESD if config.similarity == "gesd" else layers.Cosine
    return similarity(name="similarity")(r_q, r_a), attention, question_vector


def _score_by_match(config: Config, pairs: _Pairs) -> tuple[Tensor, Tensor, Tensor]:
    """Like `_score_by_similarity`, with word matches, late interaction and a learned head."""
    question, question_mask, answer, segments, windows = pairs
    dropout = keras.layers.Dropout(config.dropout, noise_shape=(None, 1, None), name="dropout")
    project = Dense(_PROJECTED_DIM, name="projection")
    encoder = _build_encoder(config, _get_cell_class(config.variant), config.window)
    by_answer = {"mask": windows["mask"], "windows": windows["by_segment"]}
    by_pair = {"question_indices": windows["question_indices"], **by_answer}

    features = QuestionFeatures(name="question_features")(question["idf"])
    inputs = ops.concatenate([project(dropout(question["vectors"])), features], axis=2)
    states, question_vector = _encode_question(config, encoder, inputs, pairs)
    question_vector += layers.Opening(name="opening")(states, inputs, mask=question_mask)
    queries = layers.QueryVectors(name="queries")(question, inputs, states, question_vector)
    r_q = Gather()(question_vector, segments["question_indices"])
    r_q = layers.TaskEmbedding(name="task")(r_q, segments["is_paraphrase"])

    matches = layers.WordMatch(name="word_match")(
        queries, answer, positions=windows["positions"], **by_pair
    )
    inputs = ops.concatenate(
        [project(dropout(answer["vectors"])), matches["answer_features"]], axis=2
    )
    states, attention, r_a = _encode_answer(config, encoder, inputs, r_q, pairs)
    interaction = layers.LateInteraction(name="late_interaction")(
        states, queries, matches["cosines"], **by_pair
    )
    max_states = layers.MaxPooling(name="max_states")(states, **by_answer)

    pool_static = layers.StaticPooling(name="static_pooling")
    static_question = pool_static(question["static_embeddings"])
    static_question = Gather()(static_question, segments["question_indices"])
    static_answer = pool_static(answer["static_embeddings"], windows=windows["by_segment"])
    static_cosine = ops.sum(static_question * static_answer, axis=1, keepdims=True)

    coverage = layers.Coverage(name="coverage")(
        queries, matches, interaction, static_cosine, segments["question_indices"]
    )
    return layers.MatchHead(name="head")(coverage, r_q, r_a, max_states), attention, question_vector


def _encode_question(
    config: Config, answer_encoder: layers.QuestionRNN, inputs: Tensor, pairs: _Pairs
) -> tuple[Tensor, Tensor]:
    """Returns the states `[Q, time, dim]`, and their pooled vector `[Q, dim]`."""
    mask = pairs.question_mask
    if config.has_question_encoder:
        states = _build_encoder(config, layers.GRUCell, 0, "question_")(inputs, mask=mask)
    elif config.window:  # The answer's encoder reads rows of one window.
        rows = ops.reshape(inputs, (-1, config.window, inputs.shape[-1]))
        outputs = answer_encoder(rows, mask=ops.reshape(mask, (-1, config.window)))
        states = ReshapeLike(2)(keras.tree.flatten(outputs)[0], mask)
    else:
        states = keras.tree.flatten(answer_encoder(inputs, mask=mask))[0]
    is_last = config.pooling == "last"
    pool = layers.LastPooling(config.bidirectional) if is_last else layers.MeanPooling()
    return states, pool(states, mask=mask)


def _encode_answer(
    config: Config, encoder: layers.QuestionRNN, inputs: Tensor, r_q: Tensor, pairs: _Pairs
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the states `[R, window, dim]`, the attention `[S, time]` and `r_a` `[S, dim]`."""
    variant = VARIANTS[config.variant]
    mask, windows = pairs.windows["mask"], pairs.windows["by_segment"]
    if encoder.cell.attends:
        question = Gather()(r_q, pairs.windows["segment_indices"])
        states, attention = encoder(inputs, question=question, mask=mask)
    else:
        states, attention = encoder(inputs, mask=mask), ops.cast(mask, "float32")

    # These layers read a whole segment as one row.
    join = JoinWindows()
    joined, joined_mask = join(states, windows), join(mask, windows)
    if variant.occam:
        occam = layers.OccamPenalty(config.occam_strength, name="occam")
        joined = occam(joined, join(attention, windows), r_q, mask=joined_mask)
    if variant.outer_attention:
        outer = layers.OuterAttention(
            states.shape[-1], _build_regularizer(config), name="outer_attention"
        )
        r_a, attention = outer(joined, r_q, mask=joined_mask)
    elif config.pooling == "last":
        r_a = layers.LastPooling(config.bidirectional)(joined, mask=joined_mask)
    elif variant.occam:
        r_a = layers.MeanPooling()(joined, mask=joined_mask)
    else:
        r_a = layers.MeanPooling()(states, mask=mask, windows=windows)
    return states, attention if variant.outer_attention else join(attention, windows), r_a


def _build_encoder(
    config: Config, cell_class: Any, window: int, prefix: str = ""
) -> layers.QuestionRNN:
    cell = cell_class(
        config.units,
        question_dim=config.units * (2 if config.bidirectional else 1),
        return_attention=cell_class.attends,
        kernel_regularizer=_build_regularizer(config),
        name=f"{prefix}cell",
    )
    return layers.QuestionRNN(
        cell,
        bidirectional=config.bidirectional,
        return_sequences=True,
        unroll=0 < window <= _MAX_UNROLLED_WINDOW,
        name=f"{prefix}encoder",
    )


def _build_regularizer(config: Config) -> keras.Regularizer | None:
    return keras.regularizers.L2(config.l2) if config.l2 else None


def _get_cell_class(name: str) -> type:
    cell = getattr(VARIANTS[name], "cell", None)
    if isinstance(cell, str):
        return pkgutil.resolve_name(f"{cells.__name__}.{cell}")
    if not (isinstance(cell, type) and issubclass(cell, layers.Cell)):
        raise InputError(
            f"`VARIANTS[{name!r}]` must be `ik.Variant(cls)`, with a subclass of `Cell`. To set "
            f"its arguments, write another subclass. Received: {VARIANTS[name]!r}"
        )
    return cell
