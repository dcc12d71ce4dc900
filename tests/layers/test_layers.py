"""The layers, as a researcher would use them."""

import importlib.util

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from iarnn_keras import layers
from tests.support import ROOT, run_python

ATTENDING = [layers.WordAttentionCell, layers.ContextAttentionCell, layers.GateAttentionCell]
CELLS = [layers.GRUCell, layers.TanhCell, *ATTENDING]


def build_padded_batch(lengths, dim=3, question_dim=5):
    rng = np.random.default_rng(0)
    inputs = tf.constant(rng.normal(size=(len(lengths), max(1, *lengths), dim)), tf.float32)
    question = tf.constant(rng.normal(size=(len(lengths), question_dim)), tf.float32)
    return inputs, tf.sequence_mask(lengths, inputs.shape[1]), question


@pytest.mark.parametrize("cell_type", CELLS)
def test_packed_rnn_matches_keras_rnn_values_and_gradients(cell_type):
    inputs, mask, question = build_padded_batch([4, 0, 7, 1, 4])
    packed = layers.PackedRNN(cell_type(4, question_dim=5))
    start = [tf.zeros((5, 4)), question][: 1 + cell_type.attends]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([inputs, question])
        fast, _ = packed(*layers.Unpad()(inputs, mask=mask), question=question)
        forward_states, backward_states = (
            keras.layers.RNN(cell, return_sequences=True, go_backwards=bool(i))(
                inputs, initial_state=start, mask=mask
            )
            for i, cell in enumerate(packed.cells)
        )
        stock = tf.concat([forward_states, backward_states[:, ::-1]], -1)[mask]
        objectives = [tf.reduce_sum(tf.sin(3 * states)) for states in (fast, stock)]
    np.testing.assert_allclose(fast, stock, atol=1e-5)
    sources = [inputs, *start[1:], *packed.trainable_weights]
    for actual, expected in zip(
        *(tape.gradient(objective, sources) for objective in objectives), strict=True
    ):
        assert np.any(tf.convert_to_tensor(expected))
        np.testing.assert_allclose(
            tf.convert_to_tensor(actual), tf.convert_to_tensor(expected), atol=1e-4
        )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(1, 5))
@example(lengths=[25, 0, 12, 3], window=12)  # A long window is a loop, and isn't written out.
def test_window_equals_independent_sequence(lengths, window):
    inputs, mask, question = build_padded_batch(lengths)
    windowed = layers.PackedRNN(layers.ContextAttentionCell(2, question_dim=5), window=window)
    values, layout = layers.Unpad()(inputs, mask=mask)
    states, attention = windowed(values, layout, question=question)

    windowed.window = 0
    starts = np.flatnonzero(layout["positions"].numpy() % window == 0)
    sizes = np.diff([*starts, len(values)]).astype("int32")
    pieces = {
        "rows": tf.repeat(tf.range(len(sizes)), sizes),
        "positions": layout["positions"] % window,
        "lengths": tf.constant(sizes),
    }
    window_questions = tf.gather(question, layout["rows"].numpy()[starts])
    expected = windowed(values, pieces, question=window_questions)
    np.testing.assert_allclose(states, expected[0], atol=1e-5)
    np.testing.assert_allclose(attention, expected[1], atol=1e-5)


@pytest.mark.parametrize("cell_type", CELLS)
def test_unrolled_gradients_match_loop(cell_type):
    inputs, mask, question = build_padded_batch([4, 0, 7, 1])
    rnn, gradients = layers.PackedRNN(cell_type(4, question_dim=5)), []
    for rnn.window in (0, 8):
        with tf.GradientTape() as tape:
            states, _ = rnn(*layers.Unpad()(inputs, mask=mask), question=question)
            objective = tf.reduce_sum(tf.sin(3 * states))
        gradients.append(tape.gradient(objective, rnn.trainable_weights))
    for looped, unrolled in zip(*gradients, strict=True):
        np.testing.assert_allclose(unrolled, looped, atol=1e-4)


def test_tanh_cell_matches_keras_simple_rnn():
    inputs, _, _ = build_padded_batch([4, 4])
    actual, stock = keras.layers.RNN(layers.TanhCell(4)), keras.layers.SimpleRNN(4)
    actual(inputs), stock(inputs)
    kernel, recurrent, _ = stock.get_weights()
    stock.set_weights([kernel, recurrent, np.arange(4) / 4])
    actual.set_weights([kernel, recurrent, np.arange(4)[None] / 4])
    np.testing.assert_allclose(actual(inputs), stock(inputs), atol=1e-5)


def test_kernels_initialize_distinct_with_unit_spectral_norm():
    packed = layers.PackedRNN(layers.GateAttentionCell(4))
    packed.build((None, 4))
    matrices = packed.get_weights()
    np.testing.assert_allclose([np.linalg.norm(matrix, 2) for matrix in matrices], 1, atol=1e-5)
    assert len({matrix.tobytes() for matrix in matrices}) == len(matrices)


@pytest.mark.parametrize("cell_type", ATTENDING)
def test_cell_trains_saves_and_returns_attention_in_custom_model(cell_type, tmp_path):
    question, answer = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed = keras.layers.Embedding(9, 3, mask_zero=True)
    rnn = layers.QuestionRNN(cell_type(4, return_attention=True), return_sequences=True)
    pool = keras.layers.GlobalAveragePooling1D()
    r_q = pool(rnn(embed(question))[0])
    states, attention = rnn(embed(answer), question=r_q)
    score = layers.Cosine()(r_q, pool(states))

    batch = [np.array([[1, 2], [3, 0]]), np.array([[4, 5, 0], [4, 5, 0]])]
    scorer = keras.Model([question, answer], score)
    scorer.compile("adam", "mse")
    history = scorer.fit(batch, np.array([1.0, -1.0]), epochs=5, verbose=0).history["loss"]
    assert history[-1] < history[0]

    keras.Model([question, answer], [score, attention]).save(tmp_path / "own.keras")
    loaded = keras.models.load_model(tmp_path / "own.keras")
    scores, weights = loaded(batch)
    np.testing.assert_allclose(scores, scorer(batch), atol=1e-6)
    assert weights.shape == (2, 3)
    assert not np.allclose(weights[0, :2], weights[1, :2], atol=1e-7, rtol=0)
    unpadded = loaded([batch[0][1:, :1], batch[1][1:, :2]])[0]
    np.testing.assert_allclose(unpadded, scores[1:], atol=1e-5)


def test_keras_bidirectional_passes_question_state():
    inputs, mask, question = build_padded_batch([3, 2])
    stock = keras.layers.Bidirectional(
        keras.layers.RNN(layers.GateAttentionCell(4, question_dim=5), return_sequences=True)
    )
    padded = stock(inputs, initial_state=[tf.zeros((2, 4)), question] * 2, mask=mask)
    packed = layers.PackedRNN(layers.GateAttentionCell(4, question_dim=5))
    packed.build((None, 3))
    packed.set_weights(stock.get_weights())
    states, _ = packed(*layers.Unpad()(inputs, mask=mask), question=question)
    np.testing.assert_allclose(states, padded[mask], atol=1e-5)


def test_packed_layers_round_trip_in_custom_model(tmp_path):
    texts = keras.Input((), dtype="string")
    ids, layout, _ = layers.Tokenizer(layers.Vocabulary(("[UNK]", "a", "b")), 8)(texts)
    vectors = keras.layers.Embedding(3, 4)(ids)
    rnn = layers.PackedRNN(layers.WordAttentionCell(3, question_dim=6), window=2)
    question = layers.LastPooling()(rnn(vectors, layout)[0], layout)
    states, attention = rnn(vectors, layout, question=question)
    states = layers.OccamPenalty(0.5, 0.1)(states, layout, attention, question)
    answer, _ = layers.OuterAttention(5, "l2")(states, layout, question)
    model = keras.Model(texts, layers.GESD(2.0, 0.5)(question, answer))
    model.save(tmp_path / "own.keras")
    loaded, batch = keras.models.load_model(tmp_path / "own.keras"), tf.constant(["a b a", "b"])
    np.testing.assert_allclose(loaded(batch), model(batch), atol=1e-6)
    np.testing.assert_allclose(sum(loaded.losses), sum(model.losses), atol=1e-6)


@pytest.mark.parametrize("runner", [layers.QuestionRNN, layers.PackedRNN])
def test_keras_cell_is_rejected(runner):
    with pytest.raises(TypeError, match="`cell` must be"):
        runner(keras.layers.GRUCell(4))


def test_question_dim_mismatch_raises():
    packed = layers.Unpad()(keras.Input((None, 3)))
    with pytest.raises(ValueError, match="question_dim=8"):
        layers.PackedRNN(layers.GateAttentionCell(4))(*packed, question=keras.Input((8,)))
    with pytest.raises(ValueError, match="question_dim=9"):
        layers.QuestionRNN(layers.GateAttentionCell(4))(
            tf.ones((1, 2, 3)), question=tf.ones((1, 9))
        )


@pytest.mark.parametrize("similarity", [layers.Cosine, layers.GESD])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_equal_or_zero_vectors_have_finite_gradients(similarity, value):
    x, y = tf.Variable([[value] * 3]), tf.Variable([[value] * 3])
    with tf.GradientTape() as tape:
        result = similarity()(tf.identity(x), tf.identity(y))
    assert np.isfinite([*result, *np.ravel(tape.gradient(result, [x, y]))]).all()


def test_zero_update_gate_preserves_state():
    cell = layers.GateAttentionCell(2, question_dim=1, return_attention=True)
    cell.build((None, 3))
    cell.weights[-1].assign([[-50.0, -50.0, 0.0, 0.0]])
    output, _ = cell(tf.ones((1, 3)), [tf.constant([[0.3, -0.2]]), tf.ones((1, 1))])
    np.testing.assert_allclose(output, [[0.3, -0.2, 0.0]], atol=1e-7)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda state, attention: state,
        lambda state, attention: (state, attention[:, 0]),
        lambda state, attention: (attention, state),
        lambda state, attention: ([state, state], attention),
    ],
)
def test_invalid_step_result_raises(corrupt):
    class Invalid(layers.GateAttentionCell):
        def step(self, *arguments):
            return corrupt(*super().step(*arguments))

    # With a batch of two, a state alone would unpack as a pair.
    inputs, question = tf.ones((2, 3, 3)), tf.ones((2, 4))
    with pytest.raises(ValueError, match=r"Invalid\.step must return one state `\[batch, 4\]`"):
        layers.QuestionRNN(Invalid(4))(inputs, question=question)
    with pytest.raises(ValueError, match=r"Invalid\.step must return"):
        layers.PackedRNN(Invalid(4))(*layers.Unpad()(inputs), question=question)


def test_project_input_must_return_list():
    class Invalid(layers.TanhCell):
        def project_input(self, kernels, inputs):
            return super().project_input(kernels, inputs)[0]

    with pytest.raises(ValueError, match=r"Invalid\.project_input must return a list"):
        layers.QuestionRNN(Invalid(4))(tf.ones((2, 3, 3)))
    with pytest.raises(ValueError, match=r"Invalid\.project_input must return a list"):
        layers.PackedRNN(Invalid(4))(*layers.Unpad()(tf.ones((2, 3, 3))))


def test_invalid_custom_cell_raises_with_cause():
    class Biased(layers.GateAttentionCell):
        def kernel_shapes(self, input_dim):
            return {**super().kernel_shapes(input_dim), "b": (self.units,)}

    class Deaf(Biased):
        attends = False

    with pytest.raises(ValueError, match="Deaf would get no question"):
        Deaf(4)
    rnn = layers.PackedRNN(Biased(4))
    with pytest.raises(ValueError, match="Pass `question_dim=8` to Biased"):
        rnn(*layers.Unpad()(tf.ones((1, 2, 3))), question=tf.ones((1, 8)))
    assert rnn.cells[0].kernels["b"].numpy().tolist() == [0] * 4


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.teacher)])
def test_cells_run_on_other_backends(backend, monkeypatch):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} isn't installed")
    monkeypatch.chdir(ROOT)
    assert run_python("-m", "tests.layers.other_backend", KERAS_BACKEND=backend) == f"{backend}\n"
