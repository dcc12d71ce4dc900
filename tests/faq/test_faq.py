"""The FAQ's bot, untrained and trained."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.data.augmentation import add_typo
from iarnn_keras.evaluation.faq import predict_held_out
from iarnn_keras.evaluation.reports import render_run_report
from iarnn_keras.examples import FaqRow
from iarnn_keras.layers.faq_score import WEIGHTS
from iarnn_keras.samples import OFF_TOPIC_QUESTIONS
from iarnn_keras.text.normalization import format_as_question
from tests.support import DEMO_FAQ, TINY, encode

EXAMPLES = ik.read_examples(DEMO_FAQ)
CASES = Path(__file__).parent / "cases"
GREETING = "Hello there, I hope that you and all your colleagues are having a lovely week. " * 7


def answers(results):
    return [result and result["answer"] for result in results]


def test_ask_answers_stored_questions_with_and_without_typos(bot):
    expected, rng = [example.right[0] for example in EXAMPLES], np.random.default_rng(0)
    assert answers(bot.ask_many([example.question for example in EXAMPLES])) == expected
    actual = answers(bot.ask_many([add_typo(example.question, rng) for example in EXAMPLES]))
    assert np.mean(np.equal(actual, expected)) > 0.9


@pytest.mark.parametrize(
    "question",
    ["", " ", ".", "???", "the", "yes", "is it", "how are you?", "Who won the 1998 cup?"],
)
def test_ask_returns_none_for_off_topic_query(bot, question):
    assert bot.ask(question) is None


@pytest.mark.parametrize("greeting", [GREETING, GREETING.replace(".", ""), GREETING * 500])
def test_ask_finds_question_after_long_greeting(bot, greeting):
    assert (
        "Forgot password"
        in bot.ask(f"{greeting}I forgot my password and need to reset it")["answer"]
    )


def test_result_includes_row_columns(general, tmp_path):
    (tmp_path / "faq.csv").write_text(
        "Nr,Question,Answer,URL,score\n"
        "7,Can I pay by card?,Yes.,/pay,high\n8,Is there parking?,Yes.,/park,low\n"
        "9,,Dogs are welcome in the shop.,/dogs,low\n"
    )
    faq = ik.Faq(tmp_path / "faq.csv", general)
    best = faq.ask("do you have a parking lot")
    assert len(faq) == 2 and best.pop("probability") > faq.threshold and best.pop("score") > -5
    assert best == {
        "corpus_id": 0,
        "text": "Yes.",
        "answer": "Yes.",
        "question": "Is there parking?",
        "id": "8",
        "Nr": "8",
        "URL": "/park",
        "column_score": "low",
    }
    assert faq.ask("Are dogs welcome?")["id"] == "9", "an entry with no question has its answer"


def test_faq_accepts_records_data_frame_or_examples(general):
    records = [{"question": ["When do you open?", "Opening hours"], "answer": "At nine."}]
    records.append({"question": "How do I cancel?", "answer": "Write to us."})
    examples = [ik.Example("When do you open?", ["At nine.", "Write to us."], [1, 0])]
    # As `pandas.read_parquet` gives lists.
    arrays = [{**record, "question": np.atleast_1d(record["question"])} for record in records]
    for entries in (records, pandas.DataFrame(records), pandas.DataFrame(arrays), examples):
        assert ik.Faq(entries, general).ask("what time do you open")["answer"] == "At nine."
    for entries, message in (([], "no entries"), ([{"a": 1}], "entry 1"), (records[0], "a list")):
        with pytest.raises(ik.InputError, match=message):
            ik.Faq(entries, general)


def test_questions_differing_in_case_keep_separate_answers(general):
    faq = ik.Faq(
        [FaqRow("What does -r do?", "Reverse"), FaqRow("What does -R do?", "Recurse")], general
    )
    assert answers(faq.ask_many(["What does -R do", "What does -r do?"])) == ["Recurse", "Reverse"]


def test_score_matches_documented_formula(general):
    paraphrases, answer = ["cancel it", "stop my order"], "Choose Cancel."
    question, table = "can i cancel", general.word_vectors.static_table.numpy().astype(float)

    def embed(texts):
        vectors = np.array([table[ids].sum(0) for ids in encode(general.vocabulary, texts)])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    (query,), centroid = embed([question]), embed(paraphrases).sum(0)
    texts, tasks = [format_as_question(paraphrases[0]), answer], np.array([True, False])
    logits = general.scorer.score_pairs([question], texts, np.zeros(2, int), tasks).scores
    cosines = embed(question.split()) @ embed(" ".join(paraphrases).split()).T
    idf = np.log(2 / np.array([0.5, 0.5, 1.5]))  # The one entry lacks "can" and "i".
    by_paraphrase = (
        WEIGHTS.centroid_cosine * query @ centroid / np.linalg.norm(centroid)
        + WEIGHTS.paraphrase_logit * logits[0]
        + WEIGHTS.request_coverage * np.average(cosines.max(1), weights=idf)
        + WEIGHTS.paraphrase_coverage * cosines[:, :2].max(0).mean()
        + WEIGHTS.paraphrase_offset
    )
    by_answer = WEIGHTS.answer_cosine * query @ embed([answer[:-1]])[0]
    by_answer += WEIGHTS.answer_logit * logits[1] + WEIGHTS.answer_offset
    (result,) = ik.Faq([{"question": paraphrases, "answer": answer}], general).rank(question)
    assert result["score"] == pytest.approx(
        2 * np.logaddexp(by_paraphrase / 2, by_answer / 2), abs=1e-3
    )


@given(st.text(st.characters()))
def test_full_ranking_is_sorted_and_has_every_entry(bot, question):
    ranking = bot.rank(question)
    assert sorted(result["corpus_id"] for result in ranking) == list(range(len(bot)))
    assert (np.diff([result["score"] for result in ranking]) <= 0).all()


@given(st.sampled_from(EXAMPLES), st.integers(0, 1000))
def test_shortlist_contains_the_top_entry_of_the_full_ranking(bot, example, seed):
    question = f"please tell me {add_typo(example.question, np.random.default_rng(seed))}"
    assert bot.rank(question, top_k=1) == [pytest.approx(bot.rank(question)[0], abs=1e-4)]


@pytest.mark.parametrize(
    ("name", "question", "expected"),
    [
        ("faq_html_tags.csv", "what is the <img> tag for", "The <img> element embeds a picture."),
        ("faq_html_tags.csv", "what does `<br>` do", "The <br> element inserts a line break."),
        ("faq_option_case.csv", "what does ls -R do?", "It lists subdirectories recursively."),
        ("faq_option_case.csv", "WHAT DOES LS -r DO", "It reverses the order."),
        ("faq_russian.csv", "я люблю кошек", None),
        ("faq_russian.csv", "как отменить  заказ", "Откройте заказ и нажмите Отмена."),
    ],
)
def test_ask_handles_tags_options_and_other_languages(name, question, expected):
    assert answers([ik.Faq(CASES / name).ask(question)]) == [expected]


@pytest.mark.parametrize("name", ["emoji_in_question.json", "emoji_phrasings.json"])
def test_emoji_do_not_outweigh_words(reranker, name):
    case = json.loads((CASES / name).read_bytes())
    results = ik.Faq(case["entries"], reranker).ask_many(
        [query["question"] for query in case["queries"]]
    )
    assert answers(results) == [query["expected"] for query in case["queries"]]


def test_factorial_is_not_an_exact_match_of_its_number(reranker):
    faq = ik.Faq([FaqRow("What is 5!", "120"), FaqRow("What is 5?", "A number")], reranker)
    assert answers(faq.ask_many(["what is 5!?", "what is 5"])) == ["120", "A number"]


def test_evaluation_excludes_query_from_index(general):
    rows = [
        FaqRow("zebra", "1"),
        FaqRow("parking", "1"),
        FaqRow("zebras", "2"),
        FaqRow("taxes", "3"),
    ]
    queries = [ik.Example("Zebra?", ["1"], [1]), ik.Example("taxes", ["3"], [1])]
    first, second = predict_held_out(general.scorer, rows, queries)
    assert (first.is_correct, first.predicted_entry, first.has_paraphrase) == (
        False,
        "zebras",
        True,
    )
    assert not second.has_paraphrase
    assert second.bm25_ranking["mrr"] == pytest.approx((1 + 1 / 2 + 1 / 3) / 3), "a three-way tie"


def test_faq_training_uses_faq_metric(general, tmp_path, no_export):
    rng, words = np.random.default_rng(0), iter(general.vocabulary.tokens[5000:5400])
    cues = [[next(words) for _ in range(3)] for _ in range(12)]
    faq = [
        ik.Example(f"{rng.choice(entry_cues)} {next(words)}", [f"entry {i}"], [1])
        for i, entry_cues in enumerate(cues)
        for _ in range(12)
    ]
    model, metrics = ik.train(faq, tmp_path, learning_rate=0.05)
    history, result = [record["dev_map"] for record in metrics["history"]], metrics["dev"]["faq"]
    assert model.config.recipe == "faq" and result["mrr"] == pytest.approx(max(history), abs=1e-6)
    assert max(history) > history[0] + 0.03
    bots = (ik.Faq(faq, scorer) for scorer in (model, general))
    trained, untrained = (sum(map(bool, b.ask_many(OFF_TOPIC_QUESTIONS))) for b in bots)
    assert trained <= untrained + 1
    assert result["right"] + result["wrong"] + result["refused"] == pytest.approx(1)
    np.testing.assert_array_equal(*(m.get_layer("head").get_weights()[2] for m in (model, general)))
    page = render_run_report(model.config, ik.evaluate(model, faq), metrics, model.explain)
    assert result["starting_model"]["mrr"] == pytest.approx(history[0], abs=1e-4)
    assert (
        "starting model" in page
        and "Dev MRR" in page
        and result["confused"][0]["taken_for"] in page
    )


def test_training_accepts_question_with_only_negatives(tmp_path, no_export):
    unanswered = [ik.Example(f"Is it day {i}?", EXAMPLES[0].right, [0]) for i in range(3)]
    assert ik.train(EXAMPLES + unanswered, tmp_path, epochs=1).model.config.recipe == "faq"


def test_training_from_scratch_fits_faq_calibration(tmp_path, no_export):
    model, metrics = ik.train(EXAMPLES, tmp_path, **TINY, epochs=1, bidirectional=False)
    assert (
        metrics["dev"]["faq"]["threshold"]
        == model.faq_calibration.scaling.threshold
        != model.threshold
    )
    assert ik.Faq(DEMO_FAQ, tmp_path).ask(EXAMPLES[0].question)["answer"] == EXAMPLES[0].right[0]


def test_query_log_is_evaluated_against_faq(iarnn, tmp_path):
    (tmp_path / "faq.csv").write_text(
        "id,question,answer\nP,Is there parking?,Yes.\nC,Can I cancel?,No."
    )
    (tmp_path / "log.csv").write_text(
        "asked,id\nwhere can i park,P\ncancel please,P\nwho is pele,C"
    )
    flags = ["--test=log.csv", "--answers=faq.csv", "--question_column=asked", "--answer_column=id"]
    status, out, _ = iarnn("evaluate", *flags, "--output_dir=out")
    result = json.loads((tmp_path / "out/metrics.json").read_text())["test"]["faq"]
    assert status == 0 and "33.3% correct, 33.3% incorrect, 33.3% abstained" in out
    assert "For a precision of 90.0%" in out or "No threshold gives a precision of 90.0%" in out
    assert "Precision" in (tmp_path / "out/test.precision.svg").read_text()
    assert result["confused"][0] == {
        "entry": "Is there parking?",
        "taken_for": "Can I cancel?",
        "count": 1,
        "example": "cancel please",
    }
    (tmp_path / "log.csv").write_text("asked,id\nwhere can i park,P\nwhere is my bill,999")
    status, _, error = iarnn("evaluate", *flags)
    assert status == 2 and "'999'" in error and "where is my bill" in error


def test_question_with_two_answers_is_reported(iarnn, tmp_path):
    (tmp_path / "faq.csv").write_text("question,answer\nFree?,Yes.\nfree,No.\nWhere?,Here.")
    assert "'Free?' has 2 answers" in iarnn("rank", "--answers=faq.csv", "--question=a")[2]
    assert "more than one answer: 'Free?'" in iarnn("evaluate", "--test=faq.csv")[1]


def test_entries_that_store_the_same_question_keep_their_order(reranker):
    rows = [FaqRow("Is it free?", str(number)) for number in range(40)]
    rows += [FaqRow(f"Is room {number} free?", f"Room {number}") for number in range(60)]
    ranking = ik.Faq(rows, reranker).rank("Is it free?")
    assert [result["corpus_id"] for result in ranking[:40]] == list(range(40))
