"""Answers questions from an FAQ."""

import concurrent.futures
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, FaqRow, check_texts, faq_rows
from iarnn_keras.faq.entries import Entries, by_entry, prepare
from iarnn_keras.faq.rule import SHORTLIST, Reading, read_entries
from iarnn_keras.files import PathLike
from iarnn_keras.layers.base import Tensor
from iarnn_keras.models.calls import Traced, encoded
from iarnn_keras.models.loading import as_ranker
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.models.scorer import check_top_k
from iarnn_keras.readers.faq_rows import read_faq_rows
from iarnn_keras.readers.options import ReadOptions

Answer = dict[str, Any]


class Faq:
    """A bot over an FAQ. It needs no training, so an added or edited row works at once.

    An entry is an answer with all its phrasings. A result has `corpus_id` (the entry's position),
    `score`, `probability`, `answer` (also as `text`), the `question` that matched best, that row's
    `id` or else the position as text, and its other columns. One of those with a name in this
    list becomes, say, `column_score`.

    Args:
        entries: A file that `read_examples` can read; or records such as `{"question": ...,
            "answer": ..., "url": ...}`, in which the question may be a list; or examples.
        model: A ranker, or what `load` takes. By default, the general model.
        threshold: The least probability of a good answer. By default, the model's for FAQs.
        **options: The column names, `right_label` and `encoding`, as for `read_examples`.

    Example:
        >>> faq = Faq([{"question": "How do I cancel my order?", "answer": "Choose Cancel."}])
        >>> faq.ask("can i cancel an order")["answer"], faq.ask("Is it raining?")
        ('Choose Cancel.', None)
    """

    def __init__(
        self,
        entries: PathLike | Iterable[Mapping[str, Any] | Example | FaqRow],
        model: Ranker | PathLike | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> None:
        check_threshold(threshold)
        self.groups = by_entry(_rows(entries, ReadOptions(**options)))
        self.model = as_ranker(model)
        self.threshold = self.model.faq_threshold if threshold is None else threshold
        self.entries = prepare(self.groups, self.model)
        self._rows = [row for rows in self.groups for row in rows]
        self.ids = [row.id or str(i) for i, rows in enumerate(self.groups) for row in rows]
        first = self._rows[:: len(self._rows) // 3 + 1]
        self.model.scorer.language.check([r.question for r in first], [[r.answer] for r in first])

    def __len__(self) -> int:
        return len(self.groups)

    def ask(self, question: str) -> Answer | None:
        """Returns the best entry, or None if it isn't good enough."""
        (best,) = self.rank(question, top_k=1)
        return best if best["probability"] >= self.threshold else None

    def ask_many(self, questions: Sequence[str]) -> list[Answer | None]:
        """Does `ask` for each question."""
        return self._each(self.ask, questions)

    def rank(self, question: str, top_k: int | None = None) -> list[Answer]:
        """Returns the entries best first, good or not. With a `top_k`, it reads a shortlist."""
        check_top_k(top_k)
        reading = self.read(question, len(self) if top_k is None else max(2 * top_k, SHORTLIST))
        columns = (each.numpy()[:top_k].tolist() for each in reading[:4])
        return [self._answer(*values) for values in zip(*columns, strict=True)]

    def rank_many(self, questions: Sequence[str], top_k: int | None = None) -> list[list[Answer]]:
        """Does `rank` for each question."""
        return self._each(functools.partial(self.rank, top_k=top_k), questions)

    def read(self, question: str, count: int = SHORTLIST) -> Reading:
        """Returns the tensors behind `rank`."""
        text, count = tf.constant(encoded([question])[0]), tf.constant(min(count, len(self)))
        return _reader(self.model)(text, count, *self.entries)

    def _each(self, function: Any, questions: Sequence[str]) -> list[Any]:
        check_texts(questions)
        _reader(self.model)
        with concurrent.futures.ThreadPoolExecutor(os.process_cpu_count()) as threads:
            return list(threads.map(function, questions))

    def _answer(self, entry: int, phrasing: int, score: float, probability: float) -> Answer:
        row = self._rows[phrasing]
        own = {
            "corpus_id": entry,
            "score": score,
            "probability": probability,
            "text": row.answer,
            "id": self.ids[phrasing],
            "question": row.question,
            "answer": row.answer,
        }
        return with_columns(own, row.columns, but="id")


def with_columns(result: Answer, columns: Mapping[str, Any], but: str) -> Answer:
    """Adds a user's own fields to a result, `but` one. One whose name is taken gets a prefix."""
    return result | {f"column_{k}" if k in result else k: v for k, v in columns.items() if k != but}


def check_threshold(threshold: float | None) -> None:
    """Raises unless a threshold is a probability."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"`threshold=` must be from 0 to 1. Received: {threshold!r}")


def _rows(entries: Any, options: ReadOptions) -> list[FaqRow]:
    if isinstance(entries, str | os.PathLike):
        return read_faq_rows(Path(entries), options)
    if isinstance(entries, Mapping):
        raise InputError("Expected a list of entries, each with a `question` and an `answer`")
    items = entries.to_dict("records") if hasattr(entries, "columns") else list(entries)
    if items and isinstance(items[0], Example):
        return faq_rows(items)
    if items and isinstance(items[0], FaqRow):
        return items
    return read_faq_rows(items, options)


def _reader(model: Ranker) -> Traced:
    """Traced once for a model, whatever the FAQ."""

    def read(question: Tensor, count: Tensor, *entries: Tensor) -> Reading:
        return read_entries(model, Entries(*entries), question, count)

    if "faq" not in model.scorer.traced:
        words = model.word_vectors
        scalars = tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.int32)
        model.scorer.traced["faq"] = Traced(
            read, *scalars, *Entries.specs(words.topic_dim or words.dim)
        )
    return model.scorer.traced["faq"]
