"""Generates headings and tables of contents, which name a subject but answer nothing."""

import re
from collections.abc import Sequence

import numpy as np

_OPENING = re.compile(
    r"^(?:(?:wh\w+|how|many|much|long|often|is|are|was|were|do|does|did|can|could|should|will|has"
    r"|have|i|we|you|it|to|the|a|an|there)\s+)+",
    re.IGNORECASE,
)
_ASKS_FOR_ACTION = re.compile(r"\b(?:i|we|you|to)\s+$", re.IGNORECASE)
_HEADING_FORMATS = (
    *["{text}"] * 4,
    *("{major}. {text}", "{major}.{minor} {text}", "{major}.{minor}.{major}. {text}", "{text}:"),
    *("Section {major}: {text}", "Chapter {major} - {text}", "Part {major}. {text}", "# {text}"),
    *("Article {minor} {text}", "Appendix B: {text}", "## {text}", "**{text}**", "About {text}"),
    *("Step {major}: {text}", "Home > Help > {text}", "{text}\n=====", "{text} overview"),
)
_CONTENTS_TITLES = "", "", "Contents", "Table of contents", "On this page", "Index", "See also"
_ENTRY_FORMATS = (
    *("{text} {dots} {page}", "{number} {text} {dots} {page}", "{text} {page}", "{text}"),
    *("{number}. {text}", "- {text}", "* {text}", "{number}.{page} {text}", "{text} |"),
    *("{text}, p. {page}", "{text} [{number}]", "{number}) {text} - {page}", "[{text}](#s{page})"),
    *("Chapter {number}: {text}", "{text} (section {number})", "{text};", "{text} / {page}"),
)


def to_subject(question: str, rng: np.random.Generator) -> str:
    """Returns a phrase for a question's subject, such as "resetting a password"."""
    opening = match[0] if (match := _OPENING.match(question)) else ""
    words = question[len(opening) :].rstrip("?. ").split() or question.split() or [""]
    if _ASKS_FOR_ACTION.search(opening) and rng.random() < 0.6:
        words[0] = f"{words[0].removesuffix('e')}ing"
    elif len(words) > 2 and rng.random() < 0.3:  # The last word is often the verb.
        words.pop()
    return " ".join(words[:8])


def format_heading(subject: str, rng: np.random.Generator) -> str:
    """Returns a bare or a numbered heading."""
    major, minor = rng.integers(1, 13, 2)
    return str(rng.choice(_HEADING_FORMATS)).format(text=subject, major=major, minor=minor)


def format_contents(subject: str, sentences: Sequence[str], rng: np.random.Generator) -> str:
    """Returns a table of contents that lists `subject` among fragments of random `sentences`."""
    entries = [
        " ".join(re.findall(r"\w+", sentences[i])[rng.integers(3) :][: rng.integers(1, 6)])
        for i in rng.integers(len(sentences), size=rng.integers(2, 8))
    ]
    entries.insert(rng.integers(len(entries) + 1), subject)
    template, dots = str(rng.choice(_ENTRY_FORMATS)), "." * rng.integers(2, 9)
    lines = (
        template.format(text=text, number=number + 1, page=page, dots=dots)
        for number, (text, page) in enumerate(
            zip(entries, rng.integers(1, 9, len(entries)).cumsum(), strict=True)
        )
    )
    return "\n".join([rng.choice(_CONTENTS_TITLES), *lines]).strip()
