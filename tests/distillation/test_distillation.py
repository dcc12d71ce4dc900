import json
import logging
import types

import numpy as np
import pytest

import iarnn_keras as ik
from iarnn_keras.cli.main import main
from iarnn_keras.config import CROSS_ENCODER, SENTENCE_ENCODER
from iarnn_keras.distillation import teacher_scoring
from iarnn_keras.distillation.teachers import CrossEncoderTeacher, check_teacher_extra
from tests.support import TINY, build_toy_examples

CUES = {"who": "person", "where": "place", "when": "date"}


class ToyTeacher:
    """Knows the toy task, and remembers what it was asked."""

    def __init__(self):
        self.seen = []
        self.calls_left = float("inf")

    def __call__(self, pairs, prompt):
        if not self.calls_left:
            raise KeyboardInterrupt
        self.calls_left -= 1
        self.seen += pairs
        return np.array([[8.0 if CUES[q.split()[0]] in text else -8.0] for q, text in pairs])


@pytest.fixture
def toy_teacher(monkeypatch, tmp_path, no_export):
    monkeypatch.setenv("IARNN_CACHE", str(tmp_path / "cache"))
    model = ToyTeacher()
    model.commit = "first"

    def create_repository(name):
        return types.SimpleNamespace(
            version=f"{name}@{model.commit}", find_file=lambda filename: None
        )

    monkeypatch.setattr("iarnn_keras.training.fingerprint.ModelRepository", create_repository)
    monkeypatch.setattr("iarnn_keras.distillation.cache._ITEMS_PER_COMMIT", 500)
    monkeypatch.setattr(
        teacher_scoring,
        "load_teacher",
        lambda name, _: CrossEncoderTeacher(create_repository(name)),
    )
    monkeypatch.setattr(CrossEncoderTeacher, "_int8_model", None)
    monkeypatch.setattr(CrossEncoderTeacher, "_run_float", model)
    return model


def test_teach_resumes_and_scores_each_pair_once(toy_teacher, monkeypatch):
    examples, toy_teacher.calls_left = build_toy_examples(200), 1
    with pytest.raises(KeyboardInterrupt):
        ik.teach(examples, "toy")
    toy_teacher.calls_left = float("inf")
    scored = ik.teach(examples, "toy")
    assert ik.teach(examples, "toy") == scored
    assert sorted(toy_teacher.seen) == sorted(
        (e.question, text) for e in scored for text in e.candidates
    )
    ik.teach(examples[:1], "another", mine=0)
    assert toy_teacher.seen[-1][0] == examples[0].question, "each teacher has its own scores"
    toy_teacher.commit = "second"
    ik.teach(examples[1:2], "toy", mine=0)
    assert toy_teacher.seen[-1][0] == examples[1].question, "and so has each revision"


def test_teacher_disagreement_with_labels_is_logged(toy_teacher, caplog):
    ik.teach(build_toy_examples(6), "toy", mine=0)
    assert not caplog.text
    ik.teach([ik.Example("who", ["a person", "a date"], [0, 1])], "toy", mine=0)
    assert "first for 0 of 1 questions. It may lower accuracy" in caplog.text


def test_teacher_never_scores_dev_or_test_questions(toy_teacher, tmp_path):
    examples = build_toy_examples(30)
    ik.train(
        examples, tmp_path, dev=examples[:5], test=examples[5:9], teacher="toy", epochs=0, **TINY
    )
    assert {question for question, _ in toy_teacher.seen} == {e.question for e in examples[9:]}


def test_teach_accepts_unlabelled_questions_and_answers(toy_teacher, tmp_path):
    examples = build_toy_examples(90)
    (tmp_path / "q.txt").write_text("\n".join(example.question for example in examples))
    (tmp_path / "a.txt").write_text(
        "\n".join(t for example in examples for t in example.candidates)
    )
    output = tmp_path / "scored.jsonl"
    command = [
        "teach",
        f"--questions={tmp_path}/q.txt",
        f"--answers={tmp_path}/a.txt",
        f"--output={output}",
    ]
    assert (main(command), main(command)) == (0, 2), "it won't overwrite its output"

    scored = ik.read_examples(output)
    assert scored[0] == ik.Example(**json.loads(output.read_text().split("\n")[0]))
    assert not any(example.right for example in scored)
    run = ik.train(
        scored, tmp_path / "run", test=build_toy_examples(30, first=200), epochs=25, **TINY
    )
    assert run.metrics["test"]["map"] > 0.9


def test_damaged_cache_error_names_file(toy_teacher, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/teachers.sqlite").write_text("not a database, but long enough to be read")
    with pytest.raises(ik.InputError, match=r"teachers\.sqlite"):
        ik.teach(build_toy_examples(3))


def test_missing_teacher_extra_error_names_extra(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ik.InputError, match=r"\[teacher\]"):
        check_teacher_extra()


def test_int8_teachers_match_sentence_transformers(teacher, capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    answers = ["Jane Austen wrote Emma.", "It rains.", "Emma is a novel about a matchmaker. " * 9]
    example = ik.Example("Who wrote Emma?", answers, [1, 0, 0])
    (scored,) = ik.teach([example], mine=0)
    expected = teacher.CrossEncoder(CROSS_ENCODER).predict([(example.question, a) for a in answers])
    np.testing.assert_allclose(scored.teacher_scores, expected, atol=0.6)

    (scored,) = ik.teach([example], SENTENCE_ENCODER, mine=0)
    question, *vectors = teacher.SentenceTransformer(SENTENCE_ENCODER).encode(
        [example.question, *answers]
    )
    np.testing.assert_allclose(scored.teacher_scores, 25 * (vectors @ question) - 14, atol=0.8)
    assert not capsys.readouterr().out and not logging.root.handlers
