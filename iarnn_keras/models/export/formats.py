"""The `export` function, which writes a model in either format."""

from pathlib import Path

import numpy as np

from iarnn_keras.errors import InputError
from iarnn_keras.faq.bot import Faq
from iarnn_keras.inference.loading import Model, load_scorer
from iarnn_keras.inference.model_files import KERAS_FILE, LITERT_FILE
from iarnn_keras.io.files import PathLike
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.io.silence import preserve_root_logger
from iarnn_keras.models.calibration import check_calibrated, compute_weights_checksum
from iarnn_keras.models.export.litert import convert_to_litert
from iarnn_keras.models.export.saved_model import export_saved_model
from iarnn_keras.models.keras_scorer import KerasScorer
from iarnn_keras.models.loading import load
from iarnn_keras.models.ranker import Ranker

FORMATS = ("saved_model", "litert")


def export(
    model: Model, base_dir: PathLike, format: str = "saved_model", overwrite: bool = False
) -> Path:
    """Exports a model, after verifying that the export gives the Keras model's scores.

    Args:
        model: A `Ranker`, or a `Reranker`. The SavedModel of an `Faq` also answers from its text.
        base_dir: The directory to write to.
        format: "saved_model" adds the next version for TF Serving, and never replaces one. "litert"
            writes `model.tflite`.
        overwrite: Whether to replace a `model.tflite` that this package wrote.

    Returns:
        The path of the version directory, or of the LiteRT file.

    Raises:
        InputError: If the weights aren't finite, or changed since the model was calibrated.
    """
    faq, directory = model if isinstance(model, Faq) else None, OutputDirectory(base_dir)
    if format not in FORMATS:
        raise InputError(f"`format` must be one of {', '.join(FORMATS)}. Received: {format!r}")
    if format == "litert" and faq is not None:
        raise InputError(
            "A LiteRT file holds no FAQ. Export the model alone, and load both with Faq"
        )
    ranker = _get_ranker(model)
    if not all(np.isfinite(weight).all() for weight in ranker.get_weights()):
        raise InputError("The model's weights hold NaN or infinity, so it can't be served")
    check_calibrated(ranker)
    if format == "saved_model":
        with preserve_root_logger():
            return export_saved_model(ranker, directory.path, faq)

    directory.check_available([LITERT_FILE], overwrite)
    keras_file = directory.path / KERAS_FILE if (directory.path / KERAS_FILE).exists() else None
    if keras_file and _identify_model(load(keras_file)) != _identify_model(ranker):
        raise InputError(f"{keras_file}: it holds another model. Choose another directory")
    directory.write_files({LITERT_FILE: convert_to_litert(ranker, keras_file)})
    return directory.path / LITERT_FILE


def _get_ranker(model: Model) -> Ranker:
    if hasattr(model, "export") and not hasattr(model, "scorer"):
        raise InputError(
            "`ik.export` takes a Ranker, a Reranker or an Faq. For a Keras model of your own, call "
            f"`model.export(path)`. Received: {type(model).__name__}"
        )
    scorer = load_scorer(model)
    if isinstance(scorer, KerasScorer):
        return scorer.ranker
    if not (keras_file := getattr(scorer, "keras_file", None)):
        raise InputError("The model has only a LiteRT file, and an export needs its .keras file")
    return load(keras_file)


def _identify_model(model: Ranker) -> object:
    return compute_weights_checksum(model), model.scorer.info
