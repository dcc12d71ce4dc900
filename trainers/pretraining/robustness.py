"""Noise and synthetic negatives for teacher-scored examples. None of them needs the teacher."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from iarnn_keras.examples import Example
from iarnn_keras.text.normalization import strip_final_mark

from .headings import format_contents, format_heading, to_subject
from .negation import toggle_negation

_NEGATIVE_SCORE, _MIN_MARGIN = -5.0, 4.0
_MIN_POSITIVE_SCORE = 0.0
# Ways to repeat a question without answering it.
_ECHO_TEMPLATES = (
    *["{question}"] * 6,
    *["{question} {question}", "{keywords}", "{keywords} {keywords} {keywords}"] * 2,
    *("## {question}", "Q: {question}", "Re: {question}", "FAQ: {question}", "3. {text}"),
    *("See also: {question}", "Search results for {text}", "{question} Read more."),
    *("Many people ask {text}.", "I wonder {text}.", "Does anyone know {text}?"),
    *("I don't know {text}.", "I'm not sure {text}.", "I have no idea {text}."),
    *("Sorry, we can't tell you {text}.", "{question} Same question here.", "{question} Thanks!"),
)
_IDENTIFIER_FORMATS = "{}.{}.{} {}.{}.{} v{}.{}.{} {}.{} {}-{}-{} {}_{}_{} {}/{} {}:{}".split()
_MARKUP_FORMATS = (
    "**{}**",
    "`{}`",
    "_{}_",
    "*{}*",
    '"{}"',
    "({})",
    "[{}]",
    "| {} |",
    "## {}",
    "- {}",
)
_EMOJI = range(0x1F300, 0x1F650)
# Cyrillic, Greek, Arabic, Devanagari, Hiragana and Han.
_SCRIPTS = ((0x430, 32), (0x3B1, 24), (0x628, 18), (0x915, 36), (0x3042, 80), (0x4E00, 3000))
_MAX_SURROUNDING_SENTENCES, _MAX_SENTENCE_CHARACTERS = 3, 300

Transform = Callable[[Example, Sequence[str], np.random.Generator], Example]


def add_robustness(examples: Sequence[Example], rng: np.random.Generator) -> list[Example]:
    """Applies each transform of an example's task with its probability."""
    sentences = [
        text
        for example in examples
        if not example.is_paraphrase
        for text in example.candidates
        if len(text) <= _MAX_SENTENCE_CHARACTERS
    ]

    def transform_example(example: Example) -> Example:
        transforms = _PARAPHRASE_TRANSFORMS if example.is_paraphrase else _ANSWER_TRANSFORMS
        for transform, probability in transforms.items() if example.teacher_scores else ():
            if rng.random() < probability:
                example = transform(example, sentences, rng)
        return example

    return list(map(transform_example, examples))


def add_echo(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Adds a negative that only repeats the question."""
    text = strip_final_mark(example.question)
    keywords = " ".join(text.split()[rng.integers(1, 3) :]) or text
    question = _choose((example.question, text, f"{text}?"), rng)
    echo = _choose(_ECHO_TEMPLATES, rng).format(question=question, text=text, keywords=keywords)
    return _add_non_answer(example, echo)


def strip_full_stops(
    example: Example, sentences: Sequence[str], rng: np.random.Generator
) -> Example:
    """Removes the candidates' final full stops, whose absence would otherwise mark a heading."""
    return dataclasses.replace(example, candidates=[t.rstrip(". ") for t in example.candidates])


def add_heading(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Adds a negative that is a heading for the question's subject."""
    heading = format_heading(to_subject(example.question, rng), rng)
    return _add_non_answer(example, heading + _choose(("", "", "", "", "."), rng))


def add_contents(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Adds a negative that is a table of contents with the question's subject."""
    subject = to_subject(example.question, rng)
    return _add_non_answer(example, format_contents(subject, sentences or [""], rng))


def add_identifier(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Puts an identifier in the question and its best candidate, and a permuted one in a copy."""
    template, (best, score) = _choose(_IDENTIFIER_FORMATS, rng), _find_best(example)
    numbers = rng.choice(_choose((10, 10, 30, 256), rng), template.count("{}"), replace=False)
    permuted = _choose(list(itertools.permutations(numbers))[1:], rng)
    exact, other = (template.format(*values) for values in (numbers, permuted))
    candidates, index = list(example.candidates), _choose_gap(example.candidates[best], rng)
    candidates[best], copy = (_insert(candidates[best], text, index) for text in (exact, other))
    question = _insert(example.question, exact, _choose_gap(example.question, rng))
    example = dataclasses.replace(example, question=question, candidates=candidates)
    return example.with_negatives([copy], score - _MIN_MARGIN)


def add_negation(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Adds the best paraphrase's opposite: as a negative, or as the negated question's positive."""
    best, score = _find_best(example)
    original = example.candidates[best]
    opposite, question = (toggle_negation(text, rng) for text in (original, example.question))
    if score < _MIN_POSITIVE_SCORE or not opposite:
        return example
    if question and rng.random() < 0.5:
        scores = [min(value, _NEGATIVE_SCORE) for value in example.teacher_scores or ()]
        example = dataclasses.replace(example, question=question, teacher_scores=scores)
        return example.with_negatives([opposite], score)
    return example.with_negatives([opposite], _NEGATIVE_SCORE)


def surround_candidates(
    example: Example, sentences: Sequence[str], rng: np.random.Generator
) -> Example:
    """Puts each candidate among other lists' sentences, as in a segment of a long document."""
    excluded = set(example.candidates)
    if not (
        others := [
            text
            for text in (_choose(sentences, rng) for _ in sentences[:50])
            if text not in excluded
        ]
    ):
        return example

    def sample_text() -> list[str]:
        return [_choose(others, rng) for _ in range(rng.integers(_MAX_SURROUNDING_SENTENCES + 1))]

    candidates = [" ".join([*sample_text(), text, *sample_text()]) for text in example.candidates]
    return dataclasses.replace(example, candidates=candidates)


def add_noise(example: Example, sentences: Sequence[str], rng: np.random.Generator) -> Example:
    """Adds emoji, Markdown or foreign words to some texts, which keep their scores."""

    def perturb(text: str) -> str:
        kind, index = rng.integers(6), _choose_gap(text, rng)
        if kind == 0:
            return _insert(text, chr(_choose(_EMOJI, rng)) * rng.integers(1, 4), index)
        if kind == 1:
            first, count = _choose(_SCRIPTS, rng)
            word = "".join(map(chr, first + rng.integers(count, size=rng.integers(2, 7))))
            return _insert(text, word, index)
        if kind == 2:
            template = _choose(_MARKUP_FORMATS, rng).format(r"\g<0>")
            return text[:index] + re.sub(r"\w+", template, text[index:], count=1)
        return text

    candidates = list(map(perturb, example.candidates))
    return dataclasses.replace(example, question=perturb(example.question), candidates=candidates)


def _add_non_answer(example: Example, text: str) -> Example:
    return example.with_negatives(
        [text], min(_NEGATIVE_SCORE, _find_best(example)[1] - _MIN_MARGIN)
    )


def _find_best(example: Example) -> tuple[int, float]:
    scores = example.teacher_scores or [0.0]
    return int(np.argmax(scores)), max(scores)


def _choose[Item](items: Sequence[Item], rng: np.random.Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def _choose_gap(text: str, rng: np.random.Generator) -> int:
    """Returns the offset of a word's start, or of the end of the last word."""
    return _choose([*(m.start() for m in re.finditer(r"\S+", text)), len(text.rstrip("?. "))], rng)


def _insert(text: str, word: str, index: int) -> str:
    return f"{text[:index]} {word} {text[index:]}".strip()


_ANSWER_TRANSFORMS: dict[Transform, float] = {
    add_identifier: 0.1,
    surround_candidates: 0.07,
    strip_full_stops: 0.25,
    add_echo: 0.08,
    add_heading: 0.1,
    add_contents: 0.08,
    add_noise: 0.06,
}
_PARAPHRASE_TRANSFORMS: dict[Transform, float] = {
    add_identifier: 0.02,
    add_negation: 0.25,
    add_noise: 0.06,
}
