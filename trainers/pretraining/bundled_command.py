"""The flags and the entry point of `trainers/bundled.py`."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from absl import flags

from iarnn_keras.cli import options, output
from iarnn_keras.cli.flag_groups import define_flag
from iarnn_keras.config import GENERAL, MULTILINGUAL
from iarnn_keras.errors import InputError
from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.loading import load_scorer
from iarnn_keras.inference.model_files import DETECTOR_FILE, GENERAL_FILES, LITERT_FILE
from iarnn_keras.inference.scorer import PlattScaling
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.models.building import assemble_ranker, copy_weights
from iarnn_keras.models.calibration import calibrate, record_calibration
from iarnn_keras.models.loading import load, restore_tables
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.text.normalization import normalize_key

from .continuation import ListCounts, build_continuation_examples, fit_one_epoch
from .corpus import build_dev_examples, read_labelled_examples, read_pretraining_corpus
from .idf_correction import learn_idf_correction
from .language_detector import fit_language_detector
from .multilingual_embeddings import STATIC_MODEL, build_multilingual_embeddings, read_pieces
from .quantization import quantize_tables, save_bundled_files


class _Recipe(NamedTuple):
    counts: ListCounts
    label_logits: float
    settings: dict[str, Any]
    old_weight_fraction: float  # Averaging with the starting weights limits forgetting.
    faq_calibration: PlattScaling | None  # from `benchmarks/faq_fit.py --calibration`


_RECIPES = {
    GENERAL: _Recipe(
        ListCounts(30_000, 14_000, 16_000, 15_000, 6_000),
        10.0,
        {"learning_rate": 0.0015, "dropout": 0.0, "typos": 0.03},
        0.2,
        None,
    ),
    MULTILINGUAL: _Recipe(
        ListCounts(8_000, 2_000, 50_000, 2_000, 4_000),
        8.0,
        {"learning_rate": 0.003},
        0.0,
        PlattScaling(0.199, -1.356, 0.55, 0.681),
    ),
}

logger = logging.getLogger("iarnn_keras")


def define_flags(values: flags.FlagValues) -> None:
    """Make a bundled model from the last release's general model, with no teacher.

    The output directory gets the files of `iarnn_keras/models/general` or `multilingual`.
    """
    define_flag(values, "model", f"`{GENERAL}` or `{MULTILINGUAL}`.", GENERAL)
    define_flag(values, "source", "The corpus directory. See docs/pretraining.md.")
    define_flag(values, "previous", "The last release's iarnn_keras/models/general.")
    define_flag(values, "static_model", "The aligned multilingual vectors.", STATIC_MODEL)
    define_flag(values, "output_dir", "The directory for the model's files.")
    define_flag(values, "overwrite", "Replace the files of an earlier run.", False)
    define_flag(values, "seed", "Seeds the sampled lists, and their order.", 0)


def run(values: flags.FlagValues) -> None:
    if values.model not in _RECIPES:
        raise InputError(f"--model must be {GENERAL} or {MULTILINGUAL}. Received: {values.model}")
    source, previous, path = (
        Path(options.get_required(values, name)) for name in ("source", "previous", "output_dir")
    )
    directory, keras_file = OutputDirectory(path), previous / GENERAL_FILES[0].name
    directory.check_available([keras_file.name, LITERT_FILE, DETECTOR_FILE.name], values.overwrite)
    english, repository = load(keras_file), ModelRepository(values.static_model)
    restore_tables(english, previous / LITERT_FILE)
    recipe = _RECIPES[values.model]
    corpus = read_pretraining_corpus(source)
    dev = build_dev_examples(corpus)
    examples = build_continuation_examples(
        corpus,
        read_labelled_examples(source),
        load_scorer(previous / LITERT_FILE),
        recipe.counts,
        recipe.label_logits,
        values.seed,
    )
    dev_keys = {normalize_key(example.question) for example in dev}
    examples = [e for e in examples if normalize_key(e.question) not in dev_keys]
    with directory.stage_files() as staging:
        if values.model == GENERAL:
            weights = fit_language_detector(
                english.vocabulary, corpus, source, read_pieces(repository), values.seed
            )
            np.save(staging / DETECTOR_FILE.name, weights)
        del corpus

        keras.utils.set_random_seed(values.seed)
        model = english.copy(**recipe.settings, epochs=1, prune_segments=True, seed=values.seed)
        model = model if values.model == GENERAL else _to_multilingual(model, repository)
        logger.info("Training on %s lists", f"{len(examples):,}")
        old_weights = [(weight, weight.numpy()) for weight in model.trainable_weights]
        with learn_idf_correction(model) if model.is_multilingual else contextlib.nullcontext():
            fit_one_epoch(model, examples, output.get_keras_verbosity())
        for weight, old in old_weights:
            weight.assign_add(recipe.old_weight_fraction * (old - weight.numpy()))
        # A question in another language shares no word with its answer's segment.
        model = model.copy(prune_segments=not model.is_multilingual)
        calibrate(model, dev)
        # One threshold then suits a `Reranker` that switches between the models.
        model.calibration.set_scaling(
            model.calibration.scaling._replace(threshold=english.threshold)
        )
        model.faq_calibration.set_scaling(recipe.faq_calibration or model.faq_calibration.scaling)
        record_calibration(model)
        save_bundled_files(model, staging)
    print(f"Wrote {path}")


def _to_multilingual(english: Ranker, repository: ModelRepository) -> Ranker:
    """Returns the same network over multilingual vectors, which stay frozen to stay aligned."""
    config = dataclasses.replace(english.config, embeddings=repository.name)
    model = assemble_ranker(config, *build_multilingual_embeddings(english, repository))
    copy_weights(english, model)
    return quantize_tables(model)
