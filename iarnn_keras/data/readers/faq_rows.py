"""Reads an FAQ's rows, with their metadata columns."""

import collections
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from iarnn_keras.data.readers.columns import find_id_column
from iarnn_keras.data.readers.formats import read_tables
from iarnn_keras.data.readers.headers import create_missing_header_error, infer_schemas
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.records import records_to_table
from iarnn_keras.data.readers.rows import parse_rows
from iarnn_keras.data.readers.schema import Schema
from iarnn_keras.data.readers.table import Table, get_cell, to_text
from iarnn_keras.data.readers.texts import COLUMN_ROLES, extract_texts
from iarnn_keras.errors import InputError
from iarnn_keras.examples import FaqRow
from iarnn_keras.text.normalization import normalize_key

_MAX_WARNINGS = 5

logger = logging.getLogger(__name__)


def read_faq_rows(source: Path | Sequence[Any], options: ReadOptions) -> list[FaqRow]:
    """Reads a file, or a list of records."""
    if isinstance(source, Path):
        tables = read_tables(source, options)
    else:
        records = list(enumerate(source, start=1))
        tables = [records_to_table(Table("the FAQ", "entry"), records, options)]
    if not tables[0].rows:
        raise InputError("The FAQ has no entries")
    if not (schemas := infer_schemas(tables, options, has_metadata=True)):
        raise create_missing_header_error(tables[0])
    if not (rows := _collect_rows(schemas, options)):
        raise InputError(f"{tables[0].name}: no row has an answer")
    return rows


def read_answer_rows(path: Path, options: ReadOptions) -> list[FaqRow]:
    """Reads an FAQ, or a file of answers alone, whose rows then have no question."""
    tables = read_tables(path, options, COLUMN_ROLES["answer"])
    rows = _collect_rows(infer_schemas(tables, options, has_metadata=True), options)
    return rows or [FaqRow("", text) for text in extract_texts(tables, "answer", options)]


def _collect_rows(schemas: Sequence[Schema], options: ReadOptions) -> list[FaqRow]:
    rows = [row for schema in schemas for row in _parse_faq_rows(schema, options)]
    pairs = dict.fromkeys((normalize_key(row.question), row.answer) for row in rows if row.question)
    for key, count in collections.Counter(key for key, _ in pairs).most_common(_MAX_WARNINGS):
        if count > 1:
            question = next(row.question for row in rows if normalize_key(row.question) == key)
            logger.warning("%s: %r has %d answers", schemas[0].table.name, question[:60], count)
    return rows


def _parse_faq_rows(schema: Schema, options: ReadOptions) -> Iterator[FaqRow]:
    """Yields a row for each question and answer. A negative becomes an entry with no question."""
    metadata_columns = {schema.header[i]: i for i in schema.unused_columns if schema.header[i]}
    id_column = find_id_column(list(metadata_columns))
    for row in parse_rows(schema, options, needs_question=False):
        metadata = {name: _to_json(get_cell(row.cells, i)) for name, i in metadata_columns.items()}
        row_id = to_text(metadata[id_column]) if id_column else ""
        for candidate in row.candidates:
            for question in row.questions if row.questions and candidate.label else [""]:
                yield FaqRow(question, candidate.text, metadata, row_id)


def _to_json(cell: Any) -> Any:
    if isinstance(cell, dict):
        return {str(key): _to_json(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return list(map(_to_json, cell))
    return cell if isinstance(cell, int) else to_text(cell)
