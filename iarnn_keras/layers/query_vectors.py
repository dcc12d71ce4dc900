"""The layers that condition a match on the whole question, and on the task."""

from typing import TypedDict

import keras
from keras import ops

from iarnn_keras.layers.base import MaskConsumer, Shape, Tensor, normalize_vectors, serializable
from iarnn_keras.layers.products import matmul
from iarnn_keras.layers.word_vectors import Words

EXPANSION_COUNT = 8
_CONTEXT_SCALE = 0.1


class Queries(TypedDict):
    """`Q` questions, padded to `W` tokens."""

    vectors: Tensor  # [Q, W, dim]: unit vectors, or zeros for `[UNK]` and for padding
    expansions: Tensor  # [Q, 8, dim]: unit vectors
    idf: Tensor  # [Q, W, 1]: 0 for padding
    match_ids: Tensor  # [Q, W, 1]
    states: Tensor  # [Q, W, state size]
    inputs: Tensor  # [Q, W, input size]: what the encoder read


@serializable
class QueryVectors(MaskConsumer):
    """Computes the vectors that an answer's tokens are compared with.

    A token's is `normalize(unit vector + 0.1 · W h)`, where `h` is its state and `W` starts at 0.
    Query expansion adds 8 unit vectors, which are linear in the question's vector `r_q`.

    Call arguments:
        words: The questions' `WordVectors`.
        inputs, states: `[Q, W, *]`, the question encoder's inputs and its states.
        question: `[Q, state size]`, the vector `r_q`.

    Returns:
        `Queries`, for `WordMatch`, `LateInteraction` and `Coverage`.
    """

    def build(self, words_shape: dict[str, Shape], states_shape: Shape) -> None:
        dim, state_dim = words_shape["vectors"][-1] or 0, states_shape[-1]
        self.context = self.add_weight((state_dim, dim), "zeros", name="context")
        self.expansion = self.add_weight((state_dim, EXPANSION_COUNT * dim), name="expansion")

    def call(self, words: Words, inputs: Tensor, states: Tensor, question: Tensor) -> Queries:
        ids, context = words["match_ids"], matmul(states, _CONTEXT_SCALE * self.context)
        vectors = words["vectors"] * words["scales"] + context * ops.minimum(ids, 1.0)
        expansions = matmul(question, self.expansion)
        expansions = ops.reshape(expansions, (-1, EXPANSION_COUNT, vectors.shape[-1]))
        return Queries(
            vectors=normalize_vectors(vectors, 1e-8),
            expansions=normalize_vectors(expansions, 1e-8),
            idf=words["idf"],
            match_ids=ids,
            states=states,
            inputs=inputs,
        )


@serializable
class TaskEmbedding(keras.layers.Layer):
    """Adds a learned vector to `r_q` where the task is to match a stored question.

    A candidate that repeats the question is the best paraphrase, but a poor answer.

    Call arguments:
        question: `[N, dim]`, the vector `r_q`.
        is_paraphrase: `int32[N]`, 1 to match a stored question and 0 to rank an answer.
    """

    def build(self, question_shape: Shape) -> None:
        self.vector = self.add_weight((question_shape[-1],), "zeros", name="vector")

    def call(self, question: Tensor, is_paraphrase: Tensor) -> Tensor:
        return question + ops.expand_dims(ops.cast(is_paraphrase, question.dtype), 1) * self.vector
