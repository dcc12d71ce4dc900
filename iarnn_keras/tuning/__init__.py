"""Hyperparameter search with keras-tuner."""

from iarnn_keras.tuning.hypermodel import RankerHyperModel
from iarnn_keras.tuning.search import tune

__all__ = ["RankerHyperModel", "tune"]
