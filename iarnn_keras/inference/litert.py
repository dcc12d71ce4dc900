"""Runs a model's LiteRT file: a flatbuffer followed by a zip archive that holds `model.json`."""

import functools
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.interpreters import InterpreterPool
from iarnn_keras.inference.model_files import METADATA_FILE, read_metadata
from iarnn_keras.inference.scorer import ModelInfo, PlattScaling, Scorer
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.io.silence import suppress_native_stderr

LITERT_FORMAT_VERSION = 1
# An interpreter keeps the memory of its largest call, so it is discarded after a larger one.
_MAX_RETAINED_TOKEN_PAIRS = 400_000
_INPUT_MULTIPLES = {"question_ids": 256, "candidate_ids": 4096} | dict.fromkeys(
    ("candidate_lengths", "question_indices", "is_paraphrase"), 64
)


def append_metadata(
    flatbuffer: bytes, info: ModelInfo, vocabulary: Vocabulary, source_checksum: int | None
) -> bytes:
    """Returns a whole LiteRT file. `source_checksum` identifies the `.keras` file beside it."""
    metadata = info._asdict() | {
        "calibration": info.calibration._asdict(),
        "faq_calibration": info.faq_calibration._asdict(),
        "languages": ["other"] if info.is_multilingual else [],
        "format_version": LITERT_FORMAT_VERSION,
        "flatbuffer": {"size": len(flatbuffer), "crc32": zlib.crc32(flatbuffer)},
        "source_checksum": source_checksum,
        "accepts_padding": True,
        "vocabulary": vocabulary.get_config(),
    }
    del metadata["is_multilingual"]  # The format has a list of languages beside English.
    file = io.BytesIO(flatbuffer)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(METADATA_FILE), json.dumps(metadata), zipfile.ZIP_DEFLATED)
    return file.getvalue()


class LiteRTScorer(Scorer):
    """A `Scorer` that needs no TensorFlow. It is thread-safe, and works after `fork`.

    Args:
        content: The bytes of the LiteRT file.
        path: The file's path, for error messages.
        thread_count: As in `Scorer`. It is also the most interpreters that a process creates.

    Raises:
        InputError: If the file is damaged, or is from a later release.
    """

    def __init__(self, content: bytes, path: Path, thread_count: int | None = None) -> None:
        try:
            metadata = read_metadata(io.BytesIO(content))
            if (version := metadata["format_version"]) > LITERT_FORMAT_VERSION:
                raise InputError(f"{path}: LiteRT format version {version} needs a later release")
            size, checksum = metadata["flatbuffer"]["size"], metadata["flatbuffer"]["crc32"]
            if zlib.crc32(memoryview(content)[:size]) != checksum:
                raise zipfile.BadZipFile("checksum mismatch")
            for name in ("calibration", "faq_calibration"):
                metadata[name] = PlattScaling(**metadata[name])
            metadata["is_multilingual"] = bool(metadata["languages"])
            self._info = ModelInfo(*(metadata[name] for name in ModelInfo._fields))
            super().__init__(Vocabulary.from_config(metadata["vocabulary"]), thread_count)
            self.source_checksum = metadata["source_checksum"]
            self._accepts_padding = metadata.get("accepts_padding", False)
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError) as error:
            cause = summarize_error(error)
            raise InputError(
                f"{path}: the model file is damaged, or not a model ({cause})"
            ) from error
        self.keras_file: Path | None = None  # the same model, for exporting
        self._content, self._path, self._checksum = content, path, checksum
        self._interpreters = InterpreterPool(content)
        with suppress_native_stderr():  # The first interpreter of a process logs its delegate.
            self._interpreters.choose(self.thread_count).load()

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._content, self._path, self.requested_thread_count, self.keras_file
        return _restore_scorer, (*arguments, self.is_default)

    @property
    def info(self) -> ModelInfo:
        return self._info

    @property
    def version(self) -> str:
        return f"{self._checksum:08x}"

    def run_signature(self, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Runs `score`, `embed` or `lookup`. The outputs may have more rows than the inputs."""
        size = name == "score" and len(inputs["candidate_ids"]) * inputs["question_lengths"].max()
        if name == "score" and self._accepts_padding:
            inputs = {key: _pad_input(key, values) for key, values in inputs.items()}
        interpreter = self._interpreters.choose(self.thread_count)
        return interpreter.run(name, inputs, size < _MAX_RETAINED_TOKEN_PAIRS)


@functools.lru_cache(maxsize=2)  # A pool's worker unpickles the same model for each task.
def _restore_scorer(
    content: bytes, path: Path, thread_count: int | None, keras_file: Path | None, is_default: bool
) -> LiteRTScorer:
    scorer = LiteRTScorer(content, path, thread_count)
    scorer.keras_file, scorer.is_default = keras_file, is_default
    return scorer


def _pad_input(name: str, values: np.ndarray) -> np.ndarray:
    """Pads an input with zeros to a multiple of a fixed size, as LiteRT plans each new shape."""
    if not (multiple := _INPUT_MULTIPLES.get(name)):
        return values
    padded = np.zeros(-(-len(values) // multiple) * multiple, np.int32)
    padded[: len(values)] = values
    return padded
