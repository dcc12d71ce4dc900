"""Undoes the Penn Treebank escapes in corpora that were published tokenised."""

import re

_SYMBOLS = {
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``": '"',
    "''": '"',
}
_ESCAPE = re.compile("|".join(_SYMBOLS), re.IGNORECASE)


def unescape(sentence: str) -> str:
    """Returns the sentence with real brackets and quotes, and one space between tokens."""
    return " ".join(_ESCAPE.sub(lambda match: _SYMBOLS[match[0].lower()], sentence).split())
