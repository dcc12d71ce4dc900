"""Reads the input embeddings of a BERT-like model, from the Hugging Face hub or a directory."""

import json

import safetensors

from iarnn_keras.errors import InputError
from iarnn_keras.hub import ModelRepository
from iarnn_keras.inference.vocabulary import UNKNOWN, Vocabulary
from iarnn_keras.models.embeddings.table import Embeddings

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_TABLE = "word_embeddings.weight"


def read_input_embeddings(name: str) -> Embeddings:
    """Returns a model's WordPiece vocabulary and its input vectors."""
    repository = ModelRepository(name)
    # The small files come first, so that a model of the wrong type costs no long download.
    if (vocab := repository.find_file("vocab.txt")) is None:
        raise InputError(f"{name}: not a WordPiece model, because it has no vocab.txt")
    settings = repository.find_file("tokenizer_config.json")
    index = None if repository.find_file(_WEIGHTS) else repository.find_file(_INDEX)
    try:
        # Not splitlines(), which also splits at characters that tokens may hold.
        tokens = vocab.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")
        options = json.loads(settings.read_bytes()) if settings else {}
        shards = json.loads(index.read_bytes())["weight_map"] if index else {}
        shard = next((shards[key] for key in shards if key.endswith(_TABLE)), _WEIGHTS)
        weights = repository.get_file(shard)
        with safetensors.safe_open(weights, "numpy") as tensors:
            keys = [key for key in tensors.keys() if key.endswith(_TABLE)]  # noqa: SIM118
            vectors = tensors.get_tensor(keys[0]) if keys else None
    except InputError:
        raise
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name}: damaged model files ({error})") from error
    if vectors is None or len(vectors) < len(tokens):
        raise InputError(f"{weights}: no `word_embeddings` with a row for each token of vocab.txt")
    if UNKNOWN not in tokens:
        raise InputError(f"{vocab}: not a WordPiece vocabulary, because it has no {UNKNOWN}")

    rows = {token: row for row, token in enumerate(tokens) if token}
    has_capitals = any(token != token.lower() and not token.startswith("[") for token in rows)
    lowercase = options.get("do_lower_case", not has_capitals)
    vocabulary = Vocabulary(tuple(rows), lowercase, options.get("strip_accents") is False)
    return Embeddings(vocabulary, vectors[list(rows.values())])
