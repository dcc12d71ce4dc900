"""Keeps the confirmed records of the server's query log."""

import logging
import re

from iarnn_keras.data.readers.table import Table, get_cell, to_text
from iarnn_keras.errors import InputError

# Together these identify a query log.
TIME_COLUMN, CONFIRMED_COLUMN = "logged_at", "confirmed"
WHERE_COLUMN, _FILTER_COLUMN = "where", "logged_where"
_TRUE, _FALSE = ("true", "yes", "1"), ("false", "no", "0", "")

logger = logging.getLogger(__name__)


def filter_confirmed(table: Table) -> Table:
    """Returns a query log's confirmed rows, without the server's columns, or any other table."""
    header = [to_text(cell).lower() for cell in table.rows[0][1]]
    if TIME_COLUMN not in header or CONFIRMED_COLUMN not in header:
        return table
    rows = []
    for number, cells in table.rows[1:]:
        value = to_text(get_cell(cells, header.index(CONFIRMED_COLUMN))).lower()
        if value not in (*_TRUE, *_FALSE):
            raise table.create_error(
                number, f"`confirmed` must be true or false. Received: {value!r:.40}"
            )
        rows += [(number, cells)] if value in _TRUE else []
    if not rows:
        raise InputError(f"{table.name}: no record of the query log has `confirmed` set to true")
    logger.info("%s: skipped %d unconfirmed records", table.name, len(table.rows) - 1 - len(rows))
    dropped = TIME_COLUMN, CONFIRMED_COLUMN, "status", "probability"
    columns = [i for i, name in enumerate(header) if name not in dropped]
    # In any other table, a column named `where` is metadata.
    number, cells = table.rows[0]
    names = [
        _FILTER_COLUMN if name == WHERE_COLUMN else cell
        for name, cell in zip(header, cells, strict=True)
    ]
    return table.with_rows(
        (n, [get_cell(cells, i) for i in columns]) for n, cells in [(number, names), *rows]
    )


def is_incomplete_record(line: str) -> bool:
    """Whether a line that isn't valid JSON is an unconfirmed record that a crash cut short."""
    start = f'{{"{TIME_COLUMN}": "'
    is_record = line.startswith(start) or (len(line) > 2 and start.startswith(line))
    return is_record and not re.search(rf'(?i)"{CONFIRMED_COLUMN}": *"?({"|".join(_TRUE)})', line)
