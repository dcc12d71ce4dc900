"""The flags and the entry point of `trainers/general.py`."""

from pathlib import Path

from absl import flags

from iarnn_keras.cli import flag_groups as groups
from iarnn_keras.cli import options, output
from iarnn_keras.cli.flag_groups import define_flag
from iarnn_keras.data.readers.faq_rows import read_faq_rows
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.errors import InputError
from iarnn_keras.training.run_directory import RunDirectory

from .config import DistillationConfig
from .corpus import read_pretraining_corpus
from .pretrain import COMPACT_FILE, PretrainingData, pretrain

# In the order of `DistillationConfig`'s fields.
_DISTILLATION_FLAGS = {
    "teacher": "A cross-encoder or a sentence encoder.",
    "paraphrase_teacher": "The sentence encoder that scores pairs of questions, or `none`.",
    "writer": "The query generator.",
    "given_questions": "How many real queries get a list of sentences.",
    "written_questions": "How many synthetic queries to generate.",
    "passage_fraction": "The fraction of queries whose candidates are passages, not sentences.",
}


def define_flags(values: flags.FlagValues) -> None:
    """Make a general model from passages and questions, by distillation.

    The same command resumes. The result is `compact.keras` in the run directory.
    """
    define_flag(values, "source", "A directory with passages.jsonl.xz and questions.jsonl.xz.")
    groups.define_output(values)
    define_flag(values, "answers", "An FAQ to fit the FAQ calibration on. By default, the demo's.")
    help = "Comma-separated prefixes of question sources that count more for the static embeddings."
    define_flag(values, "oversample_sources", help)
    for (name, help), default in zip(
        _DISTILLATION_FLAGS.items(), DistillationConfig(), strict=True
    ):
        define_flag(values, name, help, default)
    define_flag(values, "init_from", "A model to continue from. By default, none.")
    groups.define_settings(values, exclude=("teacher", "init_from"))


def run(values: flags.FlagValues) -> None:
    if values.init_from:
        options.reject_flags(values, ["oversample_sources"], "has no effect with --init_from")
    directory = RunDirectory(options.get_required(values, "output_dir"))
    data = PretrainingData(
        read_pretraining_corpus(Path(options.get_required(values, "source"))),
        read_faq_rows(Path(values.answers or options.DEMO_FAQ), ReadOptions()),
        tuple(filter(None, (values.oversample_sources or "").split(","))),
    )
    settings = options.get_settings(values) | {"teacher": ""}
    distillation = _get_distillation_config(values)
    result = pretrain(
        data, directory, distillation, values.overwrite, output.get_keras_verbosity(), **settings
    )
    output.print_metrics(result.metrics)
    print(f"\nWrote {directory.path / COMPACT_FILE}")


def _get_distillation_config(values: flags.FlagValues) -> DistillationConfig:
    if min(values.given_questions, values.written_questions) < 0:
        raise InputError("--given_questions and --written_questions must not be negative")
    if not 0 <= values.passage_fraction <= 1:
        raise InputError(
            f"--passage_fraction must be from 0 to 1. Received: {values.passage_fraction}"
        )
    return DistillationConfig(*(getattr(values, name) for name in _DISTILLATION_FLAGS))
