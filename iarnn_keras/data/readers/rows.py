"""Parses each row of a schema into its questions and labelled candidates."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import regex

from iarnn_keras.data.readers.columns import find_roles, is_label_like_name, normalize_name
from iarnn_keras.data.readers.labels import NO_LABELS_ADVICE, parse_number, read_label
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.schema import Schema
from iarnn_keras.data.readers.table import get_cell, to_list, to_text
from iarnn_keras.errors import InputError
from iarnn_keras.text.normalization import normalize_key

_OPTION_INDEX = re.compile(r"\d+|[a-z]")
# The semicolon of an HTML entity is no separator.
_PARAPHRASE_SEPARATOR = regex.compile(r"[\n|]|(?<!&#?\w{2,8});|(?<=\?) *,")

logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """One candidate for a row's question."""

    text: str
    label: float
    teacher_score: float | None = None


class ParsedRow(NamedTuple):
    """The paraphrases of a row's question, its candidates, and all its cells."""

    questions: list[str]
    candidates: list[Candidate]
    cells: Sequence[Any]


def parse_rows(
    schema: Schema, options: ReadOptions, needs_question: bool = True
) -> Iterator[ParsedRow]:
    """Yields each row, and warns of those with an empty question or candidate."""
    dropped, table = [], schema.table
    question_columns = [*schema.roles["question"], *schema.roles.get("paraphrase", ())]
    # In a spreadsheet, a column with a plural name may hold several paraphrases in a cell.
    list_columns = {i for i in question_columns if normalize_name(schema.header[i]).endswith("s")}
    if "label" in schema.roles:
        list_columns.discard(question_columns[0])
    has_paragraphs = _has_single_answers(schema)
    for number, cells in schema.rows:
        try:
            questions = [
                question
                for i in question_columns
                for question in _parse_questions(
                    get_cell(cells, i), i in list_columns and not table.is_typed
                )
            ]
            is_usable = questions or not needs_question
            row = schema.group_by_role(cells)
            if has_paragraphs and _is_text_list(row["answer"]):
                row["answer"] = "\n\n".join(filter(None, map(to_text, row["answer"])))
            candidates = list(_parse_candidates(row, options)) if is_usable else []
        except InputError as error:
            raise table.create_error(number, str(error)) from error
        non_empty = [candidate for candidate in candidates if candidate.text]
        if not non_empty or len(non_empty) < len(candidates):
            dropped.append(number)
        yield ParsedRow(questions, non_empty, cells)
    if dropped:
        numbers = ", ".join(map(str, dropped[:10])) + (", ..." if dropped[10:] else "")
        message = "%s: dropped %d with an empty question or answer (%s %s)"
        logger.warning(message, table.name, len(dropped), table.unit, numbers)


def _has_single_answers(schema: Schema) -> bool:
    """Whether a list in the answer column is one answer's paragraphs, and not several answers."""
    if schema.roles.keys() & {"candidate", "negative", "label", "teacher"}:
        return False
    name = normalize_name(schema.header[schema.roles["answer"][0]])
    return not name.endswith(("s", "antworten", "list")) and not name.startswith("pos")


def _is_text_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) and all(isinstance(item, str) for item in cell)


def _parse_questions(cell: Any, may_split: bool) -> Iterator[str]:
    items = (
        _PARAPHRASE_SEPARATOR.split(cell) if may_split and isinstance(cell, str) else to_list(cell)
    )
    return filter(None, map(_extract_text, items))


def _parse_candidates(row: Mapping[str, Any], options: ReadOptions) -> Iterator[Candidate]:
    """Yields a row's candidates.

    If the row has no labels, each `answer` is a positive, and so is a `candidate` that equals one.
    """
    has_candidates = "candidate" in row
    items = to_list(row["candidate" if has_candidates else "answer"])
    labels, scores = (_get_aligned_values(row, role, len(items)) for role in ("label", "teacher"))
    answers = to_list(row.get("answer")) if has_candidates and not labels else []
    positives = {normalize_key(text): text for text in map(_extract_text, answers) if text}
    unlisted = dict(positives)

    for i, item in enumerate(items):
        text, fields = _extract_text(item), _get_fields_by_role(item, options)
        if fields and not labels and "negative" not in row and not options.label_column:
            _check_unnamed_labels(item, fields)
        if not text:
            label = 0.0
        elif labels or "label" in fields:
            label = read_label(labels[i] if labels else fields["label"], options.right_label)
        elif has_candidates:
            label = float(normalize_key(text) in positives)
            unlisted.pop(normalize_key(text), None)
        else:
            # An `answer` with a teacher score and no label is only a candidate.
            label = float(not scores and "teacher" not in fields)
        yield Candidate(
            text, label, _parse_teacher_score(scores[i] if scores else fields.get("teacher"))
        )
    for key, text in unlisted.items():
        if _OPTION_INDEX.fullmatch(key):
            raise InputError(f"the answer {text!r} may be an index; give its text, or `labels`")
        yield Candidate(text, 1.0)
    yield from (
        Candidate(text, 0.0) for text in map(_extract_text, to_list(row.get("negative"))) if text
    )


def _get_aligned_values(row: Mapping[str, Any], role: str, count: int) -> list[Any]:
    values = to_list(row[role]) if role in row else []
    if role in row and len(values) != count and not (role == "teacher" and values == [None]):
        raise InputError(f"{count} candidates, but {len(values)} values for their {role}")
    return values if len(values) == count else []


def _get_fields_by_role(item: Any, options: ReadOptions) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {}
    roles = find_roles(list(item), ReadOptions(label_column=options.label_column))
    return {role: list(item.values())[indices[0]] for role, indices in roles.items()}


def _check_unnamed_labels(item: Mapping[str, Any], fields: Mapping[str, Any]) -> None:
    for name, value in () if fields.keys() & {"label", "teacher"} else item.items():
        is_flag = value in ("0", "1", 0, 1) and not name.lower().endswith(("id", "start", "count"))
        if is_flag or is_label_like_name(name):
            advice = f"If it does, name it `label`. {NO_LABELS_ADVICE}"
            raise InputError(f"the field {name!r} may hold labels. {advice}")


def _extract_text(item: Any) -> str:
    if isinstance(item, dict):
        fields = _get_fields_by_role(item, ReadOptions())
        if not (roles := [role for role in ("candidate", "answer", "question") if role in fields]):
            raise InputError(f"expected a `text` field among {list(item)}")
        item = fields[roles[0]]
    if isinstance(item, list | dict):
        raise InputError(f"expected text, found {to_text(item)[:40]}")
    return to_text(item)


def _parse_teacher_score(cell: Any) -> float | None:
    score = parse_number(cell)
    if score is None and to_text(cell):
        raise InputError(f"the teacher score {to_text(cell)[:40]!r} is not a number")
    return score
