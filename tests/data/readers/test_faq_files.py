"""FAQ files as people write them."""

import json
from pathlib import Path

import pytest

from iarnn_keras.data.readers.faq_rows import read_answer_rows, read_faq_rows
from iarnn_keras.data.readers.options import ReadOptions

CASES = Path(__file__).parent / "cases"
LIBRARY_FAQ = [
    ("How do I borrow a book?", "Scan it at the kiosk."),
    ("How do I renew a loan?", "Choose Renew in your account."),
    ("What is the late fee?", "It is 20 cents a day."),
    ("Can I print here?", "Yes, at 10 cents a page."),
    ("When are you open?", "From 9 to 6 on weekdays."),
    ("Can I reserve a room?", "Yes, for two hours."),
    ("How do I join?", "Bring proof of address."),
    ("Do you accept donations?", "Yes, if they are in good condition."),
]


def read_pairs(path, content=None):
    if content is not None:
        path.write_text(content)
    pairs = [row[:2] for row in read_faq_rows(path, ReadOptions())]
    assert pairs == [row[:2] for row in read_answer_rows(path, ReadOptions())]
    return pairs


@pytest.mark.parametrize(
    "name",
    ["horizontal_rule.md", "markdown_in_txt.txt", "qa_lines_in_markdown.md", "section_banner.txt"],
)
def test_text_file_gives_clean_entries(name):
    assert read_pairs(CASES / f"file_{name}") == LIBRARY_FAQ


def test_paraphrase_column_is_split_at_semicolons():
    pairs = read_pairs(CASES / "file_paraphrase_column.csv")
    assert pairs[::3] == LIBRARY_FAQ
    assert [question for question, _ in pairs[1:3]] == ["check out a novel", "take a title home"]


def test_html_entity_does_not_split_a_paraphrase(tmp_path):
    pairs = read_pairs(tmp_path / "faq.csv", "questions,answer\nterms &amp; fees;prices,See us.")
    assert [question for question, _ in pairs] == ["terms &amp; fees", "prices"]


@pytest.mark.parametrize("suffix", [".md", ".txt"])
@pytest.mark.parametrize(
    "template",
    [
        "**Q:** {}\n**A:** {}\n\n***\n\n",
        "**Q: {}**\n\nA: {}\n\n",
        "### Q: {}\nA: {}\n\n",
        "- Q: {}\n  A: {}\n",
        "Q: {}\nA: {}\n=====\nNext section\n=====\n",
        "Q: {}\nA: {}\n\n--- Next section ---\n\n",
        "Q: {}\nA: {}\n\nNEXT SECTION\n\n",
        "{}\n-----\n{}\n\n* * *\n\n",
        "**{}**\n{}\n\n___\n\n",
    ],
)
def test_decoration_is_not_part_of_an_entry(tmp_path, template, suffix):
    content = "".join(template.format(*pair) for pair in LIBRARY_FAQ)
    assert read_pairs(tmp_path / f"faq{suffix}", content) == LIBRARY_FAQ


@pytest.mark.parametrize(
    "answer", ["Use this code:\n\nWELCOME", "Call us.\n\nCODE 42", "One.\n\n---\n\nTwo.", "YES"]
)
def test_final_line_of_an_answer_is_kept(tmp_path, answer):
    assert read_pairs(tmp_path / "faq.txt", f"Q: How?\nA: {answer}\n") == [("How?", answer)]


def test_list_of_paragraphs_is_one_answer(tmp_path):
    content = json.dumps([{"question": "How?", "answer": ["First.", "Then."]}])
    assert read_pairs(tmp_path / "faq.json", content) == [("How?", "First.\n\nThen.")]
