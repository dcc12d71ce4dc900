"""`Reranker` on LiteRT: agreement with Keras, concurrency, and model files."""

import concurrent.futures
import multiprocessing
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.inference.litert import LiteRTScorer
from iarnn_keras.inference.ranking import score_lists
from tests.support import DEMO_FAQ, ROOT, get_scores, run_python

QUESTION = "How do I get my money back?"
ANSWERS = [example.right[0] for example in ik.read_examples(DEMO_FAQ)[::3]]
TEXTS = st.sampled_from([*ANSWERS, "", " ", "???", "word " * 600]) | st.text(
    st.characters(max_codepoint=0x17F)
)


@given(st.lists(st.tuples(TEXTS, st.lists(TEXTS, max_size=5)), max_size=5))
def test_litert_scores_match_keras(reranker, general, requests):
    questions, lists = [question for question, _ in requests], [texts for _, texts in requests]
    named = reranker.scorer.replace(is_default=False)
    results = (score_lists(scorer, questions, lists) for scorer in (named, general.scorer))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-3)
        np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-3)


def test_blank_candidates_rank_last_with_probability_zero(reranker):
    ranking = reranker.rank(QUESTION, ["", "   ", "<p></p>", "Refunds go to the original card."])
    assert [(result["corpus_id"], result["probability"] > 0) for result in ranking] == [
        (3, True),
        (0, False),
        (1, False),
        (2, False),
    ]


def test_large_calls_and_threads_give_the_scores_of_small_calls(reranker):
    expected = get_scores(reranker, QUESTION, ANSWERS)

    def check_scores(copy_count):
        actual = get_scores(reranker, QUESTION, ANSWERS * copy_count)
        np.testing.assert_allclose(actual, np.tile(expected, copy_count), atol=1e-4)

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(check_scores, [1, 30, 2, 100] * 4))


def test_large_call_works_after_main_thread_returns():
    script = """
import threading
import iarnn_keras as ik
def rank():
    threading.main_thread().join()
    print(len(reranker.rank("who", ["a long answer " * 20] * 100)))
reranker = ik.Reranker()
threading.Thread(target=rank).start()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("100\n", "")


def test_reranker_and_faq_work_after_fork(reranker, bot):
    def compute():
        return reranker.rank(QUESTION, ANSWERS * 50, 1), bot.ask_many([QUESTION] * 3)

    expected, context = compute(), multiprocessing.get_context("fork")
    results = context.Queue()
    with warnings.catch_warnings(action="ignore"):
        context.Process(target=lambda: results.put(compute()), daemon=True).start()
    assert results.get(timeout=60) == expected


def test_inference_imports_no_training_library_and_prints_nothing():
    script = f"""
import os, sys
sys.modules["fcntl"] = None  # as on Windows
os.dup2(1, 2)
import iarnn_keras as ik
from iarnn_keras.cli import rank, serve
from iarnn_keras.server import app
ik.Reranker().rank("a", ["b"]), ik.CrossEncoder().predict(["a", "b"])
ik.Faq({str(DEMO_FAQ)!r}).ask("can i cancel")
print(sys.modules.keys() & {{"tensorflow", "keras", "torch", "scipy", "bm25s"}})
"""
    assert run_python("-c", script) == "set()\n"


def test_run_directory_uses_litert_unless_the_keras_file_changed(run_dir, tmp_path):
    assert isinstance(ik.Reranker(run_dir).scorer, LiteRTScorer)
    shutil.copy(run_dir / "model.tflite", tmp_path)
    changed = ik.load(run_dir)
    changed.calibration.threshold.assign(0.125)
    changed.save(tmp_path / "model.keras")
    assert ik.Reranker(tmp_path).threshold == 0.125


def test_model_without_litert_names_a_command_that_converts_it(iarnn, tmp_path, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/saved/format-1-run.zip", tmp_path / "old")
    expected = get_scores(ik.Reranker("old"), "who is it", ["a date", "the person"])
    with monkeypatch.context() as patch, pytest.raises(ik.InputError) as error:
        patch.setattr("importlib.util.find_spec", lambda name: None)
        ik.Reranker("old")
    assert iarnn(*str(error.value).partition("install: iarnn")[2].split())[0] == 0
    converted = ik.Reranker("old")
    assert isinstance(converted.scorer, LiteRTScorer)
    np.testing.assert_allclose(
        get_scores(converted, "who is it", ["a date", "the person"]), expected, atol=1e-3
    )


def test_damaged_litert_file_is_rejected(run_dir, tmp_path):
    content = (run_dir / "model.tflite").read_bytes()
    for damaged in (
        b"",
        content[:5000],
        content[:5000] + bytes([content[5000] ^ 1]) + content[5001:],
    ):
        (tmp_path / "model.tflite").write_bytes(damaged)
        with pytest.raises(ik.InputError, match=r"model\.tflite: the model file is damaged"):
            ik.Reranker(tmp_path)


def test_rank_returns_the_other_fields_of_a_dict(reranker):
    candidates = [{"text": "It rains.", "url": "/a"}, {"text": "Austen wrote Emma.", "score": 7}]
    best, other = reranker.rank("Who wrote Emma?", candidates)
    expected = reranker.rank("Who wrote Emma?", [candidate["text"] for candidate in candidates])
    assert [best, other] == [expected[0] | {"column_score": 7}, expected[1] | {"url": "/a"}]
    assert reranker.rank_many(["Who wrote Emma?"] * 2, candidates) == [[best, other]] * 2
    with pytest.raises(ik.InputError, match="needs a `text`"):
        reranker.rank("Who?", [{"body": "Austen"}])
