"""The terms and the parameters of BM25."""

import functools
import itertools
import logging
import re
import threading
import unicodedata
from collections.abc import Iterable

import bm25s
import regex
import Stemmer

# Values of (k1, b). Anserini's suit sentences. Documents that vary in length need bm25s's.
SENTENCE_PARAMETERS, DOCUMENT_PARAMETERS = (0.9, 0.4), (1.5, 0.75)
# These scripts have no spaces, so each character is a term, with its marks.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Unlike `re`'s, this `\w` includes marks, such as Hindi's vowels.
_TERM = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\W{UNSPACED}]{{2,}}|\p{{Emoji_Presentation}}")
_STOP_WORDS = frozenset(bm25s.stopwords.STOPWORDS_EN)
_CHARACTER_PAIR = regex.compile(rf"(?:[{UNSPACED}\p{{Hangul}}]\p{{M}}*){{2}}")
_IGNORED = re.compile("[\u0300-\u036f\u00ad]")
_PREFIX = regex.compile(rf"\b[^\W\d{UNSPACED}]{{5}}")
_STEMMER, _stemmer_lock = Stemmer.Stemmer("english", 0), threading.Lock()

# bm25s sets its logger to DEBUG, which would print through any handler of the application's.
logging.getLogger("bm25s").setLevel(logging.NOTSET)


def extract_terms(texts: Iterable[str]) -> list[list[str]]:
    """Returns each text's English stems, without stop words."""
    chunk_lists = (text.lower().split() for text in texts)
    return [list(itertools.chain.from_iterable(map(_split_chunk, row))) for row in chunk_lists]


@functools.lru_cache(maxsize=2**16)
def _split_chunk(chunk: str) -> list[str]:
    with _stemmer_lock:
        return _STEMMER.stemWords([w for w in _TERM.findall(chunk) if w not in _STOP_WORDS])


def fold_text(text: str) -> str:
    """Removes accents and soft hyphens, and splits identifiers at underscores.

    Example:
        >>> fold_text("café ﬁle_name")
        'cafe file name'
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text)))
    return text.replace("_", " ")


def extract_subword_terms(text: str) -> list[str]:
    """Returns terms that stand in for another language's stemmer and word splitter.

    Example:
        >>> extract_subword_terms("Urlaubstage 年假天")
        ['urlau*', '年假*', '假天*']
    """
    pairs = _CHARACTER_PAIR.findall(text, overlapped=True)
    return [f"{term}*" for term in (*_PREFIX.findall(text.lower()), *pairs)]
