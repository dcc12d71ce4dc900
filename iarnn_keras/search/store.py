"""Stores a collection's passages and its BM25 index in SQLite."""

import collections
import contextlib
import hashlib
import io
import itertools
import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import bm25s
import numpy as np

from iarnn_keras.data.terms import DOCUMENT_PARAMETERS
from iarnn_keras.errors import InputError
from iarnn_keras.io.files import get_cache_directory
from iarnn_keras.search.passages import Passage
from iarnn_keras.sorting import find_top_k
from iarnn_keras.version import __version__

_LOCK_TIMEOUT_SECONDS = 600
# An id is never reused, so an index in memory can't name another process's newer passage.
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS documents (name BLOB PRIMARY KEY, version TEXT, error BLOB);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB, content TEXT, terms TEXT
);
CREATE INDEX IF NOT EXISTS passages_by_name ON passages (name);
CREATE TABLE IF NOT EXISTS bm25 (state TEXT, arrays BLOB);
"""


class Document(NamedTuple):
    """One version of a document, as it is stored."""

    name: str
    version: str
    passages: Sequence[Passage] = ()
    terms: Sequence[list[str]] = ()  # for each passage
    error: str = ""  # why it couldn't be read


class StoredPassage(NamedTuple):
    """A passage, and the version of the document that it was read from."""

    name: str
    version: str
    passage: Passage


class Retriever(NamedTuple):
    """A BM25 index, and the id of the passage in each of its rows."""

    bm25: bm25s.BM25
    passage_ids: np.ndarray
    state: str  # identifies that set of passages

    def find_passages(self, terms: list[str], count: int) -> Iterable[tuple[int, float]]:
        """Returns the ids and the scores of up to `count` passages that have a term."""
        scores = self.bm25.get_scores_from_ids(self.bm25.get_tokens_ids(list(dict.fromkeys(terms))))
        rows = np.flatnonzero(scores)
        rows = rows[find_top_k(scores[rows], count)]
        return zip(self.passage_ids[rows].tolist(), scores[rows].tolist(), strict=True)


def get_cache_file(key: str) -> Path:
    """Creates the file for a collection, so that only this user can read it."""
    directory = get_cache_directory() / "documents"
    directory.mkdir(0o700, exist_ok=True)
    digest = hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
    (path := directory / f"{digest}.sqlite").touch(0o600)
    return path


class PassageStore:
    """A database in a file, or with None in memory. Threads and processes may share it."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.RLock()
        self._database = sqlite3.connect(
            path or ":memory:", timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False
        )
        weakref.finalize(self, self._database.close)
        with self._transact() as database:
            try:
                database.executescript(_SCHEMA)
            except sqlite3.DatabaseError as error:
                if not path or error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                    raise
                path.write_bytes(b"")  # It is only a cache.
                database.executescript(_SCHEMA)

    def list_documents(self) -> dict[str, Document]:
        """Returns each document without its passages. One from another release is "outdated"."""
        with self._transact() as database:
            rows = database.execute("SELECT name, version, error FROM documents").fetchall()
        documents = (
            Document(os.fsdecode(n), _parse_version(v), error=os.fsdecode(e)) for n, v, e in rows
        )
        return {document.name: document for document in documents}

    def replace_documents(self, documents: Iterable[Document]) -> None:
        """Stores the documents in one transaction. One with no version is deleted."""
        with self._transact() as database:
            for name, version, passages, terms, error in documents:
                key = os.fsencode(name)  # A filename need not be valid Unicode.
                database.execute("DELETE FROM passages WHERE name = ?", [key])
                database.execute("DELETE FROM documents WHERE name = ?", [key])
                if version:
                    row = key, f"{__version__} {version}", os.fsencode(error)
                    database.execute("INSERT INTO documents VALUES (?, ?, ?)", row)
                rows = zip(itertools.repeat(key), map(json.dumps, passages), map(" ".join, terms))
                database.executemany("INSERT INTO passages VALUES (NULL, ?, ?, ?)", rows)

    def get_passage(self, passage_id: int) -> StoredPassage | None:
        """Returns a passage, or None if it was deleted."""
        query = "SELECT name, version, content FROM passages JOIN documents USING (name) WHERE id=?"
        with self._transact() as database:
            row = database.execute(query, [passage_id]).fetchone()
        return row and StoredPassage(
            os.fsdecode(row[0]), _parse_version(row[1]), Passage(*json.loads(row[2]))
        )

    def load_retriever(self, current: Retriever | None) -> Retriever:
        """Returns the index of the stored passages: `current`, the stored one, or a new one."""
        with self._transact() as database:
            count, last_id = database.execute("SELECT count(*), max(id) FROM passages").fetchone()
            state = f"{count} {last_id}"
            if current and current.state == state:
                return current
            row = database.execute("SELECT arrays FROM bm25 WHERE state = ?", [state]).fetchone()
            query = "SELECT id, terms FROM passages WHERE id <= ?"
            rows = [] if row else database.execute(query, [last_id]).fetchall()
        if row:
            return _restore_retriever(dict(np.load(io.BytesIO(row[0]))), state)
        arrays = _build_index(rows)
        np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
        with self._transact() as database:
            database.execute("DELETE FROM bm25")
            if file.tell() < database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH):
                database.execute("INSERT INTO bm25 VALUES (?, ?)", [state, file.getbuffer()])
        return _restore_retriever(arrays, state)

    @contextlib.contextmanager
    def _transact(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path}: {error}. This cache can be deleted") from error


def _parse_version(version: str) -> str:
    """Returns the file's version, or "outdated" if another release stored its passages."""
    release, _, file_version = version.partition(" ")
    return file_version if release == __version__ else "outdated"


def _build_index(rows: Sequence[tuple[int, str]]) -> dict[str, np.ndarray]:
    vocabulary = collections.defaultdict[str, int](itertools.count().__next__)
    # Splitting at " " gives even a passage with no terms one, which bm25s requires.
    ids = [list(map(vocabulary.__getitem__, terms.split(" "))) for _, terms in rows or [(0, "")]]
    bm25 = bm25s.BM25(*DOCUMENT_PARAMETERS)
    matrix = bm25.build_index_from_ids(list(vocabulary.values()), ids, show_progress=False)
    terms = np.frombuffer(" ".join(vocabulary).encode(), np.uint8)
    return matrix | {"terms": terms, "passage_ids": np.array([row[0] for row in rows], np.int64)}


def _restore_retriever(arrays: dict[str, np.ndarray], state: str) -> Retriever:
    bm25, terms = bm25s.BM25(*DOCUMENT_PARAMETERS), arrays["terms"].tobytes().decode().split(" ")
    bm25.scores, bm25.nonoccurrence_array = arrays, None
    bm25.vocab_dict = dict(zip(terms, itertools.count()))
    return Retriever(bm25, arrays["passage_ids"], state)
