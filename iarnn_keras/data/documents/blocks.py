"""What every document reader yields."""

from typing import NamedTuple


class Block(NamedTuple):
    """A heading, a paragraph, a list item, a table row or a piece of code."""

    text: str  # with a line break wherever the file has one, which gives each sentence its line
    line: int | None  # of its first character, from 1. A PDF has none.
    heading_level: int = 0  # lower for an outer heading, and 0 for text
    page: int | None = None  # in a PDF, from 1
    is_code: bool = False


def format_table_row(header: list[str], cells: list[str]) -> str:
    """Returns a row as one sentence, in which each cell has its column's name.

    Example:
        >>> format_table_row(["Plan", "Seats"], ["Team", "10"])
        'Plan: Team; Seats: 10'
    """
    names = header if len(header) == len(cells) else [""] * len(cells)
    pairs = zip(names, cells, strict=True)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
