"""Reads JSON and JSON Lines files, and finds their records at any depth."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from iarnn_keras.data.readers.columns import find_roles, is_question_text, is_specific_name
from iarnn_keras.data.readers.confirmation import is_incomplete_record
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.records import has_nested_format, records_to_table, transpose_columns
from iarnn_keras.data.readers.table import HeaderTest, Table, check_rows

_NON_SPACE, _LINE = re.compile(r"\S"), re.compile(r".+")

logger = logging.getLogger(__name__)


def read_json(path: Path, text: str, options: ReadOptions, is_header: HeaderTest) -> Table:
    """Reads one document, or one a line, regardless of the file's suffix."""
    table = Table(str(path), "line")
    check_rows(path, text.count("\n{"))
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)  # Numbers keep their spelling.
    finder = _RecordFinder(options, is_header)
    records, end, line_number, document_count = [], 0, 1, 0
    while match := _NON_SPACE.search(text, end):
        line_number += text.count("\n", end, match.start())
        try:
            document, end = decoder.raw_decode(text, match.start())
            is_only_document = not document_count and not _NON_SPACE.search(text, end)
            document_records = list(finder.find_records(document, not is_only_document))
            document_records = document_records or _guess_records(document)
        except json.JSONDecodeError as error:
            line = _LINE.match(text, match.start())
            if line and is_incomplete_record(line[0]):
                logger.warning("%s, line %d: skipped an incomplete record", path, line_number)
                end = line.end()
                continue
            raise table.create_error(error.lineno, f"not valid JSON: {error.msg}") from error
        except RecursionError as error:
            raise table.create_error(line_number, "JSON nested too deeply") from error
        is_row = isinstance(document, list) and not any(isinstance(item, dict) for item in document)
        document_records = [document] if is_row and not is_only_document else document_records
        records += [(line_number, record) for record in document_records]
        line_number += text.count("\n", match.start(), end)
        document_count += 1
    if document_count == 1:
        table = table._replace(unit="record")
        records = [(number, record) for number, (_, record) in enumerate(records, start=1)]
    return records_to_table(table, records, options)


class _RecordFinder(NamedTuple):
    options: ReadOptions
    is_header: HeaderTest

    def find_records(self, value: Any, is_item: bool) -> Iterator[Any]:
        """Yields the objects that have a question and an answer, with their incomplete siblings.

        `is_item` says that `value` is in a list, where an object of lists isn't a table of columns.
        """
        if isinstance(value, list):
            yield from self._find_in_siblings(value, True)
        elif isinstance(value, dict) and has_nested_format(value):
            yield value
        elif isinstance(value, dict):
            yield from self._find_in_object(value, is_item)

    def _find_in_siblings(self, items: list[Any], is_item: bool) -> Iterator[Any]:
        records_by_item = [list(self.find_records(item, is_item)) for item in items]
        has_records = any(
            records == [item] for records, item in zip(records_by_item, items, strict=True)
        )
        has_mappings = any(_is_text_mapping(item) and _is_keyed_by_question(item) for item in items)
        for records, item in zip(records_by_item, items, strict=True):
            if not records and has_mappings and _is_text_mapping(item):
                records = _split_mapping(item)
            yield from records or ([item] if has_records else [])

    def _find_in_object(self, value: dict[str, Any], is_item: bool) -> Iterator[Any]:
        keys, values = list(value), list(value.values())
        if self._has_question(value):
            # Follow-ups are records of their own, and not metadata of this one.
            children = {k: v for k, v in value.items() if self._are_child_records(k, v)}
            yield {k: v for k, v in value.items() if k not in children} if children else value
            yield from self.find_records(list(children.values()), True) if children else ()
        # Inner records come first: the `title` and `content` of a category would pass for a record.
        elif inner := [r for r in self._find_in_siblings(values, False) if isinstance(r, dict)]:
            yield from inner
        elif _is_keyed_by_question(value):
            yield from _split_mapping(value)
        elif self.is_header(keys):
            yield from [value] if is_item else transpose_columns(value) or [value]

    def _has_question(self, value: dict[str, Any]) -> bool:
        keys = list(value)
        names = [keys[i] for i in find_roles(keys, self.options).get("question", [])]
        is_specific = any(
            self.options.question_column or is_specific_name("question", name) for name in names
        )
        return is_specific and isinstance(value[names[0]], str)

    def _are_child_records(self, name: str, value: Any) -> bool:
        if not isinstance(value, list) or not value or find_roles([name], self.options):
            return False
        return all(
            isinstance(item, dict)
            and self._has_question(item)
            and {*find_roles(list(item), self.options)} & {"answer", "label"} == {"answer"}
            for item in value
        )


def _is_text_mapping(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(text, str) for text in value.values())


def _split_mapping(value: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"question": question} | (answer if isinstance(answer, dict) else {"answer": answer})
        for question, answer in value.items()
    ]


def _is_keyed_by_question(value: dict[str, Any]) -> bool:
    """Whether the keys are questions, or are phrases that map to texts."""
    if 2 * sum(map(is_question_text, value)) > len(value):
        return True
    is_flat = len(value) > 1 and _is_text_mapping(value)
    return is_flat and 2 * sum(len(key.split()) > 2 for key in value) > len(value)


def _guess_records(value: Any) -> list[Any]:
    """Returns the innermost objects, so that an error can list their unrecognised field names."""
    if isinstance(value, dict) and (rows := transpose_columns(value)):
        return rows
    children = list(value.values()) if isinstance(value, dict) else value
    if not isinstance(children, list):
        return [value]
    containers = [child for child in children if isinstance(child, dict | list)]
    inner = [r for child in containers for r in _guess_records(child) if isinstance(r, dict)]
    if any(len(record) > 1 for record in inner):
        return inner
    return value if isinstance(value, list) else [value]
