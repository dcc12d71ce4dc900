"""A whole search: from examples to the best trial's run directory."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from typing import Any

from keras_tuner.engine.trial import Trial, TrialStatus

from iarnn_keras.config import SEARCH_ALGORITHM, SEARCH_TRIALS, VARIANTS
from iarnn_keras.data.splits import TrainingData
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.io.files import PathLike, lock_directory
from iarnn_keras.io.output_directory import OVERWRITE_ADVICE
from iarnn_keras.training.checkpoints import CHECKPOINT_FILE
from iarnn_keras.training.fingerprint import compute_fingerprint, hash_custom_cells
from iarnn_keras.training.preparation import collect_data, prepare_training
from iarnn_keras.training.run import Run, run_training
from iarnn_keras.training.run_directory import CONFIG_FILE, SEARCH_FILE, RunDirectory
from iarnn_keras.tuning.oracles import ORACLES, SearchOracle
from iarnn_keras.tuning.space import SearchSpace
from iarnn_keras.tuning.summary import PLOT_FILE, TABLE_FILE, format_summary_files
from iarnn_keras.tuning.tuner import TRIAL_PREFIX, RankerTuner, get_role, get_trial_number

MAX_TRIALS = 1000

logger = logging.getLogger(__name__)


def tune(
    examples: Sequence[Example] | PathLike | TrainingData,
    output_dir: PathLike,
    *,
    dev: Sequence[Example] | None = None,
    test: Sequence[Example] | None = None,
    faq: PathLike | None = None,
    algorithm: str = SEARCH_ALGORITHM,
    max_trials: int = SEARCH_TRIALS,
    overwrite: bool = False,
    verbose: int = 0,
    **pinned: Any,
) -> Run | None:
    """Does what `iarnn tune` does. After an interruption, the same call resumes.

    Args:
        examples: The training data, or its file.
        output_dir: The best trial's run directory.
        dev: Scores each trial. By default, it is held out from `examples`.
        test: Scored once, by the best trial.
        faq: The FAQ's file, if the examples are a log of queries to it.
        algorithm: "random", "bayesian" or "hyperband".
        max_trials: How many trials to run. The first is the recipe itself.
        overwrite: Whether to replace another run or search in the directory.
        verbose: As in Keras's `fit`.
        **pinned: `recipe`, and any other field of `Config` that shouldn't be searched.

    Returns:
        The best trial's model and metrics, or None in a worker of a parallel search.

    Raises:
        InputError: If the data or a setting is invalid, or every trial fails.
    """
    if algorithm not in ORACLES:
        raise InputError(
            f"`algorithm` must be one of {', '.join(ORACLES)}. Received: {algorithm!r}"
        )
    if not 1 <= max_trials <= MAX_TRIALS:
        raise InputError(f"`max_trials` must be from 1 to {MAX_TRIALS}. Received: {max_trials!r}")
    role = get_role()
    if not isinstance(examples, TrainingData):
        examples = collect_data(examples, dev, test, faq)
    config, splits = prepare_training(examples, pinned)
    if not config.epochs:
        raise InputError("A search needs `epochs` of 1 or more. Received: 0")
    if splits.shards:
        raise InputError("A search holds its data in memory. Pass one shard, not a pattern")
    space, directory = SearchSpace(config, pinned), RunDirectory(output_dir)
    compatibility_key = dataclasses.asdict(config) | {
        "data": compute_fingerprint(config, splits),
        "cells": hash_custom_cells(VARIANTS if "variant" in space.ranges else [config.variant]),
        "searched": list(space.ranges),
        "algorithm": algorithm,
    }
    oracle = ORACLES[algorithm](directory, space, compatibility_key, max_trials)
    tuner = RankerTuner(oracle, space, directory)
    if role == "worker":
        tuner.run_search(splits._replace(tests={}), verbose)
        return None

    directory.check_available([SEARCH_FILE, TABLE_FILE, PLOT_FILE])
    _resume_oracle(oracle, directory, overwrite)
    overwrite = overwrite or _is_extending_search(tuner, directory)
    directory.check_can_run(overwrite, ["dev", *splits.tests], is_search=True)
    if directory.list_tracked(CHECKPOINT_FILE) and not oracle.trials and not overwrite:
        raise InputError(f"{directory.path}: it holds an unfinished run. {OVERWRITE_ADVICE}")
    with lock_directory((directory.path / SEARCH_FILE).parent, blocking=False):
        tuner.run_search(splits._replace(tests={}), verbose)
        best = tuner.get_checkpoint(_get_best_trial(oracle))
        directory.write_files(
            format_summary_files(space, oracle.trials.values(), splits.dev_metric)
        )
        # A checkpoint holds five copies of any vectors that are trained, so only the best is kept.
        directory.delete_tracked(*{*directory.list_tracked(f"{TRIAL_PREFIX}*")} - {best.filename})
        # If the best trial ran on a worker with another disk, this is empty, and it is retrained.
        best._replace(filename=CHECKPOINT_FILE).save(
            directory, best.load(directory, overwrite=True)
        )
        logger.info("Writing its run directory, from its checkpoint")
        return run_training(best.config, splits, output_dir, overwrite, verbose)


def _resume_oracle(oracle: SearchOracle, directory: RunDirectory, overwrite: bool) -> None:
    if directory.list_tracked(SEARCH_FILE):
        try:
            oracle.reload()
        except InputError:
            if not overwrite:
                raise
            logger.warning("Replacing another search in %s", directory.path)
    if oracle.trials:
        logger.info("Found a search with %d finished trials", len(oracle.end_order))


def _is_extending_search(tuner: RankerTuner, directory: RunDirectory) -> bool:
    """Whether the directory's run is an earlier best trial of this search, which has work left."""
    oracle = tuner.oracle
    has_work = len(oracle.end_order) < oracle.max_trials or directory.list_tracked(CHECKPOINT_FILE)
    if not has_work or not directory.list_tracked(CONFIG_FILE):
        return False
    configs = [vars(tuner.get_checkpoint(trial).config) for trial in oracle.trials.values()]
    return json.loads((directory.path / CONFIG_FILE).read_bytes()) in configs


def _get_best_trial(oracle: SearchOracle) -> Trial:
    completed = [trial for trial in oracle.trials.values() if trial.status == TrialStatus.COMPLETED]
    if not completed:
        messages = (trial.message for trial in oracle.trials.values() if trial.message)
        raise InputError(
            f"No trial completed. The first error: {next(messages, 'see the workers')}"
        )
    best = max(completed, key=lambda trial: trial.score)
    logger.info("Trial %d is the best, with %.4f on dev data", get_trial_number(best), best.score)
    return best
