"""Reads a file as tables, in the format that its suffix names. Add a new format here."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from iarnn_keras.data.readers import columns
from iarnn_keras.data.readers.confirmation import filter_confirmed
from iarnn_keras.data.readers.decoding import check_file, get_format_suffix, read_text
from iarnn_keras.data.readers.delimited import read_delimited
from iarnn_keras.data.readers.json_documents import read_json
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.prefixed_lines import find_prefix_pattern, read_prefixed_lines
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Table, to_text
from iarnn_keras.errors import InputError

# `## Title`, `**Title**`, or a title that is underlined. One with a `Q:` prefix doesn't count.
_HEADING = re.compile(
    r"(?im)^(?![#* ]*+(?:q|question) ?\d*[:.)])"
    r"(?:#{1,6}\s(.+)|\*\*(.+)\*\*\r?$|(.+)\n[-=]{3,}\r?$)"
)


def read_tables(path: Path, options: ReadOptions, roles: Collection[str] = ()) -> list[Table]:
    """Returns the file's table, or one for each sheet.

    With `roles`, a header needs only one of those columns, and a `.txt` file may be plain lines.
    """
    check_file(path)
    tables = _read_format(path, options, roles) if path.stat().st_size else []
    if not (tables := [table for table in tables if table.rows]):
        raise InputError(f"{path}: the file is empty")
    return list(map(filter_confirmed, tables))


def _read_format(path: Path, options: ReadOptions, roles: Collection[str]) -> list[Table]:
    def is_header(cells: Sequence[Any]) -> bool:
        if not roles:
            return columns.is_header(cells, options)
        return any(role in roles for role in columns.find_roles(cells, options))

    # The readers that are slow to import are imported on demand.
    match suffix := get_format_suffix(path):
        case ".csv" | ".tsv" | ".tab" | "":
            return [read_delimited(path, read_text(path, options.encoding), is_header)]
        case ".txt" | ".md" | ".markdown":
            text = read_text(path, options.encoding)
            has_headings = _has_question_headings(text)
            if not has_headings and (pattern := find_prefix_pattern(text)):
                return [read_prefixed_lines(path, text, pattern)]
            if has_headings or suffix != ".txt":
                from iarnn_keras.data.readers.markdown import read_markdown

                return [read_markdown(path, text)]
            table = _read_plain_lines(path, text, options) if roles else None
            return [table or read_delimited(path, text, is_header)]
        case ".json" | ".jsonl" | ".ndjson" | ".jsonld":
            return [read_json(path, read_text(path, options.encoding), options, is_header)]
        case ".xlsx" | ".xlsm" | ".xls":
            from iarnn_keras.data.readers.workbooks import read_workbook

            return read_workbook(path)
        case ".parquet":
            from iarnn_keras.data.readers.parquet import read_parquet

            return [read_parquet(path, options)]
    raise InputError(
        f"{path}: expected .csv, .tsv, .txt, .json, .jsonl, .jsonld or .md, each optionally "
        "gzipped, or .xlsx or .parquet"
    )


def _has_question_headings(text: str) -> bool:
    """Whether the first lines have several questions as Markdown headings, or as bold lines."""
    titles = ("".join(groups).strip() for groups in _HEADING.findall(text[:200_000]))
    return sum(map(columns.is_question_text, titles)) > 1


def _read_plain_lines(path: Path, text: str, options: ReadOptions) -> Table | None:
    """Returns None if the text is a table of pairs."""
    lines = to_text(text).split("\n")
    if any(columns.is_header(line.split("\t"), options) for line in lines[:MAX_HEADER_OFFSET]):
        return None
    rows = ((number, [line]) for number, line in enumerate(lines, start=1))
    return Table(str(path), "line", is_plain=True).with_rows(rows)
