"""`trainers/bundled.py`, on a tiny corpus and a tiny static model."""

import json
import lzma

import numpy as np
import pytest
import safetensors.numpy

import iarnn_keras as ik
from iarnn_keras.cli.main import run_command
from iarnn_keras.inference.model_files import GENERAL_FILES
from tests.support import DEMO_FAQ, get_scores
from trainers.pretraining import bundled_command, language_detector
from trainers.pretraining.corpus import read_pretraining_corpus

FAQ = ik.read_examples(DEMO_FAQ)[:120:2]
ANSWERS = [example.right[0] for example in FAQ]
WORDS = "cancel order how do i my the wie kann ich meine bestellung stornieren".split()
PIECES = [
    *((f"▁{word}", -8.0) for word in WORDS),
    *((c, -9.0) for c in "abcdefghijklmnopqrstuvwxyz"),
]


@pytest.fixture
def source(tmp_path):
    groups = [ANSWERS[i : i + 4] for i in range(0, len(ANSWERS), 4)]
    files = {
        "passages": [{"title": "Orders", "sentences": texts} for texts in groups],
        "questions": [
            {"question": e.question, "passage": i // 4, "sentence": i % 4}
            for i, e in enumerate(FAQ)
        ],
        "labelled": [
            {"question": e.question, "sentences": groups[i // 4], "positives": [i % 4]}
            for i, e in enumerate(FAQ)
        ],
        "translations": [{"en": "how do i cancel", "de": "wie kann ich stornieren"}] * 50,
        "support": [{"text": "good morning"}],
    }
    for name, records in files.items():
        content = "\n".join(map(json.dumps, records)).encode()
        (tmp_path / f"{name}.jsonl.xz").write_bytes(lzma.compress(content))
    return tmp_path


def test_detector_separates_the_corpus_from_its_translations(source, reranker):
    corpus, scorer = read_pretraining_corpus(source), reranker.scorer
    values = language_detector.fit_language_detector(scorer.vocabulary, corpus, source, PIECES, 0)
    english, german = (
        values[scorer.tokenizer.encode([text]).ids].sum()
        for text in ("how do i cancel my order", "wie kann ich meine bestellung stornieren")
    )
    assert english < values[-1] < german


@pytest.mark.slow
def test_command_writes_a_multilingual_model_that_matches_words(source):
    pytest.importorskip("faiss")
    (source / "tokenizer.json").write_text(json.dumps({"model": {"vocab": PIECES}}))
    vectors = np.random.default_rng(0).normal(size=(len(PIECES), 128)).astype(np.float32)
    safetensors.numpy.save_file({"embeddings": vectors}, source / "model.safetensors")
    flags = [f"--source={source}", f"--static_model={source}", f"--output_dir={source}/new"]
    flags += ["--model=multilingual", f"--previous={GENERAL_FILES[0].parent}"]
    assert run_command("", bundled_command.define_flags, bundled_command.__name__, flags) == 0
    model = ik.Reranker(source / "new/model.tflite")
    assert model.scorer.info.is_multilingual and model.threshold == ik.Reranker().threshold
    match, other = get_scores(
        model, "bestellung stornieren", ["ich bestellung stornieren", "the order"]
    )
    assert match > other
