"""Ranking metrics on `[batch, list]` arrays, for both the evaluator and the Keras metrics.

As in trec_eval, a label of 1 or more is a positive. The label −1 marks padding. Tied scores count
as the exact mean over all their orders (McSherry and Najork, ECIR 2008).
"""

import itertools
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.text.rules import Array

METRIC_NAMES = {"map": "MAP", "mrr": "MRR", "p_at_1": "P@1", "ndcg": "NDCG"}
PADDING_LABEL = -1.0
_LOWEST_SCORE = float(np.finfo(np.float32).min)
_BOOTSTRAP_SAMPLES = 2000


class Ranking(NamedTuple):
    """Lists sorted by score. Each array is `[batch, list]`, and a tie is a run of equal scores."""

    ops: ModuleType  # `numpy`, or `keras.ops` for tensors
    ranks: Array  # 1, 2, 3, ...
    gains: Array  # the label at each rank, times its weight
    tie_size: Array
    tie_index: Array  # the index within the tie
    tie_positives: Array  # the number of positives in the tie
    tie_gain: Array  # the sum of the tie's gains
    tie_weight: Array  # the sum of the weights of the tie's positives
    positives_before: Array  # the number of positives above the tie

    @classmethod
    def from_scores(
        cls, labels: Array, scores: Array, weights: Array = 1.0, ops: ModuleType = np
    ) -> Ranking:
        """Sorts each list. NaN scores go last, and padding after them."""
        scores = ops.where(scores >= _LOWEST_SCORE, scores, _LOWEST_SCORE)
        scores = ops.where(labels < 0, -np.inf, scores)
        order = ops.argsort(-scores, axis=1)
        grades = ops.where(labels > 0, labels // 1, 0.0)
        gains, positive_weights, scores = (
            ops.take_along_axis(values, order, axis=1)
            for values in (grades * weights, ops.sign(grades) * weights, scores)
        )
        starts, ends = _find_tie_bounds(scores, ops)

        def sum_before_and_within(values: Array) -> tuple[Array, Array]:
            sums = ops.concatenate([0 * values[:, :1], ops.cumsum(values, axis=1)], axis=1)
            before = ops.take_along_axis(sums, starts, axis=1)
            return before, ops.take_along_axis(sums, ends, axis=1) - before

        ones = ops.ones_like(gains)
        ranks = ops.cumsum(ones, axis=1)
        count_before, tie_size = sum_before_and_within(ones)
        positives_before, tie_positives = sum_before_and_within(ops.sign(gains))
        return cls(
            ops=ops,
            ranks=ranks,
            gains=gains,
            tie_size=tie_size,
            tie_index=ranks - 1 - count_before,
            tie_positives=tie_positives,
            tie_gain=sum_before_and_within(gains)[1],
            tie_weight=sum_before_and_within(positive_weights)[1],
            positives_before=positives_before,
        )

    def compute_average_precision(self) -> Array:
        """Returns each list's mean precision at the ranks of its positives."""
        other_positives = self._divide(self.tie_positives - 1, self.tie_size - 1)
        precision = (self.positives_before + 1 + self.tie_index * other_positives) / self.ranks
        weights = self.tie_weight / self.tie_size
        return self._divide(self.ops.sum(weights * precision, 1), self.ops.sum(weights, 1))

    def compute_reciprocal_rank(self) -> Array:
        """Returns one over the rank of each list's first positive."""
        ops = self.ops
        # The probability that a rank holds a positive, given that no earlier rank does.
        hazard = ops.minimum(self.tie_positives / (self.tie_size - self.tie_index), 1.0)
        survival = ops.concatenate([self.ranks[:, :1], ops.cumprod(1 - hazard, 1)[:, :-1]], 1)
        return ops.sum(survival * hazard / self.ranks, 1)

    def compute_precision(self, k: int) -> Array:
        """Returns the fraction of positives in each list's first `k` ranks."""
        return self.ops.sum((self.tie_positives / self.tie_size)[:, :k], 1) / k

    def compute_ndcg(self, k: int | None = None, all_gains: Array = None) -> Array:
        """Returns each list's NDCG at `k`. `all_gains` includes those of unretrieved positives."""
        ops = self.ops

        def compute_dcg(gains: Array) -> Array:
            discounts = ops.log(ops.cumsum(ops.ones_like(gains), 1) + 1)
            return ops.sum((gains / discounts)[:, :k], 1)

        ideal_gains = -ops.sort(-(self.gains if all_gains is None else all_gains), 1)
        return self._divide(compute_dcg(self.tie_gain / self.tie_size), compute_dcg(ideal_gains))

    def _divide(self, numerator: Array, denominator: Array) -> Array:
        """Gives 0 where the denominator is 0."""
        return numerator / self.ops.where(denominator == 0, np.inf, denominator)


def _find_tie_bounds(scores: Array, ops: ModuleType) -> tuple[Array, Array]:
    """Returns the start and end index of each score's tie, for sorted `[batch, list]` scores."""
    edge = ops.ones_like(scores[:, :1], "bool")
    is_bound = ops.concatenate([edge, scores[:, 1:] != scores[:, :-1], edge], 1)
    ones = ops.ones_like(is_bound, "int32")
    indices = ops.cumsum(ones, 1) - 1
    bounds = ops.sort(ops.where(is_bound, indices, indices[:, -1:]), 1)
    tie_numbers = ops.cumsum(ops.where(is_bound, ones, 0), 1)[:, :-1]  # from 1
    return tuple(ops.take_along_axis(bounds, tie_numbers - back, 1) for back in (1, 0))


def compute_per_question(
    labels: Sequence[Sequence[float]],
    scores: Sequence[np.ndarray],
    all_grades: Sequence[Sequence[float]] | None = None,
) -> dict[str, np.ndarray]:
    """Returns each of `METRIC_NAMES` for each list, with NaN for one that has no positive.

    With `all_grades`, each query's grades in the whole collection, it adds `ndcg_at_10`.
    """
    values = {name: np.full(len(labels), np.nan) for name in METRIC_NAMES}
    if all_grades:
        values["ndcg_at_10"] = np.zeros(len(labels))

    def get_length_bucket(i: int) -> int:
        return len(scores[i]).bit_length() // 2

    # Lists of similar length go together, so that one long list doesn't pad all the others.
    answerable = sorted((i for i, row in enumerate(labels) if any(row)), key=get_length_bucket)
    for _, bucket in itertools.groupby(answerable, get_length_bucket):
        indices = list(bucket)
        ranking = Ranking.from_scores(
            _pad_rows([labels[i] for i in indices]), _pad_rows([scores[i] for i in indices])
        )
        values["map"][indices] = ranking.compute_average_precision()
        values["mrr"][indices] = ranking.compute_reciprocal_rank()
        values["p_at_1"][indices] = ranking.compute_precision(1)
        values["ndcg"][indices] = ranking.compute_ndcg()
        if all_grades:
            gains = _pad_rows([all_grades[i] for i in indices]).clip(0)
            values["ndcg_at_10"][indices] = ranking.compute_ndcg(10, gains)
    return values


def compute_bootstrap_interval(values: np.ndarray) -> list[float]:
    """Returns the 95% percentile interval of the mean, from resampling the non-NaN values."""
    values, rng = values[~np.isnan(values)], np.random.default_rng(0)
    samples = (rng.integers(len(values), size=len(values)) for _ in range(_BOOTSTRAP_SAMPLES))
    return np.percentile([values[sample].mean() for sample in samples], [2.5, 97.5]).tolist()


def compute_means(values: Mapping[str, np.ndarray]) -> dict[str, float]:
    """Returns the mean of each metric's per-question values."""
    return {name: float(np.nanmean(array)) for name, array in values.items()}


def compare_with_baseline(
    values: Mapping[str, np.ndarray], baseline: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """Returns the baseline's means, and the model's paired `difference` with its 95% interval."""
    differences = {name: values[name] - baseline[name] for name in values}
    return compute_means(baseline) | {
        "difference": compute_means(differences),
        "difference_intervals": {k: compute_bootstrap_interval(v) for k, v in differences.items()},
    }


def _pad_rows(rows: Sequence[Array]) -> np.ndarray:
    padded = np.full((len(rows), max(map(len, rows))), PADDING_LABEL, np.float32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded
