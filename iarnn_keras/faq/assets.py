"""Loads the FAQ bot's files. They ship with the bundled models, and serve any other model too."""

import functools
import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from iarnn_keras.config import GENERAL, MULTILINGUAL
from iarnn_keras.inference.interpreters import InterpreterPool
from iarnn_keras.inference.language import load_bundled_tokenizer
from iarnn_keras.inference.model_files import (
    BUNDLED_FILES,
    FAQ_GRAPH_FILE,
    LEXICON_FILE,
    TAGGER_FILE,
)
from iarnn_keras.inference.tokenizer import WordPieceTokenizer


class FaqAssets(NamedTuple):
    """The request tagger's inputs, and `models/faq_graph.py` converted to LiteRT."""

    directory: Path
    tokenizer: WordPieceTokenizer
    token_vectors: np.ndarray  # int8[vocabulary size, dim]
    interpreters: InterpreterPool


class Lexicon(NamedTuple):
    """English words, in lower case."""

    words: dict[str, int]  # a set, as a lookup table: each value is 1
    antonyms: dict[str, list[str]]  # by stem


@functools.cache
def load_assets(is_multilingual: bool) -> FaqAssets:
    """Returns the assets for a model that knows only English, or for any other."""
    name = MULTILINGUAL if is_multilingual else GENERAL
    directory = BUNDLED_FILES[name][1].parent
    with np.load(directory / TAGGER_FILE) as arrays:
        token_vectors = arrays["token_vectors"]
    # On tensors this small, XNNPACK's planning for each new shape takes longer than it saves.
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreters = InterpreterPool((directory / FAQ_GRAPH_FILE).read_bytes(), resolver)
    return FaqAssets(directory, load_bundled_tokenizer(name), token_vectors, interpreters)


@functools.cache
def load_lexicon() -> Lexicon:
    """Returns the lexicon that ships with the general model."""
    content = BUNDLED_FILES[GENERAL][1].with_name(LEXICON_FILE).read_bytes()
    lexicon = json.loads(gzip.decompress(content))
    return Lexicon(dict.fromkeys(lexicon["words"], 1), lexicon["antonyms"])
