"""Splits a message into the words that the request tagger reads."""

from types import ModuleType

import numpy as np

from iarnn_keras.text.rules import PYTHON, Array, Rule, Strings, Text

# A longer message loses its middle. A request is at the start, or after a long introduction.
_HEAD_BYTES, _TAIL_BYTES = 4000, 1000
_HEAD_WORDS, _TAIL_WORDS = 600, 200
# These remove quoted lines and Teams mentions, which are unambiguous and which the tagger can miss.
BOILERPLATE_RULES = (
    Rule(r"(?:^>[^\n]*)?(?:\n *>[^\n]*)+|^>[^\n]*\n", "\n", trigger=">"),
    Rule("<at(?: [^<>]*)?>[^<>]*</at>", " ", trigger="</at>"),
)
_MARK_LINE_BREAKS = (
    # After a space or a quote, a tag is more likely the question's subject.
    Rule("(?i)([^ `'\"])(?:<br ?/?>|</(?:p|div)>)+", "\\1\n", trigger="<"),
    Rule(r"\n[\t\r ]*\n[\t-\r ]*", "\n\n", trigger="\n"),
    Rule("\n", " ¶ ", trigger="\n"),
)
# Two spaces split into an empty word, which ends a sentence.
_MARK_SENTENCE_ENDS = (
    Rule("([.?!]) |([。？！])", r"\1\2  "),
    Rule("([，、：])", r"\1 "),
    Rule("¶ ([^a-z])", r"¶  \1", trigger="¶"),  # Before lower case, a line is only wrapped.
    # In 40 words with no punctuation, the last 12 count as a sentence.
    Rule(r"( (?:[^ ]+ ){28})((?:[^ ]+ ){11}[^ ]+)\z", r"\1 \2"),
)
WORD, SENTENCE_END, LINE_BREAK = range(3)
_KIND_PATTERNS = "", "¶"


def flatten_message(message: Text, strings: Strings = PYTHON) -> Text:
    """Returns the message on one line, with `¶` for each line break."""
    message = strings.clip_middle(message, _HEAD_BYTES, _TAIL_BYTES)
    # The first `¶` gives the tagger a token even for an empty message.
    return strings.normalize_spacing(strings.apply_rules("\n" + message, _MARK_LINE_BREAKS))


def split_words(text: Text, strings: Strings = PYTHON, ops: ModuleType = np) -> tuple[Array, Array]:
    r"""Returns a flattened message's words, and whether each is a `WORD` or a kind of break.

    Example:
        >>> split_words(flatten_message("hi,\nany news? Jo"))[0].tolist()
        ['¶', 'hi,', '¶', 'any', 'news?', '', 'Jo']
    """
    words = strings.split(strings.apply_rules(text, _MARK_SENTENCE_ENDS), " ")
    words = ops.concatenate([words[:_HEAD_WORDS], words[_HEAD_WORDS:][-_TAIL_WORDS:]])
    return words, strings.classify(words, _KIND_PATTERNS)
