"""Parses label values."""

import math
from typing import Any

from iarnn_keras.data.readers.options import NO_COLUMN
from iarnn_keras.data.readers.table import to_text
from iarnn_keras.errors import InputError

_POSITIVE_WORDS = "true yes y correct right relevant positive good wahr ja vrai oui verdadero si sí"
_NEGATIVE_WORDS = "false no n incorrect wrong irrelevant negative bad falsch nein faux non falso"
_LABEL_BY_WORD = dict.fromkeys(_POSITIVE_WORDS.split(), 1.0) | dict.fromkeys(
    _NEGATIVE_WORDS.split(), 0.0
)
NO_LABELS_ADVICE = f"If every answer is correct, pass `label_column={NO_COLUMN!r}`"


def parse_number(cell: Any) -> float | None:
    """Reads a number with a decimal point or comma, or returns None."""
    try:
        number = float(to_text(cell).replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_label(cell: Any) -> float | None:
    """Reads a grade from 0, or a truth value, or returns None. −1 is a negative."""
    number = parse_number(cell)
    if number is None:
        return _LABEL_BY_WORD.get(to_text(cell).lower())
    return max(number, 0.0) if number.is_integer() and -1 <= number <= 100 else None


def read_label(cell: Any, right_label: str | float | None) -> float:
    """Returns a cell's label, given the values of a positive or the lowest positive grade."""
    text, min_grade = to_text(cell), parse_number(right_label)
    if right_label is not None and min_grade is None:
        return float(text.casefold() in map(str.strip, to_text(right_label).casefold().split(",")))
    if min_grade is not None:
        if text and parse_number(cell) is None:
            raise InputError(f"the label {text[:40]!r} is not a number, as `right_label=` is")
        number = parse_number(cell)
        return 0.0 if number is None or number < min_grade else min(number - min_grade, 99) // 1 + 1
    if (label := parse_label(cell)) is None:
        raise InputError(
            f"the label {text[:40]!r} is not 0, 1, a higher grade, true or false. Pass the value "
            f"of a positive, or the lowest positive number, as `right_label=`. {NO_LABELS_ADVICE}"
        )
    return label
