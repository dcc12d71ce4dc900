"""Validates the inferred label column against the data.

A missed label column turns negatives into positives, and a false one drops positives.
"""

import collections
import functools
import logging
from collections.abc import Iterable, Sequence

from iarnn_keras.data.readers.columns import is_label_like_name
from iarnn_keras.data.readers.labels import NO_LABELS_ADVICE, parse_label, parse_number, read_label
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.schema import Schema
from iarnn_keras.data.readers.table import get_cell, to_list, to_text
from iarnn_keras.text.normalization import normalize_key

_MAX_LABEL_VALUES = 11
# Fractions of the questions whose answers have different values: low in an FAQ, high with labels.
_HIGH_MIXED_FRACTION, _LOW_MIXED_FRACTION = 0.2, 0.02

logger = logging.getLogger(__name__)


def validate_labels(schema: Schema, options: ReadOptions, has_metadata: bool) -> Schema:
    """Returns `schema` without a label column that holds categories. Raises if it is ambiguous."""
    if "label" in schema.roles:
        return _validate_column(schema, schema.roles["label"][0], options)
    if not options.label_column and not {"negative", "teacher"} & schema.roles.keys():
        for column in schema.unused_columns:
            if _may_hold_labels(schema, column, has_metadata):
                name, values = schema.header[column], _collect_values(schema, column)
                advice = f"pass {_suggest_options(name, values)}" if name else "name it `label`"
                raise schema.create_error(
                    f"the column {name!r} may hold labels: {_format_values(values)}. If it does, "
                    f"{advice}. {NO_LABELS_ADVICE}"
                )
    return schema


def _validate_column(schema: Schema, column: int, options: ReadOptions) -> Schema:
    values, name = _collect_values(schema, column), schema.header[column]
    if (positive := options.right_label) is not None:
        if parse_number(positive) is None and not any(read_label(v, positive) for v in values):
            cause = f"no label is {positive!r}. The column {name!r} holds {_format_values(values)}"
            raise schema.create_error(cause)
        return schema
    labels = {parse_label(value) for value in values}
    if not options.label_column and len(values) > 1 and _has_single_answers(schema, column):
        if labels == {None} and len(values) > 2:
            logger.info("%s: the column %r holds categories, not labels", schema.table.name, name)
            return schema._replace(roles={k: v for k, v in schema.roles.items() if k != "label"})
        if len(labels) > 1 and None not in labels:
            raise schema.create_error(
                f"each question has one answer, so the column {name!r} may hold categories. "
                f"{NO_LABELS_ADVICE}. If it does hold labels, pass {_suggest_options(name, values)}"
            )
    if _lacks_zero(labels):
        raise schema.create_error(
            f"the column {name!r} has the grades {_format_values(values)} and no 0, so every "
            f"answer would be a positive. Pass the lowest positive grade, as in "
            f"{_suggest_grade(values)}"
        )
    return schema


def _may_hold_labels(schema: Schema, column: int, has_metadata: bool) -> bool:
    values = _collect_values(schema, column)
    if len(values) < 2:
        return False
    are_flags = all(value in ("", "x") or parse_label(value) is not None for value in values)
    are_numbers = None not in map(parse_number, filter(None, values))
    if is_label_like_name(schema.header[column]) and (are_flags or are_numbers):
        return True
    mixed_fraction = _compute_mixed_fraction(_group_by_question(schema, column))
    has_zero = bool({"", 0.0} & {*values, *map(parse_label, values)})
    if are_flags and has_zero and len(values) < _MAX_LABEL_VALUES:
        return mixed_fraction > _LOW_MIXED_FRACTION
    if has_metadata and not is_label_like_name(schema.header[column]):
        return False
    # Ids, and other values that never repeat, are no labels. Fractional scores may be.
    repeats = len(values) < len(schema.rows) or len(values) == 2
    are_fractions = are_numbers and not all((parse_number(v) or 0.0).is_integer() for v in values)
    is_categorical = repeats and len(values) <= _MAX_LABEL_VALUES
    return (is_categorical or are_fractions) and mixed_fraction > _HIGH_MIXED_FRACTION


def _has_single_answers(schema: Schema, column: int) -> bool:
    if any(isinstance(get_cell(cells, column), list) for _, cells in schema.rows):
        return False
    groups = _group_by_question(schema, column)
    is_mostly_single = 2 * sum(len(group) == 1 for group in groups) > len(groups)
    return is_mostly_single and _compute_mixed_fraction(groups) <= _LOW_MIXED_FRACTION


def _compute_mixed_fraction(groups: Sequence[dict[str, str]]) -> float:
    return sum(len({*group.values()}) > 1 for group in groups) / max(len(groups), 1)


def _group_by_question(schema: Schema, column: int) -> list[dict[str, str]]:
    """Returns, for each question, the column's value for each of its answers."""
    groups: dict[str, dict[str, str]] = collections.defaultdict(dict)
    indices, normalize = (*schema.pair_columns, column), functools.lru_cache(1)(normalize_key)
    for _, cells in schema.rows:
        question, answer, value = (to_text(get_cell(cells, i)) for i in indices)
        if question and answer:
            groups[normalize(question)][answer] = value.lower()
    return list(groups.values())


def _collect_values(schema: Schema, column: int) -> list[str]:
    items = (item for _, cells in schema.rows for item in to_list(get_cell(cells, column)))
    return sorted({to_text(item).lower() for item in items})


def _lacks_zero(labels: set[float | None]) -> bool:
    return len(labels) > 1 and all(labels)


def _suggest_options(name: str, values: Sequence[str]) -> str:
    labels, option = {parse_label(value) for value in values}, f"`label_column={name!r}`"
    if None not in labels and not _lacks_zero(labels):
        return option
    if None not in map(parse_number, filter(None, values)):
        return f"{option} and the lowest positive number, as in {_suggest_grade(values)}"
    example = next(filter(None, values))[:40]
    return f"{option} and the value of a positive, as in `right_label={example!r}`"


def _suggest_grade(values: Iterable[str]) -> str:
    numbers = sorted({number for number in map(parse_number, values) if number is not None})
    return f"`right_label={numbers[len(numbers) * 3 // 4]:g}`"


def _format_values(values: Sequence[str]) -> str:
    return ", ".join(repr(value[:20]) for value in values[:6]) + (", ..." if values[6:] else "")
