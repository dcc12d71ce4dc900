"""Selects the rows of an FAQ whose columns match a `where` argument."""

import collections
import contextlib
import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from iarnn_keras.data.readers.schema import parse_serialized_list
from iarnn_keras.errors import InputError
from iarnn_keras.examples import FaqRow, Where

_DECIMAL = re.compile(r"-?\d+(\.\d+)?")
_ZERO_FRACTION = re.compile(r"^(-?\d+)\.0+\Z")


class RowFilter:
    """Matches names and values as text, ignoring letter case and surrounding spaces.

    The number 2.5 matches the cells "2.5" and "2.50". The string "2.5" matches only the first, as
    the versions "2.1" and "2.10" differ. A final ".0" is always ignored.
    """

    def __init__(self, rows: Sequence[FaqRow]) -> None:
        self._rows = rows
        self._names = {_normalize(name): name for row in rows for name in row.columns}
        self._postings: dict[str, dict[str | float, list[int]]] = {}

    def match_rows(self, where: Where) -> np.ndarray:
        """Returns the indices of the rows that match."""
        if not isinstance(where, Mapping):
            raise InputError(f"`where` must map column names to values. Received: {where!r:.60}")
        matches = np.ones(len(self._rows), bool)
        for name, values in where.items():
            postings, has_value = self._get_postings(name), np.zeros_like(matches)
            for value in _to_values(values):
                if isinstance(value, Mapping | list):
                    raise InputError(f"`where[{name!r}]` must be a value, or a list of values")
                is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
                has_value[postings.get(value if is_number else _normalize(value), [])] = True
            matches &= has_value
        return np.flatnonzero(matches)

    def select_rows(self, where: Where) -> list[FaqRow]:
        """Returns the rows that match."""
        return [self._rows[i] for i in self.match_rows(where)]

    def _get_postings(self, name: str) -> dict[str | float, list[int]]:
        if (key := _normalize(name)) not in self._names:
            names = ", ".join(map(repr, self._names.values())) or "none"
            raise InputError(
                f"`where` names the column {name!r:.60}. The FAQ's other columns: {names}"
            )
        if key not in self._postings:
            postings = collections.defaultdict[str | float, list[int]](list)
            for i, row in enumerate(self._rows):
                cells = (cell for column, cell in row.columns.items() if _normalize(column) == key)
                for text in map(_normalize, _parse_cell(next(cells, "")) or [""]):
                    postings[text].append(i)
                    if _DECIMAL.fullmatch(text):
                        postings[float(text) if "." in text else int(text[:100])].append(i)
            self._postings[key] = dict(postings)
        return self._postings[key]


def _parse_cell(cell: Any) -> list[Any]:
    """Returns a cell's values. A CSV cell may hold a list as JSON or Python text."""
    if isinstance(cell, str) and cell.startswith("["):
        with contextlib.suppress(ValueError):
            return parse_serialized_list(cell)
    return _to_values(cell)


def _to_values(value: Any) -> list[Any]:
    is_collection = isinstance(value, list | tuple | set | frozenset | np.ndarray)
    return list(value) if is_collection else [value]


def _normalize(value: Any) -> str:
    return "" if value is None else _ZERO_FRACTION.sub(r"\1", str(value).strip().casefold())
