"""The run's page, its TensorBoard logs, and the paper's analyses."""

import html.parser
import json

import numpy as np
import pytest
import tensorflow as tf

import iarnn_keras as ik
from iarnn_keras.cli.main import main
from iarnn_keras.evaluation.reports import render_run_report
from iarnn_keras.models import attention_analysis as attention
from tests.support import TINY, build_toy_examples, write_pairs

MARKUP_TEXT = '<script>alert("東京")</script>'


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_has_run_metrics(run_dir):
    page = Page((run_dir / "report.html").read_text(encoding="utf-8"))
    result = json.loads((run_dir / "metrics.json").read_text())["test"]
    assert f"{result['map']:.4f}" in page.text and f"{result['bm25']['map']:.4f}" in page.text
    assert "a precision of 90.0%" in page.text
    assert len(page.links) == 4 and all(link.startswith("data:image/") for link in page.links)


def test_report_escapes_user_text(run_dir, model):
    tied = ik.Example(f"who {MARKUP_TEXT}", [f"{MARKUP_TEXT} a", f"{MARKUP_TEXT} A"], [1, 0])
    metrics = json.loads((run_dir / "metrics.json").read_text())
    page = Page(render_run_report(model.config, ik.evaluate(model, [tied]), metrics, model.explain))
    assert "script" not in page.tags
    assert (
        page.text.count(MARKUP_TEXT) == 6
    )  # The question and two answers, in each of two sections.


def test_tensorboard_logs_match_history(run_dir):
    (file,) = (run_dir / "tensorboard").iterdir()
    records = tf.data.TFRecordDataset(str(file)).as_numpy_iterator()
    by_epoch = {}
    for event in map(tf.compat.v1.Event.FromString, records):
        for value in event.summary.value:
            entry = by_epoch.setdefault(event.step, {"epoch": event.step})
            entry[value.tag] = float(tf.make_ndarray(value.tensor))
    logged = list(by_epoch.values())
    history = json.loads((run_dir / "metrics.json").read_text())["history"]
    assert logged == [pytest.approx(entry) for entry in history]


def test_uniform_attention_has_zero_position_bias():
    plain = ik.build_ranker("GRU", build_toy_examples(9), **TINY)
    examples = [*build_toy_examples(9), ik.Example("who", ["", "red " * 37], [0, 1])]
    assert attention.compute_position_bias(
        attention.compute_attention_by_position(plain, examples)
    ) == pytest.approx(0)
    assert attention.compute_sparsity(plain, examples) == pytest.approx(
        {"mean": 1, "top_fifth": 0.2}
    )
    assert attention.compute_position_bias(np.eye(10)[9]) == pytest.approx(0.9)


def test_attention_by_position_matches_explain(model):
    answer = "the old red person is very near of a place"
    fractions = attention.compute_attention_by_position(model, [ik.Example("who", [answer], [1])])
    explained = np.array(model.explain("who", answer).attention)
    np.testing.assert_allclose(fractions, explained / explained.sum(), atol=1e-6)


def test_analyze_compares_models(run_dir, tmp_path, capsys):
    occam = ik.build_ranker("IARNN-OCCAM-WORD", build_toy_examples(9), **TINY)
    (outputs,) = occam.scorer.inspect_pairs([("Say who it is", "")])
    r_q = outputs["question_vector"].numpy()
    occam.get_layer("occam").kernel.assign(2 * r_q.T / (r_q**2).sum())
    occam.save(tmp_path / "occam.keras")
    data = write_pairs(
        tmp_path / "data.csv", [ik.Example("Say who it is", ["a", "the place"], [1, 0])]
    )
    flags = [
        f"--models={run_dir},{tmp_path}/occam.keras",
        f"--test={data}",
        f"--output_dir={tmp_path}/out",
    ]
    assert main(["analyze", *flags, "--question=who", f"--answer={MARKUP_TEXT}"]) == 0
    assert "Occam strength of occam.keras: who 2.000\n" in capsys.readouterr().out
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "heat_maps.html",
        "occam.svg",
        "position.svg",
    }
    page = Page((tmp_path / "out/heat_maps.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags and page.text.count(MARKUP_TEXT) == 2
