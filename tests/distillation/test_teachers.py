"""Real teachers: int8 verification, label order, score scale and prompts."""

import json
import shutil

import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.config import SENTENCE_ENCODER
from iarnn_keras.distillation.cache import compute_cached
from iarnn_keras.distillation.teachers import load_teacher

library = pytest.importorskip("sentence_transformers")
pytestmark = pytest.mark.teacher
QUESTION = "Who wrote Emma?"
PAIRS = [(QUESTION, "Jane Austen wrote Emma."), (QUESTION, "Preheat the oven, and grease a tin.")]
TINY_BERT = "cross-encoder/ms-marco-TinyBERT-L2-v2"


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_inaccurate_int8_falls_back_to_float_and_ignores_cached_scores(monkeypatch, tmp_path):
    monkeypatch.setenv("IARNN_CACHE", str(tmp_path))
    monkeypatch.setattr(
        "iarnn_keras.distillation.int8.Int8Model",
        lambda *_: lambda items: np.zeros((len(items), 1)),
    )
    teacher = load_teacher(TINY_BERT)
    compute_cached(teacher.repository.version, PAIRS, lambda items: [bytes(4)] * len(items))
    expected = library.CrossEncoder(TINY_BERT).predict(PAIRS, activation_fn=lambda logits: logits)
    np.testing.assert_allclose(teacher.score_pairs(PAIRS), expected, atol=1e-4)


def test_two_class_teacher_follows_id2label(tmp_path, monkeypatch):
    monkeypatch.setattr("iarnn_keras.distillation.int8.MODEL_TYPES", ())
    options = {"num_labels": 2, "model_kwargs": {"ignore_mismatched_sizes": True}}
    model = library.CrossEncoder(TINY_BERT, **options)
    model.save(str(tmp_path))
    logits = model.predict(PAIRS, activation_fn=lambda logits: logits)
    for labels, sign in (
        (["entailment", "not_entailment"], 1),
        (["irrelevant", "relevant"], -1),
        (["LABEL_0", "LABEL_1"], -1),
    ):
        update_json(tmp_path / "config.json", id2label=dict(enumerate(labels)))
        actual = load_teacher(str(tmp_path)).score_pairs(PAIRS)
        np.testing.assert_allclose(actual, sign * (logits[:, 0] - logits[:, 1]), atol=1e-5)
    update_json(tmp_path / "config.json", id2label={0: "cats", 1: "dogs"})
    with pytest.raises(ik.InputError, match="a positive and a negative class"):
        load_teacher(str(tmp_path))


def test_encoder_with_a_narrow_cosine_range_gets_the_same_scale():
    positive, unrelated = load_teacher("intfloat/e5-small-v2").score_pairs(PAIRS)
    assert positive > 0 and unrelated < -8


def test_encoder_applies_its_default_prompt(tmp_path):
    shutil.rmtree(tmp_path)
    library.SentenceTransformer(SENTENCE_ENCODER).save(str(tmp_path))
    prompts = {"prompts": {"search": "Find a recipe: "}, "default_prompt_name": "search"}
    update_json(tmp_path / "config_sentence_transformers.json", **prompts)
    expected = library.SentenceTransformer(SENTENCE_ENCODER).encode([f"Find a recipe: {QUESTION}"])
    np.testing.assert_allclose(
        load_teacher(str(tmp_path)).embed_texts([QUESTION]), expected, atol=1e-3
    )
