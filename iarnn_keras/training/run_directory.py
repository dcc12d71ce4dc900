"""A run directory: its lock, and the results that are written to it."""

import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.evaluator import Evaluation
from iarnn_keras.evaluation.reports import render_model_card, render_run_report
from iarnn_keras.evaluation.result_files import format_result_files, list_result_files
from iarnn_keras.evaluation.tables import METRICS_FILE
from iarnn_keras.inference.model_files import KERAS_FILE, LITERT_FILE
from iarnn_keras.io.files import PathLike, check_writable, format_json, lock_directory
from iarnn_keras.io.output_directory import OVERWRITE_ADVICE, OutputDirectory, write_contents
from iarnn_keras.models.export.formats import export
from iarnn_keras.models.export.litert import convert_to_litert
from iarnn_keras.models.export.saved_model import check_base_directory
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training.checkpoints import CHECKPOINT_FILE
from iarnn_keras.training.migrations import track_format_1_files
from iarnn_keras.training.tensorboard import write_tensorboard_log

CONFIG_FILE, REPORT_FILE, CARD_FILE = "config.json", "report.html", "README.md"
SEARCH_FILE = "search/oracle.json"
_EXPORTS, _RESULTS, _LOGS = "saved_model", "results", "tensorboard"
# Separate from a finished run's logs, which stay until this run has results.
_UNFINISHED_LOGS = f"{_LOGS}/unfinished"

logger = logging.getLogger(__name__)


def choose_run_directory(output_dir: str | None, name: str) -> Path:
    """Returns `output_dir`, or else the first `runs/NAME[-N]` that is new or can be resumed."""

    def is_available(path: Path) -> bool:
        is_unfinished = (path / CHECKPOINT_FILE).exists() and not (path / METRICS_FILE).exists()
        return is_unfinished or not path.exists()

    paths = (Path("runs", name if n == 1 else f"{name}-{n}") for n in itertools.count(1))
    return Path(output_dir) if output_dir else next(filter(is_available, paths))


class RunDirectory(OutputDirectory):
    """The directory of a run, or of a search and its best trial."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        check_writable(self.path)
        track_format_1_files(self)

    def check_can_run(
        self, overwrite: bool, splits: Iterable[str] = (), is_search: bool = False
    ) -> None:
        """Raises `InputError` if a run here would replace results, or couldn't write its own."""
        results = (f"{_RESULTS}/{name}" for split in splits for name in list_result_files(split))
        names = KERAS_FILE, LITERT_FILE, CONFIG_FILE, METRICS_FILE, REPORT_FILE, CHECKPOINT_FILE
        self.check_available([*names, *results])
        check_writable(self.path / _UNFINISHED_LOGS)
        check_base_directory(self.path / _EXPORTS)
        # A run that was stopped while it moved its results in still has its checkpoint.
        markers = [METRICS_FILE]
        if not self.list_tracked(CHECKPOINT_FILE):
            markers += [KERAS_FILE, LITERT_FILE] + ([] if is_search else [SEARCH_FILE])
        if not overwrite and (existing := self.list_tracked(*markers)):
            cause = f"it holds {existing[0]}, from a finished run or a search"
            raise InputError(f"{self.path}: {cause}. {OVERWRITE_ADVICE}")

    @contextlib.contextmanager
    def acquire(self, overwrite: bool, splits: Iterable[str] = ()) -> Iterator[None]:
        """Locks the directory against other runs."""
        with lock_directory(self.path, blocking=False):
            self.check_can_run(overwrite, splits)
            yield

    def log_epochs(self, entries: Sequence[Mapping[str, float]], reset: bool = False) -> None:
        """Appends to the unfinished run's TensorBoard log."""
        with self.stage_files([f"{_UNFINISHED_LOGS}/*"] if reset else []) as staging:
            if entries:
                write_tensorboard_log(staging / _UNFINISHED_LOGS, entries)

    def write_results(
        self, model: Ranker, evaluations: Mapping[str, Evaluation], metrics: Mapping[str, Any]
    ) -> None:
        """Writes the results. An earlier run's stay intact until all the new ones are complete."""
        contents: dict[str, str | bytes] = {
            CONFIG_FILE: format_json(dataclasses.asdict(model.config)),
            METRICS_FILE: format_json(metrics),
            REPORT_FILE: render_run_report(
                model.config, evaluations["dev"], metrics, model.explain
            ),
        }
        # A user's own README, or a card that they edited, is kept.
        if self.list_tracked(CARD_FILE) or not (self.path / CARD_FILE).exists():
            contents[CARD_FILE] = render_model_card(model.config, metrics)
        for split, evaluation in evaluations.items():
            contents |= {
                f"{_RESULTS}/{k}": v for k, v in format_result_files(evaluation, split).items()
            }
        with self.stage_files(
            [f"{_RESULTS}/*", f"{_LOGS}/*", LITERT_FILE], METRICS_FILE
        ) as staging:
            model.save(staging / KERAS_FILE)
            try:
                contents[LITERT_FILE] = convert_to_litert(model, staging / KERAS_FILE)
            except InputError as error:  # A user's cell may have an op that LiteRT lacks.
                logger.warning("%s. Inference with this run needs TensorFlow", error)
            write_contents(staging, contents)
            write_tensorboard_log(staging / _LOGS, metrics["history"])
            self.check_available(contents)
            export(model, self.path / _EXPORTS)
        self.delete_tracked(CHECKPOINT_FILE)
