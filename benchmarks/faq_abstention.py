"""Evaluates the FAQ bot's probability, with a fifth of each FAQ's entries left out.

A peer's probability is a logistic regression on its best cosine and its margin, fitted on the dev
questions, with the bot's threshold. It compares with centroids or with single paraphrases,
whichever is better on dev.
"""

import collections
import functools
import logging
from typing import NamedTuple

import common
import faq_sets
import numpy as np
import scipy.stats
from faq import SEEDS, load_encoder, load_static_encoder, print_cells, sample_questions, to_rows

import iarnn_keras as ik
from iarnn_keras.data.augmentation import add_typo
from iarnn_keras.evaluation.abstention import compute_calibration_error, compute_reliability
from iarnn_keras.models.calibration import fit_platt

UNCOVERED, OFF_TOPIC, SMALL_TALK = -1, -2, -3


class Trial(NamedTuple):
    faq: faq_sets.FaqSet  # Its `entry_ids` include the three kinds above.
    name: str
    seed: int
    split: str


@functools.cache
def load_trials(data, split):
    trials = []
    for name in faq_sets.NAMES:
        for seed in SEEDS:
            faq = sample_questions(faq_sets.load_set(data, name, split, 3, seed), seed)
            covered = (
                np.random.default_rng(seed)
                .permutation(len(faq.answers))[len(faq.answers) // 5 :]
                .tolist()
            )
            others = dict.fromkeys(faq_sets.load_out_of_scope(data, split)[:300], OFF_TOPIC)
            if name != "clinc150":  # Small talk is among its own intents.
                others |= dict.fromkeys(faq_sets.load_small_talk(data, split)[::2], SMALL_TALK)
            ids = [covered.index(i) if i in covered else UNCOVERED for i in faq.entry_ids]
            entries = ([column[i] for i in covered] for column in faq[:2])
            faq = faq_sets.FaqSet(
                *entries, [*faq.questions, *others], np.array([*ids, *others.values()])
            )
            trials.append(Trial(faq, name, seed, split))
    return trials


class Prediction(NamedTuple):
    entry_ids: np.ndarray  # each question's top entry
    probabilities: np.ndarray
    is_answered: np.ndarray


def predict_with_bot(model, faq, questions):
    decisions = ik.Faq(to_rows(faq), model).decide_many(questions)
    rows = [
        (d.ranking[0]["corpus_id"], d.ranking[0]["probability"], bool(d.answer)) for d in decisions
    ]
    return Prediction(*map(np.array, zip(*rows, strict=True)))


def match_embeddings(embed, use_centroids, faq, questions):
    """Returns each question's top entry, and the features of its probability."""
    stored = embed([text for texts in faq.paraphrases for text in texts])
    if use_centroids:
        stored = stored.reshape(len(faq.answers), -1, stored.shape[1]).sum(1)
        stored /= np.linalg.norm(stored, axis=1, keepdims=True)
    cosines = (embed(questions) @ stored.T).reshape(len(questions), len(faq.answers), -1).max(2)
    second, best = np.sort(cosines)[:, -2:].T
    return cosines.argmax(1), np.stack([best, best - second], 1)


def build_peer(embed, data, threshold):
    """Returns a function like `predict_with_bot`, for the better of the peer's two setups."""
    trials, setups = load_trials(data, "dev"), []
    for use_centroids in (False, True):
        match = functools.partial(match_embeddings, embed, use_centroids)
        entry_ids, features = zip(*(match(t.faq, t.faq.questions) for t in trials), strict=True)
        is_correct = np.concatenate(entry_ids) == np.concatenate([t.faq.entry_ids for t in trials])
        setups.append((is_correct.sum(), match, fit_platt(np.concatenate(features), is_correct)))
    _, match, calibration = max(setups, key=lambda setup: setup[0])

    def predict(faq, questions):
        entry_ids, features = match(faq, questions)
        probabilities = calibration.compute_probabilities(features[:, 0], margins=features[:, 1])
        return Prediction(entry_ids, probabilities, probabilities >= threshold)

    return predict


def build_systems(arguments):
    model = ik.Reranker(arguments.model)
    systems = {"`ik.Faq`": functools.partial(predict_with_bot, model)}
    if arguments.no_peers:
        return systems
    threshold = model.scorer.info.faq_calibration.threshold
    peers = {"potion-base-8M": load_static_encoder(), "all-MiniLM-L6-v2": load_encoder()}
    return systems | {name: build_peer(e, arguments.data, threshold) for name, e in peers.items()}


def print_trials(description, measure):
    """Prints a table of `measure(predict, trial)` for the bot and for each peer."""
    parser = common.create_parser(description)
    parser.add_argument("--model", default="general")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--no_peers", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("iarnn_keras").setLevel(logging.ERROR)
    for name, predict in build_systems(arguments).items():
        cells = collections.defaultdict(list)
        for trial in load_trials(arguments.data, arguments.split):
            for metric, value in measure(predict, trial).items():
                cells[metric, trial.name].append(value)
        print_cells(name, cells)


def measure_trial(predict, trial):
    faq, rng = trial.faq, np.random.default_rng(trial.seed)
    entry_ids, probabilities, is_answered = predict(faq, faq.questions)
    is_correct = entry_ids == faq.entry_ids
    on_topic, covered = faq.entry_ids >= UNCOVERED, faq.entry_ids >= 0
    correct, incorrect = (probabilities[on_topic & mask] for mask in (is_correct, ~is_correct))
    typo_ids = predict(faq, [add_typo(faq.questions[i], rng) for i in np.flatnonzero(covered)])[0]
    bins = compute_reliability(is_correct[on_topic], probabilities[on_topic])
    return {
        "AUROC": scipy.stats.mannwhitneyu(correct, incorrect).statistic
        / correct.size
        / incorrect.size,
        "precision": is_correct[on_topic & is_answered].mean(),
        "covered, answered correctly": (is_correct & is_answered)[covered].mean(),
        "calibration error": compute_calibration_error(bins),
        "P@1": is_correct[covered].mean(),
        "P@1 lost to one typo": is_correct[covered].mean()
        - np.mean(typo_ids == faq.entry_ids[covered]),
        "off-topic, abstained": 1 - is_answered[faq.entry_ids == OFF_TOPIC].mean(),
        **(
            {"small talk, abstained": 1 - is_answered[faq.entry_ids == SMALL_TALK].mean()}
            if trial.name != "clinc150"
            else {}
        ),
    }


if __name__ == "__main__":
    print_trials(__doc__, measure_trial)
