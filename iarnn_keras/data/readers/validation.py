"""Validates an inferred schema against the data. `label_checks.py` validates the labels."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from iarnn_keras.data.readers.columns import is_question_text
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.schema import SAMPLED_ROWS, Schema
from iarnn_keras.data.readers.table import Row, count_filled, get_cell, to_text
from iarnn_keras.text.sentences import find_sentence_spans

# Tags, keywords and answer spans have fewer words than this.
_MIN_TEXT_WORDS = 4


def check_title_rows(schema: Schema, title_rows: Sequence[Row]) -> None:
    """Raises `InputError` for data above the header, which sorting a sheet can cause."""
    for index, (number, cells) in enumerate(title_rows):
        question, answer = _get_pair(schema, cells)
        is_full = count_filled(cells) == count_filled(schema.header)
        is_adjacent = schema.header_number - number == len(title_rows) - index
        is_data = is_question_text(question) or (
            is_full and is_adjacent and len(question.split()) > 2
        )
        if is_data and answer:
            unit = schema.table.unit
            raise schema.table.create_error(
                number,
                f"this looks like data, but the header is below it, in {unit} "
                f"{schema.header_number}. Move the header to the top, or delete this {unit}",
            )


def check_shifted_cells(schema: Schema) -> None:
    """Raises `InputError` if a row has no question, because its cells moved one to the right."""
    rows = [] if schema.table.is_typed or "paraphrase" in schema.roles else schema.rows
    for (number, cells), (_, next_cells) in itertools.pairwise([*rows, (0, ())]):
        if any(to_text(get_cell(cells, i)) for i in schema.roles["question"]):
            continue
        answer = _get_pair(schema, cells)[1]
        next_question, next_answer = _get_pair(schema, next_cells)
        is_question = answer.endswith(("?", "？")) and len(find_sentence_spans(answer)) == 1
        has_wrapped = next_question and not next_answer and not is_question_text(next_question)
        if is_question or (answer and has_wrapped):
            raise schema.table.create_error(
                number,
                f"the question cell is empty, and the answer cell holds {answer[:40]!r}, so the "
                "cells seem shifted. Move the question and its answer into their columns",
            )


def check_unused_lists(schema: Schema, options: ReadOptions) -> None:
    """Raises `InputError` if an unused field holds lists of texts, which may be candidates."""
    for column in () if options.answer_column else schema.unused_columns:
        cells = (get_cell(cells, column) for _, cells in schema.rows[:SAMPLED_ROWS])
        lengths = [length for cell in cells for length in _count_item_words(cell)]
        if lengths and statistics.median(lengths) >= _MIN_TEXT_WORDS:
            answer_name = schema.header[schema.pair_columns[1]]
            raise schema.create_error(
                f"the field {schema.header[column]!r} holds lists of texts, and would be ignored. "
                "If they are candidates, name it `candidates` or `negatives`. If it is metadata, "
                f"pass `answer_column={answer_name!r}`"
            )


def _get_pair(schema: Schema, cells: Sequence[Any]) -> list[str]:
    return [to_text(get_cell(cells, column)) for column in schema.pair_columns]


def _count_item_words(cell: Any) -> Iterator[int]:
    """Yields the word count of each list item in a cell. An object counts as its longest text."""
    for value in cell.values() if isinstance(cell, dict) else [cell]:
        for item in value if isinstance(value, list) else ():
            fields = item.values() if isinstance(item, dict) else [item]
            yield max((len(field.split()) for field in fields if isinstance(field, str)), default=0)
