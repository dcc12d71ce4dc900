"""Reads a directory in BEIR's layout, and a first stage's run in TREC's format."""

import collections
import csv
import json
import urllib.parse
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from iarnn_keras.data.readers.decoding import open_binary
from iarnn_keras.errors import InputError

MAX_BYTES = 2**32
_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error)


class Collection(NamedTuple):
    """Documents and queries by id, and each split's relevance judgements."""

    documents: dict[str, str]
    queries: dict[str, str]
    qrels: dict[str, dict[str, dict[str, int]]]


def read_beir(directory: Path) -> Collection:
    """Reads `corpus.jsonl`, `queries.jsonl` and `qrels/*.tsv`. A title is prepended to its text."""
    if not directory.is_dir():
        raise InputError(f"{directory}: no such directory")
    qrels_files = sorted([*directory.glob("qrels/*.tsv.gz"), *directory.glob("qrels/*.tsv")])
    if not qrels_files:
        raise InputError(f"{directory}: not a BEIR directory, as it has no qrels/*.tsv")

    def parse_text(line: str) -> tuple[str, str]:
        record = json.loads(line)
        return str(record["_id"]), " ".join([record.get("title") or "", record["text"]]).strip()

    def read_texts(name: str) -> dict[str, str]:
        path = directory / f"{name}.jsonl"
        if not path.exists() and (compressed := path.with_suffix(".jsonl.gz")).exists():
            path = compressed
        return dict(_parse_lines(path, parse_text, 'an object with "_id" and "text"'))

    documents, queries = read_texts("corpus"), read_texts("queries")
    qrels = {path.name.partition(".tsv")[0]: _read_qrels(path, queries) for path in qrels_files}
    return Collection(documents, queries, qrels)


def read_run(path: Path, collection: Collection) -> dict[str, list[str]]:
    """Returns each query's document ids, in trec_eval's order."""

    def parse_entry(line: str) -> tuple[str, float, str]:
        query, _, document, _, score, _ = line.split()
        document = _unescape_id(document, collection.documents)
        collection.documents[document]  # Raises KeyError for an unknown document.
        return _unescape_id(query, collection.queries), float(score), document

    entries = collections.defaultdict(set)
    expected = "`query Q0 document rank score name`, with a document of the corpus"
    for query, score, document in _parse_lines(path, parse_entry, expected):
        entries[query].add((score, document))
    return {
        query: list(dict.fromkeys(document for _, document in sorted(scored, reverse=True)))
        for query, scored in entries.items()
    }


def escape_id(identifier: Any) -> str:
    """Percent-encodes an id with whitespace, which would split a field of a TREC file."""
    text = str(identifier)
    return text if text.split() == [text] else urllib.parse.quote(text, safe="") or "%"


def _unescape_id(identifier: str, known: Container[str]) -> str:
    return identifier if identifier in known else urllib.parse.unquote(identifier)


def _read_qrels(path: Path, queries: dict[str, str]) -> dict[str, dict[str, int]]:
    def parse_judgement(line: str) -> tuple[str, str, int] | None:
        fields = next(csv.reader([line], delimiter="\t"))[:3] if "\t" in line else line.split()
        query, document, grade = fields
        if grade.strip().lower() == "score":
            return None
        queries[query]  # Raises KeyError for an unknown query.
        return query, document, max(int(grade), 0)

    qrels: dict[str, dict[str, int]] = {}
    expected = "a known query id, a document id and an integer"
    for query, document, grade in filter(None, _parse_lines(path, parse_judgement, expected)):
        qrels.setdefault(query, {})[document] = grade
    if not qrels:
        raise InputError(f"{path}: it has no judgements")
    return qrels


def _parse_lines(path: Path, parse: Callable[[str], Any], expected: str) -> Iterator[Any]:
    size_error = InputError(f"{path}: expected a file of at most {MAX_BYTES:,} bytes")
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise size_error
    with open_binary(path) as file:
        byte_count = 0
        for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES + 1), b""), start=1):
            if (byte_count := byte_count + len(line)) > MAX_BYTES:
                raise size_error
            try:
                if line.strip():
                    yield parse(line.decode("utf-8-sig"))
            except _PARSE_ERRORS as error:
                cause = (f"found no {error}" if isinstance(error, KeyError) else str(error))[:100]
                raise InputError(f"{path}, line {number}: expected {expected} ({cause})") from error
