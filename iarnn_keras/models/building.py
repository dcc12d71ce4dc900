"""Builds a ranker, initialized from the general model, from another one, or from scratch."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from iarnn_keras.config import FROM_SCRATCH, Config
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, collect_candidates, list_example_texts
from iarnn_keras.inference.model_selection import choose_model
from iarnn_keras.models.calibration import record_calibration
from iarnn_keras.models.embeddings import load_embeddings
from iarnn_keras.models.embeddings.idf import compute_idf, to_log_idf
from iarnn_keras.models.embeddings.new_words import add_unknown_words
from iarnn_keras.models.embeddings.table import Embeddings, reduce_dimension
from iarnn_keras.models.loading import load, read_saved_config
from iarnn_keras.models.ranker import Ranker
from iarnn_keras.recipes import build_config

# Scales attention weights that the source lacks. At exactly 0, two chained matrices never learn.
_NEW_ATTENTION_SCALE = 1e-4
_ANSWER_CELLS = ("cell", "backward_cell")

logger = logging.getLogger(__name__)


def build_ranker(
    variant: str | None = None, examples: Sequence[Example] = (), **settings: Any
) -> Ranker:
    """Builds a ranker. By default it is initialized from the bundled model for `examples`.

    Args:
        variant: One of `VARIANTS`, in any letter case. Defaults to the starting model's.
        examples: The training data. Its new words get vectors.
        **settings: `recipe`, `init_from`, and any other field of `Config`.

    Returns:
        A `Ranker`, ready to `compile` and `fit`.

    Raises:
        InputError: If a setting is invalid, or the starting model or vectors can't be loaded.

    Example:
        >>> train = [Example("Who wrote Emma?", ["Austen wrote Emma.", "It rains."], [1, 0])]
        >>> model = build_ranker("iarnn-gate", train, embeddings="random")
        >>> model.rank("Who wrote Emma?", ["It rains.", "Austen wrote Emma."])[0]["corpus_id"]
        1
    """
    settings = settings if variant is None else {"variant": variant, **settings}
    return build_from_config(
        resolve_config(settings, corpora=list_example_texts(examples)), examples
    )


def resolve_config(
    settings: dict[str, Any],
    corpus: str | None = None,
    has_paraphrases: bool = False,
    corpora: Sequence[Sequence[str]] = (),
) -> Config:
    """Returns a recipe's config, with the starting model's architecture where none is given.

    With `has_paraphrases` the recipe is `faq`, unless a new architecture or a teacher needs the
    network to train. If no starting model is named, the language of `corpora` chooses one.
    """
    config = build_config(corpus, **settings)
    if config.init_from == FROM_SCRATCH:
        return config
    if not settings.keys() & {"init_from", "embeddings"}:
        config = dataclasses.replace(config, init_from=choose_model(*corpora))
    source, has_static_table = read_saved_config(config.init_from)
    inherited = source.architecture | {
        "init_from": config.init_from,
        "prune_segments": source.prune_segments,
    }
    if source.recipe == "paper":
        inherited["recipe"] = source.recipe
    config = build_config(corpus, **inherited | settings)
    if (
        has_paraphrases
        and has_static_table
        and config.architecture == source.architecture
        and not config.teacher
    ):
        config = build_config(corpus, **inherited | {"recipe": "faq"} | settings)
    if config.embeddings != source.embeddings:
        raise InputError(
            f"`embeddings` must be {source.embeddings!r}, as in the model {config.init_from}, or "
            f"`init_from` must be `{FROM_SCRATCH}`. Received: {config.embeddings!r}"
        )
    return config


def build_from_config(config: Config, examples: Sequence[Example]) -> Ranker:
    """Returns the ranker that a training run starts with."""
    # Questions count toward the IDF too, or "what" and "how" would seem rare and informative.
    texts = [*(example.question for example in examples), *collect_candidates(examples)]
    if config.init_from == FROM_SCRATCH:
        embeddings = load_embeddings(config.embeddings, config.embedding_dim, texts, config.seed)
        model = assemble_ranker(
            config, embeddings, to_log_idf(compute_idf(embeddings.vocabulary, texts))
        )
    else:
        model = _initialize_from(load(config.init_from), config, texts)
    record_calibration(model, compensate_drift=True)  # Another cell scores at another level.
    return model


def assemble_ranker(
    config: Config,
    embeddings: Embeddings,
    log_idf: np.ndarray,
    static_table: np.ndarray | None = None,
) -> Ranker:
    """Returns an untrained ranker with these tables."""
    vocabulary, vectors, is_multilingual = embeddings
    static_dim = 0 if static_table is None else static_table.shape[1]
    model = Ranker(config, vocabulary, vectors.shape[1], static_dim, is_multilingual)
    model.word_vectors.table.assign(vectors)
    model.word_vectors.log_idf.assign(log_idf)
    if model.word_vectors.static_table is not None:
        model.word_vectors.static_table.assign(static_table)
    return model


def _initialize_from(source: Ranker, config: Config, texts: Sequence[str]) -> Ranker:
    """Copies every compatible weight of `source`, and adds the new words of `texts`."""
    words = source.word_vectors
    embeddings = Embeddings(
        source.vocabulary, words.table.numpy().astype(np.float32), source.is_multilingual
    )
    if config.embedding_dim < words.dim:
        embeddings = reduce_dimension(embeddings, config.embedding_dim)
    embeddings = add_unknown_words(embeddings, texts, config.seed)
    log_idf = words.log_idf.numpy()
    if added_count := len(embeddings.vectors) - len(log_idf):
        new_idf = compute_idf(embeddings.vocabulary, texts)[-added_count:]
        log_idf = np.concatenate([log_idf, to_log_idf(new_idf)])
    static_table = None
    if words.static_table is not None and config.similarity == "match":
        static_table, rng = words.static_table.numpy(), np.random.default_rng(config.seed)
        new_rows = rng.normal(0, static_table.std(dtype=np.float32), (added_count, words.topic_dim))
        static_table = np.concatenate([static_table, new_rows])
    model = assemble_ranker(config, embeddings, log_idf, static_table)

    names = ("units", "bidirectional", "similarity")
    has_same_size = all(getattr(config, name) == getattr(source.config, name) for name in names)
    if has_same_size and model.word_vectors.dim == words.dim:
        copy_weights(source, model)
    else:
        logger.info(
            "The model differs in size from %s, so only the vectors are copied", config.init_from
        )
    return model


def copy_weights(source: Ranker, model: Ranker) -> None:
    """Copies each weight that has the same name and shape, except the tables."""
    sources, targets = _get_named_weights(source), _get_named_weights(model)
    compatible = {
        name for name in targets.keys() & sources if targets[name].shape == sources[name].shape
    }
    # In a cell that extends the source's GRU, every new weight belongs to the attention.
    is_gru = ("cell", "state_gates") in compatible
    for name, weight in targets.items():
        if name in compatible:
            weight.assign(sources[name])
        elif name == ("outer_attention", "score") or (is_gru and name[0] in _ANSWER_CELLS):
            weight.assign(weight * _NEW_ATTENTION_SCALE)


def _get_named_weights(model: Ranker) -> dict[tuple[str, ...], keras.Variable]:
    """Keys each weight, except the tables, by its layer's name and its own."""
    named = {tuple(weight.path.split("/")[-2:]): weight for weight in model.weights}
    return {name: weight for name, weight in named.items() if name[0] != "word_vectors"}
