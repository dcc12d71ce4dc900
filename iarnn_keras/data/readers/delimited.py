"""Reads CSV and TSV files."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from iarnn_keras.data.readers import table as limits
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, HeaderTest, Row, Table

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DELIMITERS = "\t,;|"


def read_delimited(path: Path, text: str, is_header: HeaderTest) -> Table:
    """Splits a file's text into rows, with the delimiter that yields a header."""
    # The csv module's default limit would reject a long cell, even in an unused column.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_BYTES))
    sample = [line for line in _split_lines(text[:200_000]) if line.strip()][:MAX_HEADER_OFFSET]

    def score_delimiter(delimiter: str) -> tuple[bool, int]:
        readers = (
            csv.reader([s[:50_000]], delimiter=delimiter, skipinitialspace=True) for s in sample
        )
        split_rows = [row for row in map(next, readers) if len(row) > 1]
        return any(map(is_header, split_rows)), len(split_rows)

    delimiter = max(_DELIMITERS, key=score_delimiter)
    if not score_delimiter(delimiter)[1]:
        delimiter = "\t" if ".tsv" in path.name.lower() else ","
    table = Table(str(path), "line")
    is_unquoted = delimiter == "\t" and _is_unquoted_tsv(text)

    def parse_rows() -> Iterator[Row]:
        if is_unquoted:
            return enumerate((line.rstrip("\r\n").split("\t") for line in _split_lines(text)), 1)
        return _parse_quoted_rows(text, delimiter, table)

    # Rows are counted before they are stored, so that an oversized file costs no memory.
    if text.count("\n") > limits.MAX_ROWS:
        rows = itertools.islice((row for _, row in parse_rows() if any(row)), limits.MAX_ROWS + 2)
        limits.check_rows(path, sum(1 for _ in rows) - 1)
    return table.with_rows(parse_rows())


def _split_lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _parse_quoted_rows(text: str, delimiter: str, table: Table) -> Iterator[Row]:
    reader = csv.reader(_split_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for row in reader:
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("the cell spans other rows")
            yield line_number, row
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise table.create_error(
            line_number, f"a quote isn't closed or doubled ({error})"
        ) from error


def _is_unquoted_tsv(text: str) -> bool:
    """Whether quotes are literal text: splitting at tabs gives equal rows, and CSV rules don't."""
    counts = (line.count("\t") for line in _split_lines(text) if line.strip())
    tab_counts = list(itertools.dropwhile(lambda count: not count, counts))
    if len(set(tab_counts)) != 1:
        return False
    try:
        rows = csv.reader(_split_lines(text), delimiter="\t", strict=True)
        complete_count = sum(
            len(row) == tab_counts[0] + 1 and any(map(str.strip, row)) for row in rows
        )
        return complete_count != len(tab_counts)
    except csv.Error:
        return True
