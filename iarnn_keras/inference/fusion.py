"""Reciprocal rank fusion (Cormack et al., 2009) of a model's order with a first stage's."""

import numpy as np

from iarnn_keras.inference.scorer import EMPTY_SCORE
from iarnn_keras.sorting import find_top_k

_RANK_OFFSET = 60
# Two candidates with swapped ranks would tie, so the model's order counts slightly more.
_MODEL_WEIGHT = 0.500001


def fuse_ranks(scores: np.ndarray, first_stage_scores: np.ndarray | None = None) -> np.ndarray:
    """Returns the mean of `61 / (60 + rank)` over both orders, and 0 for an empty candidate.

    Without `first_stage_scores`, the candidates are in the first stage's order.

    Example:
        >>> fuse_ranks(np.array([5.0, -3.0, 2.0])).round(3).tolist()
        [1.0, 0.976, 0.976]
    """
    by_rank = (_RANK_OFFSET + 1) / (_RANK_OFFSET + 1 + np.arange(len(scores)))
    model, first_stage = (
        by_rank if values is None else by_rank[find_top_k(values).argsort()]
        for values in (scores, first_stage_scores)
    )
    fused = first_stage + _MODEL_WEIGHT * (model - first_stage)
    return np.where(scores > EMPTY_SCORE, fused, 0.0)
