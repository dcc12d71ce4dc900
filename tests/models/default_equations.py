"""The default network in NumPy, one pair and one token at a time, from the formulas in the docs."""

import numpy as np

from tests.models import paper_equations as paper


def normalize(vectors):
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def score_segment(model, question_ids, answer_ids, is_paraphrase=False):
    def get_weights(layer):
        layer = model.get_layer(layer) if isinstance(layer, str) else layer
        return {weight.name: weight.numpy().astype(float) for weight in layer.weights}

    def encode_inputs(ids, features):
        return np.hstack([table[ids] @ projection["kernel"] + projection["bias"], features])

    table = model.word_vectors.table.numpy().astype(float)
    idf, projection = np.exp(model.word_vectors.log_idf.numpy()[:, 0]), get_weights("projection")
    q_idf, a_idf, positions = idf[question_ids], idf[answer_ids], np.arange(len(answer_ids))

    x_q = encode_inputs(question_ids, np.pad(2 * q_idf[:, None], [(0, 0), (4, 10)]))
    h_q, _ = paper.read_both_ways(*map(get_weights, model.get_layer("question_encoder").cells), x_q)
    opening = np.tanh(np.hstack([h_q, x_q]) @ get_weights("opening")["kernel"])
    r_q = h_q.mean(0) + np.exp(-np.arange(len(h_q)) / 3) @ opening / 2
    queries = get_weights("queries")
    vectors = normalize(normalize(table[question_ids]) + 0.1 * h_q @ queries["context"])
    expansions = (
        normalize(table[answer_ids]) @ normalize((r_q @ queries["expansion"]).reshape(8, -1)).T
    )
    r_q = r_q + is_paraphrase * get_weights("task")["vector"]

    cosines = np.maximum(normalize(table[answer_ids]) @ vectors.T, 0)
    same = np.equal.outer(answer_ids, question_ids) * 1.0
    bigram = same * np.pad(same, [(1, 0), (1, 0)])[:-1, :-1]
    features = [
        cosines.max(1),
        same.max(1),
        (cosines * q_idf).max(1),
        same.max(1) * a_idf,
        a_idf,
        bigram.max(1),
    ]
    x_a = encode_inputs(
        answer_ids,
        np.column_stack([*2 * np.array(features), np.exp(-positions / 8), 3 * expansions]),
    )
    cells, window = list(map(get_weights, model.get_layer("encoder").cells)), model.config.window
    h_a = np.vstack(
        [
            paper.read_both_ways(*cells, x_a[i : i + window], "gate", r_q)[0]
            for i in positions[::window]
        ]
    )

    late = get_weights("late_interaction")
    s = 2 * (h_a @ late["key"]) @ (np.hstack([h_q, x_q]) @ late["query"]).T / 32**0.5 + 8 * cosines
    context = 2 * (np.exp(s) / np.exp(s).sum(0)).T @ h_a @ late["value"]
    counts, early = same.sum(0), (cosines**2 * np.exp(-positions / 8)[:, None]).max(0)
    saturated = counts / (counts + 1.2 * (0.25 + 0.75 * len(answer_ids) / 30))
    kinds = np.column_stack(
        [
            cosines.max(0) ** 2,
            early,
            cosines.max(0),
            counts > 0,
            saturated,
            bigram.max(0),
            s.max(0) / 8,
        ]
    )
    coverage = get_weights("coverage")
    weights = q_idf[:, None] * np.exp(h_q @ coverage["kernel"])
    weights /= weights.sum(0)
    tokens = np.column_stack([h_q, 2 * q_idf]) @ coverage["token"] + coverage["bias"]
    hidden_features = np.maximum(kinds @ coverage["coverage"] + tokens + context, 0).T @ weights

    averages = kinds.T @ weights
    static = paper.cosine(q_idf @ table[question_ids], a_idf @ table[answer_ids])
    features = np.hstack(
        [averages.ravel(), static, np.log1p(len(answer_ids)) / 2 - 1.5, expansions.max(0)]
    )
    head, r_a = model.get_layer("head"), h_a.mean(0)
    hidden, correction = get_weights(head.hidden), get_weights(head.correction)
    inputs = np.hstack([2 * features, r_a, r_a * r_q, hidden_features.ravel(), r_q, h_a.max(0)])
    outputs = np.hstack([3 * features, np.maximum(inputs @ hidden["kernel"] + hidden["bias"], 0)])
    prior = 6 * averages[0, 0] + 2 * averages[1, 0] + 3 * static
    return 2 * (prior + (outputs @ correction["kernel"] + correction["bias"])[0]) - 12
