"""A vocabulary and its vectors: from the hub, from a file, or random."""

import functools
from collections.abc import Sequence
from pathlib import Path

from iarnn_keras.errors import InputError
from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.language import is_non_english_corpus, is_non_english_vocabulary
from iarnn_keras.models.embeddings import new_words
from iarnn_keras.models.embeddings.hugging_face import read_input_embeddings
from iarnn_keras.models.embeddings.table import Embeddings, reduce_dimension
from iarnn_keras.models.embeddings.vector_file import read_vector_file

_FILE_SUFFIXES = (".txt", ".vec", ".bin", ".gz")
_EMBEDDINGS_ADVICE = (
    "Training from scratch takes its word vectors from that model. Set `embeddings=` to another, "
    "to a local directory or vector file, or to `random`"
)


def load_embeddings(source: str, dim: int, texts: Sequence[str], seed: int) -> Embeddings:
    """Returns vectors of at most `dim` values that cover the words of the training texts."""
    if source.lower() == "random":
        if not texts:
            raise InputError("`random` embeddings take their words from `examples`: pass some")
        embeddings = new_words.create_random_embeddings(texts, dim, seed)
        return embeddings._replace(is_multilingual=is_non_english_corpus(texts))
    if Path(source).is_file():
        version = str(Path(source).stat().st_mtime_ns)
    elif is_model_name(source):
        try:
            version = ModelRepository(source).version
        except InputError as error:
            raise InputError(f"{error}. {_EMBEDDINGS_ADVICE}") from error
    else:
        raise InputError(f"{source}: no such file or directory of embeddings")
    return new_words.add_unknown_words(_load_pretrained(source, dim, version), texts, seed)


@functools.lru_cache(maxsize=1)
def _load_pretrained(source: str, dim: int, version: str) -> Embeddings:
    """Reads and reduces the vectors, once for all trials. A new `version` invalidates the cache."""
    path = Path(source)
    table = read_vector_file(path) if path.is_file() else read_input_embeddings(source)
    table = table._replace(is_multilingual=is_non_english_vocabulary(table.vocabulary.tokens))
    return new_words.add_emoji(reduce_dimension(table, dim), seed=1)


def is_model_name(source: str) -> bool:
    """Whether `source` names a model's directory or a model on the Hub."""
    is_path = (
        source.endswith(_FILE_SUFFIXES) or source.startswith((".", "/")) or Path(source).exists()
    )
    return Path(source).is_dir() or not (is_path or source.lower() == "random")
