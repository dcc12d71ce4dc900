"""Runs `iarnn teach`."""

import shlex
from pathlib import Path

from absl import flags

from iarnn_keras.cli import options
from iarnn_keras.config import Config
from iarnn_keras.data.readers.examples import read_unlabelled_examples
from iarnn_keras.data.readers.texts import read_texts
from iarnn_keras.data.shards import SHARD_PATTERN, write_examples, write_shards
from iarnn_keras.distillation.teacher_scoring import teach
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.io.output_directory import OutputDirectory


def run(values: flags.FlagValues) -> None:
    if bool(values.output) == bool(values.output_dir):
        raise InputError("Pass either --output or --output_dir")
    path = (
        Path(values.output) if values.output else Path(values.output_dir, f"{SHARD_PATTERN}.jsonl")
    )
    if path.suffix != ".jsonl":
        raise InputError(f"{path}: --output must end in .jsonl")
    directory = OutputDirectory(path.parent)
    # A user's file with a shard's name would be either replaced or trained on.
    names = [path.name] if values.output else [file.name for file in directory.path.glob(path.name)]
    directory.check_available(names, values.overwrite)
    examples = _score_answers(values)
    if values.output:
        with directory.stage_files() as staging:
            write_examples(examples, staging / path.name)
    else:
        write_shards(examples, directory)
    print(
        f"Wrote {path}. Next: iarnn train --train {shlex.quote(str(path))} "
        "--output_dir runs/distilled"
    )


def _score_answers(values: flags.FlagValues) -> list[Example]:
    mined_count = Config(teacher_candidates=values.teacher_candidates).teacher_candidates
    if bool(values.train) == bool(values.questions):
        raise InputError("Pass either --train, or --questions with --answers")
    if values.train:
        examples = read_unlabelled_examples(Path(values.train), options.get_read_options(values))
    else:
        options.get_required(values, "answers")
        examples = [Example(question, [], []) for question in _read_questions(values)]
    rows = options.read_answers(values, is_second_file=True)
    pool = list(dict.fromkeys(row.answer for row in rows)) or None
    return teach(examples, values.teacher, pool=pool, mine=mined_count, verbose=True)


def _read_questions(values: flags.FlagValues) -> list[str]:
    texts = read_texts(Path(values.questions), "question", options.get_read_options(values))
    return list(dict.fromkeys(texts))
