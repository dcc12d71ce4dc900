"""Segments, their spans, token limits and rank fusion."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.inference.fusion import fuse_ranks
from iarnn_keras.training.preparation import crop_long_candidates
from tests.support import get_scores

QUESTION, ANSWER = "When does the museum close?", "The museum closes at six in the evening."
FILLER = "The committee reviewed the quarterly budget and discussed office furniture. "
CASES = Path(__file__).parent / "cases"


@given(st.lists(st.integers(0, 300), min_size=1, max_size=4), st.integers(1, 64))
def test_segments_are_bounded_and_cover_each_candidate(lengths, size):
    indices = tf.zeros(len(lengths), tf.int32)
    segments = ik.layers.SplitSegments(size)(
        tf.range(sum(lengths)), tf.constant(lengths), indices, indices
    )
    spans = segments["spans"].numpy()
    assert np.diff(spans).max() <= size and np.diff(spans).sum() <= 4 / 3 * sum(lengths) + size
    for i, (length, row) in enumerate(zip(lengths, segments["by_candidate"].numpy(), strict=True)):
        candidate_spans = spans[row[row > 0] if length else [0]]
        assert not length or segments["starts"][row[0]] == sum(lengths[:i])
        assert (candidate_spans[0, 0], candidate_spans[-1, 1]) == (0, length) and (
            len(candidate_spans) == 1
        ) == (length <= size)
        assert (candidate_spans[:-1, 1] - candidate_spans[1:, 0] == size // 4).all()


@pytest.mark.parametrize(
    "filler", [FILLER, f"<p>{FILLER}&amp; café 😀</p>\n\n", "委员会审查了季度预算。"]
)
@pytest.mark.parametrize("count", [0, 90, 180])
def test_answer_is_found_at_any_position_with_its_span(reranker, filler, count):
    document = filler * count + f" {ANSWER} " + filler * (180 - count)
    best, other = reranker.rank(QUESTION, [document, filler * 180])
    start, end = best["span_start"], best["span_end"]
    assert best["corpus_id"] == 0 and best["score"] > other["score"] + 5
    assert ANSWER in document[start:end] and end - start < 1500
    assert get_scores(reranker, QUESTION, [document[start:end]])[0] == pytest.approx(
        best["score"], abs=1.5
    )


def test_long_document_beats_short_non_answer(reranker):
    case = json.loads((CASES / "long_document.json").read_bytes())
    first, second = reranker.rank(case["query"], case["documents"])
    assert first["corpus_id"] == case["expected_first"]
    assert (second["span_start"], second["span_end"]) == (0, len(second["text"]))


@given(st.text("ab <>&;.é漢\n", max_size=400), st.integers(1, 40))
def test_span_is_within_text(reranker, text, limit):
    (result,) = reranker.rank("a", [text], max_answer_tokens=limit)
    assert 0 <= result["span_start"] <= result["span_end"] <= len(text)


def test_token_limit_is_honoured_and_truncation_is_logged(reranker, caplog):
    document = FILLER * 450 + ANSWER  # about 5,000 tokens
    (whole,) = reranker.rank(QUESTION, [document], max_answer_tokens=8000)
    assert whole["span_end"] == len(document) and not caplog.text
    assert ik.CrossEncoder(reranker, max_length=8000).predict(
        [QUESTION, document]
    ) == pytest.approx(whole["score"], abs=1e-4)
    assert reranker.rank(QUESTION, [document])[0]["score"] < whole["score"] - 5
    assert "Truncated 1 pairs" in caplog.text and "max_answer_tokens=4096" in caplog.text
    with pytest.raises(ik.InputError, match="from 1 to 16384"):
        reranker.rank(QUESTION, [document], max_answer_tokens=20_000)


def test_rank_command_honours_request_limits(iarnn):
    request = {"query": QUESTION, "documents": [FILLER * 40 + ANSWER], "threshold": 0.05}
    options = [
        {},
        {"max_chunks_per_doc": 2},
        {"max_tokens_per_doc": 50},
        {"max_tokens_per_doc": "x"},
    ]
    _, out, _ = iarnn("rank", stdin="\n".join(json.dumps(request | option) for option in options))
    *replies, invalid = map(json.loads, out.splitlines())
    assert [reply["has_answer"] for reply in replies] == [True, False, False]
    assert '"max_tokens_per_doc" must be an integer' in invalid["error"]


def test_explanation_and_training_use_the_best_segment(general):
    document = FILLER * 100 + ANSWER
    explanation = general.explain(QUESTION, document)
    start, end = explanation.spans[np.argmax(explanation.effect)]
    assert (
        len(explanation.tokens) <= general.config.segment_tokens and document[start:end] in ANSWER
    )
    (example,) = crop_long_candidates(general, [ik.Example(QUESTION, [document, FILLER], [1, 0])])
    assert example.candidates[0].endswith(ANSWER) and len(example.candidates[0]) < 1500
    assert example.candidates[1] == FILLER


def test_faq_reads_long_answers_and_logs_truncation(reranker, caplog):
    faq = ik.Faq(CASES / "faq_long_answer.csv", reranker)
    assert faq.ask("how long do refunds take")["corpus_id"] == 0 and not caplog.text
    ik.Faq([{"question": "Minutes", "answer": FILLER * 450}], reranker)
    assert "Truncated 1 answers" in caplog.text


@given(st.permutations(range(12)))
def test_fusion_matches_reciprocal_rank_formula(scores):
    ranks = 12 - np.array(scores)
    expected = 1 / (60 + ranks) + 1 / (60 + np.arange(1, 13))
    np.testing.assert_allclose(fuse_ranks(np.array(scores, float)), expected * 61 / 2, atol=1e-6)


def test_rank_fusion_reorders_and_keeps_blank_candidates_last(reranker):
    documents = ["", "The museum has a cafe.", FILLER, "It rains.", ANSWER]
    plain, fused = (reranker.rank(QUESTION, documents, rank_fusion=flag) for flag in (False, True))
    assert [plain[0]["corpus_id"], fused[0]["corpus_id"], fused[-1]["corpus_id"]] == [4, 1, 0]
    assert (np.diff([result["fusion_score"] for result in fused]) <= 0).all()
