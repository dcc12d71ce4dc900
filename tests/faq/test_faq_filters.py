"""`where`, in the bot and in a query log."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.data.entry_names import resolve_entry_names
from iarnn_keras.data.negatives import add_negatives
from iarnn_keras.training.static_embeddings import ParaphraseEpochs

PLANS = [
    {"id": "a", "question": "What does it cost?", "answer": "Nothing.", "plan": "free"},
    {"id": "b", "question": "What does it cost?", "answer": "Ten euros.", "plan": "pro"},
    {"id": "c", "question": "When is the secret launch?", "answer": "Ask us.", "plan": "pro"},
    {"id": "", "question": "Can I get a discount?", "answer": "Ask us.", "plan": "free"},
]


@given(st.sets(st.integers(0, 90), min_size=1), st.integers(0, 90))
def test_filtered_results_are_those_of_an_faq_with_only_the_matching_rows(bot, numbers, asked):
    records = [
        {"id": f"row {i}", "question": row.question, "answer": row.answer, "number": i}
        for i, row in enumerate(bot.rows)
    ]
    question = f"{bot.rows[asked].question[:-2]} please"
    faq = ik.Faq(records, bot.model)
    actual = faq.rank(question, where={"number": numbers})
    expected = ik.Faq([records[i] for i in sorted(numbers)], bot.model).rank(question)
    assert all(faq.entries[r.pop("corpus_id")][0].answer == r["answer"] for r in actual)
    assert actual == [{k: v for k, v in r.items() if k != "corpus_id"} for r in expected]


def test_excluded_row_of_a_shared_answer_neither_scores_nor_shows(reranker):
    faq, where = ik.Faq(PLANS, reranker), {"plan": "free"}
    assert faq.ask("When is the secret launch?", where=where) is None
    result = faq.ask("can i get a discount", where=where)
    assert (result["id"], result["question"]) == ("2", "Can I get a discount?")


@pytest.mark.parametrize(
    ("cell", "value", "is_match"),
    [
        ('["pro","team"]', "team", True),
        ("['pro', 'team']", "Pro", True),
        ('["pro","team"]', "free", False),
        ("[1, 2.0]", 2, True),
        ("[draft] notes", "[draft] notes", True),
        ("2", 2.0, True),
        ("2.0", 2, True),
        ("2", "2.0", True),
        ("2.50", 2.5, True),
        ("2.10", "2.1", False),
        ("TRUE", True, True),
        ("1", True, False),
    ],
)
def test_csv_cell_matches_its_value(tmp_path, reranker, cell, value, is_match):
    quoted = cell.replace('"', '""')
    (path := tmp_path / "faq.csv").write_text(f'question,answer,tier\nWhy?,So.,"{quoted}"\n')
    assert bool(ik.Faq(path, reranker).ask("Why?", where={"tier": value})) == is_match


def read_log(path, *records):
    fields = {"logged_at": "2027-01-01", "confirmed": True}
    path.write_text("".join(json.dumps(fields | record) + "\n" for record in records))
    return ik.read_examples(path)


def test_logged_filter_applies_in_evaluation_and_training(tmp_path, reranker, general):
    examples = read_log(
        tmp_path / "log.jsonl",
        {"question": "how much does it cost", "answer": "a", "where": '{"plan": "free"}'},
        {"question": "how much does it cost", "answer": "b", "where": {"plan": "pro"}},
    )
    faq = ik.Faq(PLANS, reranker)
    assert ik.evaluate(reranker, examples, faq).metrics["faq"]["right"] == 1
    examples = resolve_entry_names(examples, faq.source_rows)
    mined = add_negatives(examples, ["Nothing.", "Ten euros.", "Ask us."])
    assert [e.candidates for e in mined] == [["Nothing.", "Ask us."], ["Ten euros.", "Ask us."]]
    _, labels = next(iter(ParaphraseEpochs(general, examples).get_batches(0, 0)))
    assert labels.numpy().tolist() == [[-1, -1], [-1, -1]]


def test_logged_entry_outside_its_filter_is_rejected(tmp_path, reranker):
    record = {"question": "price", "answer": "b", "where": '{"plan": "free"}'}
    examples = read_log(tmp_path / "log.jsonl", record)
    with pytest.raises(ik.InputError, match="no answer, id or question 'b' that matches"):
        ik.evaluate(reranker, examples, ik.Faq(PLANS, reranker))
    with pytest.raises(ik.InputError, match="pass its FAQ as `answers=`"):
        ik.evaluate(reranker, examples)


def test_logged_name_of_several_entries_is_rejected(tmp_path, reranker):
    faq = ik.Faq([row | {"id": "1"} for row in PLANS], reranker)
    for name in ("1", "what does it cost"):
        examples = read_log(tmp_path / "log.jsonl", {"question": "price", "answer": name})
        with pytest.raises(ik.InputError, match=f"entries with the id or question '{name}'"):
            ik.evaluate(reranker, examples, faq)
