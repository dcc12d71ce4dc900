"""The ranker as a `HyperModel`, for any of keras-tuner's tuners."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import keras
import keras_tuner

from iarnn_keras.data.splits import Splits, TrainingData
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.models.batch_conversion import iterate_examples
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.training.preparation import (
    add_training_targets,
    build_seeded_ranker,
    prepare_training,
)
from iarnn_keras.tuning.oracles import OBJECTIVE
from iarnn_keras.tuning.space import SearchSpace
from iarnn_keras.tuning.trial import run_trial


class RankerHyperModel(keras_tuner.HyperModel):
    """Builds and trains rankers as `iarnn train` does. Give a tuner its `objective` too.

    Args:
        examples: The training data, whose new words get vectors. `tuner.search` may get other data.
        dev: Scores each epoch and trial. By default, it is held out from the training data.
        **pinned: `recipe`, and any other field of `Config` that shouldn't be searched.

    Attributes:
        splits: The `train` and `dev` examples that every trial uses.

    Raises:
        InputError: If a setting is invalid, or none is left to search.
    """

    objective = OBJECTIVE

    def __init__(
        self, examples: Sequence[Example], dev: Sequence[Example] | None = None, **pinned: Any
    ) -> None:
        super().__init__()
        self._data = TrainingData(examples, dev)
        config, self.splits = prepare_training(self._data, pinned)
        self._space, self._vocabulary_examples = SearchSpace(config, pinned), self.splits.train
        self._search_arguments: tuple[Any, ...] = ()
        self._scored_splits: Splits | None = None

    def build(self, hp: keras_tuner.HyperParameters) -> Ranker:
        """Returns the untrained ranker for these hyperparameters."""
        return build_seeded_ranker(self._space.build_config(hp), self._vocabulary_examples)

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: Ranker,
        x: Any = None,
        y: Any = None,
        *,
        validation_data: Any = None,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        epochs: int | None = None,
        initial_epoch: int = 0,
        batch_size: int | None = None,
        verbose: int = 0,
        **kwargs: Any,
    ) -> dict[str, float]:
        """Trains the model. `tuner.search` passes the arguments, which are those of Keras's `fit`.

        `x` and `validation_data` must be finite. They replace the hypermodel's own data, and are
        batched and shuffled by its settings. Callbacks get `loss` and `dev_map` after each epoch.

        Returns:
            The best `dev_map`.

        Raises:
            InputError: For another argument of Keras's `fit`.
        """
        if unsupported := kwargs.keys() - {"shuffle"}:
            raise InputError(
                f"RankerHyperModel.fit doesn't support {', '.join(sorted(unsupported))}"
            )
        changes: dict[str, Any] = {
            "epochs": None if epochs is None else epochs - initial_epoch,
            "batch_size": batch_size,
        }
        model.config = dataclasses.replace(
            model.config, **{k: v for k, v in changes.items() if v is not None}
        )
        splits = self._prepare_splits(x, y, validation_data)
        entry = run_trial(model, splits, verbose, callbacks=callbacks, initial_epoch=initial_epoch)
        return {OBJECTIVE.name: entry["dev_map"]}

    def _prepare_splits(self, *arguments: Any) -> Splits:
        """Returns the splits with teacher scores, which the trials of one search share."""
        is_same = all(map(operator.is_, arguments, self._search_arguments, strict=False))
        if self._scored_splits and is_same:
            return self._scored_splits
        (x, y, validation_data), data, config = arguments, self._data, self._space.base_config
        if x is not None:
            data = data._replace(train=list(iterate_examples((x, y) if isinstance(x, dict) else x)))
        if validation_data is not None:
            data = data._replace(dev=list(iterate_examples(validation_data)))
        if data is not self._data:
            self.splits = prepare_training(data, dataclasses.asdict(config))[1]
        self._search_arguments = arguments
        self._scored_splits = add_training_targets(self.splits, config, verbose=False)
        return self._scored_splits
