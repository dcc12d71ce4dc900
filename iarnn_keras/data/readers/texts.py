"""Reads a file of only questions, or only answers."""

from collections.abc import Sequence
from pathlib import Path

from iarnn_keras.data.readers.columns import find_roles
from iarnn_keras.data.readers.formats import read_tables
from iarnn_keras.data.readers.headers import create_missing_header_error, infer_schemas
from iarnn_keras.data.readers.options import NO_COLUMN, ReadOptions
from iarnn_keras.data.readers.rows import parse_rows
from iarnn_keras.data.readers.schema import Schema
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Table, to_text
from iarnn_keras.errors import InputError

COLUMN_ROLES = {"question": ("question",), "answer": ("candidate", "answer")}


def read_texts(path: Path, role: str, options: ReadOptions) -> list[str]:
    """Returns a `.txt` file's lines, or a table's "question" or "answer" column.

    A file of examples gives each distinct text once.
    """
    return extract_texts(read_tables(path, options, COLUMN_ROLES[role]), role, options)


def extract_texts(tables: Sequence[Table], role: str, options: ReadOptions) -> list[str]:
    """Like `read_texts`, for a file that was read already."""
    texts, options = [], options._replace(label_column=NO_COLUMN)
    for schema in infer_schemas(tables, options):
        for row in parse_rows(schema, options, needs_question=False):
            texts += row.questions if role == "question" else [c.text for c in row.candidates]
    texts = list(dict.fromkeys(texts))
    texts = texts or [text for table in tables for text in _read_column(table, role, options)]
    if not any(texts):
        raise InputError(f"{tables[0].name}: the file has no {role}s")
    return [text for text in texts if text]


def _read_column(table: Table, role: str, options: ReadOptions) -> list[str]:
    top_rows = () if table.is_plain else table.rows[:MAX_HEADER_OFFSET]
    for start, (number, header) in enumerate(top_rows):
        roles = find_roles(header, options)
        for column, *others in (roles[name] for name in COLUMN_ROLES[role] if name in roles):
            schema = Schema(table, number, header, roles, table.rows[start + 1 :])
            if others:
                cause = f"several columns could hold the {role}s. Name one with `{role}_column=`"
                raise schema.create_error(cause)
            schema.check_width()
            return schema.get_texts(column)
    if table.is_plain or (table.unit == "record" and all(len(row[1]) == 1 for row in table.rows)):
        return [to_text(cells[0]) for _, cells in table.rows]
    raise create_missing_header_error(table)
