"""Splits a paragraph into sentences."""

import regex

# A full stop ends no sentence after an initial or a common abbreviation.
# Each alternative starts with a character class, which lets the search skip other characters fast.
_SENTENCE_BOUNDARY = regex.compile(
    r"[.?!][\"'”’)]?"
    r"(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|No|vs|Fig|e\.g|i\.e|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.)"
    r"\K\s+(?=[\"'“(]?[\p{Lu}\p{Lo}\d])|[。？！]\K\s*|\n\s*"
)


def find_sentence_spans(text: str) -> list[tuple[int, int]]:
    """Returns the start and end offset of each sentence.

    Example:
        >>> find_sentence_spans("Dr. Lee came. She sat.")
        [(0, 13), (14, 22)]
    """
    gaps = _SENTENCE_BOUNDARY.finditer(text)
    offsets = [0, *(offset for gap in gaps for offset in gap.span()), len(text)]
    spans = zip(offsets[::2], offsets[1::2], strict=True)
    lengths = [(start, len(text[start:end].rstrip())) for start, end in spans]
    return [(start, start + length) for start, length in lengths if length]
