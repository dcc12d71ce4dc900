"""Detects negation in an English sentence, by rule."""

from iarnn_keras.backend import PYTHON, Array, Backend, Text

_ANY_NEGATION = r"(?i)\b(?:no|not|never|cannot|(?:ca|do|does|did|is|wo|has|have)nt)\b|n['’]t\b"


def has_negation(text: Text, backend: Backend = PYTHON) -> Array:
    """Returns whether the text has a word such as "not", "never" or "don't"."""
    return backend.count_matches(text, _ANY_NEGATION) > 0
