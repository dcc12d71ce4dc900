"""Mining, holding out and batching."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.data.augmentation import sample_candidates
from iarnn_keras.data.bm25 import compute_bm25_scores
from iarnn_keras.data.negatives import add_negatives
from iarnn_keras.data.splits import TrainingData
from iarnn_keras.data.task import resolve_task
from iarnn_keras.examples import FaqRow, collect_candidates
from iarnn_keras.text.normalization import normalize_key
from iarnn_keras.training.preparation import prepare_training
from tests.support import DEMO_FAQ, build_toy_examples

faqs = st.lists(st.sets(st.integers(0, 30), min_size=1, max_size=3), min_size=10, max_size=25).map(
    lambda lists: [
        ik.Example(f"question {i}", [f"answer n{n}" for n in (100 + i, *ns)], [1] * (1 + len(ns)))
        for i, ns in enumerate(lists)
    ]
)


def split(*data):
    return prepare_training(TrainingData(*data), {"recipe": "default"})[1]


def collect_positives(examples):
    return {text for example in examples for text in example.right}


@given(faqs)
def test_faq_dev_split_has_no_leaks(faq):
    train, dev, *_ = split(faq)
    assert sorted(e.question for e in train + dev) == sorted(e.question for e in faq)
    assert set(collect_candidates(train)) == collect_positives(train), (
        "no answer is seen only as a negative"
    )
    truth = {example.question: example.right for example in faq}
    for example in train + dev:
        assert example.right == truth[example.question]
        assert len(set(example.candidates)) == len(example.candidates) > len(example.right)
    for example in dev:
        assert set(example.candidates) <= collect_positives(faq)
        assert len(example.candidates) == min(len(example.right) + 9, len(collect_positives(faq)))


@given(faqs)
def test_mined_faq_dev_split_has_no_leaks(faq):
    train, *_ = split(add_negatives(faq))
    assert set(collect_candidates(train)) == collect_positives(train)


def test_hard_negatives_share_words_and_exclude_positive_variants():
    faq = [
        ik.Example("reset password", ["Use the password link."], [1]),
        ik.Example("Reset password?", ["Ask us for a password reset"], [1]),
        ik.Example("other", ["use the  password link", "A password has ten letters"], [1, 1]),
        *(ik.Example(f"filler {i}", [f"nothing {i}"], [1]) for i in range(30)),
    ]
    assert add_negatives(faq, hard=3, random=0)[0].candidates[1:] == ["A password has ten letters"]


def test_dev_and_test_questions_are_removed_from_training():
    train = [ik.Example(q, ["a", "b"], [1, 0]) for q in ("Who?", "What?", "Why?")]
    dev, test = ([ik.Example(q, ["a", "b"], [1, 0])] for q in ("who", " WHAT ?"))
    assert [normalize_key(e.question) for e in split(train, dev, {"test": test}).train] == ["why"]


def test_partly_labelled_file_trains_on_every_question():
    labelled = [ik.Example(f"q{i}", [f"a{i}", "no"], [1, 0]) for i in range(12)]
    bare = [ik.Example(f"r{i}", [f"b{i}"], [1]) for i in range(8)]
    assert all(example.has_negative for example in split(labelled + bare).train)


def test_task_is_inferred_from_the_data_unless_given():
    faq, pairs = ik.read_examples(DEMO_FAQ), build_toy_examples(20)
    assert resolve_task("auto", faq)[::2] == ("faq", True)
    assert resolve_task("auto", faq[::4])[::2] == ("faq", False)
    assert resolve_task("auto", pairs).name == resolve_task("auto", faq, dev=pairs).name == "rerank"
    assert resolve_task("FAQ", pairs).faq
    for task, recipe, metric in (("auto", "faq", "MRR"), ("rerank", "default", "MAP")):
        config, splits = prepare_training(TrainingData(faq), {"task": task})
        assert (config.recipe, splits.dev_metric, config.task != "auto") == (recipe, metric, True)


def test_bm25_accepts_text_without_terms():
    (scores,) = compute_bm25_scores([ik.Example("?", ["", "!"], [1, 0])])
    assert scores.tolist() == [0, 0]
    assert add_negatives([ik.Example("?", ["a"], [1])], ["!"])[0].candidates == ["a", "!"]


def test_too_few_questions_raise():
    with pytest.raises(ik.InputError, match="Only 2 questions"):
        split([ik.Example("a", ["x"], [1]), ik.Example("b", ["y"], [1])])


@given(st.integers(1, 20), st.integers(1, 20), st.integers(2, 12))
def test_sampled_list_keeps_positives_and_negatives(positive_count, negative_count, size):
    labels = [1] * positive_count + [0] * negative_count
    texts = [f"{label} {i}" for i, label in enumerate(labels)]
    (sampled,) = sample_candidates([ik.Example("q", texts, labels)], size, seed=0)
    assert len(set(sampled.candidates)) == min(size, len(labels))
    assert sampled.right and sampled.has_negative
    assert [int(text[0]) for text in sampled.candidates] == sampled.labels


def test_batches_are_padded_and_ordered():
    examples = [ik.Example("p", ["a"], [1]), ik.Example("q", ["b", "a"], [0, 2])]
    ((inputs, labels),) = ik.to_dataset(examples, negatives=False).as_numpy_iterator()
    assert inputs["question"].tolist() == [b"p", b"q"]
    assert inputs["candidates"].tolist() == [[b"a", b""], [b"b", b"a"]]
    assert labels.tolist() == [[1, -1], [0, 2]]


def test_to_dataset_mines_missing_negatives():
    faq = [ik.Example(f"q{i}", [f"a{i}"], [1]) for i in range(4)]
    ((inputs, labels),) = ik.to_dataset(faq).as_numpy_iterator()
    assert labels.tolist() == [[1, 0, 0, 0]] * 4
    assert [len({*row}) for row in inputs["candidates"]] == [4] * 4


def test_to_dataset_passes_teacher_scores_as_input():
    examples = [
        ik.Example("q", list("ab"), [1, 0], [-9, 7]),
        ik.Example("r", list("abc"), [1, 0, 0]),
    ]
    ((inputs, labels),) = ik.to_dataset(examples).as_numpy_iterator()
    assert labels.tolist() == [[1, 0, -1], [1, 0, 0]]
    np.testing.assert_array_equal(inputs["teacher_scores"], [[-9, 7, np.nan], [np.nan] * 3])


def test_faq_split_excludes_held_out_questions_and_keeps_all_entries():
    faq = ik.read_examples(DEMO_FAQ)
    splits = split(faq)
    held = {normalize_key(example.question) for example in splits.dev}
    seen = {
        normalize_key(t)
        for e in (*splits.train, *splits.paraphrases)
        for t in (e.question, *e.candidates)
    }
    assert splits.paraphrases and not held & seen
    assert {row.answer for row in splits.faq} == collect_positives(faq)


def test_query_log_resolves_entry_ids():
    rows = [FaqRow(f"stored {i}", f"answer {i}", id=f"E{i}") for i in range(5)]
    log = [ik.Example(f"asked {i}", [f"e{i % 5}"], [1]) for i in range(10)]
    splits = split(log, None, {}, rows)
    assert collect_positives(splits.train + splits.dev) == {row.answer for row in rows}
    assert splits.faq == rows and all(e.question.startswith("asked") for e in splits.dev)


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("running foxes", ["the fox runs", "the hen"]),
        ("किताब कहाँ है", ["किताब मेज़ पर", "कातिब मेज़ पर"]),
        ("ยกเลิก", ["กดยกเลิกได้", "ส่งของฟรี"]),
    ],
)
def test_bm25_matches_stems_and_words_in_any_script(question, answers):
    ((positive, negative),) = compute_bm25_scores([ik.Example(question, answers, [1, 0])])
    assert positive > 0 == negative


def test_bm25_matches_reference_formula():
    (scores,) = compute_bm25_scores(
        [ik.Example("red fox", ["red red hen", "blue fox", "cow"], [0, 1, 0])]
    )
    idf = np.log(1 + 2.5 / 1.5)
    expected = [idf * tf / (tf + 0.9 * (0.6 + 0.4 * n / 2)) for tf, n in ((2, 3), (1, 2), (0, 1))]
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


def test_mining_covers_multiple_query_blocks():
    count = 20_003
    faq = [ik.Example(f"why n{i} g{i // 2}", [f"as n{i} g{i // 2}"], [1]) for i in range(count)]
    mined = add_negatives(faq, hard=1, random=1)
    assert [(e.question, e.right) for e in mined] == [(e.question, e.right) for e in faq]
    for i in (0, 9_000, 11_001, count - 2):
        assert mined[i].candidates[1] == faq[i ^ 1].candidates[0]
    assert all(len(set(e.candidates)) == len(e.candidates) > 1 for e in mined)
