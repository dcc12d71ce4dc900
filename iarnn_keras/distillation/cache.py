"""Caches a slow model's results as they are computed, so that an interrupted call resumes."""

import contextlib
import hashlib
import itertools
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path

import tqdm

from iarnn_keras.errors import InputError
from iarnn_keras.io.files import get_cache_directory

_ITEMS_PER_COMMIT, _LOG_INTERVAL_SECONDS = 2048, 30

logger = logging.getLogger(__name__)


def compute_cached[Item: Hashable](
    namespace: str,
    items: Sequence[Item],
    compute: Callable[[list[Item]], Sequence[bytes]],
    progress_label: str | None = None,
) -> list[bytes]:
    """Returns the result for each item. The cache stores each item's hash, not its text.

    Args:
        namespace: Identifies the model, its revision and its precision.
        items: Texts, or tuples of them.
        compute: Returns the results for a list of uncached items.
        progress_label: If set, a terminal shows a progress bar with this label.
    """

    def hash_item(item: Item) -> bytes:
        return hashlib.sha256(json.dumps([namespace, item]).encode()).digest()[:16]

    distinct, last_log_time = list(dict.fromkeys(items)), time.monotonic()
    with _open_database() as database:
        query = "SELECT result FROM results WHERE key = ?"
        results = {
            item: row[0] for item in distinct for row in database.execute(query, [hash_item(item)])
        }
        missing = [item for item in distinct if item not in results]
        with tqdm.tqdm(
            desc=progress_label,
            initial=len(results),
            total=len(distinct),
            leave=False,
            disable=None if progress_label and missing else True,
        ) as progress:
            for batch in itertools.batched(missing, _ITEMS_PER_COMMIT, strict=False):
                results.update(zip(batch, compute(list(batch)), strict=True))
                with database:
                    rows = [(hash_item(item), results[item]) for item in batch]
                    database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)
                progress.update(len(batch))
                if progress.disable and time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
                    logger.info("Computed %s of %s", f"{len(results):,}", f"{len(distinct):,}")
                    last_log_time = time.monotonic()
    return [results[item] for item in items]


def get_int8_path(model_version: str, suffix: str = "") -> Path:
    """Returns where a converted model is cached."""
    digest = hashlib.sha256(model_version.encode()).hexdigest()
    return get_cache_directory() / "int8" / f"{digest}{suffix}"


@contextlib.contextmanager
def _open_database() -> Iterator[sqlite3.Connection]:
    path = get_cache_directory() / "teachers.sqlite"
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, result BLOB)"
            )
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: can't use the teacher cache: {error}") from error
