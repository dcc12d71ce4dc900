"""Converts records with named fields to a table, flattening well-known nested formats."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from iarnn_keras.data.readers.columns import find_roles
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.readers.table import Table
from iarnn_keras.text.sentences import find_sentence_spans

_CHAT_FIELDS = ("messages", "conversations")
_USER_ROLES, _ASSISTANT_ROLES = ("user", "human"), ("assistant", "gpt")


def records_to_table(
    table: Table, records: Sequence[tuple[int, Any]], options: ReadOptions
) -> Table:
    """Fills `table` with numbered records. Their field names, if any, become its header."""
    table = table._replace(is_typed=True)
    if all(isinstance(record, str) for _, record in records):
        return table.with_rows((number, [text]) for number, text in records)
    if all(isinstance(record, list | tuple) for _, record in records):
        return table.with_rows(records)
    spellings: dict[str, str] = {}  # Names that differ in letter case take the first spelling.
    rows = []
    for number, record in records:
        if not isinstance(record, Mapping):
            cause = f"expected an object with named fields, found {record!r:.40}"
            raise table.create_error(number, cause)
        try:
            flat_records = list(_flatten_record(record))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"not in the form of SQuAD or of chat turns ({type(error).__name__}: {error})"
            raise table.create_error(number, cause) from error
        for flat in flat_records:
            keys = (spellings.setdefault(str(name).strip().lower(), str(name)) for name in flat)
            rows.append(
                (number, dict(zip(keys, map(_normalize_value, flat.values()), strict=True)))
            )
    names = list(spellings.values())
    header = _rename_candidate_field(names, [row for _, row in rows], options)
    table = table.with_rows((number, [row.get(name) for name in header]) for number, row in rows)
    return table._replace(rows=[(1, list(header.values())), *table.rows] if table.rows else [])


def has_nested_format(record: Mapping[str, Any]) -> bool:
    """Whether the record holds chat turns, SQuAD paragraphs or a schema.org question."""
    fields = (*_CHAT_FIELDS, "paragraphs", "qas")
    return "acceptedAnswer" in record or any(_get_objects(record, name) for name in fields)


def transpose_columns(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns the rows of equally long lists, or of a data frame's JSON. Otherwise, nothing."""
    values = list(map(_normalize_array, columns.values()))
    if values and all(isinstance(column, dict) for column in values):
        index = dict.fromkeys(key for column in values for key in column)
        if all(str(key).isdigit() for key in index):
            return [{name: column.get(key) for name, column in columns.items()} for key in index]
    are_lists = all(isinstance(column, list) for column in values) and len({*map(len, values)}) == 1
    if are_lists and not any(isinstance(item, dict) for column in values for item in column[:1]):
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
    return []


def _normalize_array(value: Any) -> Any:
    """Converts a NumPy array, as in a data frame from Parquet, to a list."""
    return value.tolist() if isinstance(value, np.ndarray) else value


def _normalize_value(value: Any) -> Any:
    """Converts an object of lists, as Hugging Face datasets store it, to a list of objects."""
    is_columnar = isinstance(value, dict) and "answer" in find_roles(list(value), ReadOptions())
    return (transpose_columns(value) if is_columnar else None) or _normalize_array(value)


def _rename_candidate_field(
    names: list[str], rows: Sequence[Mapping[str, Any]], options: ReadOptions
) -> dict[str, str]:
    """Maps each field to its column name, and names the list of candidates `candidates`.

    That is the only list of labelled texts or, if no field holds answers, of unlabelled texts.
    Any other field of answers then holds short spans, and is dropped.
    """
    roles = find_roles(names, options)
    header = {name: name for name in names}
    if options.answer_column or "question" not in roles or {"candidate", "negative"} & roles.keys():
        return header
    item_roles = {}
    for name in names:
        items: list[Any] = next(
            (objects for row in rows if (objects := _get_objects(row, name))), [{}]
        )
        item_roles[name] = find_roles(
            list(items[0]), ReadOptions(label_column=options.label_column)
        )
    lists = [name for name in names if {"answer", "candidate"} & item_roles[name].keys()]
    labelled = [name for name in lists if {"label", "teacher"} & item_roles[name].keys()]
    matches = labelled or ([] if "answer" in roles else lists)
    if len(matches) != 1:
        return header
    answers = [name for name in names if "answer" in name.lower() and name not in matches]
    answers += [names[i] for i in roles.get("answer", ()) if names[i] not in matches]
    return {
        name: "candidates" if name in matches else name for name in names if name not in answers
    }


def _get_objects(record: Mapping[str, Any], name: str) -> list[Any]:
    items = record.get(name)
    return items if isinstance(items, list) and items and isinstance(items[0], dict) else []


def _flatten_record(record: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "acceptedAnswer" in record:
        question = record.get("name") or record.get("text")
        yield {"question": question, "answer": record["acceptedAnswer"]} | {
            name: record[name] for name in ("url", "@id") if name in record
        }
        return
    if "question" in record or not has_nested_format(record):
        has_spans = "context" in record and "answer_start" in str(record.get("answers"))
        yield _label_sentences(record["context"], record) if has_spans else record
        return
    for paragraph in [record] if "qas" in record else _get_objects(record, "paragraphs"):
        yield from (_label_sentences(paragraph["context"], qa) for qa in paragraph["qas"])
    turns = [
        (turn.get("role") or turn["from"], turn.get("content") or turn.get("value"))
        for name in _CHAT_FIELDS
        for turn in _get_objects(record, name)
    ]
    for (role, question), (next_role, answer) in itertools.pairwise(turns):
        if role in _USER_ROLES and next_role in _ASSISTANT_ROLES:
            yield {"question": question, "answer": answer}


def _label_sentences(context: str, qa: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a record of `context`'s sentences. One is a positive if an answer starts in it."""
    answers, spans = qa["answers"], find_sentence_spans(context)
    is_columnar = isinstance(answers, dict)
    offsets = answers["answer_start"] if is_columnar else [a["answer_start"] for a in answers]
    return {
        "question": qa["question"],
        "candidates": [context[start:end] for start, end in spans],
        "labels": [any(start <= int(offset) < end for offset in offsets) for start, end in spans],
    }
