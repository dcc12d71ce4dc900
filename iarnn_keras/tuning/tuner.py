"""A keras-tuner `Tuner` that checkpoints each trial. It runs alone, or in distributed mode."""

import gc
import json
import logging
import math
import os
import threading
import time
from typing import Any

import grpc
import keras
import keras_tuner
from keras_tuner.engine.trial import Trial

from iarnn_keras.data.splits import Splits
from iarnn_keras.errors import InputError, summarize_error
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.training.checkpoints import CHECKPOINT_FILE, Checkpoint
from iarnn_keras.training.fingerprint import CHIEF_MISMATCH, check_settings_match
from iarnn_keras.training.preparation import add_training_targets, build_seeded_ranker
from iarnn_keras.training.progress import Progress
from iarnn_keras.tuning import oracles
from iarnn_keras.tuning.space import SearchSpace
from iarnn_keras.tuning.trial import run_trial

TRIAL_PREFIX = "search/trial_"
_VARIABLES = ("KERASTUNER_TUNER_ID", "KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT")
_POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


def get_role() -> str:
    """Returns "chief", "worker" or "standalone", from keras-tuner's environment variables."""
    if not (missing := [name for name in _VARIABLES if not os.environ.get(name)]):
        return "chief" if "chief" in os.environ[_VARIABLES[0]] else "worker"
    if len(missing) < len(_VARIABLES):
        raise InputError(f"A parallel search also needs {' and '.join(missing)} to be set")
    return "standalone"


def get_trial_number(trial: Trial) -> int:
    """Returns the trial's number in the search, from 1."""
    return int(trial.trial_id) + 1


class RankerTuner(keras_tuner.Tuner):
    """Trains each trial as `iarnn train` does, with a checkpoint under `directory`."""

    def __init__(
        self, oracle: oracles.SearchOracle, space: SearchSpace, directory: OutputDirectory
    ) -> None:
        self._compatibility_key = oracle.compatibility_key
        self._space, self._output_directory = space, directory
        super().__init__(oracle, directory=directory.path, project_name="search")

    def run_search(self, splits: Splits, verbose: int) -> None:
        """Runs trials until there are no more. A chief only serves them to its workers."""
        if get_role() == "chief":
            self._serve_trials()
            return
        # An error that every trial would have, such as missing vectors, must not use them up.
        build_seeded_ranker(self._space.base_config, splits.train)
        try:
            chief_key = json.loads(self.oracle.get_space()["identity"])
            check_settings_match(chief_key, self._compatibility_key, CHIEF_MISMATCH)
            splits = add_training_targets(splits, self._space.base_config, bool(verbose))
            self.search(splits, verbose)
        except keras_tuner.errors.FatalError as error:
            raise error.args[0] from None
        except grpc.RpcError as error:
            raise ConnectionError(
                "No reply from the chief, which has finished or failed"
            ) from error

    def get_checkpoint(self, trial: Trial) -> Checkpoint:
        """Returns a trial's checkpoint, which has its config."""
        filename = f"{TRIAL_PREFIX}{trial.trial_id}/{CHECKPOINT_FILE}"
        config = self._space.build_config(trial.hyperparameters)
        return Checkpoint(config, self._compatibility_key["data"], filename)

    def run_trial(self, trial: Trial, *args: Any) -> dict[str, float]:
        try:
            self._output_directory.check_available([self.get_checkpoint(trial).filename])
        except InputError as error:
            raise keras_tuner.errors.FatalError(error) from error
        try:
            return self._resume_trial(trial, *args)
        except OSError as error:  # A full disk stops the search, so that it can resume.
            raise keras_tuner.errors.FatalError(error) from error
        except Exception as error:
            trial.message = f"{type(error).__name__}: {summarize_error(error)}"
            traceback = None if isinstance(error, InputError) else error
            logger.warning(
                "Trial %d failed. %s", get_trial_number(trial), trial.message, exc_info=traceback
            )
            return {"dev_map": math.nan}
        finally:
            keras.backend.clear_session()
            gc.collect()

    def pre_create_trial(self) -> None:
        if get_role() == "worker":  # keras-tuner's idle workers poll with no delay.
            time.sleep(_POLL_SECONDS)

    def save(self) -> None:
        """Does nothing, as the oracle saves all the state."""

    def reload(self) -> None:
        """Does nothing, as the oracle reloads all the state."""

    def _resume_trial(self, trial: Trial, splits: Splits, verbose: int) -> dict[str, float]:
        checkpoint, values = self.get_checkpoint(trial), trial.hyperparameters.values
        config, directory = checkpoint.config, self._output_directory
        settings = (
            f"{name}={getattr(config, name)}" for name in self._space.ranges if name in values
        )
        logger.info("Trial %d: %s", get_trial_number(trial), ", ".join(settings))
        progress = checkpoint.load(directory, overwrite=True)
        if not progress.history and (promoted_id := values.get("tuner/trial_id")):
            promoted = self.get_checkpoint(self.oracle.get_trial(promoted_id))
            progress = promoted.load(directory, overwrite=True)

        def save_progress(progress: Progress) -> None:
            checkpoint.save(directory, progress)
            self.oracle.get_trial(trial.trial_id)  # Resets the trial's timeout.

        model = build_seeded_ranker(config, splits.train)
        return run_trial(model, splits, verbose, progress=progress, save_progress=save_progress)

    def _serve_trials(self) -> None:
        """Runs keras-tuner's chief on a thread, until the trials end or the workers time out."""
        server = threading.Thread(target=self.search, daemon=True)
        server.start()
        while server.is_alive() and len(self.oracle.end_order) < self.oracle.max_trials:
            if time.monotonic() - self.oracle.last_request_time > oracles.TIMEOUT_SECONDS:
                logger.warning(
                    "No worker reported for %d s, so the search ends", oracles.TIMEOUT_SECONDS
                )
                return
            server.join(_POLL_SECONDS)
