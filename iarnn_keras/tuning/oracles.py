"""keras-tuner's oracles, changed to start from the recipe and to survive a killed process."""

import json
import math
import time
from collections.abc import Mapping
from typing import Any

import keras_tuner
from keras_tuner.engine.trial import Trial, TrialStatus

from iarnn_keras.io.files import format_json
from iarnn_keras.io.output_directory import OVERWRITE_ADVICE, OutputDirectory
from iarnn_keras.training.fingerprint import check_settings_match
from iarnn_keras.training.run_directory import SEARCH_FILE
from iarnn_keras.tuning.space import SearchSpace

OBJECTIVE = keras_tuner.Objective("dev_map", "max")
# A trial whose worker reports no progress for this long is reassigned.
TIMEOUT_SECONDS = 600.0
# keras-tuner's default is 21 here, which would make a typical search wholly random.
_INITIAL_BAYESIAN_TRIALS = 6


class SearchOracle(keras_tuner.Oracle):
    """What the three algorithms share. It saves all its state atomically, in one file.

    Args:
        directory: Where the state is saved.
        space: What to search.
        compatibility_key: The data and settings that a resumed search, or a worker, must share.
        max_trials: When to stop.
        **kwargs: The algorithm's own arguments.

    Attributes:
        last_request_time: When a tuner last asked for or about a trial.
    """

    def __init__(
        self,
        directory: OutputDirectory,
        space: SearchSpace,
        compatibility_key: Mapping[str, Any],
        max_trials: int,
        **kwargs: Any,
    ) -> None:
        hyperparameters = keras_tuner.HyperParameters()
        space.build_config(hyperparameters)
        # Workers receive the key as a hyperparameter.
        hyperparameters.Fixed("identity", json.dumps(compatibility_key))
        super().__init__(
            OBJECTIVE,
            hyperparameters=hyperparameters,
            seed=space.base_config.seed + 1,  # keras-tuner takes 0 to mean any seed.
            max_consecutive_failed_trials=max_trials + 1,
            **kwargs,
        )
        self.compatibility_key, self.max_trials, self.verbose = compatibility_key, max_trials, 0
        self.last_request_time = time.monotonic()
        self._output_directory = directory
        self._report_times: dict[str, float] = {}

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if self.trials:
            return super().populate_space(trial_id)
        return {"status": TrialStatus.RUNNING, "values": dict(self.hyperparameters.values)}

    def create_trial(self, tuner_id: str) -> Trial:
        """Returns a timed-out trial or a new one. A tuner idles while a trial may time out."""
        self.last_request_time = now = time.monotonic()
        for worker, trial in list(self.ongoing_trials.items()):
            has_timed_out = (
                now - self._report_times.get(trial.trial_id, -math.inf) > TIMEOUT_SECONDS
            )
            if has_timed_out and tuner_id not in self.ongoing_trials:
                self.ongoing_trials[tuner_id] = self.ongoing_trials.pop(worker)
                self.tuner_ids.discard(worker)
        trial = super().create_trial(tuner_id)
        if trial.status == TrialStatus.RUNNING:
            self._report_times[trial.trial_id] = now
        elif self.ongoing_trials:
            trial.status = TrialStatus.IDLE
        return trial

    def get_trial(self, trial_id: str) -> Trial:
        """Returns a trial, and resets its timeout."""
        self.last_request_time = self._report_times[trial_id] = time.monotonic()
        return super().get_trial(trial_id)

    def end_trial(self, trial: Trial) -> None:
        if trial.trial_id not in self.end_order:  # A worker that timed out may still report.
            super().end_trial(trial)

    def save(self) -> None:
        trials = [trial.get_state() for trial in self.trials.values()]
        state = {"identity": self.compatibility_key, "oracle": self.get_state(), "trials": trials}
        self._output_directory.write_files({SEARCH_FILE: format_json(state)})

    def _save_trial(self, trial: Trial) -> None:
        """Does nothing: `save` writes the trials and the oracle's state in one atomic step."""

    def reload(self) -> None:
        """Resumes the saved search. Raises `InputError` if it has other data or settings."""
        path = self._output_directory.path
        saved = json.loads((path / SEARCH_FILE).read_bytes())
        message = f"{path}: it holds a search started with {{}}. {OVERWRITE_ADVICE}"
        check_settings_match(saved.get("identity", {}), self.compatibility_key, message)
        trials = list(map(Trial.from_state, saved["trials"]))
        if all(trial.status == TrialStatus.FAILED for trial in trials):
            return  # They are retried, as the cause may have been fixed.
        self.trials = {trial.trial_id: trial for trial in trials}
        self.set_state(saved["oracle"])
        running = (trial for trial in trials if trial.status == TrialStatus.RUNNING)
        self.ongoing_trials = {f"killed {trial.trial_id}": trial for trial in running}


class _RandomOracle(SearchOracle, keras_tuner.oracles.RandomSearchOracle):
    pass


class _BayesianOracle(SearchOracle, keras_tuner.oracles.BayesianOptimizationOracle):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args, num_initial_points=_INITIAL_BAYESIAN_TRIALS)


class _HyperbandOracle(SearchOracle, keras_tuner.oracles.HyperbandOracle):
    def __init__(self, directory: OutputDirectory, space: SearchSpace, *args: Any) -> None:
        super().__init__(
            directory, space, *args, max_epochs=space.base_config.epochs, hyperband_iterations=None
        )


ORACLES: dict[str, Any] = {
    "random": _RandomOracle,
    "bayesian": _BayesianOracle,
    "hyperband": _HyperbandOracle,
}
