"""Checks the layers on the backend in KERAS_BACKEND."""

import keras
import numpy as np

import iarnn_keras as ik
from tests.models import paper_equations as paper

CELLS = {
    "word": ik.layers.WordAttentionCell,
    "context": ik.layers.ContextAttentionCell,
    "gate": ik.layers.GateAttentionCell,
    "gru": ik.layers.GRUCell,
    "tanh": ik.layers.TanhCell,
}


def check_equations(kind, cell_type):
    rng = np.random.default_rng(0)
    vectors, r_q = (rng.normal(size=shape).astype("float32") for shape in ((2, 5, 3), (2, 6)))
    cell = cell_type(4, question_dim=6, return_attention=cell_type.attends)
    mask = keras.ops.array([[True] * 5, [True] * 3 + [False] * 2])
    question = {"question": keras.ops.array(r_q)} if cell.attends else {}
    rnn = ik.layers.QuestionRNN(cell, return_sequences=True)
    outputs = keras.tree.flatten(rnn(keras.ops.array(vectors), mask=mask, **question))
    weights = {weight.name: weight.numpy() for weight in cell.weights}
    for row, length in enumerate((5, 3)):
        references = paper.read(weights, vectors[row, :length], kind, r_q[row])
        for actual, expected in zip(
            map(keras.ops.convert_to_numpy, outputs), references, strict=False
        ):
            np.testing.assert_allclose(actual[row, :length], expected, atol=1e-5)


def check_training():
    question, answer = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed = keras.layers.Embedding(9, 3, mask_zero=True)
    pool = keras.layers.GlobalAveragePooling1D()
    rnn = ik.layers.QuestionRNN(CELLS["word"](4, return_attention=True), return_sequences=True)
    r_q = pool(rnn(embed(question))[0])
    score = ik.layers.Cosine()(r_q, pool(rnn(embed(answer), question=r_q)[0]))
    model = keras.Model([question, answer], score)
    model.compile("adam", "mse")
    batch = [np.array([[1, 2], [3, 0]]), np.array([[4, 5, 0], [4, 5, 0]])]
    losses = model.fit(batch, np.array([1.0, -1.0]), epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]


def check_match_layers_ignore_padding():
    ids, mask = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="bool")
    layers, rows = ik.layers, keras.Input((), dtype="int32")
    embed = layers.WordVectors(9, 3, frozen=False)
    words = embed(ids, mask=mask)
    embed.table.assign(np.random.default_rng(0).normal(size=(9, 3)))
    cell = CELLS["gate"](4, question_dim=8, return_attention=True)
    rnn = layers.QuestionRNN(cell, bidirectional=True, return_sequences=True)
    states, _ = rnn(words["vectors"], mask=mask)
    r_q = layers.MeanPooling()(states) + layers.Opening()(states, words["vectors"], mask=mask)
    queries = layers.QueryVectors()(words, words["vectors"], states, r_q)
    positions = keras.ops.cumsum(keras.ops.ones_like(ids), axis=1) - 1
    by_pair = {"question_indices": rows, "mask": mask}
    matches = layers.WordMatch()(queries, words, positions=positions, **by_pair)
    states, attention = rnn(words["vectors"], question=r_q, mask=mask)
    states = layers.OccamPenalty()(states, attention, r_q)
    r_a, _ = layers.OuterAttention(5)(states, r_q)
    interaction = layers.LateInteraction()(states, queries, matches["cosines"], **by_pair)
    static = layers.StaticPooling()(words["static_embeddings"])[:, :1]
    coverage = layers.Coverage()(queries, matches, interaction, static, rows)
    score = layers.MatchHead()(coverage, r_q, r_a, layers.MaxPooling()(states))
    model = keras.Model([ids, mask, rows], [score, layers.LastPooling()(states)])
    padded = np.array([[1, 2, 3, 0, 0], [4, 5, 6, 7, 8]])
    actual = model.predict([padded, padded > 0, np.arange(2)], verbose=0)
    expected = model.predict([padded[:1, :3], padded[:1, :3] > 0, np.arange(1)], verbose=0)
    for batch, single in zip(actual, expected, strict=True):
        np.testing.assert_allclose(batch[:1], single, atol=1e-5)
        assert not np.allclose(batch[0], batch[1])


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for cell_item in CELLS.items():
        check_equations(*cell_item)
    check_training()
    check_match_layers_ignore_padding()
    print(keras.backend.backend())
