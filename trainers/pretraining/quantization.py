"""Saves a ranker with quantized tables, in a file that is small enough to ship."""

import zipfile
from pathlib import Path

import numpy as np

from iarnn_keras.config import FROM_SCRATCH, MULTILINGUAL
from iarnn_keras.inference.model_files import GENERAL_FILES
from iarnn_keras.models.calibration import record_calibration
from iarnn_keras.models.export.litert import convert_to_litert
from iarnn_keras.models.ranker import Ranker

# The quantization step, as a fraction of a table's standard deviation.
_RELATIVE_STEP = 0.15


def quantize_tables(model: Ranker) -> Ranker:
    """Returns a copy whose tables are frozen and fit int8. Its scores differ very slightly."""
    quantized = model.copy(train_embeddings=False, init_from=FROM_SCRATCH)
    for table in quantized.word_vectors.tables:
        values = table.numpy().astype(np.float32)
        step = 2 ** np.round(np.log2(_RELATIVE_STEP * values.std()))
        levels = np.round(values / step).clip(-127, 127) + 0  # Adding 0 turns −0 into 0.
        table.assign(levels * step)
    record_calibration(quantized)
    return quantized


def save_compressed(model: Ranker, path: Path) -> None:
    """Writes a deflated `.keras` file."""
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def save_bundled_files(model: Ranker, directory: Path) -> None:
    """Writes a quantized model as the package stores it, with tables only in the LiteRT file."""
    keras_file, litert_file = (directory / path.name for path in GENERAL_FILES)
    network = model.copy()
    for table in network.word_vectors.tables:
        table.assign(np.zeros(table.shape, table.dtype))
    if model.is_multilingual:  # The server's replies have this name.
        model.name = network.name = f"{network.name}_{MULTILINGUAL}"
    save_compressed(network, keras_file)
    litert_file.write_bytes(convert_to_litert(model, keras_file))
