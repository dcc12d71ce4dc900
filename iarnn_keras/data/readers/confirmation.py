"""Keeps the confirmed records of the server's query log."""

import logging

from iarnn_keras.data.readers.table import Table, get_cell, to_text
from iarnn_keras.errors import InputError

# Together these identify a query log.
TIME_COLUMN, CONFIRMED_COLUMN = "logged_at", "confirmed"
WHERE_COLUMN = "where"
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
    if WHERE_COLUMN in header:
        # Against the whole FAQ, such a question's entry would compete with those that it excluded.
        count, column = len(rows), header.index(WHERE_COLUMN)
        rows = [row for row in rows if not to_text(get_cell(row[1], column))]
        if not rows:
            cause = "every confirmed record has `where`, which only the bot applies"
            raise InputError(f"{table.name}: {cause}")
        if count > len(rows):
            message = "%s: skipped %d records with `where`, which only the bot applies"
            logger.warning(message, table.name, count - len(rows))
    dropped = TIME_COLUMN, CONFIRMED_COLUMN, WHERE_COLUMN, "status", "probability"
    columns = [i for i, name in enumerate(header) if name not in dropped]
    return table.with_rows(
        (n, [get_cell(cells, i) for i in columns]) for n, cells in [table.rows[0], *rows]
    )
