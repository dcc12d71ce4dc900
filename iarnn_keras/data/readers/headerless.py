"""Infers the schema of a table with no header from its content."""

import logging
import statistics
from collections.abc import Sequence

from iarnn_keras.data.readers.columns import Roles, is_header, is_question_text
from iarnn_keras.data.readers.labels import parse_label, parse_number
from iarnn_keras.data.readers.options import NO_COLUMN, ReadOptions
from iarnn_keras.data.readers.schema import SAMPLED_ROWS, Schema
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Table, count_filled, to_text

_MAX_NAME_LENGTH = 20

logger = logging.getLogger(__name__)


def infer_headerless_schema(table: Table, options: ReadOptions) -> Schema | None:
    """Names the columns by their numbers, and skips single-cell title rows."""
    top_rows = enumerate(table.rows[:MAX_HEADER_OFFSET])
    if (start := next((i for i, (_, cells) in top_rows if count_filled(cells) > 1), None)) is None:
        return None
    number, first_row = table.rows[start]
    filled = [i for i, cell in enumerate(first_row) if to_text(cell)]
    names = [str(i + 1) for i in range(len(first_row))]
    schema = Schema(table, number, names, {}, table.rows[start:])

    explicit = {role: options.get_column(role) for role in ("question", "answer", "label")}
    roles = {role: [names.index(name)] for role, name in explicit.items() if name in names}
    if explicit["question"] or explicit["answer"]:
        return schema._replace(roles=roles) if {"question", "answer"} <= roles.keys() else None
    if not (inferred := _infer_roles(schema, filled)):
        return None
    if "label" in roles:
        inferred.pop("negative", None)
    elif (explicit["label"] or "").lower() == NO_COLUMN:
        inferred.pop("label", None)
    if "negative" in inferred:
        logger.warning(
            "%s: with no header, the third column is read as negatives. If it holds anything "
            "else, pass `question_column='%d'` and `answer_column='%d'`",
            *(table.name, filled[0] + 1, filled[1] + 1),
        )
    rows = [row for row in schema.rows if not _is_displaced_header(row[1])]
    return schema._replace(roles=inferred | roles, rows=rows)


def _infer_roles(schema: Schema, columns: Sequence[int]) -> Roles:
    """Recognises a question and an answer, optionally followed by a label or a negative."""
    if len(columns) > 3:
        return {}
    questions, answers, *others = (schema.get_texts(i, SAMPLED_ROWS) for i in columns)
    roles = {"question": [columns[0]], "answer": [columns[1]]}
    if others and parse_label(others[0][0]) is not None:
        starts_with_id = None not in map(parse_number, questions)
        return {} if starts_with_id else roles | {"label": [columns[2]]}
    may_be_header = not is_question_text(questions[0]) and len(questions[0].split()) < 3
    fractions = [statistics.mean(map(is_question_text, texts)) for texts in (questions, answers)]
    if may_be_header or fractions[0] < 0.5 + fractions[1] / 2:
        return {}
    if others and statistics.median(len(text.split()) for text in others[0]) > 2:
        return roles | {"negative": [columns[2]]}
    return roles


def _is_displaced_header(cells: Sequence[object]) -> bool:
    """Whether a data row is a header that sorting has moved. Names such as `Q` don't count."""
    is_short = all(3 < len(text) < _MAX_NAME_LENGTH for text in filter(None, map(to_text, cells)))
    return is_short and is_header(cells, ReadOptions())
