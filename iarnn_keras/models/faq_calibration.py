"""Fits the probability that an FAQ's top entry is correct."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.special

from iarnn_keras.evaluation.abstention import TopCandidates
from iarnn_keras.evaluation.faq import FaqPrediction, TopEntry, compute_top_probabilities
from iarnn_keras.examples import FaqRow
from iarnn_keras.inference.faq import Faq
from iarnn_keras.inference.scorer import PlattScaling, Scorer
from iarnn_keras.models import calibration
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.samples import OFF_TOPIC_QUESTIONS

# Fewer dev questions can't fit the margin's slope, or improve on a starting model's calibration.
MIN_REFIT_QUESTIONS = 100
_UNCOVERED_INTERVAL = 4
_SMOOTHING = 0.25  # in logits
# A unit of steepening lowers the logit by 1 at the score 0, and leaves it unchanged at 10.
_SLOPE_STEP, _MAX_STEEPENING = 0.1, 8.0


def fit_faq_calibration(
    model: Ranker,
    predictions: Sequence[FaqPrediction],
    rows: Sequence[FaqRow],
    starting: Scorer | None = None,
) -> None:
    """Calibrates the FAQ score on dev predictions, if there are enough.

    An FAQ has no uncovered questions, so every fourth is also used as one, without its own entry.
    With a `starting` model, the bot then answers no more of `OFF_TOPIC_QUESTIONS` than that one.
    """
    predictions = [prediction for prediction in predictions if prediction.has_paraphrase]
    scaling = model.faq_calibration.scaling
    if len(predictions) >= (MIN_REFIT_QUESTIONS if scaling.slope else calibration.MIN_QUESTIONS):
        uncovered = [p.top_negative for p in predictions[::_UNCOVERED_INTERVAL] if p.top_negative]
        entries = [*(prediction.top for prediction in predictions), *uncovered]
        is_correct = np.array([*(p.is_correct for p in predictions), *[False] * len(uncovered)])
        feature_count = 1 if len(predictions) < MIN_REFIT_QUESTIONS else 2
        fitted = calibration.fit_platt(np.array(entries)[:, :feature_count], is_correct)
        top = TopCandidates(
            compute_top_probabilities(fitted, entries), is_correct, len(predictions)
        )
        threshold = scaling.threshold if scaling.margin_slope else calibration.find_threshold(top)
        scaling = fitted._replace(threshold=threshold)
    if not scaling.slope:
        return
    if starting:
        starting_entries = _find_off_topic_entries(Faq(rows, starting))
        limit = _count_answers(starting.info.faq_calibration, starting_entries)
        scaling = _limit_answers(scaling, _find_off_topic_entries(Faq(rows, model)), limit)
    model.faq_calibration.set_scaling(scaling)
    calibration.record_calibration(model)


def _find_off_topic_entries(faq: Faq) -> list[TopEntry]:
    info = faq.scorer.info
    return [TopEntry.from_scores(r.scores, info) for r in faq.score_entries(OFF_TOPIC_QUESTIONS)]


def _count_answers(scaling: PlattScaling, entries: Sequence[TopEntry]) -> float:
    """The count is smoothed, as few of the questions are near the threshold."""
    logits = scipy.special.logit(compute_top_probabilities(scaling, entries).astype(float))
    margins = logits - scipy.special.logit(scaling.threshold)
    return float(scipy.special.expit(margins / _SMOOTHING).sum())


def _limit_answers(
    scaling: PlattScaling, entries: Sequence[TopEntry], limit: float
) -> PlattScaling:
    """Raises the lowest score that can pass, by a steeper slope around a good match's score."""

    def steepen(amount: float) -> PlattScaling:
        return scaling._replace(
            slope=scaling.slope + amount * _SLOPE_STEP, offset=scaling.offset - amount
        )

    def compute_excess(amount: float) -> float:
        return _count_answers(steepen(amount), entries) - limit

    if compute_excess(0) <= 0:
        return scaling
    if compute_excess(_MAX_STEEPENING) >= 0:
        return steepen(_MAX_STEEPENING)
    return steepen(scipy.optimize.brentq(compute_excess, 0, _MAX_STEEPENING))
