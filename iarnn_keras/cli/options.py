"""Reads the flags that several commands share."""

import contextlib
import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from iarnn_keras.config import Config
from iarnn_keras.data.readers.faq_rows import read_answer_rows
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.errors import InputError
from iarnn_keras.examples import FaqRow
from iarnn_keras.faq.bot import Faq
from iarnn_keras.inference.loading import Model
from iarnn_keras.recipes import migrate_settings

if TYPE_CHECKING:
    from iarnn_keras.search.index import DocumentIndex

DEMO_FAQ = Path(__file__).parent / "demo_faq.csv"


def get_required(values: flags.FlagValues, name: str) -> str:
    """Returns a flag's value, or raises `InputError` if it isn't set."""
    if values[name].value is None:
        raise InputError(f"--{name} is required. {values[name].help}")
    return str(values[name].value)


def reject_flags(values: flags.FlagValues, names: Iterable[str], cause: str) -> None:
    """Raises `InputError` if one of these flags was passed, since it would have no effect."""
    for name in names:
        if values[name].present:
            raise InputError(f"--{name} {cause}")


def get_settings(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the fields of `Config` that the flags or `--config` set."""
    names = (field.name for field in dataclasses.fields(Config) if field.name in values)
    settings = {name: values[name].value for name in names if values[name].value is not None}
    if not values.config:
        return settings
    try:
        saved = json.loads(Path(values.config).read_bytes())
    except ValueError as error:
        raise InputError(f"{values.config}: not valid JSON: {error}") from error
    if not isinstance(saved, dict):
        raise InputError(f"{values.config}: expected a JSON object of settings")
    return migrate_settings(saved) | settings


def get_read_options(values: flags.FlagValues) -> ReadOptions:
    """Returns the values of `define_reading`'s flags."""
    return ReadOptions(*(values[name].value for name in ReadOptions._fields))


def read_answers(values: flags.FlagValues, is_second_file: bool = False) -> list[FaqRow]:
    """Reads any `--answers`. As a second file, it is first read without the column flags."""
    if values.answers is None:
        return []
    path, options = Path(values.answers), get_read_options(values)
    if is_second_file and (
        options.question_column or options.answer_column or options.label_column
    ):
        with contextlib.suppress(InputError):
            rows = read_answer_rows(path, ReadOptions(encoding=options.encoding))
            if any(row.question for row in rows):
                return rows
    rows = read_answer_rows(path, options)
    if options.question_column and not is_second_file and not any(row.question for row in rows):
        raise InputError(f"{path}: no questions in a column named {options.question_column!r}")
    return rows


def has_faq(values: flags.FlagValues) -> bool:
    """Whether `--answers` is set. Raises `InputError` for `--threshold` without it."""
    if not values.answers:
        reject_flags(values, ["threshold"], "needs --answers")
    return bool(values.answers)


def load_faq(values: flags.FlagValues, model: Model) -> Faq:
    """Returns the bot for `--answers`."""
    return Faq(read_answers(values), model, values.threshold)


def load_documents(values: flags.FlagValues, model: Model) -> DocumentIndex:
    """Returns the index of `--documents`."""
    from iarnn_keras.search.index import DocumentIndex  # BM25 would slow the other commands' start.

    path = get_required(values, "documents")
    thread_count = getattr(values, "thread_count", None)
    return DocumentIndex(
        path, model, values.threshold, thread_count=thread_count, show_progress=True
    )
