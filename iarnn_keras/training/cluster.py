"""Distribution strategies, and communication between the workers of a run."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from iarnn_keras.errors import InputError
from iarnn_keras.models.replicated import is_multi_worker

STRATEGIES = ("mirrored", "multi_worker")
_LOST_WORKER_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.UnavailableError,
)

logger = logging.getLogger(__name__)


def create_strategy(name: str | None) -> tf.distribute.Strategy:
    """Returns one of `STRATEGIES`, or the default. Call it before TensorFlow runs any op."""
    if name is None:
        return tf.distribute.get_strategy()
    if name not in STRATEGIES:
        raise InputError(f"`strategy` must be one of {', '.join(STRATEGIES)}. Received: {name!r}")
    if name == "mirrored":
        strategy = tf.distribute.MirroredStrategy()
    else:
        logger.info("Waiting for the cluster: %s", _read_cluster_spec())
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    logger.info("Using %s", ", ".join(strategy.extended.worker_devices))
    if name == "mirrored" and not tf.config.list_physical_devices("GPU"):
        logger.warning("TensorFlow sees no GPU. For NVIDIA's, install tensorflow[and-cuda]")
    return strategy


def _read_cluster_spec() -> str:
    """Returns the cluster in TF_CONFIG. Without one, each worker would silently train alone."""
    text = os.environ.get("TF_CONFIG", "")
    try:
        spec = json.loads(text)
        task = spec["task"]
        spec["cluster"][task["type"]][int(task["index"])]
    except (ValueError, LookupError, TypeError) as error:
        example = (
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
        )
        raise InputError(
            f"`multi_worker` needs TF_CONFIG to name the cluster and this process's index in it, "
            f"as in {example}. Received: {text!r}"
        ) from error
    return json.dumps(spec["cluster"])


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Whether this process writes the results. A process that works alone does."""
    return not is_multi_worker(strategy) or strategy.extended.should_checkpoint


def get_worker_index(strategy: tf.distribute.Strategy) -> tuple[int, int]:
    """Returns this worker's index, and the number of workers."""
    if not is_multi_worker(strategy):
        return 0, 1
    local_count = len(strategy.extended.worker_devices)
    numbers = strategy.experimental_distribute_values_from_function(
        lambda context: context.replica_id_in_sync_group
    )
    first = strategy.experimental_local_results(numbers)[0]
    return first // local_count, strategy.num_replicas_in_sync // local_count


def all_gather(strategy: tf.distribute.Strategy, message: bytes) -> list[bytes]:
    """Returns each worker's message, the chief's first. It blocks until all workers call it."""
    if not is_multi_worker(strategy):
        return [message]
    local_count = len(strategy.extended.worker_devices)

    def encode_message(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
        payload = b"" if context.replica_id_in_sync_group % local_count else message
        # Collective ops take no bytes and no empty tensors, so each part starts with its length.
        padded = payload + bytes(-len(payload) % 8)
        return tf.constant(np.concatenate([[len(payload)], np.frombuffer(padded, np.int64)]))

    parts = strategy.experimental_distribute_values_from_function(encode_message)
    gathered, messages = strategy.gather(parts, axis=0).numpy(), []
    while len(gathered):
        end = 1 + -(-gathered[0] // 8)
        messages.append(gathered[1:end].tobytes()[: gathered[0]])
        gathered = gathered[end:]
    return messages[::local_count]


@contextlib.contextmanager
def synchronize_workers(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Ends the block with a barrier, and raises `ConnectionError` if a worker is lost."""
    try:
        yield
        all_gather(strategy, b"")
    except _LOST_WORKER_ERRORS as error:
        if not is_multi_worker(strategy):
            raise
        raise ConnectionError(
            "Lost another worker, whose output may say why. Start all of them again to resume"
        ) from error
