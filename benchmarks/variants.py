"""Compares trained variants on test data: their accuracy, and what their attention does."""

from unittest import mock

import common
import numpy as np
import scipy.stats
from grid import format_mean

NAMES = (
    "RNN",
    "GRU",
    "OARNN",
    "IARNN-WORD",
    "IARNN-OCCAM-WORD",
    "IARNN-CONTEXT",
    "IARNN-OCCAM-CONTEXT",
    "IARNN-GATE",
)
BASELINES = ("GRU", "OARNN")


def measure_run(arguments, corpus, directory):
    import iarnn_keras as ik
    from iarnn_keras.models import attention_analysis as attention

    model = ik.load(directory)
    test = [example for example in common.load_split(arguments, corpus, "test") if example.right]
    evaluation = ik.evaluate(model, test)
    return {
        "map": evaluation.metrics["map"],
        "mrr": evaluation.metrics["mrr"],
        "precisions": evaluation.per_question["map"].round(4).tolist(),
        "bias": attention.compute_position_bias(
            attention.compute_attention_by_position(model, test)
        ),
        "top_fifth": attention.compute_sparsity(model, test)["top_fifth"],
        "blinded": _compute_blinded_map(model, test),
    }


def _compute_blinded_map(model, examples):
    """The attention gets the mean question. The similarity still gets the real one."""
    import tensorflow as tf

    import iarnn_keras as ik
    from iarnn_keras.models.keras_scorer import KerasScorer

    outputs = model.scorer.inspect_pairs([(example.question, "") for example in examples])
    mean = np.concatenate([output["question_vector"] for output in outputs]).mean(axis=0)
    is_outer = ik.VARIANTS[model.config.variant].outer_attention
    layer = model.get_layer("outer_attention" if is_outer else "encoder")
    call = layer.call

    def call_blinded(*values, **named):
        if is_outer:
            return call(values[0], tf.zeros_like(values[1]) + mean, **named)
        if named.get("question") is not None:
            named["question"] = tf.zeros_like(named["question"]) + mean
        return call(*values, **named)

    with mock.patch.object(layer, "call", call_blinded):
        untraced = KerasScorer(model, model.scorer.symbolic_graph)
        return ik.evaluate(untraced, examples).metrics["map"]


def compute_gains(runs, baseline_runs):
    """Returns each question's gain in average precision, as the mean over the seeds."""
    means = [np.mean([run["precisions"] for run in side], 0) for side in (runs, baseline_runs)]
    return means[0] - means[1]


def apply_holm_correction(p_values):
    """Corrects p-values for their number."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


def _compare_with_baselines(results):
    """Compares each variant that attends with each baseline before it."""
    pairs = [(v, b) for b in BASELINES for v in NAMES[NAMES.index(b) + 1 :]]
    differences = [
        compute_gains(results[variant], results[baseline]) for variant, baseline in pairs
    ]
    tests = [
        scipy.stats.permutation_test((gains,), np.mean, permutation_type="samples", rng=0)
        for gains in differences
    ]
    corrected = apply_holm_correction([test.pvalue for test in tests])
    cells = (f"{d.mean():+.3f} ({p:.2f})" for d, p in zip(differences, corrected, strict=True))
    return dict(zip(pairs, cells, strict=True))


def print_results(title, results):
    compared = _compare_with_baselines(results)
    rows = [
        [
            variant,
            *(format_mean(runs, key) for key in ("map", "mrr")),
            *(compared.get((variant, baseline), "") for baseline in BASELINES),
            f"{np.mean([run['blinded'] - run['map'] for run in runs]):+.3f}",
            *(f"{np.mean([run[key] for run in runs]):.2f}" for key in ("bias", "top_fifth")),
        ]
        for variant, runs in results.items()
    ]
    over = [f"Over {baseline} (p)" for baseline in BASELINES]
    common.print_table([title, "MAP", "MRR", *over, "Blinded", "Bias", "Top fifth"], rows)
