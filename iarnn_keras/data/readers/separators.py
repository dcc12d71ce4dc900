"""Removes the horizontal rules and section banners that follow an answer in a text file."""

import re

_RULE = re.compile(r"(?:[-=*_~#─═] ?){3,}")
# `## Title`, `=== Title ===`, or `[Title]`.
_MARKED_TITLE = re.compile(r"#{1,6} .+|[-=*~─═]{3}.*[-=*~─═]{3}|\[[^\[\]]+\]")
_MAX_TITLE_WORDS = 8


def strip_trailing_separators(answer: str) -> str:
    """Returns `answer` without final rules and titles. Its first line always stays.

    Example:
        >>> strip_trailing_separators("Yes.\\n\\n=====\\nPayment\\n=====")
        'Yes.'
    """
    lines, is_underlined = answer.split("\n"), False
    while len(lines) > 1:
        line = lines[-1].strip()
        is_rule = bool(_RULE.fullmatch(line))
        if line and not is_rule and not _ends_with_title(lines, is_underlined):
            break
        is_underlined = is_rule
        lines.pop()
    return "\n".join(lines).rstrip()


def _ends_with_title(lines: list[str], is_underlined: bool) -> bool:
    line, previous = lines[-1].strip(), lines[-2].strip()
    starts_block = not previous or _RULE.fullmatch(previous)
    # After a colon, a short line is the value that the answer gives.
    is_value = not previous and len(lines) > 2 and lines[-3].rstrip().endswith(":")
    if not starts_block or is_value or len(line.split()) > _MAX_TITLE_WORDS:
        return False
    is_capitalized = line.isupper() and not any(map(str.isdigit, line))
    is_plain_title = (is_underlined or is_capitalized) and not line.endswith((".", "!"))
    return is_plain_title or bool(_MARKED_TITLE.fullmatch(line))
