"""The inferred schema of a table: a header, each column's role, and the data rows."""

import ast
import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from iarnn_keras.data.readers.columns import Roles
from iarnn_keras.data.readers.table import Row, Table, get_cell, to_list, to_text

# A list as a data frame writes it to a CSV cell.
_SERIALIZED_LIST = re.compile(r"""\[(['"].*['"]|[-\d.,e ]*)\]""", re.DOTALL)
SAMPLED_ROWS = 200


class Schema(NamedTuple):
    """A header, the columns that have each role, and the rows below it."""

    table: Table
    header_number: int
    header: Sequence[str]
    roles: Roles
    rows: Sequence[Row]

    @property
    def unused_columns(self) -> list[int]:
        """The indices of the columns with no role."""
        used = {i for indices in self.roles.values() for i in indices}
        return [i for i in range(len(self.header)) if i not in used]

    @property
    def pair_columns(self) -> tuple[int, int]:
        """The indices of the question column and the candidate column."""
        return self.roles["question"][0], (self.roles.get("candidate") or self.roles["answer"])[0]

    def create_error(self, cause: str) -> Exception:
        """Returns an error that names the header row."""
        return self.table.create_error(self.header_number, cause)

    def group_by_role(self, cells: Sequence[Any]) -> dict[str, Any]:
        """Returns a row's cells, keyed by role. A role with several columns gets one list."""
        return {
            role: get_cell(cells, indices[0])
            if len(indices) == 1
            else [item for i in indices for item in to_list(get_cell(cells, i))]
            for role, indices in self.roles.items()
        }

    def get_texts(self, column: int, row_count: int | None = None) -> list[str]:
        """Returns a column's first `row_count` cells as text."""
        return [to_text(get_cell(cells, column)) for _, cells in self.rows[:row_count]]

    def check_width(self) -> None:
        """Raises `InputError` if a row has text past the last column."""
        width = len(self.header)
        for number, cells in self.rows:
            if any(map(to_text, cells[width:])):
                raise self.table.create_error(
                    number,
                    f"{len(cells)} cells where {width} are expected. Give each column a name, "
                    "and quote text that has separators",
                )

    def parse_lists(self) -> Schema:
        """Parses each used column in which every cell is a serialized list."""
        schema, used = self, {*range(len(self.header))} - {*self.unused_columns}
        for column in () if self.table.is_typed else used:
            texts = (to_text(get_cell(cells, column)) for _, cells in self.rows)
            if all(map(_SERIALIZED_LIST.fullmatch, filter(None, texts))):
                schema = schema._replace(
                    rows=[self._parse_list(row, column) for row in schema.rows]
                )
        return schema

    def _parse_list(self, row: Row, column: int) -> Row:
        number, cells = row
        if not (text := to_text(get_cell(cells, column))):
            return row
        try:
            return number, [*cells[:column], parse_serialized_list(text), *cells[column + 1 :]]
        except ValueError as error:
            cause = f"can't read the list {text[:40]}. Save lists as JSON Lines or Parquet"
            raise self.table.create_error(number, cause) from error


def parse_serialized_list(text: str) -> list[Any]:
    """Parses a list's JSON or Python text, or raises `ValueError`."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(text, parse_float=str), list):
            return items
    with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
        items = ast.literal_eval(text)
        # NumPy prints no commas, and Python would concatenate such strings.
        if isinstance(items, list) and repr(items).replace(" ", "") == text.replace(" ", ""):
            return items
    raise ValueError(f"Expected a list. Received: {text[:40]!r}")
