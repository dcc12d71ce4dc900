"""Question normalization, for exact matching and deduplication."""

from iarnn_keras.text.rules import PYTHON, Rule, Strings, Text

_FINAL_MARKS = " ?.!？。！"
# A private-use character protects a factorial's mark while the final marks are stripped.
_PROTECT_FACTORIAL = Rule("([0-9])!", "\\1\ue000", trigger="!")
_RESTORE_FACTORIAL = Rule("\ue000", "!", trigger="\ue000")
_MARK_UPPERCASE_OPTION = Rule("(^| )(-[a-z]*)([A-Z]+)", r"\1\2^\3^", trigger="-")


def strip_final_mark(text: Text, strings: Strings = PYTHON) -> Text:
    """Normalizes spacing and strips final punctuation, except that of a factorial such as `5!`."""
    text = strings.apply_rule(strings.normalize_spacing(text), _PROTECT_FACTORIAL)
    return strings.apply_rule(strings.strip_trailing(text, _FINAL_MARKS), _RESTORE_FACTORIAL)


def normalize_key(text: Text, strings: Strings = PYTHON) -> Text:
    """Returns a key that ignores case, spacing and final punctuation. `-R` differs from `-r`.

    Example:
        >>> normalize_key(" How do I  CANCEL?"), normalize_key("What is 5!?")
        ('how do i cancel', 'what is 5!')
    """
    text = strings.apply_rule(strip_final_mark(text, strings), _MARK_UPPERCASE_OPTION)
    return strings.lowercase(text)


def format_as_question(text: str) -> str:
    """Ends `text` with a question mark, by which a model tells a paraphrase from an answer."""
    return f"{strip_final_mark(text)}?"
