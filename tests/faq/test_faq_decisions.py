"""The FAQ bot's filters, probabilities and reasons to abstain."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.evaluation.abstention import TopCandidates
from iarnn_keras.evaluation.faq import compute_top_probabilities, predict_held_out
from iarnn_keras.models.faq_calibration import fit_faq_calibration
from iarnn_keras.samples import OFF_TOPIC_QUESTIONS

CASES = Path(__file__).parent / "cases"
PRODUCTS = [
    {
        "question": "How long is the warranty?",
        "answer": "Two years.",
        "Product": "Kettle",
        "plan": 1,
    },
    {
        "question": "How long is the warranty?",
        "answer": "One year.",
        "Product": "Toaster",
        "plan": 1,
    },
    {
        "question": "How long is the warranty?",
        "answer": "Two years.",
        "Product": "Blender",
        "plan": 2,
    },
    {"question": "How do I descale it?", "answer": "Use vinegar.", "Product": "Kettle", "plan": 2},
    {"question": "Where is your shop?", "answer": "On Mill Road.", "Product": "", "plan": 1},
]


def test_faq_from_other_embeddings_abstains_in_its_own_language(tmp_path, no_export):
    model = ik.train(CASES / "faq_german.csv", tmp_path, embeddings="random", window=2).model
    faq = ik.Faq(CASES / "faq_german.csv", model)
    off_topic = [
        *("Wie kann ich Brot backen?", "Wie lange muss ich Nudeln kochen?", "Wer schrieb Faust?"),
        *("Wie hoch ist die Zugspitze?", "Mein Hund hat Flöhe", "Wo liegt Lissabon?"),
        *("Wann blühen Tulpen?", "Ich möchte Geige lernen", "Was fressen Igel?", "Regnet es?"),
    ]
    assert faq.ask_many(off_topic).count(None) >= 8
    assert "PDF" in faq.ask("Wo ist meine Rechnung?")["answer"]


def test_negated_question_gets_expected_entry_or_none(reranker):
    case = json.loads((CASES / "negation.json").read_bytes())
    faq = ik.Faq(case["entries"], reranker)
    for query in case["queries"]:
        assert (faq.ask(query["question"]) or query | {"answer": query["expected"]})[
            "answer"
        ] == query["expected"]
    assert faq.ask("I am very happy with your service")["answer"] == "Glad to hear it."


def test_where_restricts_entries_by_their_columns(reranker):
    faq, question = ik.Faq(PRODUCTS, reranker), "what is the warranty period"
    for product, answer in (
        ("toaster ", "One year."),
        ("Kettle", "Two years."),
        ("Blender", "Two years."),
    ):
        entry = faq.ask(question, where={"product": product})
        assert (entry["answer"], entry["Product"]) == (answer, product.strip().title())
    assert [r["answer"] for r in faq.rank(question, where={"product": "Kettle", "plan": "2"})] == [
        "Use vinegar."
    ]
    assert len(faq.rank(question, where={"product": ["Toaster", ""]})) == 2
    assert faq.decide(question, where={"product": "Oven"}) == ("no_match", None, [], [])
    for where, message in (({"country": "NL"}, "'country'.*'Product'"), ("Kettle", "must map")):
        with pytest.raises(ik.InputError, match=message):
            faq.ask(question, where=where)


def test_decision_tells_ambiguous_from_no_match(reranker):
    faq = ik.Faq(PRODUCTS, reranker)
    decision = faq.decide("what is the warranty period", threshold=0.8)
    assert (decision.status, decision.answer) == ("ambiguous", None)
    assert {entry["answer"] for entry in decision.suggestions} == {"One year.", "Two years."}
    assert faq.decide("who painted the sistine chapel")[:3] == ("no_match", None, [])
    assert faq.ask("who painted the sistine chapel", threshold=0) is not None


def test_near_duplicates_do_not_cause_abstention_on_a_stored_question(reranker):
    questions = ["How do I close my account?", "How can I close my account?"]
    faq = ik.Faq(
        [{"question": text, "answer": str(i)} for i, text in enumerate(questions)], reranker
    )
    assert [entry["answer"] for entry in faq.ask_many(questions, threshold=0.99)] == ["0", "1"]


def test_refit_matches_dev_accuracy_and_keeps_abstaining_on_off_topic_questions(
    general, reranker, bot
):
    examples = [ik.Example(row.question, [row.answer], [1]) for row in bot.rows]
    predictions = predict_held_out(reranker.scorer, bot.rows, examples) * 2
    refitted, limited = general.copy(), general.copy()
    fit_faq_calibration(refitted, predictions, bot.rows)
    scaling = refitted.faq_calibration.scaling
    assert scaling.margin_slope > 0 and scaling.threshold == bot.threshold
    # A logistic regression's mean on its own data is the fraction of positives.
    predictions = [prediction for prediction in predictions if prediction.has_paraphrase]
    entries = [*(p.top for p in predictions), *(p.top_negative for p in predictions[::4])]
    expected = sum(prediction.is_correct for prediction in predictions) / len(entries)
    assert compute_top_probabilities(scaling, entries).mean() == pytest.approx(expected, abs=0.01)

    limited.faq_calibration.set_scaling(scaling._replace(offset=scaling.offset + 4))
    counts = [sum(map(bool, ik.Faq(bot.rows, limited).ask_many(OFF_TOPIC_QUESTIONS)))]
    fit_faq_calibration(limited, [], bot.rows, reranker.scorer)
    counts += [
        sum(map(bool, ik.Faq(bot.rows, m).ask_many(OFF_TOPIC_QUESTIONS)))
        for m in (limited, reranker)
    ]
    assert counts[0] > 10 and counts[1] <= counts[2] + 1


@given(st.lists(st.sampled_from("cancel my order refund how long shipping password".split())))
def test_probabilities_are_in_rank_order(bot, words):
    assert (np.diff([result["probability"] for result in bot.rank(" ".join(words))]) <= 0).all()


def test_rank_command_takes_where_and_threshold(iarnn, tmp_path):
    (tmp_path / "faq.json").write_text(json.dumps(PRODUCTS))
    question = "what is the warranty period"
    flags = ["--answers=faq.json", f"--question={question}", "--threshold=0.8"]
    assert "Ambiguous" in iarnn("rank", *flags)[1]
    assert "Two years" not in iarnn("rank", *flags, "--where=product=Toaster")[1]
    options = [{"where": {"product": "Toaster"}}, {"threshold": 0.8}, {"where": {"size": 1}}]
    stdin = "\n".join(json.dumps({"question": question} | option) for option in options)
    first, second, third = map(json.loads, iarnn("rank", flags[0], stdin=stdin)[1].splitlines())
    assert (first["status"], second["status"], len(second["suggestions"])) == (
        "answered",
        "ambiguous",
        2,
    )
    assert "'size'" in third["error"]


@given(
    st.lists(st.tuples(st.sampled_from([0.1, 0.4, 0.6, 0.9]), st.booleans()), min_size=1),
    st.floats(0, 1),
)
def test_threshold_for_precision_matches_brute_force(predictions, target):
    probabilities, is_correct = map(np.array, zip(*predictions, strict=True))
    point = TopCandidates(probabilities, is_correct, 1).summarize_precision(target)[
        "at_target_precision"
    ]
    passing = [t for t in probabilities if is_correct[probabilities >= t].mean() >= target]
    assert (point and point["threshold"]) == min(passing, default=None)
    assert not point or point["coverage"] == np.mean(probabilities >= point["threshold"])
