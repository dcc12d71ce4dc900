"""Reads a Markdown FAQ, in which a heading is a question and the text below it is the answer."""

import collections
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import markdown_it

from iarnn_keras.data.readers.columns import is_question_text
from iarnn_keras.data.readers.separators import strip_trailing_separators
from iarnn_keras.data.readers.table import Row, Table, to_text
from iarnn_keras.errors import InputError

_BOLD_QUESTION = re.compile(r"(?:\d+[.)] |[-*+] )?\s*(\*\*|__)(.+\?)\1\s*")
_BOLD_LEVEL = 7
_ADVICE = "Make each question a heading, such as `## Why?`"
_EMPHASIS = re.compile(r"^([*_]{1,3})(.+)\1$")


class _Heading(NamedTuple):
    level: int
    start: int  # line indices
    end: int
    title: str


def read_markdown(path: Path, text: str) -> Table:
    """Returns a table with the columns `question`, `answer` and `section`.

    The questions' level is the one with the most headings that read as questions. Other deeper
    headings are part of an answer. A shallower one is a section, unless it has a text and is either
    a question or has no subheadings.
    """
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not (headings := list(_find_headings(lines))):
        raise InputError(f"{path}: no headings. {_ADVICE}")
    counts = collections.Counter(heading.level for heading in headings)
    if text.count("?") > len(headings) and not any(is_question_text(h.title) for h in headings):
        line_number = next(i for i, line in enumerate(lines, start=1) if "?" in line)
        raise InputError(f"{path}, line {line_number}: the questions aren't headings. {_ADVICE}")
    question_counts = collections.Counter(h.level for h in headings if is_question_text(h.title))
    question_level = max(counts, key=lambda level: (question_counts[level], counts[level], level))
    headings = [h for h in headings if h.level <= question_level or is_question_text(h.title)]

    rows: list[Row] = [(1, ["question", "answer", "section"])]
    section, end_marker = "", _Heading(0, len(lines), len(lines), "")
    for heading, following in itertools.pairwise([*headings, end_marker]):
        answer = to_text("\n".join(lines[heading.end : following.start]))
        answer = strip_trailing_separators(answer)
        is_question = heading.title.endswith("?") or (
            heading.level > 1 and is_question_text(heading.title)
        )
        is_leaf = following.level <= heading.level
        if heading.level >= question_level or (answer and (is_question or is_leaf)):
            rows.append((heading.start + 1, [heading.title, answer, section]))
        else:
            section = heading.title
    return Table(str(path), "line", rows, is_typed=True)


def _find_headings(lines: list[str]) -> Iterator[_Heading]:
    """Yields the headings. A bold question on a line of its own is a heading of level 7."""
    # Text from a web page may have a no-break space after the `#`.
    source = "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")
    for token, inline in itertools.pairwise(markdown_it.MarkdownIt().parse(source)):
        if not token.map:
            continue
        start, end = token.map
        if token.type == "heading_open" and not token.level:
            yield _Heading(int(token.tag[1]), start, end, _EMPHASIS.sub(r"\2", inline.content))
        elif token.type == "paragraph_open" and (match := _BOLD_QUESTION.fullmatch(lines[start])):
            yield _Heading(_BOLD_LEVEL, start, start + 1, match[2])
