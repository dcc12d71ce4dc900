"""The data types that readers return and that training and evaluation take."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from iarnn_keras.errors import InputError

# About the lowest logit that a cross-encoder gives.
MIN_TEACHER_SCORE = -11.0

Where = Mapping[str, Any]  # for each column of an FAQ, a value or a list of values


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """A question and its candidate answers. Arrays and data frame columns become lists.

    Args:
        question: The question's text.
        candidates: The texts to rank.
        labels: One for each candidate: 0 for a negative, and 1 or more for a positive.
        teacher_scores: A teacher's logit for each candidate, if there is a teacher.
        is_paraphrase: Whether the task is to match a stored question, and not to answer it.
        where: The filter that a logged question had, as in `Faq.ask`.
        excluded_answers: Texts that are never mined as negatives, such as those `where` excludes.

    Raises:
        InputError: If a text isn't a string, a label is invalid, or the lengths differ.

    Example:
        >>> Example("Who wrote Emma?", ["Jane Austen did.", "It is a novel."], [1, 0]).right
        ['Jane Austen did.']
    """

    question: str
    candidates: Sequence[str]
    labels: Sequence[float]
    teacher_scores: Sequence[float] | None = None
    is_paraphrase: bool = dataclasses.field(default=False, kw_only=True, repr=False)
    where: Where | None = dataclasses.field(default=None, kw_only=True, repr=False)
    excluded_answers: frozenset[str] = dataclasses.field(
        default=frozenset(), kw_only=True, repr=False
    )

    def __post_init__(self) -> None:
        try:
            for name, values in self._validate_lists().items():
                object.__setattr__(self, name, values)
        except (TypeError, ValueError) as error:
            raise InputError(f"The example for {self.question!r:.80}: {error}") from error

    def _validate_lists(self) -> dict[str, list[Any]]:
        check_texts(self.candidates)
        # A list isn't copied, as many examples may share one.
        texts = self.candidates if isinstance(self.candidates, list) else list(self.candidates)
        for text in (self.question, *texts):
            if not isinstance(text, str):
                raise TypeError(f"questions and answers must be strings. Received: {text!r:.60}")
        numbers = {"labels": list(map(float, self.labels))}
        if self.teacher_scores is not None:
            numbers["teacher_scores"] = list(map(float, self.teacher_scores))
        for name, values in numbers.items():
            if len(values) != len(texts):
                raise ValueError(
                    f"`{name}` needs one value for each of the {len(texts)} candidates. "
                    f"Received: {len(values)} values"
                )
        # Metrics would take −1 for padding, and a fraction for 0.
        for label in set(numbers["labels"]):
            if label and not 1 <= label < math.inf:
                raise ValueError(f"a label is 0 for a negative, or 1 or more. Received: {label}")
        return {"candidates": texts, **numbers}

    @property
    def right(self) -> list[str]:
        """The positives: the candidates with a label of 1 or more."""
        return [text for text, label in zip(self.candidates, self.labels, strict=True) if label]

    @property
    def has_negative(self) -> bool:
        """Whether some candidate has the label 0."""
        return not all(self.labels)

    def with_teacher_scores(self, scores: Iterable[float] | None) -> Example:
        """Returns a copy with `scores`, rounded to 2 decimals, as its teacher scores."""
        values = None if scores is None else [round(float(score), 2) for score in scores]
        return dataclasses.replace(self, teacher_scores=values)

    def select(self, indices: Sequence[int]) -> Example:
        """Returns the example with only the candidates at `indices`."""
        scores = self.teacher_scores
        return self._replace_lists(
            [self.candidates[i] for i in indices],
            [self.labels[i] for i in indices],
            None if scores is None else [scores[i] for i in indices],
        )

    def with_negatives(self, texts: Sequence[str], score: float | None = None) -> Example:
        """Returns a copy with `texts` as more negatives, by default at the lowest teacher score."""
        if (scores := self.teacher_scores) is not None:
            score = min([MIN_TEACHER_SCORE, *scores]) if score is None else score
            scores = [*scores, *[score] * len(texts)]
        return self._replace_lists(
            [*self.candidates, *texts],
            [*self.labels, *[0.0] * len(texts)],
            scores,
        )

    def _replace_lists(self, *lists: Any) -> Example:
        """Returns a plain `Example`, since a subclass's lists would no longer line up."""
        return Example(
            self.question,
            *lists,
            is_paraphrase=self.is_paraphrase,
            where=self.where,
            excluded_answers=self.excluded_answers,
        )


@dataclasses.dataclass(frozen=True, slots=True)
class RetrievedExample(Example):
    """A query with a first stage's documents in rank order, and its relevance judgements."""

    query_id: str = ""
    document_ids: Sequence[str] = ()
    qrels: Mapping[str, int] = dataclasses.field(default_factory=dict)
    first_stage: str = "bm25"  # or "first_stage", for a user's run file


class FaqRow(NamedTuple):
    """One question of an FAQ entry, or "" for none, with the answer and the other columns."""

    question: str
    answer: str
    columns: Mapping[str, Any] = {}  # A mapping proxy can't be pickled.
    id: str = ""


def check_texts(texts: Any) -> None:
    """Raises `InputError` for a string, mapping or data frame, which iterate as other strings."""
    if isinstance(texts, list):
        return
    if isinstance(texts, str):
        raise InputError("Expected a list of texts. Received: one string")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):
        name = type(texts).__name__
        raise InputError(f"Expected a list of texts, such as one column. Received: a whole {name}")


def to_faq_rows(examples: Iterable[Example]) -> list[FaqRow]:
    """Returns a row for each candidate, which has the question only if it is a positive."""
    return [
        FaqRow(example.question if label else "", text)
        for example in examples
        for text, label in zip(example.candidates, example.labels, strict=True)
    ]


def collect_candidates(examples: Iterable[Example]) -> list[str]:
    """Returns each distinct candidate once, in order of appearance."""
    return list(dict.fromkeys(text for example in examples for text in example.candidates))


def count_pairs(examples: Iterable[Example]) -> int:
    """Returns the number of question and candidate pairs."""
    return sum(len(example.candidates) for example in examples)


def list_faq_texts(rows: Sequence[FaqRow]) -> tuple[list[str], list[str]]:
    """Returns an FAQ's questions, and its answers."""
    return [row.question for row in rows if row.question], [row.answer for row in rows]


def list_example_texts(examples: Sequence[Example]) -> tuple[list[str], list[str]]:
    """Returns the questions, and the distinct candidates."""
    return [example.question for example in examples], collect_candidates(examples)
