"""Reads a PDF's text layer."""

import collections
import contextlib
import itertools
import re
import statistics
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2

from iarnn_keras.data.documents.blocks import Block
from iarnn_keras.data.documents.plain_text import split_unwrapped_lines
from iarnn_keras.errors import InputError, summarize_error

_MIN_HEADING_SCALE, _MAX_HEADING_LENGTH = 1.15, 120
_MIN_REPEATS = 3  # of a running header or footer
_LINE, _NUMBER = re.compile(r"\S[^\r\n]*"), re.compile(r"\d+")
_HYPHENS = str.maketrans(dict.fromkeys("\x02\ufffe", "-\n"))  # as PDFium marks a line's last one

_lock = threading.Lock()  # PDFium isn't thread-safe.


class _Line(NamedTuple):
    text: str
    height: float


def read_pdf(path: Path) -> Iterator[Block]:
    """Yields the blocks. A heading is a line in a larger font than most text."""
    try:
        with _lock, contextlib.closing(pypdfium2.PdfDocument(path)) as document:
            pages = [_read_lines(page.get_textpage()) for page in document]
    except pypdfium2.PdfiumError as error:
        raise InputError(f"{path}: {summarize_error(error)}") from error
    if not any(pages):
        raise InputError(f"{path}: the PDF has no text layer. Run OCR on it")
    lines = list(itertools.chain(*pages))
    body_height = statistics.median(h for text, h in lines for _ in range(len(text) // 20 + 1))
    larger = {line.height for line in lines if line.height > _MIN_HEADING_SCALE * body_height}
    levels = {height: level for level, height in enumerate(sorted(larger, reverse=True), start=1)}
    for number, page in enumerate(_remove_running_lines(pages), start=1):
        for level, group in itertools.groupby(page, lambda line: levels.get(line.height, 0)):
            texts = "\n".join(line.text for line in group).translate(_HYPHENS).split("\n")
            if level and len(title := "\n".join(texts)) <= _MAX_HEADING_LENGTH:
                yield Block(title, None, level, number)
            else:
                yield from (
                    Block(text, None, 0, number) for _, text in split_unwrapped_lines(texts)
                )


def _read_lines(text_page: Any) -> list[_Line]:
    def measure_height(index: int) -> float:
        _, bottom, _, top = text_page.get_charbox(min(index, last_index), loose=True)
        return round(top - bottom)

    last_index = text_page.count_chars() - 1
    # A bullet or a symbol at one end may be in a larger font.
    return [
        _Line(line[0], min(map(measure_height, (line.start(), line.end() - 1))))
        for line in _LINE.finditer(text_page.get_text_range())
    ]


def _remove_running_lines(pages: list[list[_Line]]) -> Iterator[list[_Line]]:
    """Drops a page's first or last line if several pages have it, ignoring its numbers."""

    def get_key(line: _Line) -> str:
        return _NUMBER.sub("0", line.text)

    edges = (line for page in pages if len(page) > 1 for line in (page[0], page[-1]))
    counts = collections.Counter(map(get_key, edges))
    for page in pages:
        yield [
            line
            for index, line in enumerate(page)
            if 0 < index < len(page) - 1 or counts[get_key(line)] < _MIN_REPEATS
        ]
