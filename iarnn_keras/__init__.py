"""Inner Attention RNNs for answer selection: given a question, rank its candidate answers.

Each public name is imported on first use, so inference loads neither TensorFlow nor Keras.
"""

import importlib
from typing import TYPE_CHECKING, Any

from iarnn_keras.import_hooks import import_after
from iarnn_keras.version import __version__ as __version__

if TYPE_CHECKING:
    # ruff: noqa: F401
    from iarnn_keras import layers, losses, metrics
    from iarnn_keras.config import VARIANTS, Config, Variant
    from iarnn_keras.data.readers.examples import read_examples
    from iarnn_keras.datasets import load_dataset
    from iarnn_keras.distillation.teacher_scoring import teach
    from iarnn_keras.errors import InputError
    from iarnn_keras.evaluation.evaluator import evaluate
    from iarnn_keras.examples import Example
    from iarnn_keras.faq.bot import Decision, Faq
    from iarnn_keras.inference.cross_encoder import CrossEncoder
    from iarnn_keras.inference.reranker import Reranker
    from iarnn_keras.models.building import build_ranker
    from iarnn_keras.models.calibration import calibrate
    from iarnn_keras.models.export.formats import export
    from iarnn_keras.models.loading import load
    from iarnn_keras.models.ranker import Ranker
    from iarnn_keras.search.index import DocumentIndex
    from iarnn_keras.training.input_pipeline import to_dataset
    from iarnn_keras.training.run import train

_SUBMODULES = ("layers", "losses", "metrics", "tuning")
_MODULE_BY_NAME = {
    "VARIANTS": "config",
    "Config": "config",
    "Variant": "config",
    "InputError": "errors",
    "Example": "examples",
    "read_examples": "data.readers.examples",
    "CrossEncoder": "inference.cross_encoder",
    "Decision": "faq.bot",
    "Faq": "faq.bot",
    "DocumentIndex": "search.index",
    "Reranker": "inference.reranker",
    "evaluate": "evaluation.evaluator",
    "teach": "distillation.teacher_scoring",
    "load_dataset": "datasets",
    "Ranker": "models.ranker",
    "build_ranker": "models.building",
    "calibrate": "models.calibration",
    "export": "models.export.formats",
    "load": "models.loading",
    "to_dataset": "training.input_pipeline",
    "train": "training.run",
}
__all__ = [*_MODULE_BY_NAME, "layers", "losses", "metrics", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME and name not in _SUBMODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
    except ModuleNotFoundError as error:
        # As an AttributeError, it lets `hasattr` and `help` work in a lite install.
        raise AttributeError(
            f"`iarnn_keras.{name}` needs the full install ({error}). The lite install has "
            "Reranker, CrossEncoder, Faq, DocumentIndex and read_examples"
        ) from error


def __dir__() -> list[str]:
    return __all__


import_after("keras", [f"{__name__}.registration"])
import_after("tensorflow_datasets", [f"{__name__}.datasets"])
