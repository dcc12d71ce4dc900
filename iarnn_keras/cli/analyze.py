"""Runs `iarnn analyze`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags

from iarnn_keras.cli import options, reading
from iarnn_keras.config import VARIANTS
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.charts import draw_bar_chart, draw_line_chart
from iarnn_keras.evaluation.reports import render_heat_maps
from iarnn_keras.examples import Example
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.models import attention_analysis as analysis
from iarnn_keras.models.loading import load
from iarnn_keras.models.ranker import Ranker

_HEAT_MAPS_FILE, _POSITION_FILE, _OCCAM_FILE = "heat_maps.html", "position.svg", "occam.svg"


def run(values: flags.FlagValues) -> None:
    directory = OutputDirectory(options.get_required(values, "output_dir"))
    has_data, has_question = values.test or values.dataset, values.question is not None
    if not has_data and not has_question:
        raise InputError("Pass --test or --dataset, or --question with --answer")
    filenames = [_HEAT_MAPS_FILE] if has_question else []
    filenames += [_POSITION_FILE, _OCCAM_FILE] if has_data else []
    directory.check_available(filenames, values.overwrite)
    paths = values.models.split(",")
    names = [Path(path).name for path in paths]
    models = dict(
        zip(names if len({*names}) == len(names) else paths, map(load, paths), strict=True)
    )
    contents = {}
    if has_question:
        answer = options.get_required(values, "answer")
        explanations = {
            name: model.explain(values.question, answer) for name, model in models.items()
        }
        contents[_HEAT_MAPS_FILE] = render_heat_maps(values.question, explanations)
    if has_data:
        examples = reading.read_test_data(values)
        contents |= _analyze_position(models, examples) | _analyze_occam(models, examples)
    directory.write_files(contents, replace=filenames)
    print(f"\nWrote {directory.path}")


def _analyze_position(models: Mapping[str, Ranker], examples: Sequence[Example]) -> dict[str, str]:
    centres, lines = [(i + 0.5) / analysis.BINS for i in range(analysis.BINS)], {}
    print("position bias  mean attention  on the top fifth  model")
    for name, model in models.items():
        fractions = analysis.compute_attention_by_position(model, examples)
        bias = analysis.compute_position_bias(fractions)
        sparsity = analysis.compute_sparsity(model, examples)
        lines[name] = (centres, fractions.tolist())
        print(f"{bias:13.3f}{sparsity['mean']:16.3f}{sparsity['top_fifth']:18.3f}  {name}")
    uniform = ("uniform", ([0, 1], [1 / analysis.BINS] * 2))
    return {
        _POSITION_FILE: draw_line_chart(
            lines, "Position in the answer", "Fraction of attention", uniform
        )
    }


def _analyze_occam(models: Mapping[str, Ranker], examples: Sequence[Example]) -> dict[str, str]:
    strengths = {
        name: analysis.compute_occam_strengths(model, examples)
        for name, model in models.items()
        if VARIANTS[model.config.variant].occam
    }
    for name, by_word in strengths.items():
        print(f"\nOccam strength of {name}:", ", ".join(f"{w} {s:.3f}" for w, s in by_word.items()))
    if not any(strengths.values()):
        return {}
    return {_OCCAM_FILE: draw_bar_chart(strengths, "Question word", "Occam strength")}
