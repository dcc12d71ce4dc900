"""Resolves the names by which a query log refers to an FAQ's entries."""

import collections
import dataclasses
import itertools
import json
from collections.abc import Sequence

from iarnn_keras.data.row_filter import RowFilter
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, FaqRow
from iarnn_keras.text.normalization import normalize_key


class EntryNames:
    """Finds an entry by its answer, its id or one of its questions, in that order."""

    def __init__(self, rows: Sequence[FaqRow]) -> None:
        self._rows = rows
        self._tables: dict[tuple[bool, str], dict[str, set[str]]] = {}

    def find_answers(self, name: str) -> set[str]:
        """Returns the answer of each entry with this name. An exact spelling takes precedence."""
        for is_normalized, field in itertools.product((False, True), ("answer", "id", "question")):
            key = normalize_key(name) if is_normalized else name
            if answers := self._get_table(is_normalized, field).get(key):
                return answers
        return set()

    def _get_table(self, is_normalized: bool, field: str) -> dict[str, set[str]]:
        if (is_normalized, field) not in self._tables:
            table = collections.defaultdict(set)
            for row in self._rows:
                if name := getattr(row, field):
                    table[normalize_key(name) if is_normalized else name].add(row.answer)
            self._tables[is_normalized, field] = table
        return self._tables[is_normalized, field]


def group_by_filter(
    examples: Sequence[Example], rows: Sequence[FaqRow]
) -> list[tuple[list[int], Sequence[FaqRow]]]:
    """Returns, for each distinct `where`, the indices of its examples and the rows that match."""
    groups = collections.defaultdict(list)
    for i, example in enumerate(examples):
        groups[json.dumps(example.where or {}, sort_keys=True, default=list)].append(i)
    row_filter = RowFilter(rows)
    return [
        (indices, row_filter.select_rows(where) if (where := examples[indices[0]].where) else rows)
        for indices in groups.values()
    ]


def resolve_entry_names(examples: Sequence[Example], faq: Sequence[FaqRow]) -> Sequence[Example]:
    """Replaces each candidate that names an entry with its answer, and applies any `where`.

    Raises:
        InputError: If a name fits several entries, or a positive's fits none.
    """
    if not faq:
        if filtered := next((example for example in examples if example.where), None):
            question = filtered.question[:60]
            raise InputError(f"{question!r} has a `where` filter, so pass its FAQ as `answers=`")
        return examples
    resolved, all_answers = list(examples), frozenset(row.answer for row in faq)
    has_questions = any(row.question for row in faq)
    for indices, rows in group_by_filter(examples, faq):
        names, excluded = EntryNames(rows), all_answers - {row.answer for row in rows}
        for i in indices:
            pairs = zip(examples[i].candidates, examples[i].labels, strict=True)
            candidates = [
                _resolve_name(name, names, examples[i], is_required=has_questions and label > 0)
                for name, label in pairs
            ]
            resolved[i] = dataclasses.replace(
                examples[i], candidates=candidates, excluded_answers=excluded
            )
    return resolved


def _resolve_name(name: str, names: EntryNames, example: Example, is_required: bool) -> str:
    answers = names.find_answers(name)
    if len(answers) == 1 or not (answers or is_required):
        return next(iter(answers), name)
    scope = f" that matches {example.where}" if example.where else ""
    cause = (
        f"{len(answers)} entries{scope} with the id or question {name[:60]!r}"
        if answers
        else f"no answer, id or question {name[:60]!r}{scope}"
    )
    advice = ". Name the entry by its answer, or give each entry its own id" if answers else ""
    raise InputError(
        f"The FAQ has {cause}, which is given as the entry for {example.question[:60]!r}{advice}"
    )
