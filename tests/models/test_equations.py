"""Whole models against the NumPy equations."""

import numpy as np
import pytest
import tensorflow as tf

import iarnn_keras as ik
from tests.models import default_equations
from tests.models import paper_equations as paper
from tests.support import TINY, build_toy_examples

QUESTION, ANSWERS = "who is the old person", ["a very old red person near the place", "date"]


def get_weights(layer):
    return {weight.name: weight.numpy().astype(float) for weight in layer.weights}


def get_vectors(model, text):
    ids = [model.vocabulary.tokens.index(word) for word in text.split()]
    return model.word_vectors.table.numpy().astype(float)[ids]


def call(model):
    return model({"question": tf.constant([QUESTION]), "candidates": tf.constant([ANSWERS])})[0]


def build(variant, **settings):
    return ik.build_ranker(
        variant, build_toy_examples(9), recipe="paper", l2=0, **TINY | {"window": 0} | settings
    )


INNER = ("WORD", "OCCAM-WORD", "CONTEXT", "OCCAM-CONTEXT", "GATE")


@pytest.mark.parametrize("variant", ["RNN", "GRU", "OARNN", *(f"IARNN-{name}" for name in INNER)])
def test_variants_match_paper_equations(variant):
    model = build(variant, occam_strength=1)
    directions = [get_weights(cell) for cell in model.get_layer("encoder").cells]
    kind = variant.split("-")[-1].lower()
    r_q = paper.read_both_ways(*directions, get_vectors(model, QUESTION))[0].mean(0)

    expected, totals = [], []
    for answer in ANSWERS:
        states, attention = paper.read_both_ways(*directions, get_vectors(model, answer), kind, r_q)
        r_a = states.mean(0)
        if variant == "OARNN":
            attention = paper.outer_attention(
                get_weights(model.get_layer("outer_attention")), states, r_q
            )
            r_a = attention @ states
        expected.append(paper.cosine(r_q, r_a))
        totals.append(attention.sum())
        np.testing.assert_allclose(model.explain(QUESTION, answer).attention, attention, atol=1e-5)
    np.testing.assert_allclose(call(model), expected, atol=1e-5)

    if "OCCAM" not in variant:
        assert not model.losses
        return
    for w_qp in (r_q, -r_q):  # above the floor, then on it
        model.get_layer("occam").kernel.assign(w_qp[:, None])
        call(model)
        penalty = max(w_qp @ r_q, 0.05) * np.mean(totals)
        np.testing.assert_allclose(model.losses, [penalty], atol=1e-5)


def test_unidirectional_last_state_gesd_matches_equations():
    model = build("IARNN-GATE", bidirectional=False, pooling="last", similarity="gesd")
    (weights,) = map(get_weights, model.get_layer("encoder").cells)
    r_q = paper.read(weights, get_vectors(model, QUESTION))[0][-1]
    ends = [paper.read(weights, get_vectors(model, text), "gate", r_q)[0][-1] for text in ANSWERS]
    np.testing.assert_allclose(call(model), [paper.gesd(r_q, end) for end in ends], atol=1e-5)


@pytest.mark.parametrize("prune", [False, True])
def test_default_model_matches_equations_on_the_best_segment(prune):
    settings = TINY | {"segment_tokens": 40, "prune_segments": prune}
    model = ik.build_ranker("IARNN-GATE", build_toy_examples(9), **settings)
    rng, tokens = np.random.default_rng(0), model.vocabulary.tokens
    for weight in model.trainable_weights:
        weight.assign_add(rng.normal(0, 0.2, weight.shape))
    question = [tokens.index(word) for word in QUESTION.split()]
    answer = rng.choice([*question, tokens.index("red"), tokens.index("date")], 100)
    spans = [(0, 40), (30, 70), (60, 100)]
    texts = [" ".join(tokens[i] for i in ids) for ids in (answer, answer[:3])]
    idf = np.exp(model.word_vectors.log_idf.numpy()[question, 0])
    counts = np.array([np.sum(answer[slice(*span), None] == question, axis=0) for span in spans])
    lexical_scores = counts / (counts + 0.3) @ idf
    for task in (False, True):
        *by_segment, short = (
            default_equations.score_segment(model, question, answer[slice(*span)], task)
            for span in (*spans, (0, 3))
        )
        result = model.scorer.score_pairs([QUESTION], texts, np.zeros(2, int), task)
        best = np.argmax(lexical_scores if prune else by_segment)
        np.testing.assert_allclose(result.scores, [by_segment[best], short], atol=2e-3)
        assert tuple(result.token_spans[0]) == spans[best]
        inputs = {"question": [QUESTION], "candidates": [texts], "is_paraphrase": [task]}
        np.testing.assert_allclose(
            model({k: tf.constant(v) for k, v in inputs.items()})[0], result.scores, atol=1e-4
        )


def test_untrained_default_model_scores_by_word_match():
    model = ik.build_ranker("IARNN-GATE", build_toy_examples(9), **TINY)
    idf = dict(
        zip(model.vocabulary.tokens, np.exp(model.word_vectors.log_idf.numpy()[:, 0]), strict=True)
    )
    question_vectors = get_vectors(model, QUESTION)
    weights = np.array([idf[w] for w in QUESTION.split()])
    expected = []
    for answer in ANSWERS:
        answer_vectors = get_vectors(model, answer)
        nearest = np.array(
            [max(0, *(paper.cosine(q, a) for a in answer_vectors)) for q in question_vectors]
        )
        static_cosine = paper.cosine(
            weights @ question_vectors, [idf[word] for word in answer.split()] @ answer_vectors
        )
        early = [
            max(
                max(0, paper.cosine(q, a)) ** 2 * np.exp(-t / 8)
                for t, a in enumerate(answer_vectors)
            )
            for q in question_vectors
        ]
        expected.append(
            np.average(6 * nearest**2 + 2 * np.array(early), weights=weights) + 3 * static_cosine
        )
    np.testing.assert_allclose(call(model), 2 * np.array(expected) - 12, atol=1e-4)
