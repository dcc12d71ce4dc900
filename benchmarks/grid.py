"""Trains many runs over several seeds, one on each core. A finished run is never trained again."""

import concurrent.futures
import functools
import json
import multiprocessing
import os
from pathlib import Path
from unittest import mock

import common
import numpy as np

CORPORA = ("wikiqa", "trecqa")


def create_parser(description, output_dir):
    parser = common.create_parser(description)
    parser.add_argument("--output_dir", type=Path, default=Path(output_dir))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.process_cpu_count())
    return parser


class Grid:
    def __init__(self, arguments):
        self.arguments = arguments
        spawn = multiprocessing.get_context("spawn")
        self.pool = concurrent.futures.ProcessPoolExecutor(arguments.workers, spawn, _limit_threads)

    def map(self, function, keys):
        """Returns, for each key, a list of `function(arguments, seed, *key)` over the seeds."""
        seeds = range(self.arguments.seeds)
        futures = {
            k: [self.pool.submit(function, self.arguments, s, *k) for s in seeds] for k in keys
        }
        try:
            return {key: [run.result() for run in runs] for key, runs in futures.items()}
        except BaseException:
            self.pool.terminate_workers()
            raise

    def map_cached(self, function, keys):
        """As `map`, but each result is cached as JSON, and is never computed again."""
        return self.map(functools.partial(_compute_cached, function), keys)


def _compute_cached(function, arguments, seed, *key):
    file = arguments.output_dir / "results" / f"{'-'.join(map(str, (*key, seed)))}.json"
    if not file.exists():
        result = json.dumps(function(arguments, seed, *key))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(result)
    return json.loads(file.read_text())


def format_mean(runs, *keys):
    """Formats the mean and standard deviation of the value that the keys lead to in each run."""
    values = [functools.reduce(dict.get, keys, run) for run in runs]
    deviation = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{deviation}"


def _limit_threads():
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")


def train_run(directory, data, **settings):
    """Writes a run directory with no report or SavedModel, unless it exists."""
    from iarnn_keras.training import run_directory
    from iarnn_keras.training.fingerprint import check_settings_match
    from iarnn_keras.training.preparation import prepare_training
    from iarnn_keras.training.run import run_training

    config, splits = prepare_training(data, settings)
    if (directory / "metrics.json").exists():
        saved = json.loads((directory / "config.json").read_text())
        check_settings_match(saved, vars(config), f"{directory}: it was trained with {{}}")
        return directory
    with (
        mock.patch.object(run_directory, "render_run_report", return_value=""),
        mock.patch.object(run_directory, "export"),
    ):
        run_training(config, splits, directory)
    return directory


def train_on_corpus(arguments, name, corpus, question_count=None, **settings):
    from iarnn_keras.models.building import resolve_config

    config = resolve_config(settings, corpus)
    data = common.load_training_data(arguments, corpus, config.train_split)
    if question_count:
        # As for a user with this little data, dev questions come out of the same few.
        answerable = [example for example in data.train if example.right]
        indices = np.random.default_rng(config.seed).permutation(len(answerable))[:question_count]
        data = data._replace(train=[answerable[i] for i in indices], dev=None)
    return train_run(arguments.output_dir / f"{corpus}-{name}-{config.seed}", data, **settings)
