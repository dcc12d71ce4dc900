"""Finds a table's headers and infers its schemas, rejecting ambiguous column names."""

import logging
import re
from collections.abc import Iterator, Sequence

from iarnn_keras.data.readers import columns, validation
from iarnn_keras.data.readers.headerless import infer_headerless_schema
from iarnn_keras.data.readers.label_checks import validate_labels
from iarnn_keras.data.readers.labels import parse_label
from iarnn_keras.data.readers.options import NO_COLUMN, ReadOptions
from iarnn_keras.data.readers.schema import SAMPLED_ROWS, Schema
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Row, Table, count_filled, to_text
from iarnn_keras.errors import InputError

_NUMBER_OR_ID = re.compile(r"[A-Za-z#]{0,3}[-_.\d]*\d[.)]?")
_MAX_NAME_LENGTH = 104

logger = logging.getLogger(__name__)


def infer_schemas(
    tables: Sequence[Table], options: ReadOptions, has_metadata: bool = False
) -> list[Schema]:
    """Returns the schemas of the tables with questions and answers, and warns of the others.

    With `has_metadata`, as in an FAQ, an unused column of categories is accepted as metadata.
    """
    by_table = [list(_infer_table_schemas(table, options, has_metadata)) for table in tables]
    for table, schemas in zip(tables, by_table, strict=True):
        if not schemas and any(by_table):
            logger.warning("%s: skipped, as it has no question and answer columns", table.name)
    return [schema for schemas in by_table for schema in schemas]


def create_missing_header_error(table: Table) -> InputError:
    """Returns the error for a table in which `infer_schemas` found nothing."""
    top_rows = table.rows[:MAX_HEADER_OFFSET]
    width = max(count_filled(cells) for _, cells in top_rows)
    min_width = min(width, max(2, width // 2))  # A title row has fewer cells.
    number, cells = next(row for row in top_rows if count_filled(row[1]) >= min_width)
    names = ", ".join(repr(to_text(cell)[:30]) for cell in cells[:10])
    return table.create_error(
        number,
        f"found no question and answer columns among {names}. Pass `question_column=` and "
        "`answer_column=`: their names or, if there is no header, their numbers from 1",
    )


def _infer_table_schemas(
    table: Table, options: ReadOptions, has_metadata: bool
) -> Iterator[Schema]:
    top_rows = enumerate(table.rows[:MAX_HEADER_OFFSET])
    start = next((i for i, (_, cells) in top_rows if columns.is_header(cells, options)), None)
    if start is None:
        schemas = list(filter(None, [infer_headerless_schema(table, options)]))
    else:
        sections = _split_sections(table.rows[start:], options)
        schemas = [_assign_roles(table, header, rows, options) for header, rows in sections]
        validation.check_title_rows(schemas[0], table.rows[:start])
    for schema in schemas:
        schema.check_width()
        schema = validate_labels(schema.parse_lists(), options, has_metadata)
        validation.check_shifted_cells(schema)
        validation.check_unused_lists(schema, options)
        roles = (
            f"{schema.header[i]!r} as {role}" for role in schema.roles for i in schema.roles[role]
        )
        logger.info("%s: using %s", table.name, ", ".join(roles))
        yield schema


def _split_sections(rows: Sequence[Row], options: ReadOptions) -> list[tuple[Row, list[Row]]]:
    """Returns each distinct header with its rows. Concatenated files repeat their headers."""
    header, roles = rows[0][1], columns.find_roles(rows[0][1], options)
    indices = filter(None, map(roles.get, ("question", "answer", "candidate")))
    names = [to_text(header[index]).lower() for index, *_ in indices]
    sections: dict[tuple[str, ...], tuple[Row, list[Row]]] = {}
    for row in rows:
        short_cells = [
            cell.strip('\ufeff" ').lower()
            for cell in row[1]
            if isinstance(cell, str) and len(cell) < _MAX_NAME_LENGTH
        ]
        if not sections or all(name in short_cells for name in names):
            _, section = sections.setdefault(tuple(map(columns.normalize_name, row[1])), (row, []))
        else:
            section.append(row)
    return list(sections.values())


def _assign_roles(table: Table, header: Row, rows: list[Row], options: ReadOptions) -> Schema:
    names = [to_text(cell) for cell in header[1]]
    schema = Schema(table, header[0], names, columns.find_roles(names, options), rows)
    # A column named `Pos.` or `Q` may only number the rows.
    text_names = ["" if _has_no_text(schema, i, options) else name for i, name in enumerate(names)]
    if columns.is_header(text_names, options):
        schema = schema._replace(roles=columns.find_roles(text_names, options))

    for role, indices in schema.roles.items():
        matches = [names[i] for i in indices]
        if role in ("negative", "paraphrase") or (
            role == "question" and columns.are_numbered(matches)
        ):
            matches = matches[:1]
        is_certain = options.get_column(role) or columns.is_specific_name(role, matches[0])
        if role in ("question", "answer") and not is_certain:
            others = (
                i for i in schema.unused_columns if columns.suggests_role(role, text_names[i])
            )
            matches += [names[i] for i in others if any(schema.get_texts(i, SAMPLED_ROWS))]
        if len(matches) > 1:
            raise schema.create_error(_describe_ambiguity(role, matches))
    label = options.label_column
    if label and label.lower() != NO_COLUMN and "label" not in schema.roles:
        raise schema.create_error(f"no column is named {label!r}")
    return schema


def _describe_ambiguity(role: str, names: Sequence[str]) -> str:
    option = "answer" if role == "candidate" else role
    can_select = len({*map(columns.normalize_name, names)}) == len(names) and option != "teacher"
    advice = f"Name one with `{option}_column=`" if can_select else "Rename or delete one"
    return f"{' and '.join(map(repr, names))} could each be the {role} column. {advice}"


def _has_no_text(schema: Schema, column: int, options: ReadOptions) -> bool:
    """Whether a column that needs text has only numbers, ids or labels. Answers are exempt."""
    name = columns.normalize_name(schema.header[column])
    roles = {role for role, indices in schema.roles.items() if column in indices}
    if not roles or {"label", "teacher"} & roles or any(map(options.get_column, roles)):
        return False
    if columns.is_specific_name("answer", name) and name != "positive":
        return False
    texts = list(filter(None, schema.get_texts(column, SAMPLED_ROWS)))
    return bool(texts) and all(
        _NUMBER_OR_ID.fullmatch(t) or parse_label(t) is not None for t in texts
    )
