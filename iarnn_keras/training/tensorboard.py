"""Writes TensorBoard logs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tensorflow as tf


def write_tensorboard_log(directory: Path, entries: Sequence[Mapping[str, float]]) -> None:
    """Writes one file, with each epoch's values."""
    writer = tf.summary.create_file_writer(str(directory))
    with writer.as_default():
        for entry in entries:
            for name in sorted(entry.keys() - {"epoch"}):
                tf.summary.scalar(name, entry[name], int(entry["epoch"]))
    writer.close()
