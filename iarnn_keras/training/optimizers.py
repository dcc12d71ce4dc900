"""Optimizers that update only the table rows that a batch touched. Keras's update all rows."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from iarnn_keras.config import Config
from iarnn_keras.layers.base import Tensor

_MAX_WARM_UP_STEPS = 100


def build_optimizer(config: Config, steps: int) -> keras.optimizers.Optimizer:
    """Returns the config's optimizer, for a run of this many steps."""
    rate = config.learning_rate
    if config.schedule == "linear":
        rate = LinearWarmupDecay(rate, min(_MAX_WARM_UP_STEPS, steps // 10), steps)
    return SparseAdadelta(rate) if config.optimizer == "adadelta" else SparseAdam(rate)


class LinearWarmupDecay(keras.optimizers.schedules.LearningRateSchedule):
    """A learning rate that rises to `peak` over `warmup_steps`, and decays to 0 at `steps`."""

    def __init__(self, peak: float, warmup_steps: int, steps: int) -> None:
        self.peak, self.warmup_steps, self.steps = peak, warmup_steps, steps

    def __call__(self, step: Tensor) -> Tensor:
        step = tf.cast(step, tf.float32)
        rising, falling = (step + 1) / (self.warmup_steps + 1), 1 - step / max(self.steps, 1)
        return self.peak * tf.minimum(rising, tf.nn.relu(falling))

    def get_config(self) -> dict[str, float]:
        return {"peak": self.peak, "warmup_steps": self.warmup_steps, "steps": self.steps}


class _MovingAverageOptimizer(keras.optimizers.Optimizer):
    """Has two moving averages for each weight. A table row's decay only when it is touched."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._averages = self.add_optimizer_variables(variables, ["first", "second"])

    def get_averages(self, variable: Tensor) -> list[tf.Variable]:
        return [averages[self._get_variable_index(variable)].value for averages in self._averages]


class SparseAdam(_MovingAverageOptimizer):
    """Adam, in one op for a dense weight, where Keras spends a dozen."""

    BETA_1, BETA_2, EPSILON = 0.9, 0.99, 1e-7

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        mean, square = self.get_averages(variable)
        step = tf.cast(self.iterations + 1, tf.float32)
        decays = self.BETA_1**step, self.BETA_2**step
        if not isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=mean.handle,
                v=square.handle,
                beta1_power=decays[0],
                beta2_power=decays[1],
                lr=learning_rate,
                beta1=self.BETA_1,
                beta2=self.BETA_2,
                epsilon=self.EPSILON,
                grad=gradient,
            )
            return
        rows, values = _sum_by_row(gradient)
        means = self.BETA_1 * tf.gather(mean, rows) + (1 - self.BETA_1) * values
        squares = self.BETA_2 * tf.gather(square, rows) + (1 - self.BETA_2) * tf.square(values)
        mean.scatter_update(tf.IndexedSlices(means, rows))
        square.scatter_update(tf.IndexedSlices(squares, rows))
        rate = learning_rate * tf.sqrt(1 - decays[1]) / (1 - decays[0])
        change = rate * means / (tf.sqrt(squares) + self.EPSILON)
        variable.scatter_sub(tf.IndexedSlices(change, rows))


class SparseAdadelta(_MovingAverageOptimizer):
    """Adadelta, with the paper's ρ."""

    RHO, EPSILON = 0.9, 1e-6

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        squares, changes = self.get_averages(variable)
        state = {"var": variable.handle, "accum": squares.handle, "accum_update": changes.handle}
        constants = {"lr": learning_rate, "rho": self.RHO, "epsilon": self.EPSILON}
        if isinstance(gradient, tf.IndexedSlices):
            rows, values = _sum_by_row(gradient)
            tf.raw_ops.ResourceSparseApplyAdadelta(**state, **constants, grad=values, indices=rows)
        else:
            tf.raw_ops.ResourceApplyAdadelta(**state, **constants, grad=gradient)


def _sum_by_row(gradient: tf.IndexedSlices) -> tuple[Tensor, Tensor]:
    rows, inverse_indices = tf.unique(gradient.indices)
    return rows, tf.math.unsorted_segment_sum(gradient.values, inverse_indices, tf.size(rows))
