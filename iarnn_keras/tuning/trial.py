"""Runs one trial, for both `iarnn tune` and keras-tuner's own tuners."""

from collections.abc import Sequence

import keras

from iarnn_keras.data.splits import Splits
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training.fit_loop import ProgressCallback, fit_ranker
from iarnn_keras.training.progress import Progress


def run_trial(
    model: Ranker,
    splits: Splits,
    verbose: int,
    *,
    progress: Progress | None = None,
    save_progress: ProgressCallback = lambda progress: None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    initial_epoch: int = 0,
) -> dict[str, float]:
    """Trains `model`, and returns the `epoch` and the `dev_map` of its selected weights.

    Args:
        model: An uncompiled ranker with the trial's config.
        splits: The data, with any teacher scores.
        verbose: As in Keras's `fit`.
        progress: The state to resume from.
        save_progress: Called after each epoch, and periodically within a long one.
        callbacks: They get `loss` and `dev_map` after each epoch.
        initial_epoch: The number that the callbacks get for the untrained model.
    """
    callback_list = keras.callbacks.CallbackList(list(callbacks), model=model)

    def report_progress(progress: Progress) -> None:
        save_progress(progress)
        if not progress.step:
            logs = dict(progress.history[-1])
            callback_list.on_epoch_end(initial_epoch + logs.pop("epoch"), logs)

    callback_list.on_train_begin()
    entry = fit_ranker(model, splits, progress, report_progress, verbose).select_epoch(model.config)
    callback_list.on_train_end()
    return {"dev_map": entry["dev_map"], "epoch": entry["epoch"]}
