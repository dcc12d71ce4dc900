"""Reads the training and test data that flags name."""

from pathlib import Path
from typing import Any

from absl import flags

from iarnn_keras.cli import options
from iarnn_keras.data.first_stage import FirstStage
from iarnn_keras.data.readers.examples import read_examples
from iarnn_keras.data.readers.options import ReadOptions
from iarnn_keras.data.shards import Shards, is_pattern
from iarnn_keras.data.splits import TrainingData
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example

_BEIR = "beir"


def read_test_data(values: flags.FlagValues) -> list[Example]:
    """Reads the examples that `define_test_data`'s flags name."""
    if corpus := _load_corpus(values, "test"):
        return corpus.load_examples(values.split)
    return _read_file(values, options.get_required(values, "test"))


def read_training_data(values: flags.FlagValues, train_split: str) -> TrainingData:
    """Reads the data that `define_data`'s flags name."""
    corpus = _load_corpus(values, "train", "dev", "test", "answers")
    if isinstance(corpus, FirstStage):
        train = corpus.load_examples(train_split or "train")
        held_out: dict[str, list[Example]] = {
            name: corpus.load_examples(name) for name in ("dev", "test") if name in corpus.splits
        }
        return TrainingData(train, held_out.pop("dev", None), held_out, corpus=_BEIR)
    if corpus:
        splits = corpus.load_training_examples(train_split), corpus.load_examples("dev")
        return TrainingData(*splits, corpus.load_test_splits(), corpus=values.dataset)
    path = options.get_required(values, "train")
    return TrainingData(
        Shards.from_pattern(path) if is_pattern(path) else _read_file(values, path),
        _read_file(values, values.dev) if values.dev else None,
        {"test": _read_file(values, values.test)} if values.test else {},
        options.read_answers(values, is_second_file=True),
    )


def _read_file(values: flags.FlagValues, path: str) -> list[Example]:
    if Path(path, "qrels").is_dir():
        raise InputError(f"{path}: a BEIR directory. Pass it as --source, with --dataset {_BEIR}")
    return read_examples(path, **options.get_read_options(values)._asdict())


def _load_corpus(values: flags.FlagValues, *file_flags: str) -> Any:
    """Returns any `--dataset`. Raises `InputError` for flags that don't apply to the source."""
    is_beir = (values.dataset or "").lower() == _BEIR
    if values.dataset:
        names = *file_flags, *ReadOptions._fields
        options.reject_flags(values, names, "can't be used with --dataset")
    else:
        options.reject_flags(values, ["source"], "needs --dataset")
    if not is_beir:
        options.reject_flags(values, ["run_file", "depth"], f"needs --dataset {_BEIR}")
    if is_beir:
        run_file = Path(values.run_file) if values.run_file else None
        return FirstStage(Path(options.get_required(values, "source")), run_file, values.depth)
    if not values.dataset:
        return None
    from iarnn_keras.datasets import load_corpus  # It imports TensorFlow.

    return load_corpus(values.dataset, values.source)
