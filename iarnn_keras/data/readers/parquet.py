"""Reads Parquet files."""

import re
from pathlib import Path

import arro3.io

from iarnn_keras.data.readers.columns import find_roles, is_label_like_name
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.records import records_to_table
from iarnn_keras.data.readers.table import Table, check_bytes, check_rows
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.io.silence import suppress_native_stderr

_BULK_TYPE = re.compile(r"Binary|List\([^)]*Float")  # images, audio and embeddings
_ROWS_PER_BATCH = 64


def read_parquet(path: Path, options: ReadOptions) -> Table:
    """Reads every column, except unused ones of binary data or embeddings."""
    try:
        with suppress_native_stderr():
            batches = arro3.io.read_parquet(path, batch_size=_ROWS_PER_BATCH)
        names = [
            name
            for name, data_type in zip(batches.schema.names, batches.schema.types, strict=True)
            if find_roles([name], options)
            or is_label_like_name(name)
            or not _BULK_TYPE.search(str(data_type))
        ]
        # A repeated value is stored once, so only decoding shows the size.
        byte_count = row_count = 0
        for batch in batches:
            check_rows(path, row_count := row_count + batch.num_rows)
            check_bytes(path, byte_count := byte_count + batch.select(names).nbytes)
        records = [
            dict(zip(names, row, strict=True))
            for batch in arro3.io.read_parquet(path)
            for row in zip(*(batch[name].to_pylist() for name in names), strict=True)
        ]
    except InputError, KeyboardInterrupt:
        raise
    except BaseException as error:  # For a damaged footer, arro3 raises a Rust panic.
        raise InputError(f"{path}: not a Parquet file ({summarize_error(error)})") from error
    return records_to_table(Table(str(path), "row"), list(enumerate(records, start=1)), options)
