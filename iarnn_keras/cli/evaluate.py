"""Runs `iarnn evaluate`."""

from absl import flags

from iarnn_keras.cli import options, output, reading
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.charts import draw_precision_coverage
from iarnn_keras.evaluation.evaluator import evaluate
from iarnn_keras.evaluation.result_files import format_result_files, list_result_files
from iarnn_keras.evaluation.tables import METRICS_FILE
from iarnn_keras.inference.model_files import KERAS_FILE
from iarnn_keras.io.files import format_json
from iarnn_keras.io.output_directory import OutputDirectory


def run(values: flags.FlagValues) -> None:
    options.reject_flags(values, ["threshold"], "needs --documents")
    directory = OutputDirectory(values.output_dir) if values.output_dir else None
    chart_file = f"{values.split}.precision.svg"
    if directory:
        if (directory.path / KERAS_FILE).exists():
            raise InputError(
                f"{directory.path}: it holds a run's metrics. Choose another --output_dir"
            )
        directory.check_available(
            [METRICS_FILE, chart_file, *list_result_files(values.split)], values.overwrite
        )
    examples = reading.read_test_data(values)
    rows = options.read_answers(values, is_second_file=True)
    evaluation = evaluate(
        values.model, examples, rows, values.task, values.rank_fusion, values.precision
    )
    metrics = {values.split: evaluation.metrics}
    output.print_metrics(metrics)
    if directory:
        directory.write_files(
            format_result_files(evaluation, values.split)
            | {
                METRICS_FILE: format_json(metrics),
                chart_file: draw_precision_coverage(evaluation.metrics),
            }
        )
        print(f"\nWrote {directory.path}")
