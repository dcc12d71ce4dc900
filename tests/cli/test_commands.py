import importlib.metadata
import json
import re
import shlex
import subprocess
import sys

import pytest

import iarnn_keras as ik
from iarnn_keras.cli.commands import COMMANDS
from iarnn_keras.cli.error_formatting import replace_arguments_with_flags
from iarnn_keras.datasets import CORPORA
from tests.support import DEMO_FAQ, IARNN, MINIMAL_FLAGS, ROOT, build_toy_examples, write_pairs


@pytest.mark.slow
def test_demo_answers_new_questions_with_empty_stderr(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # Importing JAX sets it.
    # Outside the checkout, this runs the installed package, with its data files.
    result = subprocess.run(
        [*IARNN, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    for noise in ("WARNING", "Warning", "tensorflow", ".cc:"):
        assert noise not in result.stderr
    assert (tmp_path / "runs/demo/saved_model/1/saved_model.pb").is_file()
    replies = [part.split("\n")[1].strip() for part in result.stdout.split("\n> ")[1:]]
    assert replies[0].startswith('Choose "Forgot password"')
    assert replies[-2:] == ["No good answer"] * 2
    assert "FAQ bot" in result.stdout


@pytest.mark.slow
def test_wikiqa_trainer_defaults_to_an_unused_output_directory(corpora, tmp_path):
    (existing := tmp_path / "runs/wikiqa-iarnn-word").mkdir(parents=True)
    flags = [
        "--variant",
        "iarnn-word",
        f"--source={corpora / 'wikiqa'}",
        "--epochs=1",
        *MINIMAL_FLAGS,
    ]
    command = [sys.executable, ROOT / "trainers/wikiqa.py", *flags]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "BM25" in result.stdout and not list(existing.iterdir())
    metrics = json.loads((tmp_path / "runs/wikiqa-iarnn-word-2/metrics.json").read_text())
    assert (metrics["test"]["questions"], metrics["test_clean"]["questions"]) == (243, 237)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fly", "must be one of demo"),
        ("train --nope=1", "nope"),
        ("train extra", "'extra'"),
        ("train --epochs=many", "epochs"),
        ("train", "--train is required"),
        ("train --train=a.csv --task=chat", "--task must be one of"),
        ("train --train=a.csv --depth=5", "--depth needs --dataset beir"),
        ("export --output_dir=o --format=onnx", "--format must be one of"),
        ("train --train=a.csv --output_dir=o --variant=lstm", "--variant must be one of"),
        ("train --train=missing.csv --output_dir=o", "missing.csv: no such file"),
        ("train --train=a.csv --output_dir=a.csv/o", "a.csv: not a writable directory"),
        ("train --train=a.csv --output_dir=o --embeddings=glove.txt", "glove.txt: no such file"),
        ("train --train=a.csv --output_dir=o --init_from=gone", "gone: no such model"),
        ("train --train=a.csv --output_dir=o --config=a.csv", "a.csv: not valid JSON"),
        ("train --train=a.csv --output_dir=o --config=gone.json", "gone.json: No such file"),
        ("train --train=a.csv --dataset=wikiqa --output_dir=o", "--train can't be used with"),
        ("train --dataset=wikiqa --source=gone --output_dir=o", "gone: no such archive"),
        ("train --dataset=wikiqa --source=a.csv --output_dir=o", "neither a directory nor a zip"),
        ("rank --model=a.csv", "a.csv: the model file is damaged"),
        ("rank --model=m --question=q", "--answers is required"),
        ("teach --output=t.jsonl", "Pass either"),
        ("rank --answers=a.csv --threshold=2", "--threshold must be from 0 to 1"),
        ("evaluate --test=a.csv --encoding=klingon", "--encoding must be"),
        ("train --train=none-*.jsonl --output_dir=o", "no file matches"),
        ("rank --answers=a.csv --question_column=Topik", "Topik"),
        ("evaluate --dataset=wikiqa --encoding=utf-8", "--encoding can't be used with --dataset"),
        ("serve --host=0.0.0.0", "set IARNN_API_KEY"),
    ],
)
def test_invalid_arguments_print_one_error_line(iarnn, tmp_path, arguments, message):
    write_pairs(tmp_path / "a.csv", build_toy_examples(10))
    status, out, err = iarnn(*arguments.split())
    assert status and not out
    assert err.splitlines()[-1].startswith("error: ") and message in err.splitlines()[-1]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_commands_and_flags(iarnn, command):
    assert f"  {command} " in iarnn()[1]
    status, out, _ = iarnn(command, "--help")
    assert status == 0 and f"Usage: iarnn {command}" in out and "\n  --" in out


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        ("--help", 0, "Usage: iarnn"),
        ("--version", 0, f"iarnn {importlib.metadata.version('iarnn-keras')}"),
        ("tune --help", 0, ", ".join(CORPORA)),
        ("train --epoch=3", 2, "Did you mean: epochs"),
    ],
)
def test_help_and_unknown_flags_do_not_import_tensorflow(arguments, status, output):
    command = [sys.executable, "-X", "importtime", *IARNN[1:], *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status and output in result.stdout + result.stderr
    assert "absl" in result.stderr and not re.search("tensorflow|numpy", result.stderr)


def test_flags_override_config_file(iarnn, run_dir, tmp_path, no_export):
    write_pairs(tmp_path / "a.csv", build_toy_examples(10))
    assert not iarnn(
        "train", "--train=a.csv", "--output_dir=o", f"--config={run_dir}/config.json", "--epochs=0"
    )[0]
    saved = json.loads((run_dir / "config.json").read_text())
    assert json.loads((tmp_path / "o/config.json").read_text()) == {**saved, "epochs": 0}


def test_evaluate_reproduces_run_metrics(iarnn, run_dir, tmp_path):
    write_pairs(tmp_path / "test.csv", build_toy_examples(10, first=100))
    command = ["evaluate", f"--model={run_dir}", "--test=test.csv", "--output_dir=out"]
    status, out, _ = iarnn(*command)
    expected = json.loads((run_dir / "metrics.json").read_text())["test"]
    assert (
        status == 0 and f"{expected['map']:.4f}" in out and f"{expected['bm25']['map']:.4f}" in out
    )
    actual = json.loads((tmp_path / "out/metrics.json").read_text())["test"]
    assert actual.keys() == expected.keys()
    for key, value in expected.items():  # The run scored with Keras, and the command with LiteRT.
        is_flat = isinstance(value, float) or key == "at_target_precision"
        assert key in ("reliability", "precision_coverage") or actual[key] == (
            pytest.approx(value, abs=1e-4) if is_flat else value
        )
    assert len((tmp_path / "out/test.questions.jsonl").read_text().splitlines()) == 10
    assert iarnn(*command)[0] == 2, "it won't overwrite results"


def test_rank_prints_ranking_for_one_question(iarnn, run_dir, model, tmp_path):
    answers = ["the place", "a person\x1b[2J", "a date"]
    (tmp_path / "answers.txt").write_text("\n".join(answers))
    status, out, _ = iarnn("rank", f"--model={run_dir}", "--question=who", "--answers=answers.txt")
    assert status == 0 and "\x1b" not in out
    ids = [int(line.split()[2]) for line in out.splitlines()[1:4]]
    assert ids == [answer["corpus_id"] for answer in model.rank("who", answers)]


def test_rank_stream_continues_after_invalid_lines(iarnn, run_dir):
    model = ik.Reranker(run_dir)
    request = {"id": 7, "question": "who", "candidates": ["a date", "a person"]}
    documents = [{"id": "d", "text": "a date"}, {"id": "p", "text": "a person"}]
    bad = ["{oops", "[" * 100_000, '{"id": 8, "query": "q", "documents": [3]}', '{"query": "q"}']
    lines = [json.dumps(request), "", '{"question": "q", "candidates": []}', *bad]
    lines.append(json.dumps({"query": "who", "documents": documents}))
    status, out, _ = iarnn("rank", f"--model={run_dir}", "--top_k=1", stdin="\n".join(lines))
    first, second, *errors, last = map(json.loads, out.splitlines())
    (best,) = model.rank("who", request["candidates"], 1)
    assert (status, first["id"], first["ranking"]) == (0, 7, [best])
    assert first["has_answer"] == (best["probability"] >= model.threshold)
    assert second == {
        "question": "q",
        "ranking": [],
        "has_answer": False,
        "model": model.scorer.info.name,
    }
    assert [(result["line"], result.get("id")) for result in errors] == [
        (4, None),
        (5, None),
        (6, 8),
        (7, None),
    ]
    assert "not valid JSON" in errors[0]["error"] and "nested" in errors[1]["error"]
    assert last["ranking"] == [documents[best["corpus_id"]] | best]


def test_rank_stream_applies_per_line_top_k_and_preserves_input_scores(iarnn, run_dir):
    model = ik.Reranker(run_dir)
    documents = [{"text": "a date", "score": 3.5}, {"text": "a person", "score": 3.5}]
    limits = {"top_n": 1}, {"top_k": "x"}
    lines = (json.dumps({"query": "who", "documents": documents} | limit) for limit in limits)
    _, out, _ = iarnn("rank", f"--model={run_dir}", stdin="\n".join(lines))
    good, bad = map(json.loads, out.splitlines())
    (best,) = model.rank("who", ["a date", "a person"], 1)
    assert good["ranking"] == [best | {"column_score": 3.5}] and "top_k" in bad["error"]


def test_rank_defaults_to_general_model(iarnn, tmp_path):
    (tmp_path / "answers.txt").write_text("Emma is set in Surrey.\nJane Austen is Emma's author.")
    _, out, _ = iarnn("rank", "--question=Who wrote Emma?", "--answers=answers.txt")
    assert out.splitlines()[1].endswith("author.")


def test_rank_uses_faq_scoring_and_entry_ids(iarnn, tmp_path):
    rows = ["ID,Question,Answer,URL", "A-7,How do I cancel?,See the menu.,u", "B-2,Where?,Here.,v"]
    (tmp_path / "faq.csv").write_text("\n".join(rows))
    _, out, _ = iarnn("rank", "--question=can i cancel", "--answers=faq.csv")
    assert out.splitlines()[1].split()[2] == "A-7" and "No good answer" not in out
    line = '{"question": "can i cancel"}'
    reply = json.loads(iarnn("rank", "--answers=faq.csv", "--threshold=1", stdin=line)[1])
    assert not reply["has_answer"]
    assert {"corpus_id": 0, "id": "A-7", "text": "See the menu.", "URL": "u"}.items() < reply[
        "ranking"
    ][0].items()


@pytest.mark.parametrize(
    ("name", "expected"),
    [("good_bad_column.csv", [3, 7]), ("rating_1_to_5.csv", [3]), ("topic_as_label.csv", [6, 4])],
)
def test_flags_suggested_by_error_resolve_it(iarnn, run_dir, name, expected):
    command = ["evaluate", f"--model={run_dir}", f"--test={ROOT}/tests/data/readers/cases/{name}"]
    status, _, err = iarnn(*command)
    results = [iarnn(*command, *shlex.split(advice)) for advice in re.findall(r"--\w+ \w+", err)]
    assert status == 2 and {result[0] for result in results} == {0}
    assert [
        int(re.search(r"(\d+) of them positives", result[2])[1]) for result in results
    ] == expected


def test_suggested_flags_are_shell_quoted():
    names = {"label_column", "overwrite"}
    output = replace_arguments_with_flags(
        "`label_column='a $(b)'`, `overwrite=True`, `label`, `x=1`", names
    )
    assert output == "--label_column 'a $(b)', --overwrite, `label`, `x=1`"


def test_explain_lists_each_token(iarnn, run_dir, model):
    _, out, _ = iarnn("explain", f"--model={run_dir}", "--question=who", "--answer=the person")
    expected = model.explain("who", "the person")
    assert out.splitlines()[-1].split() == [
        f"{expected.attention[1]:.3f}",
        f"{expected.effect[1]:+.3f}",
        "person",
    ]


def test_export_adds_version_directory(iarnn, run_dir, tmp_path):
    (tmp_path / "faq/9").mkdir(parents=True)
    assert iarnn("export", f"--model={run_dir}", "--output_dir=faq")[:2] == (0, "Wrote faq/10\n")
    assert sorted(path.name for path in (tmp_path / "faq").iterdir()) == ["10", "9"]


def test_demo_questions_are_not_in_demo_faq():
    from iarnn_keras.cli.demo import NEW_QUESTIONS

    faq = ik.read_examples(DEMO_FAQ)
    assert not {example.question for example in faq} & set(NEW_QUESTIONS)
