"""Runs a model's LiteRT file: a flatbuffer followed by a zip archive that holds `model.json`."""

import contextlib
import functools
import io
import json
import os
import queue
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.inference.scorer import ModelInfo, PlattScaling, Scorer
from iarnn_keras.inference.vocabulary import Vocabulary
from iarnn_keras.io.silence import suppress_native_stderr

LITERT_FORMAT_VERSION = 1
_METADATA_FILE = "model.json"
# An interpreter keeps the memory of its largest call, so it is discarded after a larger one.
_MAX_RETAINED_TOKEN_PAIRS = 400_000


def append_metadata(
    flatbuffer: bytes, info: ModelInfo, vocabulary: Vocabulary, source_checksum: int | None
) -> bytes:
    """Returns a whole LiteRT file. `source_checksum` identifies the `.keras` file beside it."""
    metadata = info._asdict() | {
        "calibration": info.calibration._asdict(),
        "faq_calibration": info.faq_calibration._asdict(),
        "format_version": LITERT_FORMAT_VERSION,
        "flatbuffer": {"size": len(flatbuffer), "crc32": zlib.crc32(flatbuffer)},
        "source_checksum": source_checksum,
        "vocabulary": vocabulary.get_config(),
    }
    file = io.BytesIO(flatbuffer)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_METADATA_FILE), json.dumps(metadata))
    return file.getvalue()


class LiteRTScorer(Scorer):
    """A `Scorer` that needs no TensorFlow. It is thread-safe, and works after `fork`.

    Args:
        content: The bytes of the LiteRT file.
        path: The file's path, for error messages.

    Raises:
        InputError: If the file is damaged, or is from a later release.
    """

    def __init__(self, content: bytes, path: Path) -> None:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                metadata = json.loads(archive.read(_METADATA_FILE))
            if (version := metadata["format_version"]) > LITERT_FORMAT_VERSION:
                raise InputError(f"{path}: LiteRT format version {version} needs a later release")
            size, checksum = metadata["flatbuffer"]["size"], metadata["flatbuffer"]["crc32"]
            if zlib.crc32(memoryview(content)[:size]) != checksum:
                raise zipfile.BadZipFile("checksum mismatch")
            for name in ("calibration", "faq_calibration"):
                metadata[name] = PlattScaling(**metadata[name])
            self._info = ModelInfo(*(metadata[name] for name in ModelInfo._fields))
            super().__init__(Vocabulary.from_config(metadata["vocabulary"]))
            self.source_checksum = metadata["source_checksum"]
        except InputError:
            raise
        except (zipfile.BadZipFile, ValueError, LookupError, TypeError) as error:
            cause = summarize_error(error)
            raise InputError(
                f"{path}: the model file is damaged, or not a model ({cause})"
            ) from error
        self.keras_file: Path | None = None  # the same model, for exporting
        self._content, self._checksum = content, checksum
        self._pools: dict[int, queue.LifoQueue[Any]] = {}
        with suppress_native_stderr(), self._acquire_interpreter():
            pass  # The first interpreter of a process logs its XNNPACK delegate.

    @property
    def info(self) -> ModelInfo:
        return self._info

    @property
    def version(self) -> str:
        return f"{self._checksum:08x}"

    def run_signature(self, name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Runs one of the file's signatures: `score`, `embed` or `lookup`."""
        size = name == "score" and len(inputs["candidate_ids"]) * inputs["question_lengths"].max()
        with self._acquire_interpreter(size < _MAX_RETAINED_TOKEN_PAIRS) as get_runner:
            return get_runner(name)(**inputs)

    @contextlib.contextmanager
    def _acquire_interpreter(self, is_retained: bool = True) -> Iterator[Any]:
        """An interpreter serves one thread at a time. A process creates at most one per core."""
        if (pool := self._pools.get(os.getpid())) is None:
            pool = queue.LifoQueue()
            for _ in range(os.process_cpu_count() or 1):
                pool.put(None)
            pool = self._pools.setdefault(os.getpid(), pool)
        get_runner = pool.get()
        try:
            get_runner = get_runner or _create_interpreter(self._content)
            yield get_runner
        finally:
            pool.put(get_runner if is_retained else None)


def _create_interpreter(content: bytes) -> Any:
    """Returns a function from a signature's name to its runner."""
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    return functools.cache(interpreter.get_signature_runner)
