"""Saves and restores the `Progress` of unfinished training."""

import dataclasses
import io
import json
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.config import Config
from iarnn_keras.errors import InputError
from iarnn_keras.io.output_directory import OVERWRITE_ADVICE, OutputDirectory
from iarnn_keras.training.fingerprint import check_settings_match, hash_custom_cells
from iarnn_keras.training.progress import Progress

CHECKPOINT_FILE = "checkpoint.npz"


class Checkpoint(NamedTuple):
    """The checkpoint file of a run with this config and data fingerprint."""

    config: Config
    fingerprint: str
    filename: str = CHECKPOINT_FILE

    @property
    def compatibility_key(self) -> dict[str, Any]:
        """The values that a resumed run, or another worker, must share."""
        hashes = {"data": self.fingerprint, "cells": hash_custom_cells([self.config.variant])}
        return dataclasses.asdict(self.config) | hashes

    def load(self, directory: OutputDirectory, overwrite: bool) -> Progress:
        """Returns the saved progress. With `overwrite`, another run's checkpoint is ignored."""
        directory.check_available([self.filename])
        path = directory.path / self.filename
        if not path.exists():
            return Progress()
        try:
            message = f"{directory.path}: it holds a run started with {{}}. {OVERWRITE_ADVICE}"
            return self.deserialize(path.read_bytes(), message)
        except InputError:
            if overwrite:
                return Progress()
            raise

    def save(self, directory: OutputDirectory, progress: Progress) -> None:
        """Replaces the file."""
        directory.write_files({self.filename: self.serialize(progress)})

    def serialize(self, progress: Progress) -> bytes:
        """Returns the file's content."""
        metadata = {
            "identity": self.compatibility_key,
            "history": progress.history,
            "states": len(progress.state),
            "within_epoch": [progress.step, progress.loss],
        }
        content = io.BytesIO()
        np.savez(content, *progress.state, *progress.best_weights, notes=json.dumps(metadata))
        return content.getvalue()

    def deserialize(self, content: bytes, mismatch_message: str) -> Progress:
        """Inverts `serialize`. Raises `InputError` if the content is another run's."""
        with np.load(io.BytesIO(content)) as arrays:
            metadata = json.loads(arrays["notes"].item())
            check_settings_match(metadata["identity"], self.compatibility_key, mismatch_message)
            values = [arrays[f"arr_{i}"] for i in range(len(arrays) - 1)]
        state, best_weights = values[: metadata["states"]], values[metadata["states"] :]
        return Progress(metadata["history"], state, best_weights, *metadata["within_epoch"])
