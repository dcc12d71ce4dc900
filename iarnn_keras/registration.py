"""Registers the package's classes with Keras, so that `keras.models.load_model` finds them."""

import importlib

import keras

_MODULES = ["layers", "losses"]
if keras.backend.backend() == "tensorflow":
    _MODULES += ["metrics", "models.ranker"]

for _name in _MODULES:
    importlib.import_module(f"iarnn_keras.{_name}")
