"""Adds and removes negation in an English sentence, by rule."""

import re

import numpy as np

_AUXILIARIES = "am|is|are|was|were|do|does|did|have|has|can|could|should|would|will"
_CONTRACTED_STEMS = {"can": "ca", "will": "wo"}
_NEGATION = re.compile(r"(?i)\b(\w+)n['’]t\b|\b(can)not\b| (?:not|never|no longer)\b")
_AUXILIARY = re.compile(rf"(?i)(?<=\w )(?:{_AUXILIARIES})\b(?! (?:i|you|we|it|they)\b)")
_SUBJECT = re.compile(r"(?i)\b(?:i|you|we|they)\b(?= \w)")


def toggle_negation(text: str, rng: np.random.Generator) -> str | None:
    """Returns a text with the opposite meaning, or None if no rule applies.

    Example:
        >>> toggle_negation("I can't log in", np.random.default_rng(0))
        'I can log in'
    """
    if _NEGATION.search(text):
        stems = {stem: verb for verb, stem in _CONTRACTED_STEMS.items()}
        return _NEGATION.sub(lambda m: stems.get((m[1] or "").lower(), m[1] or m[2] or ""), text, 1)
    if match := _AUXILIARY.search(text):
        verb = match[0].lower()
        forms = [f"{verb} not"] * 3 + [f"{verb} never", f"{verb} no longer"]
        forms += [] if verb == "am" else [f"{_CONTRACTED_STEMS.get(verb, verb)}n't"] * 3
    elif match := _SUBJECT.search(text):
        is_inverted = re.search(rf"(?i)\b(?:{_AUXILIARIES}) \Z", text[: match.start()])
        negations = ["not", "never"] if is_inverted else ["don't", "do not", "never"]
        forms = [f"{match[0]} {negation}" for negation in (*negations, negations[0], "no longer")]
    else:
        return None
    return text[: match.start()] + forms[rng.integers(len(forms))] + text[match.end() :]
