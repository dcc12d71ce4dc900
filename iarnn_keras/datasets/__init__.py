"""Public corpora, as TFDS builders."""

import contextlib
import io

from iarnn_keras.datasets.base import Corpus
from iarnn_keras.datasets.insuranceqa import Insuranceqa
from iarnn_keras.datasets.squad_sentences import SquadSentences
from iarnn_keras.datasets.trecqa import Trecqa
from iarnn_keras.datasets.wikiqa import Wikiqa
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.io.files import PathLike, get_cache_directory, lock_directory

# Importing a builder also registers it with TFDS, under its name with `_` for `-`.
CORPORA: dict[str, type[Corpus]] = {
    "wikiqa": Wikiqa,
    "trecqa": Trecqa,
    "squad-sentences": SquadSentences,
    "insuranceqa": Insuranceqa,
}


def load_corpus(name: str, source: PathLike | None = None) -> Corpus:
    """Returns a corpus's prepared builder. As in TFDS, a config may follow the name and a slash."""
    key, _, config = name.lower().replace("_", "-").partition("/")
    if key not in CORPORA:
        raise InputError(f"`dataset` must be one of {', '.join(CORPORA)}. Received: {name!r}")
    builder = CORPORA[key]
    if config and not builder.BUILDER_CONFIGS:
        raise InputError(f"{key} has no configs. Received: {name!r}")
    # TFDS fails if two processes prepare a corpus at once, and it prints unasked.
    with (
        lock_directory(get_cache_directory() / "corpora", blocking=True),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        corpus = builder(source=source, config=config or None)
        corpus.download_and_prepare()
    return corpus


def load_dataset(name: str, split: str, source: PathLike | None = None) -> list[Example]:
    """Returns one split of a public corpus.

    Args:
        name: One of `CORPORA`, such as "wikiqa".
        split: "train", "dev", "test", or another split that the corpus's builder lists.
        source: The corpus's archive or directory. By default it is downloaded.

    Returns:
        An example for each question.

    Raises:
        InputError: If the corpus or the split is unknown, or its files are missing or damaged.
    """
    return load_corpus(name, source).load_examples(split)
