"""What the FAQ pipeline runs on. `models/export/ask.py` overrides each member for a SavedModel."""

from types import ModuleType

import numpy as np

from iarnn_keras.faq.assets import load_assets
from iarnn_keras.inference.scorer import Scorer
from iarnn_keras.sorting import find_top_k
from iarnn_keras.text.rules import PYTHON, Array, Strings

MAX_WORD_TOKENS = 24  # that the tagger reads


class Runtime:
    """Python strings, NumPy arrays and LiteRT.

    Attributes:
        ops: `numpy`, or `keras.ops`, which has the same functions.
    """

    ops: ModuleType = np
    strings: Strings = PYTHON

    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.info = scorer, scorer.info
        self.assets = load_assets(self.info.is_multilingual)

    def embed_texts(self, texts: Array) -> Array:
        """Returns the scorer's static embeddings."""
        return self.scorer.embed_texts(texts)

    def tokenize_words(self, words: Array) -> tuple[Array, Array]:
        """Returns the tagger's vector of each token, and the index of the token's word."""
        ids, lengths, _ = self.assets.tokenizer.encode(words, MAX_WORD_TOKENS)
        return self.assets.token_vectors[ids], np.arange(len(words), dtype=np.int32).repeat(lengths)

    def sort_indices(self, scores: Array) -> Array:
        """Returns the indices from the highest score to the lowest. Ties keep their order."""
        return find_top_k(scores)

    def run_graph(self, name: str, **inputs: Array) -> dict[str, Array]:
        """Runs a method of `FaqGraph`."""
        return self.assets.interpreters.choose(self.scorer.thread_count).run(name, inputs)
