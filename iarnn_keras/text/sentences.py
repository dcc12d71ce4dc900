"""Splits a paragraph into sentences."""

import regex

# A full stop ends no sentence after an initial or a common abbreviation.
_SENTENCE_BOUNDARY = regex.compile(
    r"(?<=[.?!][\"'”’)]?)"
    r"(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|No|vs|Fig|e\.g|i\.e|approx|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.)"
    r"\s+(?=[\"'“(]?[\p{Lu}\p{Lo}\d])"
    r"|(?<=[。？！])\s*|(?<!\s)[^\S\n]*+\n\s*"
)


def find_sentence_spans(text: str) -> list[tuple[int, int]]:
    """Returns the start and end offset of each sentence.

    Example:
        >>> find_sentence_spans("Dr. Lee came. She sat.")
        [(0, 13), (14, 22)]
    """
    gaps = _SENTENCE_BOUNDARY.finditer(text)
    offsets = [0, *(offset for gap in gaps for offset in gap.span()), len(text)]
    return [span for span in zip(offsets[::2], offsets[1::2], strict=True) if span[0] < span[1]]
