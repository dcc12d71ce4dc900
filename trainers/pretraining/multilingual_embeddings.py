"""Turns potion-multilingual's aligned static vectors into tables for the English network."""

import collections
import json
import unicodedata
from typing import NamedTuple

import numpy as np
import regex
import safetensors.numpy
import scipy.linalg

from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.tokenizer import WordPieceTokenizer
from iarnn_keras.inference.vocabulary import UNKNOWN, Vocabulary
from iarnn_keras.layers.word_vectors import LOG_OF_ZERO
from iarnn_keras.models.embeddings.idf import MAX_EMOJI_IDF, flag_emoji
from iarnn_keras.models.embeddings.new_words import UNSPACED
from iarnn_keras.models.embeddings.table import Embeddings
from iarnn_keras.models.ranker import Ranker

STATIC_MODEL = "minishlab/potion-multilingual-128M"
TOKEN_COUNT = 134_000  # The most that fit into 22 MB.
# The pieces after these are whole words that were added to the unigram model.
UNIGRAM_PIECE_COUNT = 250_000
# The norm of a potion vector is its token's weight. The English IDF is no target for a regression,
# as it takes other languages' stop words for rare.
_IDF_BY_NORM = (1.25, 22.0), (0.03, 1.2)
_MIN_HAN_IDF = 0.6  # potion weighs a lone character low, as it has tokens for whole words.
# The network reads these English marks, so other scripts' marks get their vectors, by Unicode name.
_MARKS = {"FULL STOP": ".", "DANDA": ".", "COMMA": ",", "QUESTION MARK": "?", "CORNER BRACKET": '"'}
_CAN_CONTINUE_WORD = regex.compile(r"[^\p{P}\p{S}\p{Han}]+")


# The pieces of a unigram model, each with its log probability.
type Pieces = list[tuple[str, float]]


class _Token(NamedTuple):
    """The pieces that normalize to one WordPiece token."""

    rows: list[int]
    probabilities: list[float]


def read_pieces(repository: ModelRepository) -> Pieces:
    """Returns the vocabulary of a model2vec model."""
    return json.loads(repository.get_file("tokenizer.json").read_bytes())["model"]["vocab"]


def build_multilingual_embeddings(
    english: Ranker, repository: ModelRepository
) -> tuple[Embeddings, np.ndarray]:
    """Returns vectors in the space of the `english` model's, and each token's log IDF."""
    tokens = _select_tokens(read_pieces(repository), english.scorer.tokenizer)
    source = safetensors.numpy.load_file(repository.get_file("model.safetensors"))["embeddings"]
    vectors = np.stack(
        [np.dot(t.probabilities, source[t.rows]) / sum(t.probabilities) for t in tokens.values()],
        dtype=np.float32,
    )
    norms = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    english_ids = {token: i for i, token in enumerate(english.vocabulary.tokens)}
    rows, ids = np.transpose(
        [(i, english_ids[t]) for i, t in enumerate(tokens) if t in english_ids]
    )

    table = _align_vectors(
        vectors / norms, rows, english.word_vectors.table.numpy()[ids].astype(np.float32)
    )
    is_han = np.array([[bool(regex.match(r"\p{Han}", token))] for token in tokens])
    log_idf = np.log(np.maximum(np.interp(norms, *_IDF_BY_NORM), _MIN_HAN_IDF * is_han))

    vocabulary = Vocabulary((UNKNOWN, *tokens))
    table, log_idf = np.vstack([0 * table[0], table]), np.vstack([[LOG_OF_ZERO], log_idf])
    log_idf[flag_emoji(vocabulary)] = np.log(MAX_EMOJI_IDF)
    return Embeddings(vocabulary, table, is_multilingual=True), log_idf.astype(np.float16).astype(
        np.float32
    )


def _select_tokens(pieces: Pieces, tokenizer: WordPieceTokenizer) -> dict[str, _Token]:
    """Keeps all single characters and English words, and then the most probable other tokens."""
    english, required = set(tokenizer.vocabulary.tokens), set()
    tokens = collections.defaultdict[str, _Token](lambda: _Token([], []))
    for row, (piece, log_probability) in enumerate(pieces):
        text = piece.removeprefix("▁")
        if row >= UNIGRAM_PIECE_COUNT and text not in english:
            continue
        words = tokenizer.count_words([text])
        if words.total() != 1:
            continue
        (word,) = words
        # A word can start at any piece of a script that has no spaces.
        has_both_forms = len(text) == 1 or UNSPACED.match(text)
        forms = [word] if text != piece or has_both_forms else []
        if (text == piece or has_both_forms) and _CAN_CONTINUE_WORD.fullmatch(word):
            forms.append(f"##{word}")
        for form in forms:
            # A form that the piece doesn't have counts only if no other piece has it.
            is_own_form = (text == piece) == form.startswith("##") or len(forms) == 1
            tokens[form].rows.append(row)
            tokens[form].probabilities.append(np.exp(log_probability) * (is_own_form or 1e-3))
            if len(text) == 1 or form in english:
                required.add(form)
    for token in tokens:
        for name, mark in _MARKS.items() if len(token) == 1 and token > "~" else ():
            if name in unicodedata.name(token, "") and mark in tokens:
                tokens[token] = tokens[mark]
    ranking = sorted(tokens, key=lambda t: (t not in required, -sum(tokens[t].probabilities)))
    return {token: tokens[token] for token in sorted(ranking[:TOKEN_COUNT])}


def _align_vectors(unit_vectors: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Maps the vectors by orthogonal Procrustes from those at `rows` to `targets`."""
    norms = np.linalg.norm(targets, axis=1, keepdims=True) + 1e-9
    rotation = scipy.linalg.polar(unit_vectors[rows].T @ (targets / norms))[0]
    mapped = unit_vectors @ rotation
    return mapped * (norms.mean() / (np.linalg.norm(mapped, axis=1, keepdims=True) + 1e-9))
