"""Selects the rows of an FAQ whose columns match a `where` argument."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from iarnn_keras.errors import InputError
from iarnn_keras.examples import FaqRow

Where = Mapping[str, Any]


class RowFilter:
    """Matches names and values as text, ignoring letter case and surrounding spaces.

    Args:
        rows: All of the FAQ's rows. Several may differ only in their columns.
        stored_rows: One for each paraphrase in the index.
    """

    def __init__(self, rows: Sequence[FaqRow], stored_rows: Sequence[FaqRow]) -> None:
        self._rows, self._paraphrase_count = rows, len(stored_rows)
        ids = {(row.answer, ""): i for i, row in reversed(list(enumerate(stored_rows)))}
        ids |= {(row.answer, row.question): i for i, row in enumerate(stored_rows)}
        self._paraphrase_ids = np.array([ids[row.answer, row.question] for row in rows])
        self._names = {_normalize(name): name for row in rows for name in row.columns}
        self._postings: dict[str, dict[str, list[int]]] = {}

    def match_rows(self, where: Where) -> np.ndarray:
        """Returns, for each paraphrase, the index of its first matching row, or −1."""
        if not isinstance(where, Mapping):
            raise InputError(f"`where` must map column names to values. Received: {where!r:.60}")
        matches = np.ones(len(self._rows), bool)
        for name, values in where.items():
            postings, has_value = self._get_postings(name), np.zeros_like(matches)
            for value in _to_values(values):
                if isinstance(value, Mapping | list):
                    raise InputError(f"`where[{name!r}]` must be a value, or a list of values")
                has_value[postings.get(_normalize(value), [])] = True
            matches &= has_value
        indices, first_rows = np.flatnonzero(matches), np.full(self._paraphrase_count, -1)
        paraphrase_ids, first = np.unique(self._paraphrase_ids[indices], return_index=True)
        first_rows[paraphrase_ids] = indices[first]
        return first_rows

    def _get_postings(self, name: str) -> dict[str, list[int]]:
        if (key := _normalize(name)) not in self._names:
            names = ", ".join(map(repr, self._names.values())) or "none"
            raise InputError(
                f"`where` names the column {name!r:.60}. The FAQ's other columns: {names}"
            )
        if key not in self._postings:
            postings = collections.defaultdict(list)
            for i, row in enumerate(self._rows):
                cells = [cell for column, cell in row.columns.items() if _normalize(column) == key]
                for value in _to_values(cells[0] if cells else "") or [""]:
                    postings[_normalize(value)].append(i)
            self._postings[key] = dict(postings)
        return self._postings[key]


def _to_values(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _normalize(value: Any) -> str:
    return "" if value is None else str(value).strip().casefold()
