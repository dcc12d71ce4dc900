"""Renders the HTML reports and the model card. User text is escaped."""

import base64
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
import numpy as np

from iarnn_keras.config import FAQ, FROM_SCRATCH, GENERAL, MULTILINGUAL, Config
from iarnn_keras.evaluation.charts import Line, draw_line_chart, draw_precision_coverage
from iarnn_keras.evaluation.evaluator import Evaluation
from iarnn_keras.evaluation.tables import (
    BASELINE_NAMES,
    describe_target_precision,
    get_split_metrics,
    tabulate_metrics,
)
from iarnn_keras.sorting import find_top_k

_HEAT_MAP_COUNT, _WORST_COUNT = 4, 10

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("iarnn_keras.evaluation", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
_templates.filters["tabulate"] = tabulate_metrics
_templates.filters["describe_precision"] = describe_target_precision
_templates.filters["image"] = lambda svg: (
    f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
)


def render_run_report(
    config: Config, dev: Evaluation, metrics: Mapping[str, Any], explain: Callable[[str, str], Any]
) -> str:
    """Returns a run's page. Its examples are dev questions, so that it reveals no test data."""
    precisions = dev.per_question["map"]
    answerable = np.flatnonzero(~np.isnan(precisions))
    worst = answerable[find_top_k(-precisions[answerable], _WORST_COUNT)]
    examples = [dev.examples[i] for i in answerable[:_HEAT_MAP_COUNT]]
    return _templates.get_template("report.html").render(
        settings=dataclasses.asdict(config),
        metrics=metrics,
        splits=get_split_metrics(metrics),
        charts=_draw_charts(metrics, config),
        explanations=[explain(example.question, example.right[0]) for example in examples],
        worst=[_describe_error(dev, i) for i in worst if precisions[i] < 1],
    )


def render_model_card(config: Config, metrics: Mapping[str, Any]) -> str:
    """Returns a Hugging Face model card. It has no text from the data, and no path."""
    descriptions = {
        GENERAL: "the general model",
        MULTILINGUAL: "the multilingual model",
        FROM_SCRATCH: "word vectors alone",
    }
    return _templates.get_template("card.md").render(
        settings=config,
        splits=get_split_metrics(metrics),
        baseline_names=BASELINE_NAMES,
        start=descriptions.get(config.init_from, "another ranker"),
    )


def render_heat_maps(question: str, explanations: Mapping[str, Any]) -> str:
    """Returns a page with each named model's explanation of one answer."""
    template = _templates.get_template("heat_maps.html")
    return template.render(question=question, explanations=explanations)


def _draw_charts(metrics: Mapping[str, Any], config: Config) -> dict[str, str]:
    def get_line(rows: list[dict[str, float]], x: str, y: str) -> Line:
        return [row[x] for row in rows if y in row], [row[y] for row in rows if y in row]

    history, dev, label = metrics["history"], metrics["dev"], f"Dev {metrics['dev_measure']}"
    name, level = dev["baseline"], dev[dev["baseline"]]["map"]
    if config.task == FAQ:
        name, level = "bm25", dev["faq"]["bm25"]["mrr"]
    baseline = BASELINE_NAMES[name], ([0, history[-1]["epoch"]], [level] * 2)
    reliability = {"dev pairs": get_line(dev["reliability"], "probability", "right")}
    diagonal = "ideal", ([0, 1], [0, 1])
    return {
        "dev": draw_line_chart(
            {"model": get_line(history, "epoch", "dev_map")}, "Epoch", label, baseline
        ),
        "precision": draw_precision_coverage(dev),
        "loss": draw_line_chart({"training": get_line(history, "epoch", "loss")}, "Epoch", "Loss"),
        "calibration": draw_line_chart(
            reliability, "Probability", "Fraction of positives", diagonal
        ),
    }


def _describe_error(dev: Evaluation, index: int) -> dict[str, Any]:
    """Returns a question's top-ranked negative and positive, with their ranks."""
    ranked = dev.examples[index].select(find_top_k(dev.scores[index]).tolist())
    is_positive = list(map(bool, ranked.labels))
    indices = {"Negative": is_positive.index(False), "Positive": is_positive.index(True)}
    answers = [(name, i + 1, ranked.candidates[i]) for name, i in indices.items()]
    return {"question": ranked.question, "size": len(ranked.candidates), "answers": answers}
