"""The Python tokenizer. It gives the same ids as the TF Text one in `layers/tokenizer.py`."""

import bisect
import collections
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.config import MAX_ANSWER_TOKENS
from iarnn_keras.inference.vocabulary import BYTES_PER_TOKEN, Vocabulary
from iarnn_keras.text.markup import ENTITY_PATTERN, get_entities
from iarnn_keras.text.rules import PYTHON, Rule, compile_pattern

# As in BERT, each punctuation mark and each Chinese character is a word.
_ISOLATED = (
    r"\p{P}!-/:-@\[-`{-~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    r"\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f"
)
_WORD_PATTERN = rf"[{_ISOLATED}]|[^\s{_ISOLATED}]+"
_ASCII_WORD = re.compile(r"[a-zA-Z0-9]+|[!-~]")  # the same for ASCII, and much faster
_MAX_CACHED_CHUNKS, _MAX_CACHED_LENGTH = 100_000, 40
_ID_BYTES = 4

Span = tuple[int, int]


class TokenizedTexts(NamedTuple):
    """The tokens of `N` texts, concatenated."""

    ids: np.ndarray  # int32[T]
    lengths: np.ndarray  # int32[N]
    truncated: np.ndarray  # bool[N]


class _BoundedCache(dict[Any, Any]):
    """Memoizes a function. A hit costs a dict lookup, a third of an `lru_cache` call."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __missing__(self, key: Any) -> Any:
        value = self._function(key)
        if len(self) >= _MAX_CACHED_CHUNKS:
            self.clear()
        if isinstance(key, int) or len(key) <= _MAX_CACHED_LENGTH:
            self[key] = value
        return value


class WordPieceTokenizer:
    """Tokenizes text with a `Vocabulary`, caching the ids of each whitespace-delimited chunk.

    Example:
        >>> tokenizer = WordPieceTokenizer(Vocabulary(("[UNK]", "cat", "##s")))
        >>> tokenizer.encode(["Cats purr", ""]).ids.tolist(), tokenizer.find_spans("Cats purr")
        ([1, 2, 0], [(0, 3), (3, 4), (5, 9)])
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._ids = {token: i for i, token in enumerate(vocabulary.get_normalized_tokens())}
        self._max_token_length = max(map(len, self._ids))
        self._chunk_ids = _BoundedCache(self._encode_chunk)
        self._word_ids = _BoundedCache(self._encode_word)
        self._character_map = _BoundedCache(self._normalize_character)

    def encode(self, texts: Sequence[str], limits: int | Sequence[int] = 2**24) -> TokenizedTexts:
        """Returns the ids of each text's first tokens, up to one limit or a limit for each."""
        cache, encoded, truncated = self._chunk_ids, [], []
        limits = [limits] * len(texts) if isinstance(limits, int) else limits
        for text, max_tokens in zip(texts, limits, strict=True):
            max_bytes = max_tokens * BYTES_PER_TOKEN
            fits = len(text) <= max_bytes and text.isascii()
            prefix = text if fits else PYTHON.clip_text(text, max_bytes)
            ids = b"".join([cache[chunk] for chunk in self._remove_markup(prefix).split()])
            encoded.append(ids[: max_tokens * _ID_BYTES])
            truncated.append(len(ids) > max_tokens * _ID_BYTES or len(prefix) < len(text))
        lengths = np.fromiter(map(len, encoded), np.int32) // _ID_BYTES
        return TokenizedTexts(np.frombuffer(b"".join(encoded), "<i4"), lengths, np.array(truncated))

    def count_words(self, texts: Iterable[str]) -> collections.Counter[str]:
        """Counts the normalized words of `texts`, before WordPiece splits them."""
        chunks = (
            chunk for text in texts for chunk in self._remove_markup(PYTHON.clip_text(text)).split()
        )
        counts = collections.Counter[str]()
        for chunk, count in collections.Counter(chunks).items():
            for word in self._split_chunk(chunk):
                counts[word] += count
        return counts

    def normalize_word(self, word: str) -> str:
        """Applies the vocabulary's lower-casing and character normalization."""
        return self._lowercase(word).translate(self._character_map)

    def split_pieces(self, word: str) -> list[tuple[int, int]]:
        """Returns the id and end offset of each piece of a normalized word, longest match first."""
        pieces, start = [], 0
        unknown = [(self.vocabulary.unknown_id, len(word))]
        if len(word.encode()) > self.vocabulary.max_word_bytes:
            return unknown
        while start < len(word):
            prefix = "##" if start else ""
            for end in range(min(len(word), start + self._max_token_length), start, -1):
                if (token_id := self._ids.get(prefix + word[start:end])) is not None:
                    break
            else:
                return unknown
            pieces.append((token_id, end))
            start = end
        return pieces

    def find_spans(self, text: str) -> list[Span]:
        """Returns each token's start and end offset in `text`."""
        return self._find_token_spans(*self._locate_content(PYTHON.clip_text(text)))

    def find_segment_span(self, text: str, first_token: int, end_token: int) -> list[int]:
        """Returns the offsets in `text` of a range of its tokens, extended to whole words."""
        text = PYTHON.clip_text(text, MAX_ANSWER_TOKENS * BYTES_PER_TOKEN)
        content = self._remove_markup(text)
        if not (end_token and content.strip()):
            return [0, 0]
        start, chunk_start, offsets = 0, 0, []
        for side, token in enumerate((first_token, end_token - 1)):
            chunk, chunk_start, start = self._find_chunk(content, token, chunk_start, start)
            span = chunk_start, chunk_start + len(chunk)
            if len(chunk) > _MAX_CACHED_LENGTH:  # A script with no spaces, or a URL.
                spans = self._find_token_spans(chunk, [(j, j + 1) for j in range(*span)]) or [span]
                span = spans[min(token - start, len(spans) - 1)]
            offsets.append(span[side])
        if content == text:
            return offsets
        sources = self._locate_content(text)[1]
        return [sources[offsets[0]][0], sources[offsets[1] - 1][1]]

    def _find_chunk(self, text: str, token: int, offset: int, count: int) -> tuple[str, int, int]:
        """Finds the whitespace-delimited chunk that holds the token at index `token`.

        The search starts at the character `offset`, which has `count` tokens before it.

        Returns:
            The chunk, or else the last one; its offset; and the index of its first token.
        """
        cache, rest = self._chunk_ids, text[offset:].lstrip()
        while True:
            size = (token - count) * 3 // 4 + 1  # A chunk has about 4/3 tokens.
            chunks = rest.split(None, size)
            following = chunks.pop() if len(chunks) > size else ""
            sizes = [len(cache[chunk]) for chunk in chunks]
            if (block_count := sum(sizes) // _ID_BYTES) + count > token or not following:
                break
            rest, count = following, count + block_count
        starts = list(itertools.accumulate(sizes[:-1], initial=count * _ID_BYTES))
        i = bisect.bisect(starts, token * _ID_BYTES) - 1
        return chunks[i], len(text) - len(rest.split(None, i)[-1]), starts[i] // _ID_BYTES

    def _locate_content(self, text: str) -> tuple[str, list[Span]]:
        """Like `_remove_markup`, and also returns each remaining character's span in `text`."""
        spans = list(itertools.pairwise(range(len(text) + 1)))
        for rule in self.vocabulary.markup_rules:
            text, spans = _substitute_with_spans(text, spans, *_to_substitution(rule))
        if self.vocabulary.plain:
            return text, spans
        return _substitute_with_spans(text, spans, ENTITY_PATTERN, _decode_entity)

    def _find_token_spans(self, text: str, spans: list[Span]) -> list[Span]:
        for pattern, replace in self._list_substitutions():
            text, spans = _substitute_with_spans(text, spans, pattern, replace)
        token_spans = []
        for word in compile_pattern(_WORD_PATTERN).finditer(text):
            start = word.start()
            for _, end in self.split_pieces(word[0]):
                token_spans.append((spans[start][0], spans[word.start() + end - 1][1]))
                start = word.start() + end
        return token_spans

    def truncate_text(self, text: str, max_tokens: int) -> str:
        """Returns the prefix of `text` that has its first `max_tokens` tokens."""
        text = PYTHON.clip_text(text, max_tokens * BYTES_PER_TOKEN)
        spans = self.find_spans(text)
        return text if len(spans) <= max_tokens else text[: spans[max_tokens][0]]

    def _remove_markup(self, text: str) -> str:
        # Most texts have none of these characters, and skip the loop.
        if "<" in text or "&" in text or "\\" in text or "]" in text or "\n" in text:
            for rule in self.vocabulary.markup_rules:
                text = PYTHON.apply_rule(text, rule)
            if "&" in text and not self.vocabulary.plain:
                text = compile_pattern(ENTITY_PATTERN).sub(_decode_entity, text)
        return text

    def _encode_chunk(self, chunk: str) -> bytes:
        if not chunk.isascii() or len(chunk) > _MAX_CACHED_LENGTH:
            return b"".join(map(self._word_ids.__getitem__, self._split_chunk(chunk)))
        chunk = chunk.lower() if self.vocabulary.lowercase else chunk
        if chunk.isalnum():
            return self._word_ids[chunk]
        return b"".join(map(self._word_ids.__getitem__, _ASCII_WORD.findall(chunk)))

    def _encode_word(self, word: str) -> bytes:
        if len(word) <= _MAX_CACHED_LENGTH // 2 and word in self._ids:
            return self._ids[word].to_bytes(_ID_BYTES, "little")
        return b"".join([i.to_bytes(_ID_BYTES, "little") for i, _ in self.split_pieces(word)])

    def _split_chunk(self, chunk: str) -> list[str]:
        for rule in () if chunk.isascii() else self.vocabulary.symbol_rules:
            chunk = PYTHON.apply_rule(chunk, rule)
        chunk = self.normalize_word(chunk)
        for rule in self.vocabulary.word_rules if len(chunk) > _MAX_CACHED_LENGTH else ():
            chunk = PYTHON.apply_rule(chunk, rule)
        return compile_pattern(_WORD_PATTERN).findall(chunk)

    def _lowercase(self, text: str) -> str:
        return text.lower() if self.vocabulary.lowercase and self.vocabulary.keep_accents else text

    def _normalize_character(self, code: int) -> str:
        """Reproduces TF Text's `FastBertNormalizer`."""
        text = chr(code)
        if self.vocabulary.strips_accents:
            text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
            text = compile_pattern(r"[\p{Mn}\p{Default_Ignorable_Code_Point}]").sub("", text)
        return compile_pattern(r"[\p{Cc}\p{Cf}]").sub(" ", text)

    def _list_substitutions(self) -> Iterator[tuple[str, Callable[[Any], str]]]:
        """Yields the normalization steps after markup, as patterns with a function of a match."""
        yield from map(_to_substitution, self.vocabulary.symbol_rules)
        yield r"\S+", lambda match: self._lowercase(match[0])
        yield "[^a-z ]", lambda match: self._character_map[ord(match[0])]
        yield from map(_to_substitution, self.vocabulary.word_rules)


@functools.lru_cache(maxsize=4)
def get_tokenizer(vocabulary: Vocabulary) -> WordPieceTokenizer:
    """Returns a tokenizer that models with equal vocabularies share."""
    return WordPieceTokenizer(vocabulary)


def _decode_entity(match: Any) -> str:
    return get_entities().get(match[0], match[0])


def _to_substitution(rule: Rule) -> tuple[str, Callable[[Any], str]]:
    return rule.pattern, lambda match: match.expand(rule.replacement)


def _substitute_with_spans(
    text: str, spans: list[Span], pattern: str, replace: Callable[[Any], str]
) -> tuple[str, list[Span]]:
    """Substitutes matches, and maps each output character to its span in the original text."""
    output_spans: list[Span] = []
    previous_end = 0

    def substitute(match: Any) -> str:
        nonlocal previous_end
        replacement, (start, end) = replace(match), match.span()
        output_spans.extend(spans[previous_end:start])
        previous_end, cursor = end, start
        for i, character in enumerate(replacement):
            index = (
                start + i if len(replacement) == end - start else text.find(character, cursor, end)
            )
            output_spans.append(
                spans[index] if index >= 0 else (spans[start][0], spans[end - 1][1])
            )
            cursor = cursor if character == " " else max(cursor, index + 1)
        return replacement

    return compile_pattern(pattern).sub(substitute, text), output_spans + spans[previous_end:]
