"""Reads the corpus that a general model is trained on."""

import json
import lzma
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.data.splits import MAX_DEV_QUESTIONS
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example

_MIN_DEV_SENTENCES = 3


class Passage(NamedTuple):
    """A paragraph, as its sentences."""

    sentences: Sequence[str]
    title: str = ""
    source: str = ""

    @property
    def text(self) -> str:
        """The whole paragraph."""
        return " ".join(self.sentences)


class Query(NamedTuple):
    """A question without candidates, and the indices of its passage and sentence if known."""

    text: str
    passage: int | None = None
    sentence: int | None = None
    source: str = ""


class PretrainingCorpus(NamedTuple):
    """Passages, real queries, and any examples that have teacher scores already.

    Attributes:
        other_collections: More passages, which have no real queries. Each is searched separately.
    """

    passages: list[Passage]
    queries: list[Query]
    scored_examples: list[Example]
    other_collections: Sequence[list[Passage]] = ()


def read_pretraining_corpus(directory: Path) -> PretrainingCorpus:
    """Reads `passages.jsonl.xz`, `questions.jsonl.xz`, and any `taught` and `passages-*` files.

    Records refer to the passages and sentences of `passages.jsonl.xz` by index.
    """
    passages, *others = (
        read_records(path, lambda r: Passage(r["sentences"], r["title"], r.get("source", "")))
        for path in [directory / "passages.jsonl.xz", *sorted(directory.glob("passages-*.xz"))]
    )

    def get_text(passage: int, sentence: int | None) -> str:
        return passages[passage].text if sentence is None else passages[passage].sentences[sentence]

    def parse_query(record: dict[str, Any]) -> Query:
        passage, sentence = record["passage"], record["sentence"]
        if passage is not None:
            get_text(passage, sentence)  # Raises for an invalid index.
        return Query(record["question"], passage, sentence, record.get("source", ""))

    def parse_example(record: dict[str, Any]) -> Example | None:
        if record.get("kind") == "template":  # Queries built from titles gain nothing.
            return None
        texts = [get_text(*indices) for indices in record["candidates"]]
        return Example(record["question"], texts, [0.0] * len(texts), record["teacher_scores"])

    path = directory / "taught.jsonl.xz"
    examples = list(filter(None, read_records(path, parse_example))) if path.exists() else []
    queries = read_records(directory / "questions.jsonl.xz", parse_query)
    return PretrainingCorpus(passages, queries, examples, others)


def read_labelled_examples(directory: Path) -> list[Example]:
    """Reads `labelled.jsonl.xz`: real questions, each with a passage's sentences and positives."""

    def parse_example(record: dict[str, Any]) -> Example:
        labels = [i in record["positives"] for i in range(len(record["sentences"]))]
        return Example(record["question"], record["sentences"], labels)

    return read_records(directory / "labelled.jsonl.xz", parse_example)


def build_dev_examples(corpus: PretrainingCorpus) -> list[Example]:
    """Ranks the sentences of a query's passage, for queries whose positive sentence is known."""
    examples = [
        Example(query.text, sentences, [float(i == query.sentence) for i in range(len(sentences))])
        for query in corpus.queries
        if query.passage is not None and query.sentence is not None
        if len(sentences := corpus.passages[query.passage].sentences) >= _MIN_DEV_SENTENCES
    ]
    if not examples:
        raise InputError("Dev data needs some questions that name their `passage` and `sentence`")
    order = np.random.default_rng(0).permutation(len(examples))
    return [examples[i] for i in order[: min(MAX_DEV_QUESTIONS, len(examples) // 5 + 1)]]


def read_records[Item](path: Path, parse: Callable[[dict[str, Any]], Item]) -> list[Item]:
    """Parses each record of a JSON Lines file in xz."""
    items: list[Item] = []
    try:
        with lzma.open(path) as lines:
            items.extend(parse(json.loads(line)) for line in lines)
    except (lzma.LZMAError, EOFError, ValueError, LookupError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path}, line {len(items) + 1}: invalid record ({cause})") from error
    return items
