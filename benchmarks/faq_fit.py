"""Fits the weights of the FAQ score on dev questions, and ablates each feature.

The loss has two terms: a softmax over the shortlist, and the top entry's probability under the
model's own FAQ calibration. Keeping that calibration keeps the scale of the scores, so that the
calibrations in saved models stay valid. For another model, `--calibration` fits that instead.
"""

import collections
import logging

import common
import faq_sets
import keras
import numpy as np
import scipy.optimize
import tensorflow as tf
from faq import to_rows
from faq_abstention import OFF_TOPIC, UNCOVERED, load_trials

import iarnn_keras as ik
from iarnn_keras.faq.pipeline import CONFLICT_PENALTY, EXACT_MATCH_SCORE, compute_margins
from iarnn_keras.layers.faq_score import WEIGHTS, ScoreWeights, combine_features
from iarnn_keras.models.calibration import fit_platt

SHORTLIST_SIZE, SOFTMAX_SCALE = 5, 0.9
OFF_TOPIC_WEIGHT = 2  # The dev sets have few such questions, and an answer to one is costly.


def select_entries(faq, entry_count, seed, off_topic):
    """Returns an FAQ of a few entries, whose questions also cover a fourth as many others."""
    ids = np.random.default_rng(seed).permutation(len(faq.answers))[: entry_count * 5 // 4].tolist()
    pairs = [
        (q, ids.index(i)) for q, i in zip(faq.questions, faq.entry_ids, strict=True) if i in ids
    ]
    pairs = [(q, i if i < entry_count else UNCOVERED) for q, i in pairs[:: len(pairs) // 150 + 1]]
    questions, entry_ids = zip(*pairs, *((text, OFF_TOPIC) for text in off_topic), strict=True)
    entries = ([column[i] for i in ids[:entry_count]] for column in faq[:2])
    return faq_sets.FaqSet(*entries, questions, np.array(entry_ids))


def list_dev_faqs(arguments):
    """Returns the three public FAQs, small parts of them, and FAQs that match by their answers."""
    faqs = [trial.faq for trial in load_trials(arguments.data, "dev")]
    off_topic = faq_sets.load_out_of_scope(arguments.data, "dev")
    for name in faq_sets.NAMES:
        for seed in range(6):
            faq = faq_sets.load_set(arguments.data, name, "dev", 1 + seed % 2, seed)
            faqs.append(select_entries(faq, 16, seed, off_topic[seed::4]))
    faqs.append(faqs[0]._replace(paraphrases=[[""]] * len(faqs[0].answers)))
    examples = [e for e in common.load_split(arguments, "wikiqa", "train") if e.right]
    examples = list({e.candidates[0]: e for e in examples}.values())[:500]
    questions, ids = [e.question for e in examples] + off_topic, np.arange(len(examples))
    ids = np.append(np.where(ids < 400, ids, UNCOVERED), [OFF_TOPIC] * len(off_topic))
    # With no stored question; and with a paragraph under a heading, which is its first words.
    faqs.append(faq_sets.FaqSet([[""]] * 400, [e.right[0] for e in examples[:400]], questions, ids))
    paragraphs = [" ".join(e.candidates[:5]) for e in examples[:400]]
    headings = [[" ".join(text.split()[:3])] for text in paragraphs]
    return [*faqs, faq_sets.FaqSet(headings, paragraphs, questions, ids)]


def collect_features(faqs, model):
    columns = collections.defaultdict(list)
    for faq in faqs:
        results = ik.Faq(to_rows(faq), model).score_entries(faq.questions, SHORTLIST_SIZE)
        for result, entry_id in zip(results, faq.entry_ids, strict=True):
            if result.scores[0] < EXACT_MATCH_SCORE:
                columns["features"].append(result.features)
                columns["has_conflict"].append(result.has_conflict)
                columns["weights"].append(OFF_TOPIC_WEIGHT if entry_id == OFF_TOPIC else 1)
                columns["labels"].append(result.entry_ids == entry_id)
    return {name: tf.constant(np.array(rows, np.float32)) for name, rows in columns.items()}


def score_top_entries(weights, data):
    """Returns all the scores, each top entry's score and margin, and whether it is correct."""
    scores = combine_features(data["features"], weights) - CONFLICT_PENALTY * data["has_conflict"]
    top_scores, order = tf.math.top_k(scores, 2)
    margins = compute_margins(tf.transpose(top_scores), keras.ops)[0]
    is_correct = tf.gather(data["labels"], order[:, 0], batch_dims=1) > 0
    return scores, tf.stack([top_scores[:, 0], margins], 1), is_correct


def compute_loss(weights, data, calibration):
    scores, top, is_correct = score_top_entries(ScoreWeights(*tf.unstack(weights)), data)
    softmax_loss = -tf.reduce_sum(data["labels"] * tf.nn.log_softmax(SOFTMAX_SCALE * scores), 1)
    logits = (
        calibration.slope * top[:, 0] + calibration.margin_slope * top[:, 1] + calibration.offset
    )
    top_loss = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(is_correct, tf.float32), logits)
    return tf.reduce_mean(softmax_loss + data["weights"] * top_loss)


def fit_weights(data, calibration, removed_feature=None):
    mask = np.float32([name != removed_feature for name in ScoreWeights._fields])
    scales = mask * np.abs(np.float32(WEIGHTS))  # so that the variables have similar sizes

    def compute_value_and_gradient(values):
        values = tf.constant(values, tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(values)
            loss = compute_loss(values * scales, data, calibration)
        return float(loss), tape.gradient(loss, values).numpy().astype(float)

    result = scipy.optimize.minimize(
        compute_value_and_gradient, np.sign(WEIGHTS), jac=True, method="L-BFGS-B"
    )
    return ScoreWeights(*(result.x * scales).round(2).tolist()), result.fun


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--model", default="general")
    parser.add_argument("--calibration", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    model = ik.Reranker(arguments.model)
    data = collect_features(list_dev_faqs(arguments), model)
    if arguments.calibration:
        print(fit_platt(*(np.array(v) for v in score_top_entries(WEIGHTS, data)[1:])))
        return
    calibration = model.scorer.info.faq_calibration
    weights, loss = fit_weights(data, calibration)
    print(weights)
    rows = [
        [name, f"{fit_weights(data, calibration, name)[1]:.4f}"] for name in weights._fields[:-2]
    ]
    common.print_table(["Without", "Dev loss"], [["", f"{loss:.4f}"], *rows])


if __name__ == "__main__":
    main()
