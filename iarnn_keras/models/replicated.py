"""Makes Keras's `fit` and `evaluate` exact under TensorFlow's distribution strategies."""

from typing import Any

import keras
import tensorflow as tf

from iarnn_keras.layers.base import Tensor
from iarnn_keras.layers.occam import OccamPenalty


def is_multi_worker(strategy: tf.distribute.Strategy) -> bool:
    """Whether some replicas are in other processes."""
    replicas = strategy.num_replicas_in_sync
    return replicas > 1 and replicas > len(strategy.extended.worker_devices)


class ReplicatedModel(keras.Model):
    """A functional model whose replicas' gradients sum to that of the undivided batch."""

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        context = tf.distribute.get_replica_context()
        if context is None or context.num_replicas_in_sync == 1:
            return loss
        # Read before any all-reduce, during which the other replicas' threads replace them.
        penalties = [
            p for layer in self.layers if isinstance(layer, OccamPenalty) for p in layer.losses
        ]
        per_pair = sum(penalties) / context.num_replicas_in_sync

        # Keras weighs all replicas alike, but they seldom have as many questions or pairs.
        pairs = tf.math.count_nonzero(x["candidates"], dtype=tf.int32)
        sizes = tf.cast([tf.shape(y_pred)[0], pairs], y_pred.dtype)
        weights = tf.math.divide_no_nan(sizes, context.all_reduce("MEAN", sizes))
        question_weight = 1.0 if getattr(self.loss, "reduction", None) == "sum" else weights[0]
        loss = question_weight * tf.reduce_sum(loss - per_pair) + weights[1] * per_pair

        # This replica's gradient, with the whole batch's value for the logs.
        value = tf.stop_gradient(loss)
        return loss - value + context.all_reduce("MEAN", value)

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Tensor, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        logs = super().compute_metrics(x, y, y_pred, sample_weight)
        if not is_multi_worker(self.distribute_strategy):
            return logs
        # Keras reduces several workers' logs along an axis, which a scalar lacks.
        return {name: value[None] for name, value in logs.items()}

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Builds from shapes alone. Keras averages the first batches, which fails on text."""
        super()._maybe_symbolic_build(data_batch=(self.input, self.output))
