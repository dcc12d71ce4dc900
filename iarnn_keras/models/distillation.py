"""Trains a model from a teacher's scores, beside the loss that it was compiled with."""

from typing import Any

import keras

from iarnn_keras import losses
from iarnn_keras.config import Config
from iarnn_keras.layers.base import Tensor
from iarnn_keras.list_batches import to_dense


class DistillationMixin(keras.Model):
    """Adds the `Distillation` loss if the inputs have `teacher_scores`.

    The inputs may also have the task, as `is_paraphrase`, and the lists may be ragged.
    """

    config: Config
    scorer: Any

    def call(self, inputs: Any, training: bool | None = None) -> Tensor:
        if isinstance(inputs, dict):
            inputs = {k: to_dense(v, "") for k, v in inputs.items() if k != "teacher_scores"}
            if "is_paraphrase" in inputs:
                tasks = keras.ops.cast(inputs["is_paraphrase"], "int32")
                inputs = [inputs["question"], inputs["candidates"], tasks]
                return self.scorer.graph(inputs, training=training)["scores"]
        return super().call(inputs, training=training)

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        if not isinstance(x, dict) or "teacher_scores" not in x:
            return loss
        # A cosine can follow the teacher's order, but not its values.
        is_bounded = self.config.similarity != "match"
        scale, regression = (3 / self.config.temperature, 0.0) if is_bounded else (1.0, 0.1)
        distillation = losses.Distillation(scale, regression)(
            x["teacher_scores"], y_pred, sample_weight
        )
        return loss + self.config.teacher_weight * distillation
