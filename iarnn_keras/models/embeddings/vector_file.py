"""Reads GloVe, word2vec and fastText vector files."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from iarnn_keras.data.readers.decoding import open_binary
from iarnn_keras.errors import InputError
from iarnn_keras.inference.tokenizer import WordPieceTokenizer
from iarnn_keras.inference.vocabulary import UNKNOWN, Vocabulary
from iarnn_keras.models.embeddings.table import Embeddings

# These files list the most frequent words first.
MAX_WORDS = 200_000
_HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Row = tuple[bytes, np.ndarray]


def read_vector_file(path: Path) -> Embeddings:
    """Returns the file's first `MAX_WORDS` words, lower-cased. Of two spellings the first wins."""
    words, vectors = read_rows(path)
    # Such files tell `schön` from `schon`.
    rows, tokenizer = {UNKNOWN: 0}, WordPieceTokenizer(Vocabulary((UNKNOWN,), keep_accents=True))
    for row, word in enumerate(map(tokenizer.normalize_word, words), start=1):
        if word.strip():
            rows.setdefault(word, row)
    table = np.stack([np.zeros_like(vectors[0]), *vectors])[list(rows.values())]
    return Embeddings(Vocabulary(tuple(rows), keep_accents=True), table)


def read_rows(path: Path) -> tuple[list[str], list[np.ndarray]]:
    """Returns the words as written, and their vectors. A name with `.bin` means binary word2vec."""
    is_binary = ".bin" in [suffix.lower() for suffix in path.suffixes]
    parse = _parse_binary_rows if is_binary else _parse_text_rows
    with open_binary(path) as file:
        rows = list(itertools.islice(parse(file, path), MAX_WORDS))
    if not rows:
        raise InputError(f"{path}: the file has no vectors")
    return [word.decode(errors="replace") for word, _ in rows], [vector for _, vector in rows]


def _parse_text_rows(file: Any, path: Path) -> Iterator[Row]:
    dim = 0
    # Latin-1 keeps the bytes as they are, while the wrapper finds any kind of line ending.
    for number, line in enumerate(io.TextIOWrapper(file, "latin-1"), start=1):
        fields = line.encode("latin-1").removeprefix(b"\xef\xbb\xbf").split()
        if not fields:
            continue
        if not dim and (header := _HEADER.fullmatch(b" ".join(fields))):
            dim = int(header[2])
            continue
        dim = dim or len(list(itertools.takewhile(_NUMBER.fullmatch, fields[:0:-1])))
        # A word may hold spaces, as `. . .` does, but one that ends in a decimal is a long row.
        word, values = fields[:-dim], fields[-dim:]
        too_long = len(word) > 1 and b"." in word[-1] and _NUMBER.fullmatch(word[-1])
        try:
            if not word or too_long:
                raise ValueError(f"found {len(fields)} fields")
            vector = _check_finite(np.array(values, np.float32))
        except ValueError as error:
            expected = f"a word and {dim or 'its'} numbers"
            raise InputError(f"{path}, line {number}: expected {expected}; {error}") from error
        yield b" ".join(word), vector


def _parse_binary_rows(file: Any, path: Path) -> Iterator[Row]:
    header = _HEADER.fullmatch(file.readline(100))
    if not header:
        raise InputError(f"{path}, line 1: no word2vec header. For fastText, use the .vec file")
    count, dim = map(int, header.groups())
    for number in range(1, count + 1):
        word = b"".join(itertools.takewhile(b" ".__ne__, iter(lambda: file.read(1), b"")))
        try:
            vector = _check_finite(np.frombuffer(file.read(4 * dim), "<f4", dim))
        except ValueError as error:
            raise InputError(f"{path}, word {number} of {count}: truncated or damaged") from error
        yield word.strip(b"\n"), vector


def _check_finite(vector: np.ndarray) -> np.ndarray:
    if not np.isfinite(vector).all():
        raise ValueError("found one that is not finite")
    return vector
