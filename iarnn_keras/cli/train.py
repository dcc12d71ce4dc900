"""Runs `iarnn train`."""

import re
from pathlib import Path

from absl import flags

from iarnn_keras.cli import options, output, reading
from iarnn_keras.models.building import resolve_config
from iarnn_keras.training import cluster
from iarnn_keras.training.preparation import prepare_training
from iarnn_keras.training.run import run_training
from iarnn_keras.training.run_directory import RunDirectory, choose_run_directory


def run(values: flags.FlagValues) -> None:
    settings, strategy = options.get_settings(values), cluster.create_strategy(values.strategy)
    # The settings and the directory are checked before the data, which can be slow to read.
    config = resolve_config(settings, values.dataset)
    source = values.dataset or Path(options.get_required(values, "train")).stem
    name = re.sub(r"[\W_]+", "-", f"{source} {config.variant} {config.recipe}".lower())
    path = choose_run_directory(values.output_dir, name.removesuffix("-default").strip("-"))
    if cluster.is_chief(strategy):
        RunDirectory(path).check_can_run(values.overwrite)
    config, splits = prepare_training(
        reading.read_training_data(values, config.train_split), settings
    )
    result = run_training(
        config, splits, path, values.overwrite, output.get_keras_verbosity(), strategy
    )
    output.print_metrics(result.metrics)
    if cluster.is_chief(strategy):
        print(f"\nWrote {path}")
