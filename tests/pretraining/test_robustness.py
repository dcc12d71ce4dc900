"""Noise and synthetic negatives."""

import dataclasses
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iarnn_keras as ik
from trainers.pretraining import robustness
from trainers.pretraining.negation import toggle_negation

EXAMPLE = ik.Example("Why is it {slow}?", ["It rains.", "It is slow on disk."], [0, 0], [-8, 3])
GENERATORS = st.builds(np.random.default_rng, st.integers(0, 1000))


@given(GENERATORS)
def test_echo_and_permuted_identifier_score_below_the_best_candidate(rng):
    echo = robustness.add_echo(EXAMPLE, [], rng)
    assert "{slow}" in echo.candidates[-1] and echo.teacher_scores == [-8, 3, -5]
    example = robustness.add_identifier(EXAMPLE, [], rng)
    asked, exact, permuted = (
        re.findall(r"\d+", t) for t in (example.question, *example.candidates[1:])
    )
    assert asked == exact != permuted and sorted(exact) == sorted(permuted)
    assert example.teacher_scores == [-8, 3, -1]


@given(GENERATORS)
def test_best_paraphrase_has_the_polarity_of_the_question(rng):
    example = ik.Example("The app is slow", ["My app is very slow?"], [0], [6], is_paraphrase=True)
    example = robustness.add_negation(example, [], rng)
    is_negated = [
        bool(re.search("not|n't|never|no longer", t))
        for t in (example.question, *example.candidates)
    ]
    assert [score > 0 for score in example.teacher_scores] == [
        f == is_negated[0] for f in is_negated[1:]
    ]
    assert example.is_paraphrase and len(example.candidates) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It won't start", "It will start"),
        ("I cannot pay", "I can pay"),
        ("I no longer use it", "I use it"),
        ("Prices", None),
    ],
)
def test_negation_is_removed(text, expected):
    assert toggle_negation(text, np.random.default_rng(0)) == expected


@given(st.text(), st.lists(st.text(), min_size=1, max_size=3), st.booleans(), GENERATORS)
def test_any_text_is_augmented_and_unscored_examples_are_unchanged(question, texts, task, rng):
    unscored = ik.Example(question, texts, [1] * len(texts), is_paraphrase=task)
    scored = dataclasses.replace(unscored, teacher_scores=[1] * len(texts))
    first, *others = robustness.add_robustness([unscored, *[scored] * 40], rng)
    assert first == unscored and all(e.labels[: len(texts)] == unscored.labels for e in others)


@given(GENERATORS)
def test_heading_and_contents_name_the_subject_and_score_below_the_answer(rng):
    example = ik.Example("How do I reset the router?", ["Hold the button."], [0], [3])
    for transform in (robustness.add_heading, robustness.add_contents):
        result = transform(example, ["It rains a lot in spring."], rng)
        assert "reset" in result.candidates[1] and "How" not in result.candidates[1]
        assert result.teacher_scores == [3, -5]
