"""A model's vocabulary, and the tokenization rules that Python and TensorFlow share."""

import dataclasses
import functools
import unicodedata
from typing import Any

from iarnn_keras.text.markup import MARKUP_RULES
from iarnn_keras.text.rules import Rule

UNKNOWN = "[UNK]"
# A text is truncated to this many bytes per allowed token first, which bounds tokenization time.
BYTES_PER_TOKEN = 24
EMOJI_RANGES = [(0x2600, 0x27BF), (0x2B50, 0x2B55), (0x1F300, 0x1F64F), (0x1F680, 0x1F6FF)]
EMOJI_RANGES += [(0x1F1E6, 0x1F1FF), (0x1F7E0, 0x1F7EB), (0x1F900, 0x1F9FF), (0x1FA70, 0x1FAFF)]
EMOJI_PATTERN = "[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in EMOJI_RANGES) + "]"
# BERT's limit is 100 characters a word. No vocabulary has the replacement, so it becomes `[UNK]`.
_LONG_WORD_RULE = Rule("[0-9A-Za-z\u00c0-\u07ff]{101,}", "\N{REPLACEMENT CHARACTER}")


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """WordPiece tokens in order of id, including `[UNK]`. The prefix `##` continues a word.

    Args:
        tokens: The tokens.
        lowercase: Whether text is lower-cased and stripped of accents before the lookup.
        keep_accents: Whether lower-cased text keeps its accents.
        plain: Whether markup and symbols get no special handling, as in format 1 models.
    """

    tokens: tuple[str, ...] = dataclasses.field(repr=False)
    lowercase: bool = True
    keep_accents: bool = False
    plain: bool = False

    @functools.cached_property
    def unknown_id(self) -> int:
        """The id of `[UNK]`."""
        return self.tokens.index(UNKNOWN)

    @property
    def strips_accents(self) -> bool:
        """Whether normalization applies NFKC and case folding, and removes marks."""
        return self.lowercase and not self.keep_accents

    @property
    def max_word_bytes(self) -> int:
        """Longer words become `[UNK]`. Thai has 3 bytes a letter and no spaces."""
        return 100 if self.plain else 300

    @property
    def markup_rules(self) -> tuple[Rule, ...]:
        """The rules to apply before entities are decoded."""
        return () if self.plain else MARKUP_RULES

    @functools.cached_property
    def symbol_rules(self) -> tuple[Rule, ...]:
        """Isolates emoji and unknown symbols, which would turn an adjoining word into `[UNK]`."""
        suffixes = (token[2] for token in self.tokens if len(token) == 3 and token[:2] == "##")
        known = "".join(c for c in suffixes if c > "~" and unicodedata.category(c)[0] == "S")
        symbol = rf"{EMOJI_PATTERN}|[^\P{{S}}!-~{known}]"
        return () if self.plain else (Rule(f"[\\p{{Co}}\ufffd]|({symbol})", r" \1 "),)

    @property
    def word_rules(self) -> tuple[Rule, ...]:
        """The rules to apply after normalization."""
        return () if self.plain else (_LONG_WORD_RULE,)

    def get_normalized_tokens(self) -> list[str]:
        """Returns each token as normalized text spells it: case folding changes `ς` and `ß`."""
        spellings, used = list(self.tokens), set(self.tokens)
        if self.strips_accents and not self.plain:
            for i, token in enumerate(self.tokens):
                if not token.isascii() and token.islower() and token.casefold() not in used:
                    spellings[i] = token.casefold()
                    used.add(spellings[i])
        return spellings

    def get_config(self) -> dict[str, Any]:
        """Returns the fields as JSON values."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"tokens": list(self.tokens)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Vocabulary:
        """Inverts `get_config`. A config without `plain` is in format 1."""
        options = config["lowercase"], config.get("keep_accents", False), config.get("plain", True)
        return cls(tuple(config["tokens"]), *options)
