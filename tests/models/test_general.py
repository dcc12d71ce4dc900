"""The model that ships, what starts from it, and the other ways to load a model."""

import json
import zlib

import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.inference.model_files import GENERAL_FILES
from iarnn_keras.recipes import build_config
from iarnn_keras.samples import PROBE_PAIRS
from tests.support import ROOT, build_toy_examples, get_scores

QUESTION = "Who wrote Emma?"
ANSWERS = ["Emma is set in Surrey.", "Jane Austen is the author of Emma.", "It rains."]


def test_general_model_is_small_and_calibrated(general):
    assert sum(len(zlib.compress(path.read_bytes())) for path in GENERAL_FILES) <= 12_000_000
    assert general.config.variant == "IARNN-GATE"
    best, *_, worst = general.rank(QUESTION, ANSWERS)
    assert best["corpus_id"] == 1
    assert best["probability"] > general.threshold > worst["probability"]


@pytest.mark.parametrize(("corpus", "minimum"), [("wikiqa", 0.73), ("trecqa", 0.85)])
def test_general_model_dev_map(corpora, general, corpus, minimum):
    dev = ik.load_dataset(corpus, "dev", corpora / corpus)
    assert ik.evaluate(general, dev).metrics["map"] > minimum


@pytest.mark.parametrize("name", ["rank_heading_only.json", "rank_table_of_contents.json"])
def test_heading_or_contents_seldom_beats_the_answer(reranker, name):
    cases = json.loads((ROOT / "tests/inference/cases" / name).read_bytes())["cases"]
    rankings = reranker.rank_many([c["query"] for c in cases], [c["documents"] for c in cases])
    misses = [r[0]["corpus_id"] != c["expected"] for r, c in zip(rankings, cases, strict=True)]
    assert np.mean(misses) < 0.15


def test_echo_of_the_question_does_not_rank_first(reranker):
    case = json.loads((ROOT / "tests/inference/cases/echo_candidate.jsonl").read_bytes())
    assert reranker.rank(case["question"], case["candidates"])[0]["corpus_id"] == 3
    for question, answer in PROBE_PAIRS:
        assert reranker.rank(question, [question, f"# {question}", answer])[0]["text"] == answer


@pytest.mark.parametrize("versions", [("2.1.3", "3.1.2"), ("10.4", "4.10"), ("v1.0.12", "v12.0.1")])
def test_exact_identifier_beats_permuted_one(reranker, versions):
    notes = [f"Version {version} fixes a crash at startup." for version in versions]
    rankings = reranker.rank_many([f"release notes for {version}" for version in versions], notes)
    assert [ranking[0]["corpus_id"] for ranking in rankings] == [0, 1]


def test_build_ranker_starts_from_general_model_with_frozen_tables(general):
    model = ik.build_ranker(examples=build_toy_examples(3))
    np.testing.assert_array_equal(
        get_scores(model, QUESTION, ANSWERS), get_scores(general, QUESTION, ANSWERS)
    )
    assert not model.word_vectors.trainable_weights


def test_other_variant_starts_with_neutral_attention(general):
    plain, outer, word = (ik.build_ranker(name) for name in ("GRU", "OARNN", "IARNN-WORD"))
    np.testing.assert_array_equal(*(m.get_layer("head").get_weights()[2] for m in (plain, general)))
    np.testing.assert_allclose(
        *(get_scores(m, QUESTION, ANSWERS) for m in (plain, outer)), atol=0.01
    )
    assert word.explain(QUESTION, "it is").attention == pytest.approx([0.5, 0.5], abs=0.01)


def test_faq_calibration_follows_the_score_level_of_another_cell(general):
    model = ik.build_ranker("RNN")
    drift = np.mean(
        [get_scores(model, q, [a]) - get_scores(general, q, [a]) for q, a in PROBE_PAIRS]
    )
    actual, original = (m.faq_calibration.scaling for m in (model, general))
    assert abs(drift) > 0.5
    assert actual.offset == pytest.approx(original.offset - original.slope * drift / 2, abs=1e-3)


def test_architecture_settings_limit_transferred_weights(general):
    small = ik.build_ranker(units=8)
    np.testing.assert_array_equal(
        small.word_vectors.table.numpy(), general.word_vectors.table.numpy()
    )
    assert small.rank(QUESTION, ANSWERS)[-1]["text"] == "It rains."
    for settings in ({"init_from": "None"}, {"embeddings": "random"}, {"recipe": "paper"}):
        assert build_config(**settings).init_from == "none"


def test_unknown_language_is_logged_once(caplog):
    model = ik.load()
    model.rank(QUESTION, ANSWERS)
    model.rank("kubectl CrashLoopBackOff", ["Check the logs of the pod with kubectl logs."])
    model.rank("Vec<String> into_iter", ["let v: Vec<String> = args.map(str::to_owned).collect();"])
    assert not caplog.text
    for _ in range(2):
        model.rank(
            "Wie storniere ich meine Bestellung?",
            ["Öffnen Sie die Bestellung und wählen Sie Stornieren."],
        )
    assert caplog.text.count("multilingual") == 1


def test_mistyped_path_is_not_resolved_on_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.HfApi", lambda *_: pytest.fail("asked the hub"))
    (tmp_path / "runs").mkdir()
    for path in ("runs/fqa", "gone/model.keras", "gone"):
        with pytest.raises(ik.InputError, match="no such model"):
            ik.load(path)


def test_words_that_a_line_break_hyphenated_match(reranker):
    cases = json.loads((ROOT / "tests/inference/cases/rank_hyphenation.json").read_bytes())["cases"]
    rankings = reranker.rank_many([c["query"] for c in cases], [c["documents"] for c in cases])
    assert [ranking[0]["corpus_id"] for ranking in rankings] == [c["expected"] for c in cases]
