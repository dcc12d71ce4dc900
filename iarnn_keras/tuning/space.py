"""The settings that a search varies, and their ranges."""

import dataclasses
from collections.abc import Collection
from typing import Any

import keras_tuner

from iarnn_keras.config import FROM_SCRATCH, VARIANTS, Config
from iarnn_keras.errors import InputError


class SearchSpace:
    """Ranges around a config's values, for the settings that aren't pinned.

    Args:
        base_config: The config that the hyperparameters' defaults give.
        pinned: The names of the settings that every trial shares.

    Attributes:
        ranges: For each searched setting, its hyperparameter type and that type's arguments.
    """

    def __init__(self, base_config: Config, pinned: Collection[str] = ()) -> None:
        self.base_config, pinned = base_config, set(pinned)
        if base_config.init_from != FROM_SCRATCH:
            pinned.add("units")  # Another size would discard the starting model's weights.
        if base_config.train_topics:
            pinned |= {"variant", "loss"}
        all_ranges = _build_ranges(base_config)
        self.ranges = {name: all_ranges[name] for name in all_ranges if name not in pinned}
        self._add_condition("margin", "loss", ["hinge"])
        self._add_condition(
            "occam_strength", "variant", [k for k, v in VARIANTS.items() if v.occam]
        )
        if not self.ranges:
            raise InputError(f"Nothing is left to search. Unpin one of {list(all_ranges)}")

    def build_config(self, hp: keras_tuner.HyperParameters) -> Config:
        """Declares the hyperparameters, and returns the config for their values."""
        values = {"epochs": hp.values.get("tuner/epochs")}  # Hyperband sets this.
        for name, (hp_type, arguments) in self.ranges.items():
            value = getattr(hp, hp_type)(name, default=getattr(self.base_config, name), **arguments)
            values[name] = float(f"{value:.3g}") if isinstance(value, float) else value
        return dataclasses.replace(
            self.base_config, **{k: v for k, v in values.items() if v is not None}
        )

    def _add_condition(self, name: str, parent: str, values: list[str]) -> None:
        if name in self.ranges and parent in self.ranges:
            self.ranges[name][1].update(parent_name=parent, parent_values=values)
        elif getattr(self.base_config, parent) not in values:
            self.ranges.pop(name, None)


def _build_ranges(config: Config) -> dict[str, tuple[str, dict[str, Any]]]:
    def build_log_range(value: float, factor: float) -> tuple[str, dict[str, Any]]:
        bounds = {"min_value": value / factor, "max_value": value * factor}
        return "Float", bounds | {"sampling": "log"}

    return {
        "variant": ("Choice", {"values": list(VARIANTS)}),
        "units": ("Choice", {"values": [config.units * halves // 2 for halves in (1, 2, 3, 4)]}),
        "dropout": ("Choice", {"values": [step / 20 for step in range(11)]}),
        "learning_rate": build_log_range(config.learning_rate, 5),
        "loss": ("Choice", {"values": ["softmax", "hinge"]}),
        "margin": build_log_range(config.margin, 4),
        "occam_strength": build_log_range(config.occam_strength, 10),
    }
