"""Reads a text file in which `Q:` starts a question and `A:` starts its answer."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from iarnn_keras.data.readers.separators import strip_trailing_separators
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Row, Table, to_text

# A prefix may be numbered, and in Markdown it may be a heading, a list item, a quote or bold.
_START = r"(?i)\s*(?:#{1,6} |[->*] )?(?:\d+[.)] *)?(?P<bold>\*\*|__)?"
_QUESTION_PREFIX = re.compile(
    rf"{_START}(?:q|question)(?P<number> ?\d+)?\**(?P<mark>:|[.)](?=[ *]))"
)


def find_prefix_pattern(text: str) -> re.Pattern[str] | None:
    """Returns a pattern for both prefixes, if the first lines have a question and its answer.

    It matches only the first question's style, so `a)` inside an answer is text. So is `Q1:`,
    unless that question or some answer has a number.
    """
    lines = itertools.islice(filter(str.strip, text[:200_000].splitlines()), MAX_HEADER_OFFSET)
    if not (first := next(filter(None, map(_QUESTION_PREFIX.match, lines)), None)):
        return None
    mark = ":" if first["mark"] == ":" else rf"\{first['mark']}(?=[ *])"
    has_numbers = first["number"] or re.search(rf"(?im)^ *(?:a|answer) ?\d+{mark}", text)
    number = r"(?: ?\d+)?" if has_numbers else ""
    pattern = re.compile(
        rf"{_START}(?:(?P<question>q|question)|a|answer){number}\**{mark}(?:\*\*|__)?"
    )
    has_answer = any(match and not match["question"] for match in map(pattern.match, lines))
    return pattern if has_answer else None


def read_prefixed_lines(path: Path, text: str, pattern: re.Pattern[str]) -> Table:
    """Returns a row for each question. Questions on adjacent lines are paraphrases."""
    table = Table(str(path), "line", is_typed=True)
    rows: list[Row] = [(1, ["question", "answer"])]
    unanswered: list[Row] = []  # the rows that the next answer completes
    for number, is_question, content in _split_at_prefixes(text, pattern):
        if is_question:
            previous_number, (previous, _) = unanswered[-1] if unanswered else (0, ("", ""))
            if "\n" in previous:
                cause = "the text below this question lacks an answer's prefix, such as `A:`"
                raise table.create_error(previous_number, cause)
            rows.append((number, [content, ""]))
            if previous_number < number - 1:
                unanswered.clear()
            unanswered.append(rows[-1])
        elif unanswered:
            rows[-len(unanswered) :] = [(n, [question, content]) for n, (question, _) in unanswered]
            unanswered.clear()
        elif rows[1:]:
            raise table.create_error(number, "this answer follows no question, such as `Q: Why?`")
    return table.with_rows(rows)


def _split_at_prefixes(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, bool, str]]:
    """Yields each prefix's line number, whether it is a question's, and the text up to the next."""
    lines = text.splitlines()
    matches = {i: match for i, line in enumerate(lines) if (match := pattern.match(line))}
    for start, end in itertools.pairwise([*matches, len(lines)]):
        content = "\n".join(lines[start:end])[matches[start].end() :]
        content = strip_trailing_separators(to_text(content))
        bold = matches[start]["bold"] or ""
        if matches[start][0].count(bold) == 1:  # The emphasis closes after the text.
            content = content.replace(bold, "", 1)
        yield start + 1, bool(matches[start]["question"]), content
