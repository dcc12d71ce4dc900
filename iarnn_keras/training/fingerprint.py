"""Checks whether two runs have the same data and settings."""

import contextlib
import hashlib
import inspect
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from iarnn_keras.config import FROM_SCRATCH, VARIANTS, Config
from iarnn_keras.data.splits import Splits
from iarnn_keras.errors import InputError
from iarnn_keras.hub import ModelRepository
from iarnn_keras.models.embeddings import is_model_name
from iarnn_keras.models.loading import find_keras_file

CHIEF_MISMATCH = "The chief was started with {}, unlike this worker"
_HASH_DESCRIPTIONS = {"data": "other data", "cells": "other code in a custom cell"}
_MAX_HASHED_BYTES = 2**26  # Vector files can take gigabytes.


def list_hub_versions(config: Config) -> list[str]:
    """Returns `name@commit` for each Hub model that a run reads."""
    names = [config.teacher] if config.teacher else []
    if config.init_from == FROM_SCRATCH and is_model_name(config.embeddings):
        names.append(config.embeddings)
    return [ModelRepository(name).version for name in names if not Path(name).exists()]


def compute_fingerprint(config: Config, splits: Splits) -> str:
    """Returns a hash of the training and dev data, and of the models that training starts from."""
    digest = hashlib.sha256(json.dumps(list_hub_versions(config)).encode())
    start = (
        config.embeddings if config.init_from == FROM_SCRATCH else find_keras_file(config.init_from)
    )
    for source in map(Path, filter(None, (start, config.teacher))):
        path = source / "model.safetensors" if source.is_dir() else source
        if path.is_file():
            with path.open("rb") as file:
                digest.update(file.read(_MAX_HASHED_BYTES))
    if splits.shards:
        digest.update(splits.shards.statistics.digest.encode())
    for example in (*splits.train, *splits.paraphrases, *splits.dev):
        digest.update(json.dumps([example.question, list(example.candidates)]).encode())
        if example.where:
            digest.update(json.dumps(example.where, default=list).encode())
        digest.update(np.array([*example.labels, *(example.teacher_scores or ())], np.float32))
    return digest.hexdigest()


def hash_custom_cells(variants: Iterable[str]) -> str | None:
    """Returns a hash of the source of these variants' custom cells, or None if they have none."""
    cells = [VARIANTS[name].cell for name in variants if VARIANTS[name].is_custom]
    digest = hashlib.sha256()
    for cell in cells:
        for _, method in inspect.getmembers(cell, inspect.isfunction):
            if method.__module__.partition(".")[0] not in ("iarnn_keras", "keras", "tensorflow"):
                with contextlib.suppress(OSError):  # Code from `exec` has no source.
                    digest.update(inspect.getsource(method).encode())
    return digest.hexdigest()[:12] if cells else None


def check_settings_match(
    expected: Mapping[str, Any], actual: Mapping[str, Any], message: str
) -> None:
    """Raises `InputError` if the settings differ, with the differences in `message`'s last `{}`."""
    differences = [
        _HASH_DESCRIPTIONS.get(name, f"{name}={expected.get(name)!r}")
        for name in {**actual, **expected}
        if expected.get(name) != actual.get(name)
    ]
    if differences:
        cause = ", ".join(differences) if "task" in expected else "an earlier release"
        raise InputError(cause.join(message.rsplit("{}", 1)))
