"""Fits a ranker's probabilities and its abstention threshold."""

import math
import operator
import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.optimize
import scipy.special
import tensorflow as tf

from iarnn_keras.config import VARIANTS
from iarnn_keras.data.negatives import lacks_negatives
from iarnn_keras.data.splits import prepare_for_evaluation
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.abstention import TopCandidates
from iarnn_keras.examples import Example, collect_candidates
from iarnn_keras.inference.ranking import score_examples
from iarnn_keras.inference.scorer import EMPTY_SCORE, PlattScaling
from iarnn_keras.samples import PROBE_PAIRS

if TYPE_CHECKING:
    from iarnn_keras.models.ranker import Ranker

MIN_QUESTIONS = 10
_MAX_FAQ_QUESTIONS = 500  # Each gets up to 300 negatives, which take most of the time.
# F1 on a few hundred questions is noisy, so the threshold is smoothed by this many logits.
_SMOOTHING = 0.25
_PROBE_TOLERANCE = 1e-3


def calibrate(model: Ranker, examples: Sequence[Example]) -> None:
    """Fits the model's probabilities by Platt scaling, and its threshold for the best F1.

    Args:
        model: A trained ranker. Its scores don't change.
        examples: Dev questions, which the model didn't train on. If nearly all have a positive,
            each is also used without its positives, as an unanswerable question. If most have no
            negative, up to 500 of them are ranked against the other answers.

    Raises:
        InputError: If no example has a positive, or `model` isn't a Keras `Ranker`.
    """
    if not hasattr(model, "calibration_record"):
        raise InputError(
            f"`calibrate` takes a Ranker, from `load`. Received: {type(model).__name__}"
        )
    step = math.ceil(len(examples) / _MAX_FAQ_QUESTIONS) if lacks_negatives(examples) else 1
    examples = prepare_for_evaluation(examples[::step], collect_candidates(examples))
    fit_calibration(model, examples, score_examples(model.scorer, examples, logs_truncation=True))


def fit_calibration(model: Ranker, examples: list[Example], scores: Sequence[np.ndarray]) -> None:
    """Like `calibrate`, with the scores given."""
    all_scores, labels = np.concatenate(scores), np.concatenate([e.labels for e in examples])
    has_tokens = all_scores > EMPTY_SCORE
    scaling = fit_platt(all_scores[has_tokens, None], labels[has_tokens] > 0)
    probabilities = [scaling.compute_probabilities(row.astype(float)) for row in scores]
    if sum(not example.right for example in examples) < len(examples) / 10:
        negatives = [np.flatnonzero(np.equal(example.labels, 0)).tolist() for example in examples]
        probabilities += list(map(operator.getitem, probabilities, negatives, strict=True))
        examples = [*examples, *map(Example.select, examples, negatives, strict=True)]
    threshold = find_threshold(TopCandidates.from_lists(examples, probabilities))
    model.calibration.set_scaling(scaling._replace(threshold=threshold))
    record_calibration(model, compensate_drift=True)


def record_calibration(model: Ranker, compensate_drift: bool = False) -> None:
    """Marks the current weights as the calibrated ones.

    A ranking loss lets all scores shift by a constant, which shifts an FAQ's scores by about half
    as much. `compensate_drift` cancels the shift since the last call, in the FAQ calibration.
    """
    record, faq = model.calibration_record, model.faq_calibration.scaling
    needs_probe = faq.slope or VARIANTS[model.config.variant].is_custom
    probe_score = _compute_probe_score(model) if needs_probe else 0.0
    if faq.slope and compensate_drift and record.probe_score.numpy():
        drift = (probe_score - float(record.probe_score.numpy())) / 2
        model.faq_calibration.set_scaling(faq._replace(offset=faq.offset - faq.slope * drift))
    record.set_weights([np.array(compute_weights_checksum(model)), np.array(probe_score)])


def check_cell_unchanged(model: Ranker) -> None:
    """Raises `InputError` if a custom cell gives other scores than when the model was saved."""
    checksum, saved_score = model.calibration_record.get_weights()
    variant = model.config.variant
    if not (VARIANTS[variant].is_custom and saved_score):
        return
    has_same_weights = checksum == compute_weights_checksum(model)
    if has_same_weights and abs(_compute_probe_score(model) - saved_score) > _PROBE_TOLERANCE:
        raise InputError(
            f"The cell in `VARIANTS[{variant!r}]` gives other scores than the one that this model "
            "was saved with. Register that version of the class, or train again"
        )


def _compute_probe_score(model: Ranker) -> float:
    questions, answers = map(tf.constant, zip(*PROBE_PAIRS, strict=True))
    return float(np.mean(model({"question": questions, "candidates": answers[:, None]})))


def check_calibrated(model: Ranker) -> None:
    """Raises `InputError` if the weights changed since the model was calibrated."""
    if int(model.calibration_record.checksum.numpy()) not in (-1, compute_weights_checksum(model)):
        raise InputError(
            "The weights changed since the model was calibrated, so its probabilities and "
            "threshold are invalid. Call ik.calibrate(model, dev_examples) first"
        )


def compute_weights_checksum(model: Ranker) -> int:
    """Returns the CRC-32 of the weights that determine the scores."""
    checksum, weights = 0, model.scorer.graph.weights
    for weight in sorted(weights, key=lambda weight: weight.path.split("/")[-2:]):
        if weight.dtype.startswith("float"):
            checksum = zlib.crc32(np.ascontiguousarray(weight.numpy()), checksum)
    return checksum


def fit_platt(features: np.ndarray, is_positive: np.ndarray) -> PlattScaling:
    """Fits a logistic regression on a column of scores, and any second one of margins."""
    positive_count, negative_count = is_positive.sum(), (~is_positive).sum()
    # Platt's soft targets keep the slope finite when the scores separate the labels perfectly.
    targets = np.where(
        is_positive, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2)
    )
    means, deviations = features.mean(0, float), features.std(0, float)
    deviations[deviations == 0] = 1
    standardized = (features - means) / deviations

    def compute_loss(weights: np.ndarray) -> float:
        logits = standardized @ weights[1:] + weights[0]
        return float(np.sum(np.logaddexp(0, logits) - targets * logits))

    # Positive slopes keep probabilities in the order of the scores.
    bounds = [(None, None), *[(1e-3, None)] * len(means)]
    weights = scipy.optimize.minimize(compute_loss, [0, *[1] * len(means)], bounds=bounds).x
    slopes = weights[1:] / deviations
    return PlattScaling(slopes[0], weights[0] - slopes @ means, 0.5, *slopes[1:])


def find_threshold(top: TopCandidates) -> float:
    """Returns the threshold with the best answer-triggering F1."""
    logits = scipy.special.logit(np.clip(top.probability, 1e-7, 1 - 1e-7))
    thresholds = np.linspace(logits.min() - 1, logits.max(), 400)
    f1_scores = [top.compute_f1(scipy.special.expit((logits - t) / _SMOOTHING)) for t in thresholds]
    return float(scipy.special.expit(thresholds[np.argmax(f1_scores)]))
