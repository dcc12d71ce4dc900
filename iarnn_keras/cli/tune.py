"""Runs `iarnn tune`."""

import csv
from pathlib import Path

from absl import flags

from iarnn_keras.cli import options, output, reading
from iarnn_keras.models.building import resolve_config
from iarnn_keras.tuning.search import tune
from iarnn_keras.tuning.summary import TABLE_FILE


def run(values: flags.FlagValues) -> None:
    path, pinned = Path(options.get_required(values, "output_dir")), options.get_settings(values)
    data = reading.read_training_data(values, resolve_config(pinned, values.dataset).train_split)
    arguments = {name: getattr(values, name) for name in ("algorithm", "max_trials", "overwrite")}
    if best := tune(data, path, verbose=output.get_keras_verbosity(), **arguments, **pinned):
        with (path / TABLE_FILE).open(encoding="utf-8", newline="") as file:
            print()
            output.print_table(list(csv.reader(file)))
        output.print_metrics(best.metrics)
        print(f"\nWrote {path}, with the trials in {path / TABLE_FILE}")
