"""Trains a general model: teacher-scored shards, initial tables, a run, and a quantized file."""

import dataclasses
import glob
import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from iarnn_keras.config import FROM_SCRATCH, Config
from iarnn_keras.data.augmentation import add_typo
from iarnn_keras.data.shards import SHARD_PATTERN, write_shards
from iarnn_keras.evaluation.faq import predict_held_out
from iarnn_keras.examples import Example, FaqRow
from iarnn_keras.io.output_directory import OutputDirectory
from iarnn_keras.models.building import assemble_ranker, resolve_config
from iarnn_keras.models.embeddings import load_embeddings
from iarnn_keras.models.embeddings.idf import compute_idf, to_log_idf
from iarnn_keras.models.faq_calibration import fit_faq_calibration
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.text.normalization import normalize_key
from iarnn_keras.training.checkpoints import CHECKPOINT_FILE
from iarnn_keras.training.preparation import build_seeded_ranker
from iarnn_keras.training.run import Run, train
from iarnn_keras.training.run_directory import RunDirectory

from .config import DistillationConfig
from .corpus import PretrainingCorpus, build_dev_examples
from .pipeline import build_scored_examples, load_paraphrase_teacher
from .quantization import quantize_tables, save_compressed
from .robustness import add_robustness
from .static_embeddings import fit_static_embeddings

INITIAL_FILE, COMPACT_FILE, _SHARD_DIRECTORY = "start.keras", "compact.keras", "lists"
_STATIC_DIM, _STATIC_TYPO_FRACTION, _OVERSAMPLING = 256, 0.2, 3

logger = logging.getLogger(__name__)


class PretrainingData(NamedTuple):
    """The inputs of `pretrain`.

    Attributes:
        faq: An FAQ with paraphrases, on which the compact model's FAQ calibration is fitted.
        oversampled_sources: Prefixes of query sources that count more for the static embeddings.
    """

    corpus: PretrainingCorpus
    faq: Sequence[FaqRow]
    oversampled_sources: tuple[str, ...] = ()


def pretrain(
    data: PretrainingData,
    directory: RunDirectory,
    distillation: DistillationConfig,
    overwrite: bool = False,
    verbose: int = 0,
    **settings: Any,
) -> Run:
    """Writes a run directory that also has `lists/`, `start.keras` and `compact.keras`.

    It starts from scratch, unless `init_from` names a model to continue from.
    """
    config = resolve_config({"recipe": "general", "init_from": FROM_SCRATCH} | settings)
    directory.check_can_run(overwrite)
    directory.check_available([INITIAL_FILE, COMPACT_FILE])
    dev = build_dev_examples(data.corpus)
    shards = OutputDirectory(directory.path / _SHARD_DIRECTORY)
    if overwrite or not directory.list_tracked(CHECKPOINT_FILE):
        dev_keys = {normalize_key(example.question) for example in dev}
        examples = build_scored_examples(data.corpus, distillation, dev_keys, bool(verbose))
        if config.similarity == "match":
            examples = add_robustness(examples, np.random.default_rng(config.seed))
        write_shards(examples, shards)
        del examples  # Training streams them from the shards.
        initial = _build_initial_model(config, data, dev_keys, distillation, bool(verbose))
        with directory.stage_files() as staging:
            initial.save(staging / INITIAL_FILE)

    settings = dataclasses.asdict(config) | {"init_from": directory.path / INITIAL_FILE}
    pattern = f"{glob.escape(str(shards.path))}/{SHARD_PATTERN}"
    run = train(pattern, directory.path, dev=dev, overwrite=overwrite, verbose=verbose, **settings)
    compact = quantize_tables(run.model)
    queries = [Example(row.question, [row.answer], [1]) for row in data.faq if row.question]
    fit_faq_calibration(compact, predict_held_out(compact.scorer, data.faq, queries), data.faq)
    with directory.stage_files() as staging:
        save_compressed(compact, staging / COMPACT_FILE)
    return run


def _build_initial_model(
    config: Config,
    data: PretrainingData,
    dev_keys: Collection[str],
    distillation: DistillationConfig,
    verbose: bool,
) -> Ranker:
    """Computes the IDF on all the text, and fits the static embeddings to the sentence encoder."""
    if config.init_from != FROM_SCRATCH:
        return build_seeded_ranker(config, ())
    logger.info("Fitting the initial vectors")
    queries = [query for query in data.corpus.queries if normalize_key(query.text) not in dev_keys]
    texts = [query.text for query in queries]
    sentences = [sentence for passage in data.corpus.passages for sentence in passage.sentences]
    # With no texts, the vocabulary stays the embeddings' own.
    embeddings = load_embeddings(config.embeddings, config.embedding_dim, [], config.seed)
    log_idf = to_log_idf(compute_idf(embeddings.vocabulary, [*texts, *sentences]))
    static_table, rng = None, np.random.default_rng(0)
    if config.similarity == "match" and (encoder := load_paraphrase_teacher(distillation, verbose)):
        oversampled = [q.text for q in queries if q.source.startswith(data.oversampled_sources)]
        texts += oversampled * _OVERSAMPLING
        inputs = [
            add_typo(text, rng) if rng.random() < _STATIC_TYPO_FRACTION else text for text in texts
        ]
        static_table = fit_static_embeddings(
            embeddings.vocabulary, texts, encoder.embed_texts, _STATIC_DIM, inputs
        )
    keras.utils.set_random_seed(config.seed)
    return assemble_ranker(config, embeddings, log_idf, static_table)
