"""Recognises a format 1 run or search by its content, as those directories have no manifest."""

import contextlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from iarnn_keras.io.output_directory import MANIFEST_FILE, OutputDirectory

_UNREADABLE = (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile)


def track_format_1_files(directory: OutputDirectory) -> None:
    """Adds such a directory's files to a new manifest, so that `overwrite` can replace them."""
    if (directory.path / MANIFEST_FILE).exists():
        return
    names: list[str] = []
    for find in (_list_finished_run, _list_unfinished_run, _list_search):
        with contextlib.suppress(*_UNREADABLE):
            names += list(find(directory.path))
    if names:
        directory.track_files(names)


def _list_finished_run(path: Path) -> Iterator[str]:
    metrics = json.loads((path / "metrics.json").read_bytes())
    with zipfile.ZipFile(path / "model.keras") as archive:
        model = json.loads(archive.read("config.json"))["config"]
    if metrics["format_version"] != 1 or model["format_version"] != 1:
        return
    if json.loads((path / "config.json").read_bytes()) == model["settings"]:
        yield "config.json"
    splits = [name for name, value in metrics.items() if isinstance(value, dict)]
    results = [
        f"results/{s}.{suffix}" for s in splits for suffix in ("run", "qrels", "questions.jsonl")
    ]
    # `metrics.json` was written last, so a later file has been changed by someone else.
    finished = (path / "metrics.json").stat().st_mtime + 60
    names = "metrics.json", "model.keras", "report.html", *results, *_list_logs(metrics["history"])
    for name in names:
        if (path / name).is_file() and (path / name).stat().st_mtime <= finished:
            yield name


def _list_unfinished_run(path: Path, checkpoint: str = "checkpoint.npz") -> Iterator[str]:
    with np.load(path / checkpoint) as arrays:
        notes = json.loads(arrays["notes"].item())
    if "weight_averaging" in notes["identity"]:
        yield from (checkpoint, *_list_logs(notes["history"]))


def _list_search(path: Path) -> Iterator[str]:
    saved = json.loads((path / "search/oracle.json").read_bytes())
    if "weight_averaging" in saved["oracle"]["hyperparameters"]["values"]["identity"]:
        yield from ("search/oracle.json", "search/trials.csv", "search/trials.svg")
        yield from (f"search/trial_{trial['trial_id']}/checkpoint.npz" for trial in saved["trials"])


def _list_logs(history: list[dict[str, int]]) -> list[str]:
    return [f"tensorboard/events.out.tfevents.{entry['epoch']:05}" for entry in history]
