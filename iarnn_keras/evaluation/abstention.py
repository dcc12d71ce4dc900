"""Metrics for abstention ("no good answer") and for the probabilities behind it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.examples import Example

_BIN_COUNT, _CURVE_POINTS = 10, 40


class TopCandidates(NamedTuple):
    """The top candidate of each question."""

    probability: np.ndarray
    is_positive: np.ndarray  # for a tie, the fraction of positives in it
    answerable_count: int  # the number of questions with a positive

    @classmethod
    def from_lists(
        cls, examples: Sequence[Example], probabilities: Sequence[np.ndarray]
    ) -> TopCandidates:
        """Finds each example's top candidate."""
        lists = [
            (np.sign(e.labels), p) for e, p in zip(examples, probabilities, strict=True) if len(p)
        ]
        return cls(
            np.array([p.max() for _, p in lists]),
            np.array([labels[p == p.max()].mean() for labels, p in lists]),
            sum(bool(example.right) for example in examples),
        )

    def compute_f1(self, is_answered: np.ndarray) -> float:
        """Returns answer-triggering F1 (Yang et al., 2015)."""
        correct_count = (is_answered * self.is_positive).sum()
        return float(2 * correct_count / (is_answered.sum() + self.answerable_count))

    def summarize_precision(self, target: float) -> dict[str, Any]:
        """Returns points of the precision-coverage curve, and the first to reach `target`, or None.

        Coverage is the fraction of questions that are answered, and precision is among those.
        """
        order = np.argsort(-self.probability)
        thresholds, counts = self.probability[order], np.arange(1, len(order) + 1)
        precisions = self.is_positive[order].cumsum() / counts
        ends = np.flatnonzero(np.diff(thresholds, append=-1))  # A threshold can't split a tie.

        def build_point(i: int) -> dict[str, float]:
            return {
                "threshold": float(thresholds[i]),
                "precision": float(precisions[i]),
                "coverage": float(counts[i] / len(order)),
            }

        reaching, step = ends[precisions[ends] >= target], len(ends) // _CURVE_POINTS + 1
        return {
            "precision_coverage": list(map(build_point, ends[::-step])),
            "target_precision": target,
            "at_target_precision": build_point(reaching[-1]) if len(reaching) else None,
        }


def compute_reliability(labels: np.ndarray, probabilities: np.ndarray) -> list[dict[str, float]]:
    """Returns the size, mean probability and fraction of positives of each probability bin."""
    bins = np.minimum((probabilities * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return [
        {
            "pairs": int(mask.sum()),
            "probability": float(probabilities[mask].mean()),
            "right": float((labels[mask] > 0).mean()),
        }
        for mask in (bins == i for i in np.unique(bins))
    ]


def compute_calibration_error(bins: Sequence[dict[str, float]]) -> float:
    """Returns the expected calibration error."""
    errors = [abs(row["probability"] - row["right"]) for row in bins]
    return float(np.average(errors, weights=[row["pairs"] for row in bins]))
