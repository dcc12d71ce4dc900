"""Evaluates a model beside a baseline: the first stage if there is one, and otherwise BM25."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.config import AUTO, Config
from iarnn_keras.data import bm25
from iarnn_keras.data.entry_names import resolve_entry_names
from iarnn_keras.data.splits import prepare_for_evaluation
from iarnn_keras.data.task import resolve_task
from iarnn_keras.data.terms import DOCUMENT_PARAMETERS, SENTENCE_PARAMETERS
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation import abstention, ranking_metrics
from iarnn_keras.evaluation.faq import FaqPrediction, compute_faq_metrics, predict_held_out
from iarnn_keras.examples import (
    Example,
    FaqRow,
    RetrievedExample,
    list_example_texts,
    list_faq_texts,
)
from iarnn_keras.faq.bot import Faq
from iarnn_keras.inference.fusion import fuse_ranks
from iarnn_keras.inference.loading import Model, load_scorer_for_corpora
from iarnn_keras.inference.ranking import score_examples
from iarnn_keras.inference.scorer import ModelInfo, Scorer


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A model's results on one set of examples.

    Attributes:
        examples: The lists that were ranked.
        scores: The scores that each list was ranked by.
        per_question: Each metric for each list, or NaN if it has no positive.
        metrics: The means and their 95% `intervals`. `baseline` is the key of the baseline's.
    """

    examples: Sequence[Example] = dataclasses.field(repr=False)
    scores: Sequence[np.ndarray] = dataclasses.field(repr=False)
    per_question: Mapping[str, np.ndarray] = dataclasses.field(repr=False)
    metrics: dict[str, Any]


class Predictions(NamedTuple):
    """A model's scores for each example, and for the `faq` task its bot's results."""

    scores: Sequence[np.ndarray]
    faq: Sequence[FaqPrediction] = ()


def evaluate(
    model: Model,
    examples: Sequence[Example],
    answers: Sequence[str | FaqRow] | Faq = (),
    task: str = AUTO,
    rank_fusion: bool = False,
    precision: float = Config.precision,
) -> Evaluation:
    """Ranks each example's candidates. If all are positives, the other answers are the negatives.

    Args:
        model: A `Ranker`, a `Reranker`, or what `Reranker` takes.
        examples: The questions.
        answers: All the answers, or the `Faq`, that the questions are for. A `threshold` that was
            set on the `Faq` applies.
        task: "rerank", or "faq" to add the bot's results as `metrics["faq"]`. By default it is
            inferred from the data.
        rank_fusion: Whether to rank by the reciprocal rank fusion of the model's order with the
            baseline's: the first stage's, or else BM25's.
        precision: `metrics["at_target_precision"]` is the lowest threshold at which this fraction
            of the answers given is correct.

    Returns:
        An `Evaluation`: its `metrics` as in `metrics.json`, each metric `per_question`, and the
        `examples` with their `scores`.

    Raises:
        InputError: If no example has a positive, or one names an entry that the FAQ lacks.
    """
    items = answers.source_rows if isinstance(answers, Faq) else answers
    rows = [item if isinstance(item, FaqRow) else FaqRow("", item) for item in items]
    examples = resolve_entry_names(examples, rows)
    scorer = load_scorer_for_corpora(model, [*list_faq_texts(rows), *list_example_texts(examples)])
    faq, precision = resolve_task(task, examples, rows).faq, Config(precision=precision).precision
    if faq and rank_fusion:
        raise InputError("`rank_fusion` applies to the `rerank` task, as an FAQ has no first stage")
    examples = prepare_for_evaluation(examples, [row.answer for row in rows], is_faq=bool(faq))
    info = scorer.info
    faq_bot = answers if isinstance(answers, Faq) else None
    if faq_bot and faq_bot.threshold != faq_bot.scorer.info.faq_calibration.threshold:
        calibration = info.faq_calibration._replace(threshold=faq_bot.threshold)
        info = info._replace(faq_calibration=calibration)
    predictions = predict_examples(scorer, examples, faq)
    return compute_evaluation(info, examples, predictions, precision, rank_fusion=rank_fusion)


def predict_examples(
    scorer: Scorer, examples: Sequence[Example], faq: Sequence[FaqRow], log_truncation: bool = True
) -> Predictions:
    """Scores the examples, and asks their questions of the bot for any `faq`."""
    scores = score_examples(scorer, examples, log_truncation)
    return Predictions(scores, predict_held_out(scorer, faq, examples) if faq else ())


def compute_evaluation(
    info: ModelInfo,
    examples: Sequence[Example],
    predictions: Predictions,
    precision: float,
    starting: Predictions | None = None,
    rank_fusion: bool = False,
) -> Evaluation:
    """Computes the metrics with the calibration in `info`, beside any `starting` model's."""
    retrieved = [example for example in examples if isinstance(example, RetrievedExample)]
    labels, all_grades = [e.labels for e in examples], [list(e.qrels.values()) for e in retrieved]

    def compute_values(scores: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return ranking_metrics.compute_per_question(labels, scores, all_grades)

    if retrieved:
        baseline_name = retrieved[0].first_stage
        baselines = [[-np.arange(len(row), dtype=float) for row in labels]]
    else:
        # The better of two parameter sets, as neither suits both sentences and documents.
        parameter_sets = SENTENCE_PARAMETERS, DOCUMENT_PARAMETERS
        baseline_name = "bm25"
        baselines = [bm25.compute_bm25_scores(examples, p) for p in parameter_sets]
    baseline, baseline_scores = max(
        ((compute_values(scores), scores) for scores in baselines),
        key=lambda pair: np.nanmean(pair[0]["map"]),
    )
    ranking_scores = predictions.scores
    if rank_fusion:
        ranking_scores = list(map(fuse_ranks, ranking_scores, baseline_scores, strict=True))
    values = compute_values(ranking_scores)
    flags = info.flag_unknown_language([example.question for example in examples])
    probabilities = list(
        map(info.calibration.compute_probabilities, predictions.scores, flags, strict=True)
    )
    top = abstention.TopCandidates.from_lists(examples, probabilities)
    bins = abstention.compute_reliability(np.concatenate(labels), np.concatenate(probabilities))
    metrics: dict[str, Any] = {
        "questions": top.answerable_count,
        "questions_with_no_answer": len(examples) - top.answerable_count,
        **ranking_metrics.compute_means(values),
        "intervals": {k: ranking_metrics.compute_bootstrap_interval(v) for k, v in values.items()},
        "baseline": baseline_name,
        baseline_name: ranking_metrics.compare_with_baseline(values, baseline),
        "top_1_accuracy": float(np.nansum(values["p_at_1"]) / len(examples)),
        "triggering_f1": top.compute_f1(top.probability >= info.calibration.threshold),
        "calibration_error": abstention.compute_calibration_error(bins),
        "reliability": bins,
        **top.summarize_precision(precision),
    }
    if starting:
        starting_values = compute_values(starting.scores)
        metrics["starting_model"] = ranking_metrics.compare_with_baseline(values, starting_values)
    if predictions.faq:
        metrics["faq"] = compute_faq_metrics(
            info, predictions.faq, starting.faq if starting else (), precision
        )
    if retrieved:
        recalls = [len(e.right) / (sum(map(bool, e.qrels.values())) or 1) for e in retrieved]
        metrics["retrieval"] = {
            "queries": len(retrieved),
            "ndcg_at_10": metrics["ndcg_at_10"],
            "first_stage_ndcg_at_10": metrics[baseline_name]["ndcg_at_10"],
            "first_stage_recall": float(np.mean(recalls)),
        }
    return Evaluation(examples, ranking_scores, values, metrics)
