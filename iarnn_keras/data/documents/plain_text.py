"""Reads plain text."""

import re
from collections.abc import Iterator

from iarnn_keras.data.documents.blocks import Block

_PARAGRAPH = re.compile(r"^[^\S\n]*+\S.*(?:\n[^\S\n]*+\S.*)*+", re.MULTILINE)
_RULE = re.compile(r"\s*+([-=~^*#+_\"'`])\1{2,}\s*")
# A number such as "3.7" before a lower-case word continues a sentence.
_LIST_MARKER = re.compile(r"\s*+(?:[-*+•◦▪–]|\d{1,2}(?:\.\d+)*[.)]|\d+(?:\.\d+)+(?!\s+[a-z]))\s")
# A paragraph that isn't indented, and is marked, numbered by section, or a question.
_MARKED_HEADING = re.compile(
    r"(?s)#{1,6} [^\n]{1,150}|\d+(?:\.\d+)+\.?\s(?!.*\n\s*\d).{1,200}(?<![.:])|\S[^.]{1,150}\?"
)
_TITLE_WORDS = re.compile(r"(?:\d+\. )?([^\W\d_]+(?:[ &-]{1,3}[^\W\d_]+){0,7})")
_MINOR_WORDS = {"a", "an", "and", "for", "in", "of", "on", "or", "the", "to", "with"}
_BARE_HEADING_LEVEL = 9
# A line that is shorter than this fraction of its paragraph's longest wasn't wrapped.
_MIN_WRAPPED_FRACTION, _MIN_WRAPPED_WIDTH = 0.6, 40


def read_plain_text(text: str) -> Iterator[Block]:
    """Yields the blocks. A heading is underlined, or looks like a title and has text after it."""
    line, offset, levels = 1, 0, dict[str, int]()
    paragraphs, follows_heading = list(_PARAGRAPH.finditer(text)), False
    for paragraph, following in zip(paragraphs, [*paragraphs[1:], None], strict=False):
        line, offset = line + text.count("\n", offset, paragraph.start()), paragraph.start()
        lines = paragraph[0].split("\n")
        start = 1 if _RULE.fullmatch(lines[0]) else 0
        title = "".join(lines[start : start + 1]).strip()
        if len(lines) > start + 1 and (underline := _RULE.fullmatch(lines[start + 1])):
            level = levels.setdefault(f"{underline[1]}{start}", len(levels) + 1)
            yield Block(title, line + start, level)
            start += 2
        elif following and _is_heading(paragraph[0].rstrip(), follows_heading):
            yield Block(paragraph[0].strip("# "), line, _BARE_HEADING_LEVEL)
            follows_heading = True
            continue
        follows_heading = False
        for index, part in split_unwrapped_lines(lines[start:]):
            yield Block(part, line + start + index)


def split_unwrapped_lines(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Splits lines at list items and at deliberate breaks. Yields each part's index and text."""
    if len(lines) < 2:
        yield from enumerate(lines)
        return
    start, width = 0, max(_MIN_WRAPPED_WIDTH, *map(len, lines))
    for end, following in enumerate([*lines[1:], None], start=1):
        is_short = len(lines[end - 1]) < _MIN_WRAPPED_FRACTION * width
        if (
            following is None
            or _LIST_MARKER.match(following)
            or (is_short and not following.lstrip()[:1].islower())
        ):
            yield start, "\n".join(lines[start:end])
            start = end


def _is_heading(text: str, follows_heading: bool) -> bool:
    """Whether a paragraph is a marked heading, one or two capitalized words, or in title case."""
    if _MARKED_HEADING.fullmatch(text):
        return True
    if follows_heading or not (match := _TITLE_WORDS.fullmatch(text)):
        return False
    words = [word for word in match[1].split() if word not in _MINOR_WORDS]
    capitals = [word[0].isupper() for word in words if word[0].isalpha()]
    return match[1][0].isupper() and (len(words) <= 2 or all(capitals))
