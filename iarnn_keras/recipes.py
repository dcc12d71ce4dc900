"""Recipes: named values for the settings that a user leaves unset."""

import dataclasses
import difflib
import os
from collections.abc import Mapping
from typing import Any

from iarnn_keras.config import FROM_SCRATCH, GENERAL, Config
from iarnn_keras.errors import InputError

_FROM_SCRATCH: dict[str, Any] = {
    "learning_rate": 0.003,
    "dropout": 0.2,
    "batch_size": 16,
    "epochs": 8,
}
_FAQ = {"train_topics": True, "learning_rate": 0.01, "epochs": 3}
_GENERAL = {
    "train_embeddings": True,
    "learning_rate": 0.004,
    "dropout": 0.1,
    "typos": 0.1,
    "teacher_weight": 1.0,
    "keep_best": False,  # Its dev data is too easy to separate late epochs.
    "batch_size": 32,
    "epochs": 3,
}
_PAPER_NETWORK = {
    "similarity": "cosine",
    "window": 0,
    "segment_tokens": 0,
    "max_answer_tokens": 512,
}
_PAPER_GENERAL = {
    **_GENERAL,
    **_PAPER_NETWORK,
    "units": 48,
    "learning_rate": 0.007,
    "typos": 0.0,
    "batch_size": 64,
    "epochs": 1,
}
_PAPER = {
    **_PAPER_NETWORK,
    "dropout": 0.3,
    "l2": 1e-5,
    "loss": "hinge",
    "optimizer": "adadelta",
    "learning_rate": 1.0,
    "schedule": "constant",
    "mine_negatives": False,
    "list_size": 2048,
    "embedding_dim": 100,
    "units": 165,
    "margin": 0.15,
    "batch_size": 1,
    "random_negatives": 40,
}
_PAPER_BY_CORPUS: dict[str, dict[str, Any]] = {
    "trecqa": {
        "units": 80,
        "margin": 0.1,
        "embedding_dim": 50,
        "train_embeddings": True,
        "random_negatives": 0,
        "train_split": "train",
    },
    "insuranceqa": {
        "units": 145,
        "margin": 0.12,
        "batch_size": 16,
        "train_embeddings": True,
        "similarity": "gesd",
        "random_negatives": 10,
    },
}


def build_config(corpus: str | None = None, **settings: Any) -> Config:
    """Returns a recipe's config with some settings changed.

    The `paper` recipe differs by corpus. For any other data it has WikiQA's values.
    """
    settings = migrate_settings(settings)
    names = [field.name for field in dataclasses.fields(Config)]
    for name in settings.keys() - set(names):
        matches = difflib.get_close_matches(name, names, 1)
        advice = f" Did you mean `{matches[0]}`?" if matches else ""
        raise InputError(f"There is no setting `{name}`.{advice}")
    settings = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
    explicit = Config(**settings)
    published = _PAPER_BY_CORPUS.get((corpus or "").lower().partition("/")[0], {})
    recipes: dict[str, dict[str, Any]] = {
        "faq": _FAQ,
        "general": _GENERAL,
        "paper": _PAPER | published,
        "paper-general": _PAPER_GENERAL,
    }
    recipe = recipes.get(explicit.recipe, {})

    can_use_general = explicit.embeddings == Config.embeddings and "paper" not in explicit.recipe
    init_from = settings.get("init_from", GENERAL if can_use_general else FROM_SCRATCH)
    if init_from.lower() in ("", FROM_SCRATCH):
        recipe, settings["init_from"] = _FROM_SCRATCH | recipe, FROM_SCRATCH
    return Config(**recipe | settings)


def migrate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Migrates a saved config. Format 1 has `weight_averaging`, and format 3 `robustness`."""
    if settings.get("robustness") is False:
        settings = {name: value for name, value in settings.items() if name != "robustness"}
    if "weight_averaging" not in settings:
        return dict(settings)
    return {"schedule": "constant"} | {k: v for k, v in settings.items() if k != "weight_averaging"}
