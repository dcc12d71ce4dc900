"""Lays metrics out as tables of text, for both the terminal and the HTML report."""

import math
from collections.abc import Mapping
from typing import Any

from iarnn_keras.evaluation.ranking_metrics import METRIC_NAMES

METRICS_FILE = "metrics.json"

BASELINE_NAMES = {"bm25": "BM25", "first_stage": "first stage", "starting_model": "starting model"}
_ROW_NAMES = {"first": "P@1", **METRIC_NAMES, "ndcg_at_10": "nDCG@10"}


def get_split_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the entries of `metrics.json` that are a split's results."""
    return {name: value for name, value in metrics.items() if isinstance(value, Mapping)}


def describe_target_precision(result: Mapping[str, Any]) -> str:
    """Returns a sentence with the threshold for the target precision."""
    target, point = f"{result['target_precision']:.1%}", result["at_target_precision"]
    if point is None:
        return f"No threshold gives a precision of {target}"
    threshold = math.floor(1000 * point["threshold"]) / 1000
    coverage = f"which answers {point['coverage']:.1%} of the questions"
    sentence = f"For a precision of {target}, set the threshold to {threshold}, {coverage}"
    if threshold < result.get("threshold", 0):  # Only an FAQ's results have the bot's own.
        return f"{sentence}. None of them is off-topic, and a lower threshold answers more of those"
    return sentence


def tabulate_metrics(result: Mapping[str, Any]) -> list[list[str]]:
    """Returns a header, and a row for each metric: the model, each baseline and the difference."""
    baselines = [name for name in BASELINE_NAMES if name in result]
    rows = [["", "model (95% interval)" if "intervals" in result else "model"]]
    rows[0] += [title for name in baselines for title in (BASELINE_NAMES[name], "difference")]
    for key in filter(result.__contains__, _ROW_NAMES):
        rows.append(row := [_ROW_NAMES[key], f"{result[key]:.4f}"])
        if "intervals" in result:
            row[1] += " ({:.3f} to {:.3f})".format(*result["intervals"][key])
        for baseline in map(result.__getitem__, baselines):
            difference = baseline["difference"][key], *baseline["difference_intervals"][key]
            row += [f"{baseline[key]:.4f}", "{:+.3f} ({:+.3f} to {:+.3f})".format(*difference)]
    return rows
