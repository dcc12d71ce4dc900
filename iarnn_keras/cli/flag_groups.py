"""Defines the flags that several commands share."""

import dataclasses
from collections.abc import Container
from typing import Any

from absl import flags
from absl.flags import FlagValues

from iarnn_keras.config import FIRST_STAGE_DEPTH, Config

_DEFINERS: dict[type, Any] = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
}


def define_flag(
    values: FlagValues, name: str, help: str, default: Any = None, value_type: type = str
) -> None:
    """Defines one flag. Its type is its default's, if it has one."""
    _DEFINERS[value_type if default is None else type(default)](
        name, default, help, flag_values=values
    )


def define_model(values: FlagValues) -> None:
    """Defines the flag that names a trained model."""
    define_flag(
        values,
        "model",
        "A run directory, model file, or Hugging Face name with an optional @revision. "
        "By default, `general` or `multilingual`, by the text's language.",
    )


def define_thread_count(values: FlagValues) -> None:
    """Defines the flag that limits inference's threads."""
    help = "The most threads that score at once. By default, the usable cores, up to 4."
    define_flag(values, "thread_count", help, value_type=int)


def define_output(
    values: FlagValues, help: str = "The directory to write. The same command resumes there."
) -> None:
    """Defines the flags that name a directory of results."""
    define_flag(values, "output_dir", help)
    define_flag(values, "overwrite", "Replace other results in --output_dir.", False)


def define_settings(values: FlagValues, exclude: Container[str] = ()) -> None:
    """Defines a flag for each field of `Config`."""
    define_flag(values, "config", "A config.json to take settings from. Flags override it.")
    for field in dataclasses.fields(Config):
        if field.name in exclude:
            continue
        choices = field.metadata["choices"]
        text = field.metadata["help"] + (f" One of {', '.join(choices)}." if choices else "")
        default = "" if field.default == "" else f" Default: {field.default}."
        define_flag(values, field.name, text + default, value_type=type(field.default))


def define_reading(values: FlagValues) -> None:
    """Defines the flags that say how to read a file."""
    define_flag(values, "question_column", "The column of questions, if its name is unusual.")
    define_flag(
        values, "answer_column", "The column of answers or candidates, if its name is unusual."
    )
    define_flag(
        values, "label_column", "The column of labels, or `none` if every answer is a positive."
    )
    define_flag(values, "right_label", "The label of a positive, or the lowest positive grade.")
    define_flag(values, "encoding", "The files' encoding, if detection gets it wrong.")


def define_threshold(values: FlagValues) -> None:
    """Defines the flag that sets when to abstain."""
    define_flag(values, "threshold", "The lowest probability of a good answer.", value_type=float)


def define_documents(values: FlagValues) -> None:
    """Defines the flag that names documents to search."""
    define_flag(values, "documents", "A directory to search, a file, or a pattern in quotes.")


def define_faq(values: FlagValues, help: str) -> None:
    """Defines the flags that make a bot."""
    define_flag(values, "answers", help)
    define_threshold(values)
    define_reading(values)


def define_test_data(values: FlagValues, split: str) -> None:
    """Defines the flags that name one set of examples."""
    define_flag(values, "test", "A file in any form that `iarnn train` reads.")
    _define_sources(values)
    define_flag(values, "split", "The corpus's split.", split)


def define_data(values: FlagValues) -> None:
    """Defines the flags that name training, dev and test data."""
    define_flag(
        values,
        "train",
        "The training file: CSV, TSV, XLSX, JSON, JSON Lines, Markdown, `Q:` and `A:` text, or "
        "Parquet. Or, in quotes, a pattern of shards to stream.",
    )
    define_flag(
        values, "dev", "The file that chooses the epoch. By default, held out from --train."
    )
    define_flag(values, "test", "A file to score once, at the end.")
    define_flag(values, "answers", "The FAQ, if --train is a log of queries to it.")
    _define_sources(values)


def _define_sources(values: FlagValues) -> None:
    define_reading(values)
    define_flag(
        values, "dataset", "Instead of files: wikiqa, trecqa, squad-sentences, insuranceqa or beir."
    )
    define_flag(values, "source", "The corpus's archive or directory. By default it is downloaded.")
    define_flag(values, "run_file", "For BEIR, a TREC run with the candidates. By default, BM25's.")
    define_flag(values, "depth", "For BEIR, how many candidates a query gets.", FIRST_STAGE_DEPTH)
