"""The opt-in log of queries, as JSON Lines that `read_examples` reads once they are confirmed."""

import datetime
import json
import logging
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from iarnn_keras.data.readers.confirmation import CONFIRMED_COLUMN, TIME_COLUMN, WHERE_COLUMN
from iarnn_keras.errors import InputError
from iarnn_keras.faq.bot import Faq
from iarnn_keras.inference.ranking import RankedCandidate
from iarnn_keras.json_api import FaqReply, Request, SearchReply

logger = logging.getLogger(__name__)


class QueryLog:
    """Appends to a file that it creates with mode 0600, and opens again for each record.

    Raises:
        InputError: If `path` isn't a `.jsonl` file, or has other content than a query log's.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix != ".jsonl":
            raise InputError(f"{path}: a query log's name must end in .jsonl")
        path.touch(0o600)
        with path.open("rb") as file:
            if (line := file.readline()).strip() and TIME_COLUMN.encode() not in line:
                raise InputError(f"{path}: the file exists, and isn't a query log")
        self._path, self._lock = path, threading.Lock()

    def write_faq_reply(self, request: Request, reply: FaqReply, faq: Faq) -> None:
        """Logs a question with any top entry, named by an id that is unique, or by its answer."""
        fields: dict[str, Any] = {"answer": "", "status": reply["status"]}
        if reply["ranking"]:
            top = reply["ranking"][0]
            is_unique = faq.names.find_answers(top["id"]) == {top["answer"]}
            has_id = any(row.id == top["id"] for row in faq.entries[top["corpus_id"]])
            fields["answer"] = top["id" if has_id and is_unique else "answer"]
            fields["probability"] = top["probability"]
        if request.where:
            fields[WHERE_COLUMN] = json.dumps(request.where)
        self._write_record(request.question, fields)

    def write_search_reply(self, question: str, reply: SearchReply) -> None:
        """Logs a question with the path of its answer, which is blank if it has none."""
        path = reply["ranking"][0]["path"] if reply["has_answer"] else ""
        self._write_record(question, {"path": path})

    def write_ranking(self, question: str, texts: Sequence[str], top: RankedCandidate) -> None:
        """Logs a question with its candidates, of which the top one is labelled as the positive."""
        labels = [int(i == top["corpus_id"]) for i in range(len(texts))]
        self._write_record(question, {"candidates": texts, "labels": labels})

    def _write_record(self, question: str, fields: dict[str, Any]) -> None:
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        record = {TIME_COLUMN: time, "question": question, CONFIRMED_COLUMN: False, **fields}
        try:
            with self._lock:
                _append_line(self._path, json.dumps(record).encode() + b"\n")
        except OSError as error:
            logger.warning("Can't write the query log %s: %s", self._path, error.strerror)


def _append_line(path: Path, line: bytes) -> None:
    """Appends all of `line` or, if the disk is full, none of it."""
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    with os.fdopen(descriptor, "a+b", buffering=0) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            line = line if file.read(1) == b"\n" else b"\n" + line  # An editor may strip it.
        try:
            while line:
                line = line[file.write(line) :]
        except OSError:
            file.truncate(size)
            raise
