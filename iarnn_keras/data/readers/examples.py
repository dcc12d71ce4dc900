"""Reads users' files as examples."""

import itertools
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from iarnn_keras.data.readers.formats import read_tables
from iarnn_keras.data.readers.headers import create_missing_header_error, infer_schemas
from iarnn_keras.data.readers.labels import parse_label
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.rows import Candidate, parse_rows
from iarnn_keras.data.readers.table import get_cell, to_text
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, count_pairs
from iarnn_keras.io.files import PathLike
from iarnn_keras.text.normalization import normalize_key

MAX_PAIRS = 5_000_000

logger = logging.getLogger(__name__)


class _Question(NamedTuple):
    text: str
    is_paraphrase: bool
    where: str  # a logged filter, as JSON


def read_examples(
    path: PathLike,
    *,
    question_column: str | None = None,
    answer_column: str | None = None,
    label_column: str | None = None,
    right_label: str | float | None = None,
    encoding: str | None = None,
) -> list[Example]:
    """Reads labelled pairs, an FAQ, or a record for each question.

    What was read, merged and dropped is logged to the `iarnn_keras` logger.

    Args:
        path: A CSV, TSV, XLSX, JSON, JSON Lines, Markdown or Parquet file, or `Q:` and `A:` text.
        question_column: The question column's name, if unusual. With no header, its number.
        answer_column: The answer or candidate column, likewise.
        label_column: The label column, likewise, or "none" if every answer is a positive.
        right_label: The label of a positive, or the lowest positive grade, if that isn't 1.
        encoding: The file's encoding, if detection gets it wrong.

    Returns:
        An example for each distinct question.

    Raises:
        InputError: If the file is invalid or ambiguous, or has no positive or teacher score.
    """
    options = ReadOptions(question_column, answer_column, label_column, right_label, encoding)
    examples = read_unlabelled_examples(Path(path), options)
    if not any(example.right or example.teacher_scores for example in examples):
        raise InputError(f"{path}: no question has a positive; add a `label` column with 1s")
    return examples


def read_unlabelled_examples(path: Path, options: ReadOptions) -> list[Example]:
    """Like `read_examples`, but labels are optional."""
    by_key: dict[_Question, tuple[_Question, dict[str, Candidate]]] = {}
    by_text: dict[_Question, dict[str, Candidate]] = {}  # saves normalizing a repeated question
    duplicate_count = conflict_count = 0
    for pair_count, (question, candidate) in enumerate(_read_pairs(path, options)):
        if pair_count >= MAX_PAIRS:
            raise InputError(f"{path}: more than the limit of {MAX_PAIRS:,} pairs")
        if question not in by_text:
            normalized = question._replace(text=normalize_key(question.text))
            by_text[question] = by_key.setdefault(normalized, (question, {}))[1]
        key = " ".join(candidate.text.split())
        key = candidate.text if key == candidate.text else key  # One copy in memory, not two.
        previous = by_text[question].setdefault(key, candidate)
        if previous is not candidate:
            duplicate_count += 1
            conflict_count += previous.label != candidate.label
            by_text[question][key] = candidate if candidate.label > previous.label else previous
    if not by_key:
        raise InputError(f"{path}: no row has both a question and an answer")

    examples = [
        _build_example(path, text, [*by_answer.values()]) for text, by_answer in by_key.values()
    ]
    counts = len(examples), count_pairs(examples), sum(len(example.right) for example in examples)
    message = "%s: read %s questions with %s candidates, %s of them positives"
    logger.info(message, path, *(f"{count:,}" for count in counts))
    if len(by_text) > len(by_key):
        logger.info("%s: merged %d other spellings of a question", path, len(by_text) - len(by_key))
    if duplicate_count:
        logger.info("%s: merged %d repeated pairs", path, duplicate_count)
    if conflict_count:
        logger.warning(
            "%s: %d repeated pairs had two labels; kept the higher", path, conflict_count
        )
    return examples


def _build_example(path: Path, question: _Question, candidates: list[Candidate]) -> Example:
    texts, labels, scores = map(list, zip(*candidates, strict=True))
    if 0 < scores.count(None) < len(scores):
        raise InputError(f"{path}: only some candidates of {question.text!r} have a teacher score")
    teacher_scores = None if None in scores else scores
    try:
        where = json.loads(question.where or "null")
    except ValueError as error:
        raise InputError(f"{path}: the `where` of {question.text!r} isn't valid JSON") from error
    return Example(
        question.text,
        texts,
        labels,
        teacher_scores,
        is_paraphrase=question.is_paraphrase,
        where=where,
    )


def _read_pairs(path: Path, options: ReadOptions) -> Iterator[tuple[_Question, Candidate]]:
    tables = read_tables(path, options)
    if not (schemas := infer_schemas(tables, options)):
        raise create_missing_header_error(tables[0])
    for schema in schemas:
        # Without teacher scores, a column of this name may hold labels.
        unused = schema.unused_columns if "teacher" in schema.roles else ()
        columns = [i for i in unused if schema.header[i] == "is_paraphrase"]
        for row in parse_rows(schema, options):
            is_paraphrase = any(parse_label(get_cell(row.cells, i)) for i in columns)
            cell = (
                get_cell(row.cells, schema.roles["filter"][0]) if "filter" in schema.roles else None
            )
            where = json.dumps(cell) if isinstance(cell, dict) else to_text(cell)
            questions = (_Question(text, is_paraphrase, where) for text in row.questions)
            yield from itertools.product(questions, row.candidates)
