"""The layers, as a researcher would use them."""

import importlib.util
import runpy

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras import layers
from iarnn_keras.layers.segments import SplitWindows
from tests.support import ROOT, build_toy_examples, run_python, write_pairs

ATTENDING = [layers.WordAttentionCell, layers.ContextAttentionCell, layers.GateAttentionCell]
CELLS = [layers.GRUCell, layers.TanhCell, *ATTENDING]


def build_padded_batch(lengths, dim=3, question_dim=5):
    rng = np.random.default_rng(0)
    inputs = tf.constant(rng.normal(size=(len(lengths), max(1, *lengths), dim)), tf.float32)
    question = tf.constant(rng.normal(size=(len(lengths), question_dim)), tf.float32)
    return inputs, tf.sequence_mask(lengths, inputs.shape[1]), question


def build_bidirectional(cell, **options):
    return layers.QuestionRNN(cell, bidirectional=True, return_sequences=True, **options)


@pytest.mark.parametrize("unroll", [False, True])
@pytest.mark.parametrize("cell_type", CELLS)
def test_question_rnn_matches_keras_rnn_values_and_gradients(cell_type, unroll):
    inputs, mask, question = build_padded_batch([4, 0, 7, 1, 4])
    rnn = build_bidirectional(cell_type(4, question_dim=5), unroll=unroll)
    start = [tf.zeros((5, 4)), question][: 1 + cell_type.attends]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([inputs, question])
        fast = rnn(inputs, *start[1:], mask=mask)[mask]
        forward_states, backward_states = (
            keras.layers.RNN(cell, return_sequences=True, go_backwards=bool(i))(
                inputs, initial_state=start, mask=mask
            )
            for i, cell in enumerate(rnn.cells)
        )
        stock = tf.concat([forward_states, backward_states[:, ::-1]], -1)[mask]
        objectives = [tf.reduce_sum(tf.sin(3 * states)) for states in (fast, stock)]
    np.testing.assert_allclose(fast, stock, atol=1e-5)
    sources = [inputs, *start[1:], *rnn.trainable_weights]
    for actual, expected in zip(
        *(tape.gradient(objective, sources) for objective in objectives), strict=True
    ):
        assert np.any(tf.convert_to_tensor(expected))
        np.testing.assert_allclose(
            tf.convert_to_tensor(actual), tf.convert_to_tensor(expected), atol=1e-4
        )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(1, 5))
@example(lengths=[25, 0, 12, 3], window=12)
def test_windows_hold_each_token_once_in_order(lengths, window):
    ids, zeros = tf.range(sum(lengths)) + 1, tf.zeros(len(lengths), tf.int32)
    segments = layers.SplitSegments(32)(ids, tf.constant(lengths), zeros, zeros)
    windows = SplitWindows(window)(ids, segments)
    assert windows["ids"].shape == (1 + sum(-(-length // window) for length in lengths), window)
    np.testing.assert_array_equal(windows["ids"][windows["mask"]], ids)
    expected_positions = [position for length in lengths for position in range(length)]
    np.testing.assert_array_equal(windows["positions"][windows["mask"]], expected_positions)


def test_tanh_cell_matches_keras_simple_rnn():
    inputs, _, _ = build_padded_batch([4, 4])
    actual, stock = keras.layers.RNN(layers.TanhCell(4)), keras.layers.SimpleRNN(4)
    actual(inputs), stock(inputs)
    kernel, recurrent, _ = stock.get_weights()
    stock.set_weights([kernel, recurrent, np.arange(4) / 4])
    actual.set_weights([kernel, recurrent, np.arange(4)[None] / 4])
    np.testing.assert_allclose(actual(inputs), stock(inputs), atol=1e-5)


def test_kernels_initialize_distinct_with_unit_spectral_norm():
    rnn = build_bidirectional(layers.GateAttentionCell(4))
    rnn.build((None, None, 4))
    matrices = rnn.get_weights()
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
    rnn = build_bidirectional(layers.GateAttentionCell(4, question_dim=5))
    rnn.build((None, None, 3))
    rnn.set_weights(stock.get_weights())
    states = rnn(inputs, question=question, mask=mask)
    np.testing.assert_allclose(states[mask], padded[mask], atol=1e-5)


def test_layers_round_trip_in_custom_model(tmp_path):
    texts = keras.Input((), dtype="string")
    ids, mask, _ = layers.Tokenizer(layers.Vocabulary(("[UNK]", "a", "b")), 8)(texts)
    vectors = keras.layers.Embedding(3, 4)(ids)
    rnn = build_bidirectional(layers.WordAttentionCell(3, question_dim=6, return_attention=True))
    question = layers.LastPooling()(rnn(vectors, mask=mask)[0])
    states, attention = rnn(vectors, question=question, mask=mask)
    states = layers.OccamPenalty(0.5, 0.1)(states, attention, question)
    answer, _ = layers.OuterAttention(5, "l2")(states, question)
    model = keras.Model(texts, layers.GESD(2.0, 0.5)(question, answer))
    model.save(tmp_path / "own.keras")
    loaded, batch = keras.models.load_model(tmp_path / "own.keras"), tf.constant(["a b a", "b"])
    np.testing.assert_allclose(loaded(batch), model(batch), atol=1e-6)
    np.testing.assert_allclose(sum(loaded.losses), sum(model.losses), atol=1e-6)
    np.testing.assert_allclose(loaded(batch[1:]), model(batch)[1:], atol=1e-6)


def test_keras_cell_is_rejected():
    with pytest.raises(TypeError, match="`cell` must be"):
        layers.QuestionRNN(keras.layers.GRUCell(4))


def test_question_dim_mismatch_raises():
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


def test_project_input_must_return_list():
    class Invalid(layers.TanhCell):
        def project_input(self, kernels, inputs):
            return super().project_input(kernels, inputs)[0]

    with pytest.raises(ValueError, match=r"Invalid\.project_input must return a list"):
        layers.QuestionRNN(Invalid(4))(tf.ones((2, 3, 3)))


def test_invalid_custom_cell_raises_with_cause():
    class Biased(layers.GateAttentionCell):
        def kernel_shapes(self, input_dim):
            return {**super().kernel_shapes(input_dim), "b": (self.units,)}

    class Deaf(Biased):
        attends = False

    with pytest.raises(ValueError, match="Deaf would get no question"):
        Deaf(4)
    rnn = layers.QuestionRNN(Biased(4))
    with pytest.raises(ValueError, match="Pass `question_dim=8` to Biased"):
        rnn(tf.ones((1, 2, 3)), question=tf.ones((1, 8)))
    assert rnn.cells[0].kernels["b"].numpy().tolist() == [0] * 4


@keras.saving.register_keras_serializable("tests")
class LeakyCell(ik.layers.GRUCell):
    def __init__(self, units, leak=1.0, **kwargs):
        super().__init__(units, **kwargs)
        self.leak = leak


@pytest.mark.parametrize(
    "cell", [LeakyCell(4, 0.3), LeakyCell(4, leak=0.3, kernel_regularizer="l2")]
)
def test_subclass_arguments_reach_the_backward_cell_and_the_saved_model(cell, tmp_path):
    rnn = ik.layers.QuestionRNN(cell, bidirectional=True)
    keras.Sequential([keras.Input((None, 3)), rnn]).save(tmp_path / "model.keras")
    (loaded,) = keras.models.load_model(tmp_path / "model.keras").layers
    assert [cell.leak for cell in (*rnn.cells, *loaded.cells)] == [0.3] * 4


@pytest.mark.parametrize("backend", ["jax", pytest.param("torch", marks=pytest.mark.teacher)])
def test_layers_run_on_other_backends(backend, monkeypatch):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} isn't installed")
    monkeypatch.chdir(ROOT)
    # Keras imports TensorFlow if it is installed, so the process gets none.
    code = "import runpy, sys; sys.modules['tensorflow'] = None; "
    code += "runpy.run_module('tests.layers.other_backend', run_name='__main__')"
    assert run_python("-c", code, KERAS_BACKEND=backend) == f"{backend}\n"


def test_ranker_on_other_backend_names_the_variable():
    code = "import iarnn_keras as ik\ntry: ik.load()\nexcept ik.InputError as error: print(error)"
    assert "KERAS_BACKEND=tensorflow" in run_python("-c", code, KERAS_BACKEND="jax")


def test_own_siamese_example_trains_and_exports(tmp_path, monkeypatch):
    write_pairs(tmp_path / "pairs.csv", build_toy_examples(8))
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "pairs.csv"), str(tmp_path / "1")])
    model = runpy.run_path(str(ROOT / "examples/own_siamese_model.py"), run_name="__main__")[
        "model"
    ]
    assert model.history.history["loss"][-1] < model.history.history["loss"][0]
    batch = {
        "question": tf.constant(["who?", "why not"]),
        "answer": tf.constant(["me", "so it is"]),
    }
    served = tf.saved_model.load(tmp_path / "1")
    np.testing.assert_allclose(served.serve(batch), model(batch), atol=1e-5)
    with pytest.raises(ik.InputError, match=r"model\.export"):
        ik.export(model, tmp_path / "other")
