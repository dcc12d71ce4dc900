"""Splits a question into terms, by which the score compares it with a stored question."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.faq.assets import load_lexicon
from iarnn_keras.text.rules import PYTHON, Array, Rule, Strings, Text

MAX_TERMS, _MAX_ENTRY_TERMS, _MAX_ANTONYMS = 32, 64, 8
_MAX_BYTES = 1000

# The kinds of term. `NEGATED` is a word that the request itself negates, as in "don't cancel".
# `NEGATION` is any word such as "not", which may be incidental, as in "I can't find it".
# `PROPER_NOUN` is capitalized inside a sentence, and `NAME` has a later capital, as in "SMTP".
# An `UNKNOWN_WORD` is in no lexicon, so it may be a name in lower case, as in "sftp".
PLAIN, NEGATED, NEGATION, NUMBER, PROPER_NOUN, NAME, UNKNOWN_WORD = range(7)
_KIND_PATTERNS = (
    "¬.*",
    "(?i:no|not|never|cannot|t|(?:ca|do|does|did|is|wo|has|have)nt|unable|without|avoid|stop.*)",
    ".*[0-9].*",
    "¦.*",
    r".+[\p{Lu}+#].*",
)
_NEGATING_PHRASE = (
    "(?:(?:do|should|is|are|i wo)n['’]?t|not|no longer|^never|never want to) "
    "(?:(?:(?:want|wish|need)(?: you)? )?to |be |very |really |ever |auto-)*"
    "|without (?:an? |my |the )?"
)
# These report a problem or ask a question, and negate no request.
_BEFORE_INCIDENTAL = (
    "(?:can|could|has|have|did|does|will|or|(?:do|can) (?:i|you)) not"
    "|why [a-z'’]+|^(?:is|are)n['’]?t"
)
_AFTER_INCIDENTAL = "you|i|we|they|it|the|my|a|have|know|understand|see|find|remember|sure"
_TURN = r"(?i)\b(?:switch(?:ing|ed)? |turn(?:ing|ed)? ((?:[^ ]+ ){0,3}))"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_NUMBER = r"[A-Za-z]?[0-9]+(?:\.[0-9]+)*(?:[A-Za-z]\b)?"
_WORD = rf"(?:[^\P{{L}}{_UNSPACED}]|\p{{M}})+(?:\+\+|#)?"
_TERM = f"[¬¦]?(?:{_NUMBER}|[{_UNSPACED}]|{_WORD})"
_ISOLATE_TERMS = (
    # Phrases become words that have the right antonyms. "You sell" is the same as "I buy".
    Rule(r"(?i)\byou sell\b", "buy", trigger="sell"),
    Rule(r"(?i)\b(log|sign|check|opt)(?:g?ing|g?ed|s)?[ -](in|out)\b", r"\1\2"),
    Rule(rf"{_TURN}off\b", r"disable \1", trigger="off"),
    Rule(rf"{_TURN}on\b", r"enable \1", trigger="on"),
    Rule(rf"(?i)\b({_NEGATING_PHRASE})", r"\1¬"),
    Rule(rf"(?i)\b((?:{_BEFORE_INCIDENTAL}) )¬|¬({_AFTER_INCIDENTAL})\b", r"\1\2", trigger="¬"),
    Rule(r"(?i)\b((?:is|are)(?: not|n['’]?t) )¬([a-z]+ing)\b", r"\1\2", trigger="¬"),
    Rule(r"( [a-z]+ )([A-Z][a-z]+)\b|([ -])([A-HJ-Z])\b", r"\1\3¦\2\4"),
    # The source then always precedes the target, so that word order gives the direction.
    Rule(r"((?: [^ ]+){1,4}) (?:from|instead of)((?: [^ ]+){1,2})", r" from\2\1"),
    Rule("([0-9]),([0-9]{3})", r"\1\2", trigger=","),
    Rule(f"({_TERM})", "\n\\1\n"),
)
_REMOVE_MARK = Rule("[¬¦]", "")
STEM_RULE = Rule(r"(?m)([a-z]{3})(?:ing|ed|es|s|e)$", r"\1")


class Terms(NamedTuple):
    """The first terms of a text. An empty term ends them, so that no array is empty."""

    words: Array  # string[T], in lower case
    stems: Array  # string[T]
    kinds: Array  # int32[T]


class TermIndex(NamedTuple):
    """The `V` stems of an FAQ's `P` paraphrases and `E` entries. Id 0 is padding, or unknown."""

    ids: Any  # a lookup table from each stem, and each antonym of one, to its id
    idf: Array  # [V + antonyms]
    embeddings: Array  # [V, dim]
    antonym_ids: Array  # int32[V, up to 8]
    paraphrase_ids: Array  # int32[P, up to 32]: in the order of the text
    paraphrase_kinds: Array  # int32[P, up to 32]
    entry_ids: Array  # int32[E, up to 64]: the distinct terms of the entry's paraphrases


def split_terms(text: Text, strings: Strings = PYTHON) -> Terms:
    """Returns the terms of a one-line text.

    Example:
        >>> terms = split_terms("Don't delete PDFs in v2.1")
        >>> terms.stems.tolist(), terms.kinds.tolist()
        (['don', 't', 'delet', 'pdf', 'in', 'v2.1', ''], [0, 2, 1, 5, 0, 3, 0])
    """
    marked = strings.apply_rules(strings.clip_text(text, _MAX_BYTES), _ISOLATE_TERMS)
    lowercase = strings.lowercase(strings.apply_rule(marked, _REMOVE_MARK))

    def split_lines(lines: Text) -> Array:
        return strings.split(lines + "\n", "\n")[1 : 2 * MAX_TERMS : 2]  # Odd lines are terms.

    kinds = strings.classify(split_lines(marked), _KIND_PATTERNS)
    return Terms(
        split_lines(lowercase), split_lines(strings.apply_rule(lowercase, STEM_RULE)), kinds
    )


def build_term_index(
    entries: Sequence[Sequence[str]],
    answers: Sequence[str],
    embed_texts: Callable[[Sequence[str]], np.ndarray],
) -> TermIndex:
    """Indexes each entry's paraphrases."""
    ids, words = {"": 0}, [""]
    paraphrase_ids: list[list[int]] = []
    kinds, entry_ids = [], []
    for paraphrases, answer in zip(entries, answers, strict=True):
        for terms in _unmark_variables(list(map(split_terms, paraphrases)), answer):
            for word, stem in zip(terms.words, terms.stems, strict=True):
                if stem not in ids:
                    ids[stem] = len(ids)
                    words.append(word)
            paraphrase_ids.append([ids[stem] for stem in terms.stems])
            kinds.append(terms.kinds)
        entry_terms = itertools.chain(*paraphrase_ids[-len(paraphrases) :])
        entry_ids.append(list(dict.fromkeys(entry_terms)))
    antonym_ids = [
        [ids.setdefault(antonym, len(ids)) for antonym in _list_antonyms(stem)]
        for stem in list(ids)
    ]
    entry_counts = np.bincount(np.concatenate(entry_ids), minlength=len(ids))
    entry_counts[0] = 0
    return TermIndex(
        ids=ids,
        idf=np.log((len(entries) + 1) / (entry_counts + 0.5)).astype(np.float32),
        embeddings=embed_texts(words),
        antonym_ids=_pad_rows(antonym_ids, _MAX_ANTONYMS),
        paraphrase_ids=_pad_rows(paraphrase_ids, MAX_TERMS),
        paraphrase_kinds=_pad_rows(kinds, MAX_TERMS),
        entry_ids=_pad_rows(entry_ids, _MAX_ENTRY_TERMS),
    )


def _unmark_variables(paraphrases: list[Terms], answer: str) -> list[Terms]:
    """Marks numbers as `PLAIN` if the paraphrases differ in them, and the answer has none.

    Such a number is a variable, like an order number. Proper nouns are treated in the same way.
    """
    for kind in (NUMBER, PROPER_NOUN) if len(paraphrases) > 1 else ():
        groups = {frozenset(terms.words[terms.kinds == kind]) for terms in paraphrases}
        groups.discard(frozenset())
        answer_words = re.findall(r"\w+", answer.lower()) if len(groups) > 1 else None
        if answer_words is not None and frozenset.union(*groups).isdisjoint(answer_words):
            for terms in paraphrases:
                terms.kinds[terms.kinds == kind] = PLAIN
    return paraphrases


def _list_antonyms(stem: str) -> list[str]:
    """Returns the lexicon's antonyms, and the stem with "un" added or removed, as in "unmute"."""
    by_prefix = stem[2:] if stem.startswith("un") else f"un{stem}"
    antonyms = load_lexicon().antonyms.get(stem, [])
    return [by_prefix, *antonyms] if min(len(stem), len(by_prefix)) > 2 else antonyms


def _pad_rows(rows: Sequence[Any], max_width: int) -> np.ndarray:
    width = min(max(1, *map(len, rows)), max_width)
    padded = np.zeros((len(rows), width), np.int32)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row[:width]
    return padded
