"""Model-written files, shaped like real projects' and like spreadsheets after ordinary editing."""

import datetime
import gzip
import json
import logging
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.examples import count_pairs
from iarnn_keras.text.normalization import normalize_key

CASES = Path(__file__).parent / "cases"
OPENS = "The pool opens at seven."


def read(tmp_path, content, name="faq.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return {e.question: e.right for e in ik.read_examples(tmp_path / name, **options)}


@pytest.mark.parametrize(
    ("name", "options", "counts", "first_positive"),
    [
        ("good_bad_column.csv", {"label_column": "quality"}, (3, 3, 7), "Open the order"),
        ("rating_1_to_5.csv", {"right_label": 4}, (3, 3, 7), "Open the order"),
        ("topic_as_label.csv", {"label_column": "none"}, (6, 6, 6), OPENS),
        ("pos_column.csv", {}, (4, 4, 4), "Open the order"),
        ("passages_ctxs.json", {}, (2, 2, 6), "The pool opens at seven every day."),
        ("joined_bom.csv", {}, (2, 2, 2), "Choose Cancel."),
        ("joined_swapped.csv", {}, (4, 4, 4), "Open the order"),
        ("merge_q.csv", {}, (6, 6, 6), "120"),
        ("polish_cp1250.csv", {}, (2, 2, 2), "Otwórz ustawienia i wpisz nowe hasło."),
        ("escaped_breaks_and_html.tsv", {}, (2, 2, 2), r"Hours:\n\nweekdays"),
        ("alternate_question_rows.csv", {}, (2, 2, 2), OPENS),
        ("question_list_intents.json", {}, (4, 6, 6), OPENS),
        ("question_list_qnalist.json", {}, (3, 3, 3), OPENS),
        ("numbered_questions.csv", {}, (3, 3, 3), OPENS),
        ("two_columns_no_header.csv", {}, (3, 3, 3), OPENS),
        ("triples_no_header.tsv", {}, (2, 2, 4), OPENS),
        ("triples_no_header.tsv", {"question_column": "1", "answer_column": "2"}, (2, 2, 2), OPENS),
        ("pos_neg_scores.jsonl", {}, (2, 2, 6), OPENS),
        ("instruction_output.json", {}, (2, 2, 2), OPENS),
        ("answer_looks_like_list.json", {}, (2, 2, 2), '["north", "south"]'),
        ("nested_paragraphs.json", {}, (1, 1, 2), OPENS),
        ("chat_turns.jsonl", {}, (2, 2, 2), OPENS),
        ("index_column_header.csv", {}, (1, 1, 2), OPENS),
        ("selected_passages.parquet", {}, (2, 2, 6), "Ada Marsh designed"),
        ("selected_passages.parquet", {"answer_column": "answers"}, (2, 2, 2), "Ada Marsh"),
        ("hits.jsonl", {}, (2, 2, 6), "Ada Marsh designed"),
    ],
)
def test_case_file_gives_expected_examples(name, options, counts, first_positive):
    examples = ik.read_examples(CASES / name, **options)
    assert (len(examples), sum(len(e.right) for e in examples), count_pairs(examples)) == counts
    assert examples[0].right[0].startswith(first_positive)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("good_bad_column.csv", "line 1: the column 'quality' may hold labels"),
        ("rating_1_to_5.csv", "line 1: .*lowest positive grade"),
        ("topic_as_label.csv", "line 1: each question has one answer"),
        ("header_sorted_into_rows.csv", "line 1: .*the header is below it, in line 3"),
        ("stray_byte.csv", "line 32: not text in utf-8"),
        ("shifted_cells.csv", "line 3: .*shifted"),
        ("rasa.yml", "expected .csv, .tsv, .txt, .json"),
        ("30m_rows.parquet", "limit of 5,000,000 rows"),
        ("expands.parquet", "limit of 1,073,741,824 bytes"),
        ("stray_XFD5000.xlsx", "row 5000: the cell XFD5000"),
    ],
)
def test_invalid_case_file_raises_with_cause(name, message):
    with pytest.raises(ik.InputError, match=f"{name}.*{message}"):
        ik.read_examples(CASES / name)


LOANS = ik.read_examples(CASES / "compressed.jsonl.gz")
RECORDS = [{"q": example.question, "a": example.right[0]} for example in LOANS]


@pytest.mark.parametrize(
    "name", ["question_keys.json", "categories.json", "faq_page.jsonld", "faq.md"]
)
def test_nested_markdown_and_gzipped_faqs_match_the_flat_file(name, tmp_path):
    assert len(LOANS) == 4 and ik.read_examples(CASES / name) == LOANS
    path = tmp_path / f"{name.replace('.jsonld', '.json')}.GZ"
    path.write_bytes(gzip.compress((CASES / name).read_bytes()))
    assert ik.read_examples(path) == LOANS


@given(st.lists(st.sampled_from(["data", "content", "title", "items", None]), max_size=4))
def test_records_are_found_at_any_depth(tmp_path_factory, keys):
    parts = RECORDS[:1], RECORDS[1:]
    for key in keys:
        parts = [[part] if key is None else {"name": "Help", key: part} for part in parts]
    path = tmp_path_factory.mktemp("nested") / "faq.json"
    path.write_text(json.dumps({"version": 2, "sections": parts}))
    assert ik.read_examples(path) == LOANS


def test_question_keys_may_be_nested_or_map_to_objects(tmp_path):
    document = {"Loans": {"Can I renew?": {"answer": "Yes."}}, "Fees": {"Is it free?": "No."}}
    assert read(tmp_path, json.dumps(document), "faq.json") == {
        "Can I renew?": ["Yes."],
        "Is it free?": ["No."],
    }


def test_missing_header_error_lists_the_innermost_fields(tmp_path):
    content = json.dumps([{"title": "Loans", "entries": [{"ask": "Renew?", "tell": "Yes."}]}])
    with pytest.raises(ik.InputError, match="among 'ask', 'tell'"):
        read(tmp_path, content, "faq.json")
    options = {"question_column": "ask", "answer_column": "tell"}
    assert read(tmp_path, content, "faq.json", **options) == {"Renew?": ["Yes."]}


def test_unused_list_of_texts_is_rejected_but_tags_are_not(tmp_path):
    record = {"question": "Why?", "answer": "So.", "tags": ["billing", "my account"]}
    assert read(tmp_path, json.dumps([record]), "faq.json") == {"Why?": ["So."]}
    content = json.dumps([record | {"evidence": ["This is a whole sentence of text."]}])
    with pytest.raises(ik.InputError, match=r"'evidence' holds lists.*answer_column='answer'"):
        read(tmp_path, content, "faq.json")
    assert read(tmp_path, content, "faq.json", answer_column="answer") == {"Why?": ["So."]}


def test_markdown_answer_keeps_code_blocks_and_subheadings(tmp_path):
    answer = "Run:\n\n```sh\n# Why not?\nls\n```\n\n#### Notes\n\nNone."
    content = (
        f"# Help\n\nWelcome.\n\n## Shell\n\n### How do I list?\n\n{answer}\n\n### Pricing\nFree."
    )
    assert read(tmp_path, content, "faq.md") == {"How do I list?": [answer], "Pricing": ["Free."]}


def test_faq_keeps_category_column_as_metadata_and_ids_unique(reranker):
    faq = ik.Faq(CASES / "faq_per_product.csv", reranker)
    assert [row.columns["product"] for row in faq.rows] == ["Kettle", "Toaster"] * 2
    assert len(faq) == 4 and len({*ik.Faq(CASES / "faq_missing_id.csv", reranker).ids}) == 2


def test_gzip_is_rejected_if_damaged_or_over_the_limit(tmp_path, monkeypatch):
    content = gzip.compress(b"question,answer\n" + b"q,a\n" * 1000)
    with pytest.raises(ik.InputError, match="damaged gzip"):
        read(tmp_path, content[:-9], "faq.csv.gz")
    monkeypatch.setattr("iarnn_keras.data.readers.table.MAX_BYTES", 1000)
    with pytest.raises(ik.InputError, match="limit of 1,000 bytes"):
        read(tmp_path, content, "faq.csv.gz")


def test_reordered_repeated_header_remaps_columns():
    assert ik.read_examples(CASES / "joined_swapped.csv")[3].question == "Can I pay by card?"


def test_workbook_numbers_use_cell_format(tmp_path):
    assert [e.right[0] for e in ik.read_examples(CASES / "formats.xlsx")][:3] == [
        "19%",
        "02134",
        "$4.50",
    ]
    shown = {
        (0.125, "0.0%"): "12.5%",
        (1234.5, "#,##0.00\\ [$€-407]"): "1,234.50 €",
        (2.5, '_("$"* #,##0_);_("$"* \\(#,##0\\)'): "$3",
        (-4, '0" km"'): "-4 km",
        (0.1 + 0.2, "General"): "0.3",
        (datetime.time(9, 30), "h:mm"): "09:30",
    }
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    for row, (value, number_format) in enumerate(shown, start=2):
        book.active.append([f"question {row}", value])
        book.active.cell(row, 2).number_format = number_format
    book.save(tmp_path / "faq.xlsx")
    assert [e.right[0] for e in ik.read_examples(tmp_path / "faq.xlsx")] == list(shown.values())


@pytest.mark.parametrize(
    "content",
    [
        "question,question,answer\nWhen?,What time?,At seven\n",
        "Question 1,Question 2,Question 3,Answer\nWhen?,What time?,,At seven\n",
        'Question,Alternate questions,Answer\nWhen?,"What time?\n",At seven\n',
        "questions,answer\nWhen? | What time?,At seven\n",
        "questions,answer\n\"['When?', 'What time?']\",At seven\n",
        'question,answer\n"[""When?"", ""What time?""]",At seven\n',
        "question,answer\nWhen?,At seven\nWhat time?,At seven\n",
        "Q,Question,Answer\n1,When?,At seven\n2,What time?,At seven\n",
        "When?,At seven,hours\nWhat time?,At seven,hours\n",
    ],
)
def test_multiple_paraphrases_per_answer_are_read(tmp_path, content):
    assert read(tmp_path, content) == {"When?": ["At seven"], "What time?": ["At seven"]}


@pytest.mark.parametrize(
    ("encoding", "question", "answer"),
    [
        ("gbk", "如何申请退款？", "请在订单页面选择取消订单，我们会在三天内退款。"),
        ("cp1251", "Сколько стоит доставка?", "Доставка бесплатна при заказе от тысячи рублей."),
        ("shift_jis", "注文をキャンセルできますか？", "注文ページでキャンセルを選んでください。"),
        ("cp1252", "Où est mon colis ?", "Suivez le lien reçu par courriel – c’est très simple."),
    ],
)
def test_legacy_encoding_is_detected_and_logged(tmp_path, caplog, encoding, question, answer):
    content = f"question,answer\n{question},{answer}\n".encode(encoding)
    assert read(tmp_path, content) == {question: [answer]}
    assert "read as" in caplog.text


def test_encoding_argument_overrides_detection(tmp_path):
    content = "question,answer\nq,é\n".encode("mac_roman")
    assert read(tmp_path, content, encoding="mac_roman") == {"q": ["é"]}
    with pytest.raises(ik.InputError, match="line 2: not text in utf-8"):
        read(tmp_path, content, encoding="utf-8")


def test_unused_columns_do_not_fail_read(tmp_path):
    table = {
        "question": ["q"],
        "answer": ["a"],
        "at": pyarrow.array([1_700_000_000_123_456_789], pyarrow.timestamp("ns")),
        "history": pyarrow.array([[2**62]], pyarrow.list_(pyarrow.timestamp("ms"))),
        "embedding": [[0.5, 0.25]],
    }
    pyarrow.parquet.write_table(pyarrow.table(table), tmp_path / "faq.parquet")
    assert ik.read_examples(tmp_path / "faq.parquet") == [ik.Example("q", ["a"], [1])]
    assert read(tmp_path, f"question,answer,page\nq,a,{'x' * 200_000}\n") == {"q": ["a"]}


def test_label_column_none_and_custom_positive_label(tmp_path, caplog):
    caplog.set_level(logging.INFO, "iarnn_keras")
    topics = read(tmp_path, "question,answer,label\nq,a,pool\nr,b,bus\ns,c,desk\n")
    assert topics == {"q": ["a"], "r": ["b"], "s": ["c"]} and "holds categories" in caplog.text
    content = "question,answer,label\nq,a,Keep\nq,b,drop\nq,c,\n"
    assert read(tmp_path, content, right_label="keep") == {"q": ["a"]}
    with pytest.raises(ik.InputError, match="no label is 'kept'"):
        read(tmp_path, content, right_label="kept")


def test_only_questions_with_equal_normalized_key_are_merged():
    assert normalize_key("  How do I\tCANCEL ?! ") == normalize_key("how do i cancel")
    assert len({*map(normalize_key, ["5!", "5?", "ls -r", "ls -R", "10²", "102"])}) == 6
