"""Scores a pair from its word matches and the encoder's states."""

from typing import Any, TypedDict

import keras
from keras import ops

from iarnn_keras.layers import late_interaction
from iarnn_keras.layers.base import MaskConsumer, Shape, Tensor, serializable
from iarnn_keras.layers.products import Dense, gather, matmul
from iarnn_keras.layers.query_vectors import Queries
from iarnn_keras.layers.word_match import COVERAGE_KINDS, Matches

_WEIGHTINGS, _HIDDEN_UNITS = 2, late_interaction.DIM
_KINDS = (*COVERAGE_KINDS, "late_interaction")
# The fixed word-match score, as weights on kinds of coverage and on the static embeddings' cosine.
_COVERAGE_PRIORS, _STATIC_PRIOR = {"close": 6.0, "close_early": 2.0}, 3.0
# These stretch the score over the range of a cross-encoder's logits.
_SCALE, _OFFSET = 2.0, -12.0


class CoverageFeatures(TypedDict):
    """How `N` answers cover their questions."""

    # [N, 24]: each kind under each weighting, the static cosine, the length, the expansions' maxima
    features: Tensor
    hidden_features: Tensor  # [N, 64]: the per-token network's outputs, averaged
    prior: Tensor  # [N, 1]: the fixed word-match score


@serializable
class Coverage(MaskConsumer):
    """Averages each kind of coverage over the question's tokens, with learned term weights.

    A token's weight is `IDF · exp(wᵀh)`, where `h` is its state. `w` starts at 0. A small network
    also scores each token, as `relu(A · coverage + B · [h, IDF] + b + context)`, so that the
    question decides what a miss costs. `context` is the token's late-interaction output.

    Call arguments:
        queries, matches, interaction: The outputs of `QueryVectors`, `WordMatch` and
            `LateInteraction`.
        static_cosine: `[N, 1]`, the cosine of each pair's static embeddings.
        question_indices: `int32[N]`, each answer's question, or None if they are aligned.

    Returns:
        `CoverageFeatures`, for `MatchHead`.
    """

    def build(self, queries_shape: dict[str, Shape]) -> None:
        dim = queries_shape["states"][-1] or 0
        self.kernel = self.add_weight((dim, _WEIGHTINGS), "zeros", name="kernel")
        self.coverage_kernel = self.add_weight((len(_KINDS), _HIDDEN_UNITS), name="coverage")
        self.token_kernel = self.add_weight((dim + 1, _HIDDEN_UNITS), name="token")
        self.bias = self.add_weight((_HIDDEN_UNITS,), "zeros", name="bias")

    def call(
        self,
        queries: Queries,
        matches: Matches,
        interaction: tuple[Tensor, Tensor],
        static_cosine: Tensor,
        question_indices: Tensor = None,
    ) -> CoverageFeatures:
        (maxima, context), states, idf = interaction, queries["states"], 2 * queries["idf"]
        coverage = ops.concatenate([matches["coverage"], maxima], 2)
        weights = idf * ops.exp(matmul(states, self.kernel))
        weights = weights / (ops.sum(weights, 1, keepdims=True) + 1e-6)
        weights = gather(weights, question_indices)

        def compute_averages(values: Tensor, count: int) -> Tensor:
            return ops.reshape(matmul(values, weights, transpose_x=True), (-1, count * _WEIGHTINGS))

        tokens = matmul(ops.concatenate([states, idf], 2), self.token_kernel) + self.bias
        context = context + gather(tokens, question_indices)
        hidden_features = ops.relu(matmul(coverage, self.coverage_kernel) + context)

        averages = compute_averages(coverage, len(_KINDS))
        features = [averages, static_cosine, matches["length"], matches["expansion_maxima"]]
        priors = [
            [_COVERAGE_PRIORS.get(kind, 0.0) if weighting == 0 else 0.0]
            for kind in _KINDS
            for weighting in range(_WEIGHTINGS)
        ]
        return CoverageFeatures(
            features=ops.concatenate(features, 1),
            hidden_features=compute_averages(hidden_features, _HIDDEN_UNITS),
            prior=matmul(averages, priors) + _STATIC_PRIOR * static_cosine,
        )


@serializable
class MatchHead(keras.layers.Layer):
    """A fixed word-match score, plus a small network whose output starts at 0.

    An untrained model therefore ranks by word matches, and training learns only a correction.

    Args:
        units: The size of the hidden layer.

    Call arguments:
        coverage_features: The output of `Coverage`.
        question, answer, max_states: `[N, dim]`: `r_q`, `r_a`, and the answer's max-pooled states.

    Returns:
        The scores, `[N]`.
    """

    def __init__(self, units: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.hidden = Dense(units, "relu", name="hidden")
        self.correction = Dense(1, kernel_initializer="zeros", name="correction")

    def build(self, coverage_features_shape: dict[str, Shape], answer_shape: Shape) -> None:
        features, hidden_features = (
            coverage_features_shape[name][-1] or 0 for name in ("features", "hidden_features")
        )
        self.hidden.build((None, features + hidden_features + 4 * (answer_shape[-1] or 0)))
        self.correction.build((None, features + self.units))
        self.scale, self.offset = (
            self.add_weight((), keras.initializers.Constant(value), trainable=False, name=name)
            for name, value in (("scale", _SCALE), ("offset", _OFFSET))
        )

    def call(
        self,
        coverage_features: CoverageFeatures,
        question: Tensor,
        answer: Tensor,
        max_states: Tensor,
    ) -> Tensor:
        features = coverage_features["features"]
        token_features = coverage_features["hidden_features"]
        inputs = [2 * features, answer, answer * question, token_features, question, max_states]
        hidden = self.hidden(ops.concatenate(inputs, 1))
        score = coverage_features["prior"] + self.correction(
            ops.concatenate([3 * features, hidden], 1)
        )
        return ops.reshape(score * self.scale + self.offset, (-1,))
