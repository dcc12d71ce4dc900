"""Trains a ranker epoch by epoch, and keeps its best weights on dev data."""

import logging
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from iarnn_keras import losses
from iarnn_keras.data.splits import Splits
from iarnn_keras.errors import InputError
from iarnn_keras.evaluation.faq import predict_held_out
from iarnn_keras.evaluation.ranking_metrics import compute_per_question
from iarnn_keras.inference.ranking import score_examples
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training.epochs import InMemoryEpochs, StreamedEpochs
from iarnn_keras.training.optimizers import build_optimizer
from iarnn_keras.training.preparation import crop_long_candidates
from iarnn_keras.training.progress import Progress
from iarnn_keras.training.static_embeddings import ParaphraseEpochs, StaticEmbeddingModel

CHECKPOINT_INTERVAL_SECONDS = 60.0

logger = logging.getLogger(__name__)

ProgressCallback = Callable[[Progress], Any]


def fit_ranker(
    model: Ranker,
    splits: Splits,
    progress: Progress | None = None,
    on_progress: ProgressCallback = lambda progress: None,
    verbose: int = 0,
) -> Progress:
    """Trains for the config's epochs, and leaves the model with the selected epoch's weights.

    Args:
        model: An uncompiled ranker.
        splits: The data. Its test splits aren't read.
        progress: The state to resume from. It is updated in place.
        on_progress: Called after each epoch, and periodically within a long one, when `step` is
            above 0. It may set `model.stop_training`.
        verbose: As in Keras's `fit`.
    """
    config, (trainable, epochs) = model.config, _compile_model(model, splits)
    update_ranker = getattr(trainable, "update_ranker", lambda: None)
    frozen = {id(weight) for weight in trainable.non_trainable_weights}
    state = [
        v for v in (*trainable.variables, *trainable.optimizer.variables) if id(v) not in frozen
    ]
    progress = progress or Progress()
    if not progress.history:
        progress.history.append({"epoch": 0, "dev_map": compute_dev_metric(model, splits)})
        progress.state = _read_values(state)
        progress.best_weights = _read_values(trainable.trainable_weights)
        on_progress(progress)
        logger.info("dev %s %.4f at the start", splits.dev_metric, progress.history[0]["dev_map"])
    else:
        steps = f" and {progress.step:,} steps" if progress.step else ""
        logger.info("Resuming after epoch %d%s", progress.history[-1]["epoch"], steps)
    _assign_values(state, progress.state)

    for epoch in range(len(progress.history), config.epochs + 1):
        logger.info("Epoch %d of %d", epoch, config.epochs)
        tracker = _ProgressTracker(progress, state, epochs.steps, on_progress)
        _run_epoch(trainable, epochs, tracker, verbose)
        update_ranker()
        dev_metric = compute_dev_metric(model, splits)
        entry = {"epoch": epoch, "loss": progress.loss, "dev_map": dev_metric}
        progress.history.append(entry)
        progress.step, progress.loss = 0, 0.0
        if is_selected := progress.select_epoch(config) is entry:
            progress.best_weights = _read_values(trainable.trainable_weights)
        on_progress(progress)
        suffix = " (selected)" if is_selected else ""
        logger.info("dev %s %.4f%s", splits.dev_metric, entry["dev_map"], suffix)
        if getattr(model, "stop_training", False):
            break
    _assign_values(trainable.trainable_weights, progress.best_weights)
    update_ranker()
    return progress


def compute_dev_metric(model: Ranker, splits: Splits) -> float:
    """Returns the bot's MRR for the `faq` task, and otherwise MAP."""
    if splits.faq:
        predictions = predict_held_out(model.scorer, splits.faq, splits.dev)
        return statistics.fmean(prediction.ranking["mrr"] for prediction in predictions)
    examples = [example for example in splits.dev if example.right]
    labels, scores = [e.labels for e in examples], score_examples(model.scorer, examples)
    return float(compute_per_question(labels, scores)["map"].mean())


def _compile_model(model: Ranker, splits: Splits) -> tuple[keras.Model, Any]:
    """Returns the Keras model to train, and its source of batches."""
    config, strategy = model.config, model.distribute_strategy
    epochs: Any
    if config.train_topics:
        epochs = ParaphraseEpochs(model, splits.train)
        trainable = StaticEmbeddingModel(model, epochs.token_ids)
        trainable.compile(build_optimizer(config, epochs.steps * config.epochs), jit_compile=False)
        trainable.optimizer.build(trainable.trainable_variables)
        return trainable, epochs
    shards = splits.shards
    if shards:
        epochs = StreamedEpochs(shards, config, strategy)
    else:
        examples = (
            splits.train if config.prune_segments else crop_long_candidates(model, splits.train)
        )
        epochs = InMemoryEpochs(examples, config)
    loss = (
        losses.PairwiseHinge(config.margin)
        if config.loss == "hinge"
        else losses.Softmax(config.temperature)
    )
    with strategy.scope():
        model.compile(build_optimizer(config, epochs.steps * config.epochs), loss)
        model.optimizer.build(model.trainable_variables)
    return model, epochs


class _ProgressTracker(keras.callbacks.Callback):
    """Updates the progress periodically, and after the epoch's last step."""

    def __init__(
        self,
        progress: Progress,
        state: Sequence[keras.Variable],
        steps: int,
        on_progress: ProgressCallback,
    ) -> None:
        super().__init__()
        self.progress = progress
        self._state = state
        self._steps = steps
        self._on_progress = on_progress
        self._first_step, self._first_loss = progress.step, progress.loss
        self._last_update_time = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step = self._first_step + batch + 1
        is_due = time.monotonic() - self._last_update_time >= CHECKPOINT_INTERVAL_SECONDS
        if is_due and step < self._steps:
            self._update_progress(step, float(logs["loss"]))
            self._on_progress(self.progress)
            self._last_update_time = time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._update_progress(self._steps, float(logs["loss"]))

    def _update_progress(self, step: int, recent_loss: float) -> None:
        total = self._first_loss * self._first_step + recent_loss * (step - self._first_step)
        loss = total / step
        progress, state = self.progress, _read_values(self._state)
        if not math.isfinite(loss) or not all(np.isfinite(value).all() for value in state):
            epoch = len(progress.history)
            raise InputError(
                f"The loss became NaN or infinite in epoch {epoch}. Lower `learning_rate=`"
            )
        progress.step, progress.loss, progress.state = step, loss, state


def _run_epoch(model: keras.Model, epochs: Any, tracker: _ProgressTracker, verbose: int) -> None:
    first_step = tracker.progress.step
    batches = epochs.get_batches(len(tracker.progress.history), first_step)
    options = {"steps_per_epoch": epochs.steps - first_step, "verbose": verbose, "shuffle": False}
    try:
        # Not `Ranker.fit`, which would calibrate after each epoch.
        keras.Model.fit(model, batches, callbacks=[tracker], **options)
    except tf.errors.OpError:
        if isinstance(epochs, StreamedEpochs) and epochs.parse_error:
            raise epochs.parse_error from None
        raise


def _read_values(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [np.array(variable.numpy()) for variable in variables]


def _assign_values(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
