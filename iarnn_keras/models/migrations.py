"""Migrations for models that earlier releases saved."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras.src.utils.naming import to_snake_case

from iarnn_keras.config import SENTENCE_ENCODER, VARIANTS, Config
from iarnn_keras.errors import InputError
from iarnn_keras.inference.language import is_non_english_vocabulary
from iarnn_keras.layers.question_rnn import QuestionRNN
from iarnn_keras.layers.word_vectors import WordVectors
from iarnn_keras.models.embeddings.idf import to_log_idf
from iarnn_keras.recipes import build_config

FORMAT_VERSION = 4
# The English vocabularies that saved models extend: `SENTENCE_ENCODER`'s, and the general model's.
_ENCODER_TOKEN_COUNT, _GENERAL_TOKEN_COUNT = 30_522, 32_691
_FORMAT_2_MAX_ANSWER_TOKENS = 512
PACKED_RNN_PATH = "layers/packed_rnn"  # where formats 1 to 3 stored their first encoder
# The layers whose weights earlier formats lack, or have with fewer rows and columns.
_GROWN_LAYERS = ("opening", "coverage", "queries", "task", "late_interaction")


def parse_settings(saved: dict[str, Any]) -> Config:
    """Returns the settings in a ranker's `get_config`, from this release or an earlier one."""
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"The model has format version {saved['format_version']}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade iarnn-keras."
        )
    if (variant := saved["settings"].get("variant", Config.variant)) not in VARIANTS:
        raise InputError(
            f"The model has a custom cell. To load it, add {variant!r} to ik.VARIANTS in Python"
        )
    config = build_config(**saved["settings"] | {"robustness": False})
    if saved["format_version"] == FORMAT_VERSION:
        return config
    config = dataclasses.replace(config, prune_segments=False)
    if saved["format_version"] == 3:
        return config
    config = dataclasses.replace(config, question_encoder="shared")
    if config.segment_tokens and config.max_answer_tokens == _FORMAT_2_MAX_ANSWER_TOKENS:
        config = dataclasses.replace(config, max_answer_tokens=Config.max_answer_tokens)
    return config


def is_multilingual(saved: dict[str, Any]) -> bool:
    """Whether a saved model is multilingual: from its flag, its languages, or its vocabulary."""
    if (flag := saved.get("is_multilingual", saved.get("languages"))) is not None:
        return bool(flag)
    start = 0
    if saved["settings"]["embeddings"] == SENTENCE_ENCODER:
        start = _GENERAL_TOKEN_COUNT if saved.get("topic_dim") else _ENCODER_TOKEN_COUNT
    return is_non_english_vocabulary(saved["tokens"][start:])


def redirect_cell_loaders(model: keras.Model) -> None:
    """Makes each cell's next load read from where formats 1 to 3 stored its weights."""

    def redirect(cell: keras.Layer, path: str) -> None:
        load = cell.load_own_variables

        def load_from_path(store: Any) -> None:
            del cell.load_own_variables
            load(store.get(path))

        cell.load_own_variables = load_from_path

    encoders = [layer for layer in model.layers if isinstance(layer, QuestionRNN)]
    for encoder_path, encoder in zip(_number_names(PACKED_RNN_PATH), encoders, strict=False):
        cell_names = _number_names(to_snake_case(type(encoder.cell).__name__))
        for cell_name, cell in zip(cell_names, encoder.cells, strict=False):
            redirect(cell, f"{encoder_path}/cells/{cell_name}")


def _number_names(name: str) -> tuple[str, str]:
    return name, f"{name}_1"


def patch_loaders(model: keras.Model, format_version: int) -> None:
    """Makes the layers read the weights of format 1 or 2, so that the model gives the same scores.

    The model has all of that format's weights, some with more rows and columns. Those, and the
    weights that the format lacks, are set to 0, which disables them.
    """

    def patch(layer: keras.Layer, loader: Any, *arguments: Any) -> None:
        layer.load_own_variables = functools.partial(loader, layer, *arguments)

    patch(model.calibration_record, lambda record, store: record.checksum.assign(-1))
    patch(model.faq_calibration, _load_padded, ())
    if format_version == 1:
        patch(model.word_vectors, _load_format_1_vectors)
    if model.config.similarity != "match":
        return
    encoder, head = model.get_layer("encoder"), model.get_layer("head")
    for layer in (*map(model.get_layer, _GROWN_LAYERS), *encoder.cells):
        patch(layer, _load_padded, ())
    # The head's inputs are groups of features. These are their sizes in formats 2 and 3.
    coverage, states = [(10, 14), (2, 10)], (2 * len(encoder.cells) * model.config.units,) * 2
    patch(head.hidden, _load_padded, [*coverage, states, (32, 64), states])
    patch(head.correction, _load_padded, [*coverage, (64, 128)])
    if format_version == 1:
        patch(head, lambda head, store: (head.scale.assign(1.0), head.offset.assign(0.0)))


def _load_format_1_vectors(layer: WordVectors, store: Any) -> None:
    layer.table.assign(store["0"])
    layer.log_idf.assign(to_log_idf(np.asarray(store["1"])))


def _load_padded(layer: keras.Layer, row_groups: Sequence[tuple[int, int]], store: Any) -> None:
    """Pads each weight at the end, or a kernel at the end of each of its groups of rows."""
    starts = np.cumsum([0, *(size for _, size in row_groups)])
    rows = [start + i for start, (size, _) in zip(starts, row_groups) for i in range(size)]  # noqa: B905
    for number, weight in enumerate(layer.weights):
        padded = np.zeros(weight.shape, weight.dtype)
        if str(number) in store.keys():  # noqa: SIM118
            saved = np.asarray(store[str(number)])
            index: list[Any] = list(map(slice, saved.shape))
            if rows and saved.ndim == 2:
                index[0] = rows[: len(saved)]
            padded[tuple(index)] = saved
        weight.assign(padded)
