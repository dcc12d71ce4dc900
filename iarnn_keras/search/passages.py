"""Groups a document's sentences into passages."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from iarnn_keras.config import GENERAL
from iarnn_keras.data.documents.blocks import Block
from iarnn_keras.faq.assets import load_lexicon
from iarnn_keras.inference.language import load_bundled_tokenizer
from iarnn_keras.text.rules import PYTHON
from iarnn_keras.text.sentences import find_sentence_spans

# In UTF-8 bytes, which track a text's tokens across scripts better than its words do.
MAX_PASSAGE_BYTES = 600
_MAX_SENTENCE_LENGTH, _MAX_HEADING_LENGTH = 1000, 200
_CONTENTS_ENTRY = re.compile(r"\.(?: ?\.){5}\s*+\d+\s*?$", re.MULTILINE)  # dots, then a page
_LONG_SENTENCE_PIECE = re.compile(r"(?s)\S.{0,400}(?!\S)|\S{1,400}")
_HYPHENATED_WORD = re.compile(r"\b([^\W\d_]{1,40}+)[-\u00ad\u2010]\n[^\S\n]*+([^\W\d_]+)(\S*) ?")
_LINE_END_HYPHEN = re.compile("[-\u00ad\u2010]\n")  # a faster test for the above
_UNSPACED_WRAP = re.compile(r"\n(?<=[\u3000-\u9fff\uff00-\uffef]\n)(?=[\u3000-\u9fff])")


class Passage(NamedTuple):
    """Whole sentences under one heading, and in a PDF on one page."""

    text: str  # A line break separates its blocks.
    heading: str  # the enclosing headings, outermost first
    page: int | None
    sentences: list[tuple[int, int, int | None]]  # each one's start and end in `text`, and its line


def split_passages(blocks: Iterable[Block]) -> Iterator[Passage]:
    """Yields the passages of a document. A heading is never part of one's text."""
    blocks = list(blocks)
    titles = {PYTHON.normalize_spacing(block.text) for block in blocks if block.heading_level}
    headings, heading = dict[int, str](), ""
    passage, size = Passage("", "", None, []), 0
    for block in blocks:
        if level := block.heading_level:
            headings = {other: text for other, text in headings.items() if other < level}
            title = PYTHON.normalize_spacing(_join_hyphenated_words(PYTHON.clip_text(block.text)))
            headings[level] = title[:_MAX_HEADING_LENGTH]
            heading, size = " > ".join(headings.values()), MAX_PASSAGE_BYTES
            continue
        is_title = block.text.lstrip()[:1].isdigit() and " ".join(block.text.split()) in titles
        if not block.is_code and (is_title or _CONTENTS_ENTRY.search(block.text)):
            continue  # A table of contents repeats numbered headings, or has page numbers.
        separator = "\n"
        for sentence, line in _split_sentences(block):
            size += (sentence_size := len(sentence.encode()) + 1)
            if size > MAX_PASSAGE_BYTES or block.page != passage.page or not passage.text:
                if passage.text:
                    yield passage
                passage, size, separator = Passage("", heading, block.page, []), sentence_size, ""
            text = passage.text + separator + sentence
            start = len(text) - len(sentence)
            if block.is_code and passage.sentences and passage.text[-1] not in ".?!。":
                start, _, line = passage.sentences.pop()  # The code completes that sentence.
            passage.sentences.append((start, len(text), line))
            passage, separator = Passage(text, *passage[1:]), " "
    if passage.text:
        yield passage


def _split_sentences(block: Block) -> Iterator[tuple[str, int | None]]:
    """Yields each sentence with the line that it starts on. Only code keeps its line breaks."""
    text, line, offset = PYTHON.clip_text(block.text), block.line, 0
    sentence_spans = [(0, len(text))]
    if not block.is_code:
        text = _join_hyphenated_words(text)
        sentence_spans = find_sentence_spans(text.replace("\n", " "))
    for start, end in sentence_spans:
        spans = [(end - len(text[start:end].lstrip()), end)]
        if end - start > _MAX_SENTENCE_LENGTH:
            spans = [piece.span() for piece in _LONG_SENTENCE_PIECE.finditer(text, start, end)]
        for first, last in spans:
            line, offset = line and line + text.count("\n", offset, first), first
            sentence = text[first:last].rstrip()
            if not block.is_code:
                sentence = _UNSPACED_WRAP.sub("", sentence) if "\n" in sentence else sentence
                sentence = " ".join(sentence.split())
            if any(map(str.isalnum, sentence)):
                yield sentence, line


def _join_hyphenated_words(text: str) -> str:
    return _HYPHENATED_WORD.sub(_join_match, text) if _LINE_END_HYPHEN.search(text) else text


def _join_match(match: re.Match[str]) -> str:
    """Moves the line break after the word. The hyphen stays in a compound, such as "well-known"."""
    first, second, rest = match.groups()
    is_compound = not second.islower() or (
        _is_word(first) and _is_word(second) and not _is_word(first + second)
    )
    return f"{first}{'-' * is_compound}{second}{rest}\n"


def _is_word(text: str) -> bool:
    pieces = load_bundled_tokenizer(GENERAL).split_pieces(text.lower())
    return len(pieces) == 1 or text.lower() in load_lexicon().words
