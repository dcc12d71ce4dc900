"""The table that every file format is read into, and the limits on its size."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from iarnn_keras.errors import InputError

MAX_BYTES, MAX_ROWS = 2**30, 5_000_000
# Titles and notes above the header fit in this many rows.
MAX_HEADER_OFFSET = 30

Row = tuple[int, Sequence[Any]]
HeaderTest = Callable[[Sequence[Any]], bool]


class Table(NamedTuple):
    """Numbered rows, none of them empty. They include the header, if there is one."""

    name: str
    unit: str  # what the numbers count, for messages
    rows: Sequence[Row] = ()
    is_typed: bool = False  # whether the format can hold a list, so that text is always text
    is_plain: bool = False  # whether each row is a line of text, and there is no header

    def create_error(self, row_number: int, cause: str) -> InputError:
        """Returns an error that names the file and the row."""
        return InputError(f"{self.name}, {self.unit} {row_number}: {cause}")

    def with_rows(self, rows: Iterable[Row]) -> Table:
        """Returns a copy with the non-empty `rows`."""
        non_empty: list[Row] = []
        for row in rows:
            if any(map(to_text, row[1])):
                check_rows(self.name, len(non_empty))
                non_empty.append(row)
        return self._replace(rows=non_empty)


def check_rows(name: object, count: int) -> None:
    """Raises if a file has too many rows."""
    if count > MAX_ROWS:
        raise InputError(f"{name}: more than the limit of {MAX_ROWS:,} rows")


def check_bytes(name: object, count: int) -> None:
    """Raises if a file, or its decompressed content, is too large."""
    if count > MAX_BYTES:
        raise InputError(f"{name}: it holds more than the limit of {MAX_BYTES:,} bytes")


def to_text(cell: Any) -> str:
    """Returns a cell as text, with plain line breaks and no outer spaces."""
    if cell is None or cell != cell:  # NaN marks an empty cell in a data frame.
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if not text.isascii():
        # JSON can spell a lone surrogate, which UTF-8 can't. Concatenated files have inner BOMs.
        text = text.encode(errors="replace").decode().removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def get_cell(cells: Sequence[Any], column: int) -> Any:
    """Returns a cell, or None past the end of a short row."""
    return cells[column] if column < len(cells) else None


def count_filled(cells: Sequence[Any]) -> int:
    """Returns the number of non-empty cells."""
    return sum(map(bool, map(to_text, cells)))


def to_list(cell: Any) -> list[Any]:
    """Returns a cell's items, or the cell as the only item."""
    return list(cell) if isinstance(cell, list | tuple) else [cell]
