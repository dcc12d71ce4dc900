import pytest

import iarnn_keras as ik
from iarnn_keras.data.readers.faq_rows import read_answer_rows
from iarnn_keras.data.readers.options import ReadOptions

LIST_ANSWER = "By card:\na) Visa, or\nb) Amex.\n\nQ1) and\nQ2) are billed together."


@pytest.mark.parametrize(
    ("question", "answer"), [("Q:", "A:"), ("1. Question:", "answer:"), ("Q2.", "A2.")]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_prefixes_separate_questions_from_answers(tmp_path, question, answer, newline):
    path = tmp_path / "faq.txt"
    path.write_text(
        f"Shop FAQ\nA. Orders\n\n{question} Can I cancel?\n{question} How do I cancel?\n"
        f"{answer} Yes, online.\n\n{question} How do I pay?\n{answer} {LIST_ANSWER}\n"
        f"{question} Unanswered?\n",
        newline=newline,
    )
    expected = [
        ("Can I cancel?", "Yes, online."),
        ("How do I cancel?", "Yes, online."),
        ("How do I pay?", LIST_ANSWER),
    ]
    assert [row[:2] for row in read_answer_rows(path, ReadOptions())] == expected
    assert [(e.question, *e.candidates) for e in ik.read_examples(path)] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Q: Cancel?\nYes.\n\nQ: Ship abroad?\nA: No.", "line 1: .* lacks an answer's prefix"),
        ("Q: Cancel?\nA: Yes.\nQ - Ship abroad?\nA: No.", "line 4: .* follows no question"),
    ],
)
def test_missing_prefix_is_rejected(tmp_path, content, message):
    (path := tmp_path / "faq.txt").write_text(content)
    with pytest.raises(ik.InputError, match=message):
        read_answer_rows(path, ReadOptions())


def test_unanswered_question_heading_and_numbered_entry_stay_apart(tmp_path, caplog):
    (path := tmp_path / "faq.txt").write_text(
        "Q: Phone?\n\nQ: Reset?\nA: Use the link.\n\nPayment\n-------\nQ4: Cards?\nA4: Yes."
    )
    rows = [row[:2] for row in read_answer_rows(path, ReadOptions())]
    assert rows == [("Reset?", "Use the link."), ("Cards?", "Yes.")]
    assert "dropped 1 with an empty question or answer (line 1)" in caplog.text


def test_lines_without_a_question_prefix_stay_answers(tmp_path):
    lines = ["A. Lincoln was a president.", "Q: is a drive letter.", "It rains."]
    (path := tmp_path / "answers.txt").write_text("\n".join(lines))
    assert [row.answer for row in read_answer_rows(path, ReadOptions())] == lines


@pytest.mark.parametrize("template", ["{}\nIt rains.\n", "Q: Where?\nA: {}\n"])
def test_answer_file_is_decoded_once(template, tmp_path, caplog):
    text = "Le café est fermé à côté de l'hôtel, près de la forêt."
    (tmp_path / "answers.txt").write_bytes(template.format(text).encode("cp1252"))
    assert read_answer_rows(tmp_path / "answers.txt", ReadOptions())[0].answer == text
    assert caplog.text.count("read as") == 1
