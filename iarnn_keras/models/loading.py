"""Loads a saved ranker, or one that ships in the package."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from iarnn_keras.config import Config
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.litert import LiteRTScorer
from iarnn_keras.inference.model_files import BUNDLED_FILES, find_model_files
from iarnn_keras.io.files import PathLike
from iarnn_keras.models.calibration import check_cell_unchanged, record_calibration
from iarnn_keras.models.migrations import parse_settings
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.models.runtime import check_runtime


def load(path: PathLike | None = None, revision: str | None = None) -> Ranker:
    """Loads the Keras model, for training, `explain` and export. No code from the file is run.

    Args:
        path: A run directory, a `.keras` file or a Hugging Face name, or a bundled model:
            "general", which is the default, or "multilingual".
        revision: The branch, tag or commit of a Hugging Face model.

    Returns:
        The `Ranker`.

    Raises:
        InputError: If the model doesn't exist, is damaged, or is from a later release; or if
            its custom cell has changed.
    """
    check_runtime()
    file = find_keras_file(path, revision)
    with _translate_errors(file), zipfile.ZipFile(file) as archive:
        if damaged_member := archive.testzip():
            raise zipfile.BadZipFile(f"{damaged_member} fails its checksum")
    with _translate_errors(file, "is damaged, or its custom cell's `kernel_shapes` have changed"):
        model = keras.saving.load_model(file, compile=False, safe_mode=True)
    if not isinstance(model, Ranker):
        raise InputError(f"{file}: a Keras model, but not an iarnn_keras ranker")
    if litert_file := dict(BUNDLED_FILES.values()).get(file):
        restore_tables(model, litert_file)
    if model.calibration_record.checksum.numpy() < 0:
        record_calibration(model)
    with _translate_errors(file):
        check_cell_unchanged(model)
    return model


def find_keras_file(path: PathLike | None, revision: str | None = None) -> Path:
    """Returns the `.keras` file of what `load` takes."""
    if (file := find_model_files(path, revision)[0]) is None:
        raise InputError(f"{path}: only a LiteRT file, and this needs the model's .keras file")
    return file


def read_saved_config(path: PathLike) -> tuple[Config, bool]:
    """Returns a saved ranker's settings and whether it has a static table, without loading it."""
    file = find_keras_file(path)
    with _translate_errors(file), zipfile.ZipFile(file) as archive:
        saved = json.loads(archive.read("config.json"))["config"]
        return parse_settings(saved), bool(saved.get("topic_dim"))


def restore_tables(model: Ranker, litert_file: Path) -> None:
    """Reads a bundled model's tables, which the package stores once, in its LiteRT file."""
    ids = np.arange(len(model.vocabulary.tokens), dtype=np.int32)
    rows = LiteRTScorer(litert_file.read_bytes(), litert_file).run_signature("lookup", ids=ids)
    for table, name in zip(
        model.word_vectors.tables, ("vectors", "static_embeddings"), strict=False
    ):
        table.assign(rows[name].astype(table.dtype))


@contextlib.contextmanager
def _translate_errors(file: Path, cause: str = "is damaged, or not a model") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    except Exception as error:  # Keras, zipfile and h5py each raise several types.
        raise InputError(f"{file}: the model file {cause} ({summarize_error(error)})") from error
