"""Runs `iarnn evaluate --documents`, which needs only the lite install."""

from pathlib import Path

from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.evaluation.search import DEPTH, evaluate_search, read_questions
from iarnn_keras.evaluation.tables import METRICS_FILE
from iarnn_keras.io.files import format_json
from iarnn_keras.io.output_directory import OutputDirectory

_OTHER_FLAGS = ["task", "answers", "rank_fusion", "precision", "label_column", "right_label"]
_OTHER_FLAGS += ["dataset", "source", "run_file", "depth", "split"]
_COLUMNS = {"p_at_1": "P@1", "top_3": "In the top 3", "mrr": f"MRR@{DEPTH}"}
_MAX_LISTED = 5


def run(values: flags.FlagValues) -> None:
    options.reject_flags(values, _OTHER_FLAGS, "doesn't apply to --documents")
    path = Path(options.get_required(values, "test"))
    if directory := values.output_dir and OutputDirectory(values.output_dir):
        directory.check_available([METRICS_FILE], values.overwrite)
    index = options.load_documents(values, values.model)
    metrics = evaluate_search(index, read_questions(path, options.get_read_options(values), index))

    print(f"{metrics['questions']} questions, {metrics['questions_with_no_answer']} with no path")
    systems = {"model": metrics, "BM25": metrics["bm25"]}
    rows = [[name, *(f"{row[key]:.4f}" for key in _COLUMNS)] for name, row in systems.items()]
    output.print_table([["", *_COLUMNS.values()], *rows])
    outcomes = "{correct:.1%} correct answers, {incorrect:.1%} incorrect, {abstained:.1%} abstained"
    print(f"  at the threshold of {index.threshold:.2f}: {outcomes.format(**metrics)}")
    for question in metrics["missed"][:_MAX_LISTED]:
        print(f"  another document ranks first: {question[:80]!r}")
    if directory:
        directory.write_files({METRICS_FILE: format_json(metrics)})
        print(f"\nWrote {directory.path}")
