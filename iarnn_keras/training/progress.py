"""The state of unfinished training."""

import dataclasses

import numpy as np

from iarnn_keras.config import Config


@dataclasses.dataclass
class Progress:
    """All that training needs to resume. It starts empty.

    Attributes:
        history: One entry an epoch, from the untrained model's on.
        state: Weights, optimizer slots and dropout seeds.
        best_weights: The trainable weights of the selected epoch.
        step: How many steps of the next epoch are done.
        loss: Their mean loss.
    """

    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    state: list[np.ndarray] = dataclasses.field(default_factory=list)
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)
    step: int = 0
    loss: float = 0.0

    def select_epoch(self, config: Config) -> dict[str, float]:
        """Returns the earliest entry with the best dev metric, or without `keep_best` the last."""
        best = max(self.history, key=lambda entry: entry["dev_map"])
        return best if config.keep_best else self.history[-1]
