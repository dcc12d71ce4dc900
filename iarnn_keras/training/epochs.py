"""The batches of each epoch. They depend only on the seed and the epoch, so a resume is exact."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from iarnn_keras.config import Config
from iarnn_keras.data.augmentation import augment_examples, filter_trainable
from iarnn_keras.data.shards import Shards, parse_lines
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.text.normalization import normalize_key
from iarnn_keras.training.input_pipeline import get_dataset_options, to_dataset, to_padded_arrays

_SHUFFLE_BUFFER_SIZE, _OPEN_SHARDS, _READ_BUFFER_BYTES = 20_000, 128, 2**16
_POOL_BATCHES = 16


def get_epoch_seed(config: Config, epoch: int) -> int:
    """Returns the seed of an epoch's order and sampling."""
    return config.seed * 100_003 + epoch


class InMemoryEpochs:
    """The batches of examples that are in memory.

    Attributes:
        steps: The number of batches in an epoch.
    """

    def __init__(self, examples: Sequence[Example], config: Config) -> None:
        self._examples, self._config = filter_trainable(examples, config), config
        self.steps = math.ceil(len(self._examples) / config.batch_size)

    def get_batches(self, epoch: int, first_step: int) -> tf.data.Dataset:
        """Returns an epoch's batches from `first_step` on."""
        seed, batch_size = get_epoch_seed(self._config, epoch), self._config.batch_size
        examples = augment_examples(self._examples, self._config, seed)
        batches = to_dataset(examples, batch_size, shuffle=True, seed=seed, negatives=False)
        return batches.skip(first_step)


class StreamedEpochs:
    """Like `InMemoryEpochs`, for partitioned shards. A worker repeats its shards if they run out.

    Attributes:
        steps: The number of batches in an epoch.
        parse_error: The error of an invalid line, which `tf.data` would wrap in one of its own.
    """

    def __init__(self, shards: Shards, config: Config, strategy: tf.distribute.Strategy) -> None:
        if config.batch_size % strategy.num_replicas_in_sync:
            raise InputError(
                f"With shards, `batch_size` must be a multiple of the "
                f"{strategy.num_replicas_in_sync} replicas. Received: {config.batch_size}"
            )
        self._shards, self._config, self._strategy = shards, config, strategy
        self.steps = math.ceil(shards.statistics.line_count / config.batch_size)
        self.parse_error: InputError | None = None

    def get_batches(self, epoch: int, first_step: int) -> Any:
        """Returns an infinite dataset that starts at `first_step` of an epoch."""
        seed = get_epoch_seed(self._config, epoch)

        def build_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            replica_count = context.num_replicas_in_sync // context.num_input_pipelines
            batch_size = context.get_per_replica_batch_size(self._config.batch_size)
            # Skipping comes before parsing, so a resume catches up at the speed of the disk.
            pools = self._read_lines(seed).batch(batch_size * _POOL_BATCHES)
            lines = pools.flat_map(lambda *columns: _sort_pool(columns, batch_size))
            batches = lines.repeat().batch(batch_size).enumerate(seed << 24)
            batches = batches.skip(first_step * replica_count).map(self._parse_batch)
            return batches.prefetch(2).with_options(get_dataset_options())

        return self._strategy.distribute_datasets_from_function(build_dataset)

    def _read_lines(self, seed: int) -> tf.data.Dataset:
        def number_lines(path: tf.Tensor) -> tf.data.Dataset:
            lines = tf.data.TextLineDataset(path, buffer_size=_READ_BUFFER_BYTES).enumerate(1)
            return lines.map(lambda number, line: (path, number, line))

        paths = tf.data.Dataset.from_tensor_slices(list(map(str, self._shards.local_files)))
        lines = paths.shuffle(len(paths), seed).interleave(number_lines, _OPEN_SHARDS)
        return lines.shuffle(_SHUFFLE_BUFFER_SIZE, seed)

    def _parse_batch(
        self, seed: tf.Tensor, lines: Sequence[tf.Tensor]
    ) -> tuple[dict[str, Any], Any]:
        dtypes = [tf.string, tf.bool, tf.string, tf.float32, tf.float32]
        arrays = tf.numpy_function(self._build_arrays, [seed, *lines], dtypes, stateful=False)
        questions, tasks = (tf.ensure_shape(values, [None]) for values in arrays[:2])
        candidates, scores, labels = (
            tf.ensure_shape(values, [None, None]) for values in arrays[2:]
        )
        inputs = {"question": questions, "is_paraphrase": tasks, "candidates": candidates}
        return inputs | {"teacher_scores": scores}, labels

    def _build_arrays(self, seed: int, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        try:
            examples = list(parse_lines(zip(*columns, strict=True)))
        except InputError as error:
            self.parse_error = error
            raise
        examples = [
            e for e in examples if normalize_key(e.question) not in self._shards.held_out_keys
        ]
        examples = filter_trainable(examples, self._config)
        return to_padded_arrays(augment_examples(examples, self._config, seed))


def _sort_pool(columns: Sequence[tf.Tensor], batch_size: int) -> tf.data.Dataset:
    """Groups a pool's lines by the length of their question, as a batch pads to its longest."""
    questions = tf.strings.regex_replace(columns[-1], r'(?s)"candidates".*', "")
    order = tf.argsort(tf.strings.length(questions), stable=True)
    # Short and long batches alternate.
    batch_ranks = tf.range(tf.size(order)) // batch_size * 7 % _POOL_BATCHES
    order = tf.gather(order, tf.argsort(batch_ranks, stable=True))
    return tf.data.Dataset.from_tensor_slices(tuple(tf.gather(column, order) for column in columns))
