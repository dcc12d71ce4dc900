"""Lets each token of the question attend to the answer's states."""

import math

from keras import ops

from iarnn_keras.layers.base import (
    MaskConsumer,
    Shape,
    Tensor,
    exponentiate,
    get_mask_weights,
    serializable,
)
from iarnn_keras.layers.pooling import pool_tokens, pool_windows
from iarnn_keras.layers.products import gather, matmul
from iarnn_keras.layers.query_vectors import Queries

DIM = 32
_COSINE_WEIGHT, _EPSILON = 8.0, 1e-30


@serializable
class LateInteraction(MaskConsumer):
    """`s = 2 · (A h_answer) · (B [h_question, x]) / √32 + 8 · cosine`, for each pair of tokens.

    Call arguments:
        states: The answers' states, `[batch, time, dim]`.
        queries: The output of `QueryVectors`.
        cosines: `[batch, time, W]`, from `WordMatch`.
        mask, question_indices, windows: As in `WordMatch`.

    Returns:
        For each of `N` answers and `W` question tokens, `max s / 8` as `[N, W, 1]`, and
        `2 · softmax(s) · (C h_answer)` as `[N, W, 32]`, both over the answer's tokens.
    """

    def build(self, states_shape: Shape, queries_shape: dict[str, Shape]) -> None:
        query_dim = sum(queries_shape[name][-1] or 0 for name in ("states", "inputs"))
        self.query = self.add_weight((query_dim, DIM), name="query")
        self.key = self.add_weight((states_shape[-1], DIM), name="key")
        self.value = self.add_weight((states_shape[-1], DIM), name="value")

    def call(
        self,
        states: Tensor,
        queries: Queries,
        cosines: Tensor,
        mask: Tensor = None,
        question_indices: Tensor = None,
        windows: Tensor = None,
    ) -> tuple[Tensor, Tensor]:
        inputs = ops.concatenate([queries["states"], queries["inputs"]], 2)
        projected = gather(matmul(inputs, 2 / math.sqrt(DIM) * self.query), question_indices)
        keys, values = matmul(states, self.key), matmul(states, 2 * self.value)
        logits = matmul(keys, projected, transpose_y=True) + _COSINE_WEIGHT * cosines

        weights = exponentiate(logits) * get_mask_weights(states, mask)
        maxima = ops.log(pool_tokens(ops.max, weights, windows) + _EPSILON)
        totals = pool_tokens(ops.sum, weights, windows) + _EPSILON
        sums = pool_windows(ops.sum, matmul(weights, values, transpose_x=True), windows)
        return ops.expand_dims(maxima / _COSINE_WEIGHT, 2), sums / ops.expand_dims(totals, 2)
