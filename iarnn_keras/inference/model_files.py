"""Resolves a model's name or path to its files."""

import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from iarnn_keras.config import GENERAL, MULTILINGUAL
from iarnn_keras.errors import InputError
from iarnn_keras.hub import ModelRepository
from iarnn_keras.io.files import PathLike

KERAS_FILE, LITERT_FILE = "model.keras", "model.tflite"
METADATA_FILE = "model.json"  # in the zip archive that ends a LiteRT file
_MODELS = Path(__file__).parent.parent / "models"
# A bundled model's Keras file has zeros for tables, which `load` fills from the LiteRT file.
BUNDLED_FILES = {
    name: (_MODELS / name / "network.keras", _MODELS / name / LITERT_FILE)
    for name in (GENERAL, MULTILINGUAL)
}
GENERAL_FILES, DETECTOR_FILE = BUNDLED_FILES[GENERAL], _MODELS / GENERAL / "language.npy"
# The FAQ bot's files, in a bundled model's directory. Only the general model has a lexicon.
FAQ_GRAPH_FILE, TAGGER_FILE, LEXICON_FILE = "faq.tflite", "tagger.npz", "lexicon.json.gz"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.keras)(?<!\.tflite)(@\S+)?")


def find_model_files(
    model: PathLike | None, revision: str | None = None, **hub_options: Any
) -> tuple[Path | None, Path | None]:
    """Returns a model's Keras file and its LiteRT file. One of the two may be None."""
    model = GENERAL if model is None else model
    if isinstance(model, str) and model in BUNDLED_FILES and revision is None:
        return BUNDLED_FILES[model]
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"Expected a model, or its path or name. Received: {model!r:.60}")
    path, repository = Path(model), None
    is_hub_name = isinstance(model, str) and _HUB_NAME.fullmatch(model)
    # A mistyped path into an existing directory must not download an unrelated model.
    if is_hub_name and not Path(path.parts[0]).exists():
        repository = ModelRepository(str(model), revision, **hub_options)
    elif revision is not None:
        raise InputError(f"`revision={revision!r}` applies only to a Hub model. Received: {path}")
    elif path.is_file():
        return (None, path) if path.suffix == ".tflite" else (path, None)
    elif path.is_dir():
        repository = ModelRepository(str(path))
    if repository:
        keras_file, litert_file = map(repository.find_file, (KERAS_FILE, LITERT_FILE))
        if keras_file or litert_file:
            return keras_file, litert_file
        if repository.commit:
            raise InputError(
                f"{model}: the Hub is offline, and the cache has no {KERAS_FILE} or {LITERT_FILE}"
                if repository.is_offline
                else f"{model}: not an iarnn model, as it has no {KERAS_FILE} or {LITERT_FILE}"
            )
    raise InputError(
        f"{model}: no such model. Pass a finished run directory, a .keras or .tflite file, or a "
        "Hugging Face name"
    )


def read_metadata(litert_file: Path | BinaryIO) -> dict[str, Any]:
    """Returns the content of a LiteRT file's `model.json`."""
    with zipfile.ZipFile(litert_file) as archive:
        return json.loads(archive.read(METADATA_FILE))


def compute_archive_checksum(keras_file: Path) -> int | None:
    """Combines the checksums that a `.keras` archive stores for its config and its weights."""
    try:
        with zipfile.ZipFile(keras_file) as archive:
            members = (archive.getinfo(name) for name in ("config.json", "model.weights.h5"))
            return zlib.crc32(repr([member.CRC for member in members]).encode())
    except zipfile.BadZipFile, KeyError:
        return None
