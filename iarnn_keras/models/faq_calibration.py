"""Fits the probability that an FAQ's top entry is correct."""

import collections
import re
from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.special

from iarnn_keras.evaluation.abstention import TopCandidates
from iarnn_keras.evaluation.faq import FaqPrediction, TopEntry, compute_top_probabilities
from iarnn_keras.examples import FaqRow
from iarnn_keras.faq.bot import Faq
from iarnn_keras.faq.pipeline import EXACT_MATCH_SCORE
from iarnn_keras.inference.scorer import PlattScaling, Scorer
from iarnn_keras.models import calibration
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.samples import OFF_TOPIC_QUESTIONS

# Fewer dev questions can't fit the margin's slope, or improve on a starting model's calibration.
MIN_REFIT_QUESTIONS = 100
_UNCOVERED_INTERVAL = 4
_MAX_UNCOVERED_QUESTIONS, _MAX_UNCOVERED_FRACTION = 500, 0.05
_WORD, _MIN_SHARING_ENTRIES = re.compile(r"\w+"), 3
_SMOOTHING = 0.25  # in logits
# A unit of slope increase lowers the logit by 1 at the score 0, and leaves it unchanged at 10.
_SLOPE_STEP, _MAX_SLOPE_INCREASE = 0.1, 8.0


def fit_faq_calibration(
    model: Ranker,
    predictions: Sequence[FaqPrediction],
    rows: Sequence[FaqRow],
    starting: Scorer | None = None,
) -> None:
    """Calibrates the FAQ score on dev predictions, if there are enough.

    Every dev question has an entry. To get unanswerable ones, every fourth is also scored without
    its entry. The calibration is then lowered, so that the bot abstains often enough:

    - An English bot answers no more of `OFF_TOPIC_QUESTIONS` than the `starting` model does.
    - Any other bot answers at most 5% of each kind from `_list_uncovered_entries`.
    """
    predictions = [prediction for prediction in predictions if prediction.has_paraphrase]
    scaling = model.faq_calibration.scaling
    has_reference = bool(scaling.slope) and not model.is_multilingual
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
    if not has_reference:
        scaling = scaling if scaling.slope else model.calibration.scaling
        for entries in _list_uncovered_entries(Faq(rows, model)):
            scaling = _limit_uncovered_answers(scaling, entries)
    elif starting:
        starting_entries = _find_off_topic_entries(Faq(rows, starting))
        limit = _count_answers(starting.info.faq_calibration, starting_entries)
        scaling = _limit_answers(scaling, _find_off_topic_entries(Faq(rows, model)), limit)
    model.faq_calibration.set_scaling(scaling)
    calibration.record_calibration(model)


def _find_off_topic_entries(faq: Faq) -> list[TopEntry]:
    info = faq.scorer.info
    return [TopEntry.from_scores(r, info) for r in faq.score_entries(OFF_TOPIC_QUESTIONS)]


def _list_uncovered_entries(faq: Faq) -> list[list[TopEntry]]:
    """Returns the best other entries for two kinds of unanswerable question in the FAQ's language.

    The first is a stored question without its entry. The second stands for an off-topic question:
    it keeps the words that several entries share, and spells each other word backwards.
    """
    rows = [row for row in faq.rows if row.question]
    entry_words = {
        (row.answer, word) for row in rows for word in _WORD.findall(row.question.lower())
    }
    entry_counts = collections.Counter(word for _, word in entry_words)

    def reverse_rare_word(word: re.Match[str]) -> str:
        return word[0] if entry_counts[word[0].lower()] >= _MIN_SHARING_ENTRIES else word[0][::-1]

    rows, info = rows[:: len(rows) // _MAX_UNCOVERED_QUESTIONS + 1], faq.scorer.info
    stored = [row.question for row in rows]
    groups = []
    for questions in (stored, [_WORD.sub(reverse_rare_word, text) for text in stored]):
        entries = []
        for row, result in zip(rows, faq.score_entries(questions, min_count=4), strict=True):
            mask = np.array([faq.entries[i][0].answer != row.answer for i in result.entry_ids])
            mask &= result.scores / info.temperature < EXACT_MATCH_SCORE
            entries += [TopEntry.from_scores(result, info, mask)] if mask.any() else []
        groups.append(entries)
    return groups


def _limit_uncovered_answers(scaling: PlattScaling, entries: Sequence[TopEntry]) -> PlattScaling:
    """Lowers the offset until at most `_MAX_UNCOVERED_FRACTION` of the entries pass."""
    if not entries:
        return scaling
    scores, margins, _ = np.array(entries).T
    logits = scaling.slope * scores + scaling.margin_slope * margins + scaling.offset
    quantile = np.quantile(logits, 1 - _MAX_UNCOVERED_FRACTION)
    excess = quantile - scipy.special.logit(scaling.threshold)
    return scaling._replace(offset=scaling.offset - max(float(excess), 0))


def _count_answers(scaling: PlattScaling, entries: Sequence[TopEntry]) -> float:
    """Returns how many entries pass the threshold, smoothed so that it is continuous."""
    logits = scipy.special.logit(compute_top_probabilities(scaling, entries).astype(float))
    margins = logits - scipy.special.logit(scaling.threshold)
    return float(scipy.special.expit(margins / _SMOOTHING).sum())


def _limit_answers(
    scaling: PlattScaling, entries: Sequence[TopEntry], limit: float
) -> PlattScaling:
    """Increases the slope until at most `limit` entries pass. It pivots around the score 10."""

    def increase_slope(amount: float) -> PlattScaling:
        return scaling._replace(
            slope=scaling.slope + amount * _SLOPE_STEP, offset=scaling.offset - amount
        )

    def compute_excess(amount: float) -> float:
        return _count_answers(increase_slope(amount), entries) - limit

    if compute_excess(0) <= 0:
        return scaling
    if compute_excess(_MAX_SLOPE_INCREASE) >= 0:
        return increase_slope(_MAX_SLOPE_INCREASE)
    return increase_slope(scipy.optimize.brentq(compute_excess, 0, _MAX_SLOPE_INCREASE))
