"""The contract that every variant satisfies, under both recipes."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.training.checkpoints import Checkpoint
from iarnn_keras.training.progress import Progress
from tests.support import MINIMAL, TINY, build_toy_examples, get_scores, run_signatures

CASES = [(variant, "default") for variant in ik.VARIANTS]
CASES += [(variant, "paper") for variant in ("OARNN", "IARNN-OCCAM-CONTEXT", "IARNN-GATE")]
CASES = [pytest.param(*c, marks=() if c[0] == "IARNN-GATE" else pytest.mark.slow) for c in CASES]
# Each shares its cell with another variant, whose case is bidirectional.
UNIDIRECTIONAL_VARIANTS = ("GRU", "IARNN-WORD", "IARNN-CONTEXT")
QUESTION = "who is item 3"
ANSWERS = ["the old person", "red place " * 100, "", "   ", "???", "ok", "a date"]


def fit_variant(variant, recipe, epochs):
    keras.utils.set_random_seed(0)
    train = build_toy_examples(300)
    settings = TINY | {"bidirectional": variant not in UNIDIRECTIONAL_VARIANTS}
    if recipe == "paper":
        settings["window"] = 0
    model = ik.build_ranker(variant.lower(), train, recipe=recipe, dropout=0.3, **settings)
    loss = ik.losses.Softmax() if recipe == "default" else ik.losses.PairwiseHinge(0.5)
    batches = ik.to_dataset(train, batch_size=15, shuffle=True)
    # At a constant rate, the final weights depend on the CPU's rounding.
    rate = keras.optimizers.schedules.CosineDecay(0.02, epochs * len(train) // 15)
    model.compile(keras.optimizers.Adam(rate), loss)
    model.fit(batches, epochs=epochs, verbose=0, shuffle=False)
    return model


@pytest.mark.parametrize(("variant", "recipe"), CASES)
def test_variant_satisfies_ranker_contract(variant, recipe, tmp_path):
    model = fit_variant(variant, recipe, epochs=10)
    assert ik.evaluate(model, build_toy_examples(60, first=300)).metrics["map"] > 0.9, "it learns"

    batch_scores = get_scores(model, QUESTION, ANSWERS)
    assert np.isfinite(batch_scores).all()
    assert get_scores(model, "where is item 3", ANSWERS)[0] != batch_scores[0], (
        "the question matters"
    )
    alone = [get_scores(model, QUESTION, [answer])[0] for answer in ANSWERS]
    np.testing.assert_allclose(alone, batch_scores, atol=1e-5, rtol=1e-5)
    batch = {
        "question": tf.constant(["when " * 30, QUESTION, ""]),
        "candidates": tf.constant([["date"] * 9, [*ANSWERS[::-1], "", ""], [""] * 9]),
    }
    eager = model(batch).numpy()
    assert np.isfinite(eager).all()
    np.testing.assert_allclose(eager[1, :7], batch_scores[::-1], atol=1e-5, rtol=1e-5)

    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(batch), eager)

    converted = ik.Reranker(ik.export(model, tmp_path, format="litert"))
    np.testing.assert_allclose(get_scores(converted, QUESTION, ANSWERS), batch_scores, atol=1e-3)

    export = ik.export(model, tmp_path / "serving")
    inputs = {"question": [QUESTION] * len(ANSWERS), "candidate": ANSWERS}
    names = ("serving_default", "serving_default", "explain")
    first, second, explained = run_signatures([(export, name, inputs) for name in names])
    assert first == second, "dropout is off"
    np.testing.assert_allclose(first["score"], batch_scores, atol=1e-5, rtol=1e-5)
    attention = model.explain(QUESTION, ANSWERS[0]).attention
    np.testing.assert_allclose(explained["attention"][0][:3], attention, atol=1e-5)


class ScalingCell(ik.layers.GRUCell):
    attends = True

    def kernel_shapes(self, input_dim):
        return {**super().kernel_shapes(input_dim), "scale": (self.question_dim, self.units)}

    def project_question(self, kernels, question):
        return keras.ops.sigmoid(keras.ops.matmul(question, kernels["scale"]))

    def step(self, kernels, inputs, question, state):
        if question is None:
            return super().step(kernels, inputs, None, state)
        state, _ = self.update(kernels, inputs[0], question * inputs[1], state)
        return state, keras.ops.mean(question, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 12, "train_embeddings": True},
        {"bidirectional": False, "pooling": "last", "similarity": "gesd"},
    ],
)
def test_custom_cell_converts_to_litert(settings, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(ik.VARIANTS, "SCALING", ik.Variant(ScalingCell))
        model = ik.build_ranker("SCALING", build_toy_examples(9), **TINY | settings)
        for weight in model.trainable_weights:  # The head starts at 0, which would hide the cell.
            weight.assign_add(keras.random.normal(weight.shape, stddev=0.1, seed=0))
        ik.calibrate(model, build_toy_examples(9))
        path = ik.export(model, tmp_path, format="litert")
    expected = get_scores(model, QUESTION, ANSWERS)
    np.testing.assert_allclose(
        get_scores(ik.Reranker(path), QUESTION, ANSWERS), expected, atol=1e-3
    )


@pytest.mark.parametrize("variant", [ScalingCell, ik.Variant(ScalingCell(4))])
def test_invalid_variant_raises(variant, monkeypatch):
    monkeypatch.setitem(ik.VARIANTS, "SCALING", variant)
    with pytest.raises(ik.InputError, match=r"must be `ik\.Variant\(cls\)`"):
        ik.build_ranker("SCALING", build_toy_examples(9), **TINY)


def test_litert_file_with_different_scores_is_not_written(model, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "iarnn_keras.models.export.litert._ConstantWordVectors.gather_rows",
        lambda layer, table, ids: 1 + tf.gather(tf.cast(table.value, tf.float32), ids),
    )
    with pytest.raises(ik.InputError, match="scores differ"):
        ik.export(model, tmp_path, format="litert")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variant", "recipe"),
    [("OARNN", "paper"), ("IARNN-OCCAM-CONTEXT", "paper"), ("IARNN-GATE", "default")],
)
@pytest.mark.slow
def test_training_is_deterministic_for_seed(variant, recipe, monkeypatch):
    monkeypatch.setattr("iarnn_keras.models.ranker.calibrate", lambda *arguments: None)  # for speed
    first, second = (fit_variant(variant, recipe, epochs=1).get_weights() for _ in range(2))
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


class NegatedCell(ScalingCell):
    def step(self, *arguments):
        state, attention = super().step(*arguments)
        return -state, attention


def test_model_rejects_a_custom_cell_that_changed(tmp_path, monkeypatch):
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(ScalingCell))
    ik.build_ranker("SCALING", build_toy_examples(9), **MINIMAL).save(tmp_path / "model.keras")
    assert ik.load(tmp_path).config.variant == "SCALING"
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(NegatedCell))
    with pytest.raises(ik.InputError, match="gives other scores"):
        ik.load(tmp_path)


def test_checkpoint_rejects_a_custom_cell_that_changed(monkeypatch):
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(ScalingCell))
    checkpoint = Checkpoint(ik.Config(variant="SCALING"), "data")
    content = checkpoint.serialize(Progress(step=3))
    assert checkpoint.deserialize(content, "{}").step == 3
    monkeypatch.setitem(ik.VARIANTS, "SCALING", ik.Variant(NegatedCell))
    with pytest.raises(ik.InputError, match="other code in a custom cell"):
        checkpoint.deserialize(content, "{}")
