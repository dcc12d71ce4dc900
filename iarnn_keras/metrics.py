"""Keras ranking metrics over `[batch, list]` scores, where the label −1 marks padding.

As in trec_eval, a list with no positive is left out. Ties count as the mean over their orders.
"""

from typing import Any

import keras
from keras import ops

from iarnn_keras.evaluation.ranking_metrics import Ranking
from iarnn_keras.layers.base import Tensor, serializable
from iarnn_keras.list_batches import to_list_batch

__all__ = ["NDCG", "MeanAveragePrecision", "MeanReciprocalRank", "PrecisionAtK", "RankingMetric"]


class RankingMetric(keras.metrics.Mean):
    """The mean of `compute_per_list` over the lists that have a positive.

    As in keras-rs, sample weights may be `[batch, list]`. A list's weight is then the mean over its
    positives, MAP and NDCG weight each positive, and a candidate with the weight 0 is padding.
    """

    def __init__(self, name: str, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        # Keras's callbacks read this in mode "auto", and would otherwise minimise the metric.
        self._direction = "up"

    def compute_per_list(self, ranking: Ranking) -> Tensor:
        """Returns the metric for each list."""
        raise NotImplementedError

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        labels, scores, candidate_weights, list_weights = to_list_batch(
            y_true, y_pred, sample_weight
        )
        ranking = Ranking.from_scores(labels, scores, candidate_weights, ops)
        grades = ops.floor(ops.relu(labels))
        weights = ops.divide_no_nan(ops.sum(ranking.gains, 1), ops.sum(grades, 1))
        if list_weights is not None:
            weights *= list_weights
        super().update_state(self.compute_per_list(ranking), weights)


@serializable
class MeanAveragePrecision(RankingMetric):
    """The mean precision at the ranks of the positives.

    Example:
        >>> round(float(MeanAveragePrecision()([[1, 0, 0]], [[5.0, 5.0, 5.0]])), 4)
        0.6111
    """

    def __init__(self, name: str = "map", **kwargs: Any) -> None:
        super().__init__(name, **kwargs)

    def compute_per_list(self, ranking: Ranking) -> Tensor:
        return ranking.compute_average_precision()


@serializable
class MeanReciprocalRank(RankingMetric):
    """One over the rank of the first positive.

    Example:
        >>> float(MeanReciprocalRank()([[0, 1, 1]], [[3.0, 2.0, 1.0]]))
        0.5
    """

    def __init__(self, name: str = "mrr", **kwargs: Any) -> None:
        super().__init__(name, **kwargs)

    def compute_per_list(self, ranking: Ranking) -> Tensor:
        return ranking.compute_reciprocal_rank()


@serializable
class PrecisionAtK(RankingMetric):
    """The fraction of positives in the first `k` ranks.

    Example:
        >>> float(PrecisionAtK(2)([[0, 1, 1]], [[3.0, 2.0, 1.0]]))
        0.5
    """

    def __init__(self, k: int = 1, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name or f"p_at_{k}", **kwargs)
        self.k = _validate_k(k)

    def compute_per_list(self, ranking: Ranking) -> Tensor:
        return ranking.compute_precision(self.k)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}


@serializable
class NDCG(RankingMetric):
    """`Σ label / log2(rank + 1)` over the first `k` ranks, or all, divided by the ideal order's.

    Example:
        >>> round(float(NDCG()([[0, 1]], [[2.0, 1.0]])), 4)  # 1 / log2(3)
        0.6309
    """

    def __init__(self, k: int | None = None, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(name or ("ndcg" if k is None else f"ndcg_at_{k}"), **kwargs)
        self.k = None if k is None else _validate_k(k)

    def compute_per_list(self, ranking: Ranking) -> Tensor:
        return ranking.compute_ndcg(self.k)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}


def _validate_k(k: int) -> int:
    if k < 1:
        raise ValueError(f"`k` must be positive. Received: k={k}")
    return k
