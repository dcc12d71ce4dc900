"""Users' files, in the shapes and encodings that people save."""

import csv
import io
import json
import logging

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.texts import read_texts
from iarnn_keras.text.normalization import normalize_key

LONG = 'Say "café", then;\nwait – a bit'
PAIRS = [["NA", "null", 1], ["Où, donc?", LONG, 1], ["NA", "007", 0], ["Où, donc?", "1e3", 0]]
EXPECTED = [
    ik.Example("NA", ["null", "007"], [1, 0]),
    ik.Example("Où, donc?", [LONG, "1e3"], [1, 0]),
]
HEADER = ["question", "candidate", "label"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in PAIRS]


def format_delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


def save(path, rows):
    records = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1))
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        path.write_bytes(
            format_delimited(rows, delimiter="\t" if path.suffix == ".tsv" else ",").encode()
        )
    return path


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", **options):
        if not isinstance(content, str | bytes):
            content, name = json.dumps(content), "data.json"
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return ik.read_examples(tmp_path / name, **options)

    return write_and_read


SUFFIXES = [".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_formats_give_same_examples(tmp_path, suffix):
    assert ik.read_examples(save(tmp_path / f"data{suffix}", [HEADER, *PAIRS])) == EXPECTED


# In a TSV file, a cell with both a tab and a line break is rejected: it may be a stray quote.
texts = (
    st.text("ab é東\"',;|\t\n\\0.\u2028", min_size=1, max_size=8)
    .map(lambda text: f"x{text}x")
    .filter(lambda text: not {"\t", "\n"} <= set(text))
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(
    st.lists(
        st.tuples(texts, texts), min_size=1, max_size=4, unique_by=lambda p: normalize_key(p[0])
    )
)
def test_arbitrary_text_round_trips_in_all_formats(tmp_path_factory, suffix, pairs):
    path = save(tmp_path_factory.mktemp("any") / f"faq{suffix}", [("question", "answer"), *pairs])
    assert ik.read_examples(path) == [ik.Example(q, [a], [1]) for q, a in pairs]


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(st.binary(max_size=60) | st.text('qa,\t"\n{}[]:1', max_size=30).map(str.encode))
def test_arbitrary_bytes_give_examples_or_input_error(tmp_path_factory, suffix, content):
    path = tmp_path_factory.mktemp("any") / f"faq{suffix}"
    path.write_bytes(content)
    try:
        assert ik.read_examples(path)
    except ik.InputError as error:
        assert path.name in str(error)


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(
        [[], [["Our FAQ, 2nd temporary_directory"], []], [["Questions", "", ""]]]
    ),
    header=st.sampled_from(
        [HEADER, [" QUESTION", "Answer ", "Is Correct"], ["Frage", "Antwort", "Label"]]
    ),
    labels=st.sampled_from(
        [(0, 1), ("FALSE", "TRUE"), ("0.0", "1.0"), ("0,0", "1,0"), ("FALSCH", "WAHR"), (-1, 1)]
    ),
    blank=st.sampled_from([[], [[]], [["", "", ""]]]),
)
def test_file_variants_match_clean_file(
    tmp_path_factory, encoding, delimiter, ending, title, header, labels, blank
):
    rows = [[question, text, labels[label]] for question, text, label in PAIRS]
    text = format_delimited(
        [*title, header, *rows[:2], *blank, *rows[2:]], delimiter=delimiter, lineterminator="\n"
    )
    path = tmp_path_factory.mktemp("saved") / "TrainingData.CSV"
    path.write_bytes(text.replace("\n", ending).encode(encoding))
    assert ik.read_examples(path) == EXPECTED


@pytest.mark.parametrize("second", ["plain", 'closed"'])
def test_leading_quote_in_headerless_tsv_loses_no_row(read, second):
    examples = read(f'q\t"open, and more\t1\nq\t{second}\t0\n', "data.tsv")
    assert examples == [ik.Example("q", ['"open, and more', second], [1, 0])]


def test_wikiqa_tsv_loses_no_row(corpora):
    examples = ik.read_examples(next(corpora.rglob("WikiQA-test.tsv")))
    corpus = ik.load_dataset("wikiqa", "test", corpora / "wikiqa")
    assert [len(e.candidates) for e in examples] == [len({*e.candidates}) for e in corpus]


@pytest.mark.parametrize(
    "record",
    [
        {"question": "q", "candidates": ["yes", "no"], "labels": [1, 0]},
        {"query": "q", "answers": [{"text": "yes", "label": True}, {"text": "no", "label": False}]},
        {"question": "q", "positives": ["yes"], "negatives": ["no"]},
        {"anchor": "q", "positive": "yes", "negative": "no"},
        {"question": "q", "candidates": ["yes", "no"], "answer": "Yes."},
        {"question": "q", "answers": ["yes", "no"], "correct_answer": "yes"},
        {"query": "q", "positive": "yes", "negative_1": "no", "negative_2": None},
    ],
)
def test_listwise_records_are_read(read, record):
    for document in ([record], record, {"title": "Our FAQ", "content": [record]}):
        assert read(document) == [ik.Example("q", ["yes", "no"], [1, 0])]


def test_data_frame_json_is_read(read):
    by_index = {name: {str(i): row[name] for i, row in enumerate(RECORDS)} for name in HEADER}
    assert (
        read(by_index)
        == read({name: [row[name] for row in RECORDS] for name in HEADER})
        == EXPECTED
    )


def test_workbook_with_notes_and_multiple_sheets_is_read(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, row in (("one", [1, "How many?", 42]), ("two", [2, "Why?", "Because"])):
        sheet = book.create_sheet(name)
        for cells in (["FAQ"], [], ["Id", "Question", "Answer"], row):
            sheet.append([None, *cells])
    book.copy_worksheet(sheet).sheet_state = "hidden"
    book["two Copy"]["D4"] = "An old answer"
    book.save(tmp_path / "faq.xlsx")
    examples = ik.read_examples(tmp_path / "faq.xlsx")
    assert [example.right for example in examples] == [["42"], ["Because"]]
    assert "'Sheet': skipped" in caplog.text


def test_merged_cell_applies_to_all_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (HEADER, ["q", "yes", True], [None, "no", False]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "pairs.xlsx")
    assert ik.read_examples(tmp_path / "pairs.xlsx") == [ik.Example("q", ["yes", "no"], [1, 0])]


def test_column_options_select_columns(read):
    content = "title,ask,tell,ok,text\nt,q,yes,1,x\nt,q,no,0,x\n"
    examples = read(content, question_column="Ask", answer_column="tell", label_column="OK")
    assert examples == [ik.Example("q", ["yes", "no"], [1, 0])]


def test_unknown_label_column_raises(read):
    content = "question,answer,verdict\nq,yes,1\nq,no,0\n"
    with pytest.raises(ik.InputError, match="label_column='verdict'"):
        read(content)
    assert read(content, label_column="none")[0].right == ["yes", "no"]
    assert len(read("question,answer,published,option\nq,a,1,x\nr,b,0,y\n")[1].candidates) == 1


def test_teacher_scores_are_read(read):
    examples = read("question;answer;teacher score\nq;a;2,5\nq;b;-1\n")
    assert examples == [ik.Example("q", ["a", "b"], [0, 0], [2.5, -1])]


def test_merged_and_dropped_rows_are_logged(read, caplog):
    caplog.set_level(logging.INFO, "iarnn_keras")
    examples = read("question,answer,label\nWhy?,a,0\nwhy,a,1\nWhy?,b,0\n,c,1\nWhy?,,1\n")
    assert examples == [ik.Example("Why?", ["a", "b"], [1, 0])]
    for output in (
        "read 1 questions with 2",
        "merged 1 other",
        "merged 1 repeated",
        "two labels",
        "(line 5, 6)",
    ):
        assert output in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", " \n,,\n", "empty"),
        ("a.csv", "question,answer\n", "no row has both"),
        ("a.csv", "question,answer,label\nq,a,0\n", "no question has a positive"),
        ("a.csv", 'question,answer,label\nq,"a\nb",1\nq,c,maybe\n', "line 4: the label 'maybe'"),
        ("a.csv", "question,answer,label\nq,a,0.5\n", "line 2: the label '0.5'"),
        ("a.csv", "question,answer,label\nq,a,1\nq,b\n", "line 3: the label ''"),
        ("a.csv", "question,answer\nq,one, two\n", "line 2: 3 cells"),
        ("a.csv", 'question,answer\nq,a\nr,"open\ns,b\n', "line 3: a quote"),
        ("a.csv", "x,y\n1,2\n", "line 1: .*'x', 'y'.*question_column="),
        ("a.csv", "question,answer,Answer\nq,a,b\n", "line 1: .*Rename or delete one"),
        ("a.csv", b"\0\1\2", "not text"),
        ("a.jsonl", '{"question": "q", "answer": "a"}\n{"question": \n', "line 3: not valid JSON"),
        ("a.jsonl", '{"question": "q", "answer": "a"}\n\n7\n', "line 3: expected an object"),
        (
            "a.json",
            '[{"question": "q", "candidates": ["a"], "labels": [1, 0]}]',
            "record 1: 1 candidates",
        ),
        (
            "a.json",
            '[{"question": "q", "answers": [{"text": "a", "ok": false}]}]',
            "record 1: .*'ok'",
        ),
        ("a.json", '[{"question": "q", "options": ["a", "b"], "answer": 1}]', "record 1: .*index"),
        (
            "a.json",
            '{"question": "q", "options": ["x y", "z"], "answer": "A"}',
            "record 1: .*index",
        ),
        ("a.json", '{"question": "q", "answers": ["a", "b"], "scores": [1, 0]}', ".*'scores'"),
        ("a.json", '{"question": "q", "answers": [{"text": "a", "score": -2}]}', ".*'score'"),
        ("a.csv", "question,answer,match\nq,a,1\nr,b,0\n", "line 1: .*'match' may hold labels"),
        ("a.csv", "question,answer,ok\nq,a,x\nq,b,\n", "line 1: .*'ok' may hold labels"),
        ("a.csv", "Title,Customer question,Answer\nt,q,a\n", "line 1: .*question_column="),
        ("a.csv", "Question,Suggested answer,Document\nq,a,d\n", "line 1: .*answer_column="),
        ("a.csv", "question,answers\nq,['a' 'b']\n", "line 2: can't read the list"),
        ("a.csv", "question,answer,kept\nq,a,in\nq,b,out\n", "line 1: .*'kept'.*right_label='in'"),
        ("a.csv", "question,answer,sim\nq,a,0.9\nq,b,0.1\nq,c,0.2\n", "line 1: .*right_label=0.9"),
        ("a.csv", "Can I pay?,Yes\nquestion,answer\nq,a\n", "line 1: this looks like data"),
        ("a.csv", "Kysymys;Vastaus\nMissä?;Tässä.\n", "line 1: .*'Kysymys', 'Vastaus'"),
        ("a.csv", "Notes\n,left,right\n0,x,y\n", "line 2: .*'left', 'right'"),
        ("a.json", '[{"instruction": "Reply", "input": "q", "output": "a"}]', ".*question_column="),
        ("a.json", '[{"messages": [{"text": "hi"}]}]', "record 1: .*chat turns"),
        ("a.tsv", 'q\t"open\t1\nq\tb\t0\t\nr\tshut"\t0\n', "line 1: a quote"),
        ("a.xlsx", "text", "not a workbook"),
        ("a.parquet", "text", "not a Parquet file"),
        ("a.pdf", "text", "expected .csv"),
    ],
)
def test_invalid_file_error_names_line_and_cause(read, name, content, message):
    with pytest.raises(ik.InputError, match=f"{name}.*{message}"):
        read(content, name)


@pytest.mark.parametrize("limit", ["examples.MAX_PAIRS", "table.MAX_ROWS", "table.MAX_BYTES"])
def test_file_over_limit_raises(read, monkeypatch, limit):
    monkeypatch.setattr(f"iarnn_keras.data.readers.{limit}", 3)
    with pytest.raises(ik.InputError, match="limit of 3"):
        read(RECORDS * 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "one, two\r\n\r\nthree\r\n"),
        ("a.csv", 'Answer\n"one, two"\nthree\n'),
        ("a.csv", "id;text\n1;one, two\n2;three\n"),
        ("a.csv", 'question,answer\nq,"one, two"\nr,three\ns,three\n'),
        ("a.txt", "question\tanswer\nq\tone, two\nr\tthree\n"),
        ("a.tsv", "q\tone, two\t1\nq\tthree\t0\n"),
        ("a.json", '["one, two", "three"]'),
        ("a.jsonl", '{"text": "one, two"}\n{"text": "three"}'),
    ],
)
def test_answer_file_is_read(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_texts(tmp_path / name, "answer", ReadOptions()) == ["one, two", "three"]


NESTED_PAIRS = [("How long is delivery?", "A week."), ("Delivery cost", "Free.")]
NESTED_PAIRS += [("Can I return it?", "Yes."), ("Who pays for returns?", "We do.")]
NESTED_RECORDS = [{"question": question, "answer": answer} for question, answer in NESTED_PAIRS]


@pytest.mark.parametrize(
    "document",
    [
        {"Shipping": dict(NESTED_PAIRS[:2]), "Returns": dict(NESTED_PAIRS[2:])},
        {"How to order": NESTED_RECORDS[:2], "How returns work": NESTED_RECORDS[2:]},
        [NESTED_RECORDS[0] | {"followups": NESTED_RECORDS[1:3]}, NESTED_RECORDS[3]],
        {question: {"answer": answer, "url": "/a"} for question, answer in NESTED_PAIRS},
    ],
)
def test_nested_json_loses_no_record(read, document):
    assert [(example.question, *example.right) for example in read(document)] == NESTED_PAIRS


def test_listed_record_with_equally_long_lists_is_not_transposed(read):
    examples = read([{"questions": ["Hi?", "Hello?"], "answers": ["Hey.", "Good day."]}])
    assert [example.right for example in examples] == [["Hey.", "Good day."]] * 2


@pytest.mark.parametrize(
    "template",
    [
        "# FAQ\nWelcome.\n## Orders\n### {}\n{}\n## {}\n{}\n## Returns\n### {}\n{}\n### {}\n{}",
        "# {}\n{}\n## {}\n{}\n## {}\n{}\n##\xa0**{}**\n{}",
        "# FAQ\n1. **{}**\n   {}\n\n# {}\n{}\n# Returns\n- **{}**\n  {}\n- **{}**\n  {}",
        "## Orders\n\n**{}**\n{}\n\n## {}\n{}\n\n## Returns\n\n**{}**\n\n{}\n\n__{}__\n{}",
    ],
)
def test_markdown_loses_no_entry(read, template):
    examples = read(template.format(*(text for pair in NESTED_PAIRS for text in pair)), "faq.md")
    assert [(example.question, *example.right) for example in examples] == NESTED_PAIRS


def test_schema_org_entry_without_question_is_dropped(read):
    entries = [{"name": name, "acceptedAnswer": {"text": "Yes."}} for name in ("", "Is it?")]
    assert [example.question for example in read({"mainEntity": entries})] == ["Is it?"]


def test_markdown_with_questions_outside_headings_raises(read):
    with pytest.raises(ik.InputError, match="line 4: the questions aren't headings"):
        read("# FAQ\n| Q | A |\n| - | - |\n| Why? | Because. |\n| How? | So. |", "faq.md")
