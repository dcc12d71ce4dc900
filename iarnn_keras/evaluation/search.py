"""Evaluates a `DocumentIndex` on questions, each with the documents that answer it."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.data.readers.columns import find_roles
from iarnn_keras.data.readers.formats import read_tables
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.table import MAX_HEADER_OFFSET, Table, get_cell, to_text
from iarnn_keras.errors import InputError
from iarnn_keras.search.index import DocumentIndex

DEPTH = 10
_PATH_COLUMN = re.compile(r"(?i)(expected|correct)?[ _-]?(path|file(name)?|document|source|)s?")


class DocumentQuestion(NamedTuple):
    """A question, and the paths of the documents that answer it, which may be none."""

    text: str
    paths: frozenset[str]


def read_questions(
    path: Path, options: ReadOptions, index: DocumentIndex
) -> list[DocumentQuestion]:
    """Reads a table of questions and paths. `options.answer_column` may name the paths' column."""
    known_paths: dict[str, str] = {}
    for name in index.source.scan().versions:
        document = index.source.get_path(name)
        known_paths |= dict.fromkeys([name, document, os.path.abspath(document)], document)  # noqa: PTH100
    questions = []
    for table in read_tables(path, options._replace(answer_column=None), ["question"]):
        start, question_column, path_column = _find_columns(table, options)
        for number, cells in table.rows[start:]:
            cell = get_cell(cells, path_column)
            names = list(map(to_text, cell)) if isinstance(cell, list) else [to_text(cell)]
            if names and names[0] not in known_paths:
                names = re.split(r"[;|\n]", ";".join(names))
            names = [os.path.normpath(n.strip().replace("\\", "/")) for n in names if n.strip()]
            if unknown := [name for name in names if name not in known_paths]:
                raise InputError(f"{table.name}, {table.unit} {number}: no document {unknown[0]!r}")
            if text := to_text(get_cell(cells, question_column)):
                questions.append(
                    DocumentQuestion(text, frozenset(map(known_paths.__getitem__, names)))
                )
    if not any(question.paths for question in questions):
        raise InputError(f"{path}: no question has a path")
    return questions


def evaluate_search(index: DocumentIndex, questions: Sequence[DocumentQuestion]) -> dict[str, Any]:
    """Returns the metrics of the index and of its BM25 stage, by the rank of a correct passage."""
    ranks, bm25_ranks, is_answered = [], [], []
    for text, paths in questions:
        results = index.search(text, DEPTH)
        ranks.append(_find_rank((result["path"] for result in results), paths))
        retrieved, _ = index.retrieve(text, DEPTH)
        bm25_ranks.append(_find_rank((index.source.get_path(p.name) for p in retrieved), paths))
        is_answered.append(any(result["probability"] >= index.threshold for result in results))
    has_path, is_first = np.array([bool(q.paths) for q in questions]), np.equal(ranks, 1)

    def summarize_ranks(values: list[float]) -> dict[str, float]:
        ranks = np.array(values)[has_path]
        return {
            "p_at_1": np.mean(ranks == 1),
            "top_3": np.mean(ranks <= 3),
            "mrr": np.mean(1 / ranks),
        }

    return {
        "questions": len(questions),
        "questions_with_no_answer": int(np.sum(~has_path)),
        **summarize_ranks(ranks),
        "bm25": summarize_ranks(bm25_ranks),
        "threshold": index.threshold,
        "correct": np.mean(is_first & is_answered),
        "incorrect": np.mean(~is_first & is_answered),
        "abstained": 1 - np.mean(is_answered),
        "missed": [
            q.text for q, flag in zip(questions, is_first, strict=True) if q.paths and not flag
        ],
    }


def _find_rank(paths: Iterable[str], expected: frozenset[str]) -> float:
    return next((rank for rank, path in enumerate(paths, start=1) if path in expected), np.inf)


def _find_columns(table: Table, options: ReadOptions) -> tuple[int, int, int]:
    """Returns the index of the first row after the header, and those of the two columns."""
    pattern = re.compile(re.escape(options.answer_column), re.I) if options.answer_column else None
    for index, (_, header) in enumerate(table.rows[:MAX_HEADER_OFFSET]):
        names = list(map(to_text, header))
        columns = [i for i, n in enumerate(names) if n and (pattern or _PATH_COLUMN).fullmatch(n)]
        columns = [i for i in columns if "path" in names[i].lower()] or columns
        if len(columns) == 1 and (questions := find_roles(header, options).get("question")):
            return index + 1, questions[0], columns[0]
    raise InputError(
        f"{table.name}: expected a `question` column and one `path` column. For other names, pass "
        "`question_column=` and `answer_column=`"
    )
