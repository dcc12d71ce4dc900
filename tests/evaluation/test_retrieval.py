"""A BEIR directory, against trec_eval."""

import json
import re

import bm25s
import numpy as np
import pytest
import pytrec_eval
import Stemmer

from iarnn_keras.data.beir import read_beir
from iarnn_keras.data.first_stage import FirstStage
from iarnn_keras.errors import InputError
from tests.support import MINIMAL_FLAGS, build_toy_examples


@pytest.fixture
def qrels(tmp_path):
    """Writes the toy task as a BEIR directory, and returns the test split's judgements."""
    examples, rng = build_toy_examples(30), np.random.default_rng(0)
    texts = [f"item {i} {text}" for i, e in enumerate(examples) for text in e.candidates]
    files = {
        "corpus": [
            {"_id": f"d{i}", "title": "", "text": f"{text} {'old ' * (i % 7)}{'red ' * (i // 7)}"}
            for i, text in enumerate(texts * 2)
        ],
        "queries": [{"_id": f"q{i}", "text": e.question} for i, e in enumerate(examples)],
    }
    for name, records in files.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    judgements = [
        (f"q{i}", {f"d{rng.integers(180)}": 1, f"d{3 * i + e.labels.index(1)}": 2})
        for i, e in enumerate(examples)
    ]
    (tmp_path / "qrels").mkdir()
    for split, part in (("train", judgements[:20]), ("test", judgements[20:])):
        rows = [
            f"{query}\t{name}\t{grade}\n"
            for query, values in part
            for name, grade in values.items()
        ]
        (tmp_path / f"qrels/{split}.tsv").write_text(
            "".join(["query-id\tcorpus-id\tscore\n", *rows])
        )
    return dict(judgements[20:])


def compute_ndcg(qrels, file):
    with file.open() as lines:
        results = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_10"}).evaluate(
            pytrec_eval.parse_run(lines)
        )
    return sum(values["ndcg_cut_10"] for values in results.values()) / len(qrels)


def test_training_ndcg_counts_unretrieved_documents(iarnn, qrels, tmp_path, no_export):
    flags = ["--dataset=beir", "--source=.", "--depth=15", "--output_dir=run", "--epochs=1"]
    status, out, _ = iarnn("train", *flags, *MINIMAL_FLAGS)
    result = json.loads((tmp_path / "run/metrics.json").read_text())["test"]["retrieval"]
    assert status == 0 and "nDCG@10 is over all 10 queries" in out
    assert result["ndcg_at_10"] == pytest.approx(
        compute_ndcg(qrels, tmp_path / "run/results/test.run")
    )
    assert 0 < result["first_stage_recall"] < 1


def test_evaluate_reranks_run_file(iarnn, run_dir, qrels, tmp_path):
    lines = [f"q{q} Q0 d{d} 0 {d % 7} run\n" for q in range(21, 30) for d in range(55, 80)]
    (tmp_path / "first.run").write_text("".join(lines))
    flags = [f"--model={run_dir}", "--dataset=beir", "--source=.", "--run_file=first.run"]
    assert "it lacks 1 judged queries" in iarnn("evaluate", *flags, "--output_dir=out")[2]
    result = json.loads((tmp_path / "out/metrics.json").read_text())["test"]["retrieval"]
    assert result["first_stage_ndcg_at_10"] == pytest.approx(
        compute_ndcg(qrels, tmp_path / "first.run")
    )
    assert result["ndcg_at_10"] == pytest.approx(compute_ndcg(qrels, tmp_path / "out/test.run"))

    metrics = json.loads((tmp_path / "out/metrics.json").read_text())["test"]
    assert metrics["baseline"] == "first_stage" and "bm25" not in metrics
    baseline = metrics["first_stage"]
    assert baseline["ndcg_at_10"] == result["first_stage_ndcg_at_10"]
    assert baseline["difference"]["map"] == pytest.approx(metrics["map"] - baseline["map"])
    low, high = baseline["difference_intervals"]["map"]
    assert low <= baseline["difference"]["map"] <= high

    (tmp_path / "first.run").write_text(f"{lines[0]}q21 Q0 gone 0 1 run\n")
    assert "first.run, line 2: expected" in iarnn("evaluate", *flags)[2]


def test_ids_with_spaces_give_a_parsable_run_that_can_be_read_back(iarnn, run_dir, qrels, tmp_path):
    for path in (tmp_path / "corpus.jsonl", tmp_path / "qrels/test.tsv"):
        path.write_text(re.sub(r"\bd(\d)", r"doc \1", path.read_text()))
    command = ["evaluate", f"--model={run_dir}", "--dataset=beir", "--source=."]
    iarnn(*command, "--output_dir=first")
    iarnn(*command, "--output_dir=second", "--run_file=first/test.run")
    first, second = (
        json.loads((tmp_path / name / "metrics.json").read_text())["test"]
        for name in ("first", "second")
    )
    with (tmp_path / "first/test.qrels").open() as file:
        expected = compute_ndcg(pytrec_eval.parse_qrel(file), tmp_path / "first/test.run")
    assert first["ndcg_at_10"] == pytest.approx(expected) == second["first_stage"]["ndcg_at_10"]


def test_default_first_stage_matches_bm25s(corpora):
    collection = read_beir(corpora / "beir/cisi")
    ids, texts = list(collection.documents), list(collection.documents.values())
    options = {"stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize(texts, **options), show_progress=False)
    examples = FirstStage(corpora / "beir/cisi", depth=10).load_examples("test")
    queries = bm25s.tokenize([example.question for example in examples], **options)
    expected = index.retrieve(queries, k=10, show_progress=False).documents
    assert [example.document_ids for example in examples] == np.take(ids, expected).tolist()


def test_qrels_parsing_matches_beir_loader(qrels, tmp_path):
    file = tmp_path / "qrels/test.tsv"
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    file.write_text("".join('"{}"\t"{}"\t"{}"\ta note\r\n'.format(*row) for row in rows))
    assert read_beir(tmp_path).qrels["test"] == qrels

    file.write_text("query-id\tcorpus-id\tscore\n")
    with pytest.raises(InputError, match=r"test\.tsv: it has no judgements"):
        read_beir(tmp_path)
