"""Each document format gives its sentences, with their headings and their lines."""

import fpdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iarnn_keras.data.documents.files import DocumentFiles
from iarnn_keras.data.documents.html import read_html
from iarnn_keras.data.documents.markdown import read_markdown
from iarnn_keras.data.documents.plain_text import read_plain_text
from iarnn_keras.data.documents.restructured_text import read_restructured_text
from iarnn_keras.search.passages import MAX_PASSAGE_BYTES, split_passages

MARKDOWN = """---
title: Secret front matter
---
# Leave

- [Annual leave](#annual-leave)

## Annual **leave**

You get 25 days. Up to *five* days
carry [over](/rules). Ask `hr`.

| Grade | Days |
| --- | --- |
| Senior | 30. |

<!-- A comment. -->
```sh
leave --list
```
"""
HTML = """<html><head><title>Site</title><style>p { color: red }</style></head>
<body><nav><ul><li><a href="/">Home</a> page</ul></nav><div>Outside main.</div>
<main><h1>Leave<a class="headerlink" href="#l">#</a></h1>
<script>var secret = "<p>Script.</p>";</script><ul><li><a href="#a">Annual leave</a></ul>
<h2>Annual <b>leave</b></h2>
<p
 class="x">You get 25&nbsp;days. Up to <em>five</em> days
carry <a href="/rules">over</a>. Ask hr.
<table><tr><th>Grade<th>Days
<tr><td><p>Senior</p><td>30.</table>
<pre>leave --list</pre></main><footer>Imprint.</footer>"""
RST = """=====
Leave
=====

.. toctree::

   annual

Annual leave
------------
You get 25 days. Up to five days of those that are unused
carry over. Ask hr.
"""
HEADING = "Leave > Annual leave"


def list_sentences(blocks):
    return [
        (passage.heading, passage.text[start:end], passage.page or line)
        for passage in split_passages(blocks)
        for start, end, line in passage.sentences
    ]


@pytest.mark.parametrize(
    ("read", "text", "lines"),
    [(read_markdown, MARKDOWN, [10, 10, 11, 15, 19]), (read_html, HTML, [7, 7, 8, 10, 11])],
)
def test_markup_gives_only_content(read, text, lines):
    sentences = ["You get 25 days.", "Up to five days carry over.", "Ask hr."]
    sentences += ["Grade: Senior; Days: 30.", "leave --list"]
    assert list_sentences(read(text)) == [(HEADING, *p) for p in zip(sentences, lines, strict=True)]


def test_restructured_text_has_headings_and_no_table_of_contents():
    assert list_sentences(read_restructured_text(RST)) == [
        (HEADING, "You get 25 days.", 11),
        (HEADING, "Up to five days of those that are unused carry over.", 11),
        (HEADING, "Ask hr.", 12),
    ]


def test_plain_text_keeps_short_facts_and_list_items():
    text = (
        "Guest network\n\nName: Lobby\nPassword: on the card\n\n- no streaming\n- no calls\n\nEnjoy"
    )
    sentences = ["Name: Lobby", "Password: on the card", "- no streaming", "- no calls", "Enjoy"]
    expected = [("Guest network", *pair) for pair in zip(sentences, [3, 4, 6, 7, 9], strict=True)]
    assert list_sentences(read_plain_text(text)) == expected


def test_hyphenated_word_is_joined_and_compound_keeps_its_hyphen():
    text = "The reim-\nbursement dead-\nline is well-\nknown. Next."
    assert list_sentences(read_markdown(text)) == [
        ("", "The reimbursement deadline is well-known.", 1),
        ("", "Next.", 4),
    ]


def test_pdf_has_pages_and_headings_and_no_running_footer(tmp_path):
    pdf = fpdf.FPDF()
    pages = {"Travel": ["Trains are paid in full, and the reim-", "bursement takes a week."]}
    pages |= {"Leave": ["You get 25 days."], "Parking": ["It is free."]}
    for number, (title, lines) in enumerate(pages.items(), start=1):
        pdf.add_page()
        for size, line in [(18, title), *((11, line) for line in lines), (11, f"Page {number}")]:
            pdf.set_font("Helvetica", size=size)
            pdf.cell(text=line, h=8, new_x="LMARGIN", new_y="NEXT")
    pdf.output(tmp_path / "a.pdf")
    assert list_sentences(DocumentFiles(tmp_path).read_blocks("a.pdf")) == [
        ("Travel", "Trains are paid in full, and the reimbursement takes a week.", 1),
        ("Leave", "You get 25 days.", 2),
        ("Parking", "It is free.", 3),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_and_line_endings_change_nothing(tmp_path, encoding):
    (tmp_path / "A.MD").write_text(MARKDOWN, encoding, newline="\r\n")
    actual = list_sentences(DocumentFiles(tmp_path).read_blocks("A.MD"))
    assert actual == list_sentences(read_markdown(MARKDOWN))


@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from([" ", "\n", "\n\n"])), max_size=40))
def test_passages_have_every_sentence_once_with_its_line(parts):
    sentences = [f"Item {i}{' word' * count}." for i, (count, _) in enumerate(parts)]
    text = "".join(sentence + gap for sentence, (_, gap) in zip(sentences, parts, strict=True))
    expected = [("", s, text.count("\n", 0, text.index(s)) + 1) for s in sentences]
    for read in (read_markdown, read_plain_text):
        assert list_sentences(read(text)) == expected
        assert all(len(p.text) <= MAX_PASSAGE_BYTES for p in split_passages(read(text)))


@given(st.text("ab #<>|-=\n[]()&;`*東。", max_size=60))
def test_any_text_is_read_without_error(text):
    for read in (read_markdown, read_plain_text, read_html):
        assert all(sentence.strip() for _, sentence, _ in list_sentences(read(text)))


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (
            read_plain_text,
            "We open at 9.\n\nDogs are welcome\n\nEat.",
            ["We open at 9.", "Dogs are welcome", "Eat."],
        ),
        (
            read_plain_text,
            "1.1. Why?\n1.2. How?\n\n1.1. Why?\n\nFor fun.\n\n1.2. How?\n\nSo.",
            ["For fun.", "So."],
        ),
        (read_plain_text, "Travel . . . . . . . 12\n\nDue on Jan. 5.", ["Due on Jan. 5."]),
        (read_markdown, "# Contact\n\n[hr@example.com](mailto:hr@example.com)", ["hr@example.com"]),
        (read_markdown, "Run:\n\n```\n# first\nmake. Go\n```", ["Run:\n# first\nmake. Go"]),
        (read_markdown, "--- \n\ntitle: A\n---\n:::tip\nSave.\n:::", ["Save."]),
        (read_html, "<p><a href=x>A</p><p>Nine and<br>five.", ["Nine and five."]),
        (read_html, "<div class=navfooter>Next</div><li>1. <a href=x>Intro</a></li><p>7", ["7"]),
    ],
)
def test_content_is_kept_and_navigation_is_not(read, text, expected):
    assert [sentence for _, sentence, _ in list_sentences(read(text))] == expected


@pytest.mark.parametrize(
    "markup",
    [
        "`leave\n--list`",
        "<b\nclass='x'>it</b>",
        "![a\nchart](c.png)",
        "[the\nform](/f)",
        "it\\\n*now*",
    ],
)
def test_line_break_inside_markdown_markup_is_counted(markup):
    (passage,) = split_passages(read_markdown(f"Run {markup} first.\nThen wait."))
    assert [line for _, _, line in passage.sentences] == [1, 3]
    assert not set(passage.text) & set("`<[*\\\v")


def test_restructured_text_markup_is_removed():
    text = """.. _uploads:

Set :data:`~app.LIMIT` to ``16``, as **the** `guide <https://example.org>`_ says.

.. versionadded:: 0.6

.. note:: Larger files
   are rejected.

.. A comment
   of two lines.
"""
    assert list_sentences(read_restructured_text(text)) == [
        ("", "Set app.LIMIT to 16, as the guide says.", 3),
        ("", "Larger files are rejected.", 7),
    ]


@pytest.mark.parametrize("opening", ["Run::\n\n", "Run:\n.. code-block:: python\n   :linenos:\n\n"])
def test_restructured_text_code_keeps_its_lines(opening):
    text = f"{opening}   if x:\n       run(`y`)\n\nThen wait."
    assert list_sentences(read_restructured_text(text)) == [
        ("", "Run:\nif x:\n    run(`y`)", 1),
        ("", "Then wait.", text.count("\n") + 1),
    ]


def test_wrapped_line_may_start_with_a_version_number():
    text = "We recommend the latest version, and we support Python\n3.7 and newer."
    assert [row[1] for row in list_sentences(read_plain_text(text))] == [text.replace("\n", " ")]


def test_sphinx_sources_beside_their_pages_are_not_listed(tmp_path):
    (tmp_path / "_sources").mkdir()
    for name in ("a.html", "_sources/a.rst.txt"):
        (tmp_path / name).write_text("Text.")
    assert list(DocumentFiles(tmp_path).scan().versions) == ["a.html"]
    assert list(DocumentFiles(tmp_path / "_sources").scan().versions) == ["a.rst.txt"]
