"""The paper's equations in NumPy, one token at a time, sharing no code with the package."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def read_without_attention(weights, vectors):
    states = [np.zeros(len(weights["state"]))]
    for x in vectors:
        states.append(
            np.tanh(weights["input"].T @ x + weights["state"].T @ states[-1] + weights["bias"][0])
        )
    return np.array(states[1:])


def read(weights, vectors, kind="gru", r_q=None):
    """Returns one direction's states and attention."""
    if "bias" in weights:
        return read_without_attention(weights, vectors), np.ones(len(vectors))
    w_xz, w_xf = np.split(weights["input_gates"].T, 2)
    w_hz, w_hf = np.split(weights["state_gates"].T, 2)
    w_xh, w_hh = weights["input_candidate"].T, weights["state_candidate"].T
    h, states, attention = np.zeros(len(w_hh)), [], []
    for x in vectors:
        alpha, q_z, q_f = 1.0, 0, 0
        if kind == "word":
            m_qi = weights["input_key"].T
            alpha = sigmoid(r_q @ m_qi @ x)
        elif kind == "context":
            m_qc, m_hc = np.split(weights["input_key"], [len(r_q)], axis=1)
            alpha = sigmoid((m_hc @ h + m_qc @ r_q) @ x)
        elif kind == "gate":
            m_qz, m_qf = np.split(weights["question_gates"].T, 2)
            q_z, q_f = m_qz @ r_q, m_qf @ r_q
        x = alpha * x
        z = sigmoid(w_xz @ x + w_hz @ h + q_z)
        f = sigmoid(w_xf @ x + w_hf @ h + q_f)
        h = (1 - z) * h + z * np.tanh(w_xh @ x + w_hh @ (f * h))
        states.append(h)
        attention.append(z.mean() if kind == "gate" else alpha)
    return np.array(states), np.array(attention)


def read_both_ways(forward, backward, vectors, kind="gru", r_q=None):
    forward_states, forward_attention = read(forward, vectors, kind, r_q)
    backward_states, backward_attention = read(backward, vectors[::-1], kind, r_q)
    return np.hstack([forward_states, backward_states[::-1]]), (
        forward_attention + backward_attention[::-1]
    ) / 2


def outer_attention(weights, states, r_q):
    hidden = [np.tanh(weights["state"].T @ h + weights["question"].T @ r_q) for h in states]
    odds = np.exp(np.array(hidden) @ weights["score"][:, 0])
    return odds / odds.sum()


def cosine(x, y):
    return x @ y / np.linalg.norm(x) / np.linalg.norm(y)


def gesd(x, y, gamma=1.0, c=1.0):
    return 1 / (1 + np.linalg.norm(x - y)) / (1 + np.exp(-gamma * (x @ y + c)))
