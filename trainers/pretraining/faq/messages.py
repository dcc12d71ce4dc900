"""Generates customers' messages, in which each part has its tag, around real requests."""

import collections
import itertools
import random
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from iarnn_keras.layers.request_tagger import BACKGROUND, BOILERPLATE, REQUEST, SMALL_TALK

from ..corpus import read_pretraining_corpus, read_records

# A message, as its parts with their tags. A part ends with whitespace.
type Message = list[tuple[str, int]]

_ESCAPES = {r"\(": "\x01", r"\)": "\x02", r"\|": "\x03", r"\n": "\n"}
_RESTORE = str.maketrans("\x01\x02\x03", "()|")
_INNERMOST_CHOICE, _REFERENCE = re.compile(r"\(([^()]*)\)"), re.compile(r"\{([\w#]+)\}")
_HAS_SMALL_TALK = re.compile(
    r"(?i)\b(hi+|hel+o|hey|hai|thank|thx|bye|good (mor|aft|eve)|my name|ok|yes|no |great|sorry)"
)
_NARRATIVE = re.compile(
    r"(?:I|We|My|Our|It was|It has|This was|He|She|They|That|What a)\b.{10,90}[.!]"
)
_MIN_REQUEST_WORDS = 4  # Shorter turns of a dialogue are mostly replies.


class MessageGenerator:
    """Samples messages from `templates.toml` and from a pretraining corpus."""

    def __init__(self, source: Path, is_multilingual: bool, seed: int) -> None:
        self._rng = random.Random(seed)
        sections = tomllib.loads(Path(__file__).with_name("templates.toml").read_text("utf-8"))
        self._templates, self._other_templates = (
            {name: _parse_lines(text) for name, text in sections[key].items()}
            for key in ("english", "other")
        )
        corpus, support = read_pretraining_corpus(source), collections.defaultdict(list)
        for record in read_records(source / "support.jsonl.xz", dict):
            text = record["text"]
            if record["kind"] == "greeting":
                support["greeting"].append(text)
            elif len(text.split()) >= _MIN_REQUEST_WORDS and not _HAS_SMALL_TALK.search(text):
                support[record["source"]].append(text)
        self._greetings = support.pop("greeting")
        self._requests = [*support.values(), *[[query.text for query in corpus.queries]] * 2]
        passages = list(itertools.chain(corpus.passages, *corpus.other_collections))
        self._sentences = [passage.sentences[-1][:160] for passage in passages]
        sentences = (text for passage in passages for text in passage.sentences)
        # Statements that are requests elsewhere teach it that a question beside them comes first.
        narratives = [
            [*filter(_NARRATIVE.fullmatch, texts)] for texts in (sentences, support["abcd"])
        ]
        self._statements = [texts for texts in (*narratives * 2, self._sentences) if texts]
        self._names = re.findall(r"(?<= )[A-Z][a-z]{2,}", " ".join(self._sentences))
        translations = read_records(source / "translations.jsonl.xz", dict)
        self._translations = [text for row in translations for text in row.values()]
        self._other_fraction, self._is_english = 0.6 * is_multilingual, True

    def sample_message(self) -> Message:
        """Returns a bare request, a chat message or an e-mail."""
        self._is_english = not self._flip(self._other_fraction)
        kind = self._rng.random()
        request = [] if self._flip(0.04) else self._sample_body(has_background=kind > 0.3)
        if kind < 0.2 and request:
            return request
        message = self._wrap_as_chat(request) if kind < 0.55 else self._wrap_as_email(request)
        if self._flip(0.15):  # as typed in haste
            message = [(re.sub(r"[,.!?](?=\s)", "", text), tag) for text, tag in message]
        elif self._flip(0.15):  # as pasted into a one-line field
            message = [(text.replace("\n", " "), tag) for text, tag in message]
        return message

    def _sample_body(self, has_background: bool) -> Message:
        parts = [(self._sample_request() + " ", REQUEST)]
        while has_background and self._flip(0.4):
            text = self._choose(
                [self._expand("{background}"), *map(self._choose, self._statements)]
            )
            parts.insert(0 if self._flip(0.75) else len(parts), (text + " ", BACKGROUND))
        return parts

    def _sample_request(self) -> str:
        if self._flip(0.02):
            return self._expand("{keywords}")
        text = self._choose(
            self._choose(self._requests) if self._is_english else self._translations
        )
        if self._flip(0.08):  # a keyword query
            text = " ".join(text.rstrip("?.").split()[-self._rng.randint(1, 3) :])
        if text[-1:].isalnum() and self._flip(0.5):
            text += "?" if re.match("(?i)wh|how|can|do|is|are", text) else self._choose(".?")
        return text[:1].upper() + text[1:] if self._flip(0.7) else text

    def _wrap_as_chat(self, body: Message) -> Message:
        def sample_part(template: str, tag: int, probability: float) -> Message:
            return self._sample_parts(template, tag, probability, "    \n")

        before = [*sample_part("{mention}", BOILERPLATE, 0.2)]
        before += sample_part("{salutation}", SMALL_TALK, 0.6)
        before += sample_part("{mention}", BOILERPLATE, 0.08)
        before += sample_part("{pleasantry}", SMALL_TALK, 0.3)
        after = sample_part("{closer}", SMALL_TALK, 0.4) + sample_part(
            "{mention}", BOILERPLATE, 0.05
        )
        if self._flip(0.1):
            greeting = self._choose(self._greetings)
            is_closing = re.search("than|bye|ok", greeting)
            (after if is_closing else before).append((greeting + " ", SMALL_TALK))
        return [*before, *body, *after]

    def _wrap_as_email(self, body: Message) -> Message:
        breaks = ["\n", "\n\n"]
        message = self._sample_parts("{header}", BOILERPLATE, 0.12, "\n")
        message += self._sample_parts("{salutation}", SMALL_TALK, 0.75, [*breaks, *breaks, " "])
        message += self._sample_parts("{pleasantry}", SMALL_TALK, 0.3, [*breaks, " ", " "])
        for text, tag in body:
            is_wrapped = self._flip(0.1)
            text = re.sub(r"(.{50,70}) ", "\\1\n", text) if is_wrapped else text
            message.append((text + self._choose([*breaks, "", "", "", ""]), tag))
        message += self._sample_parts("{closer}", SMALL_TALK, 0.35, [*breaks, " "])
        message.append((self._choose([*breaks, *breaks, " "]), SMALL_TALK))
        message += self._sample_parts("{sign_off}(,|,||.)", SMALL_TALK, 0.7, [*breaks, "\n", " "])
        message += self._sample_parts("(--|-- |___|*****|-)", BOILERPLATE, 0.1, "\n")
        message += self._sample_parts("{person}", BOILERPLATE, 0.8, [*breaks, "\n", "\n"])
        if self._flip(0.02):
            message.append(
                (f"\n{self._expand('(P.S.|PS|PS:)')} {self._sample_request()}\n", REQUEST)
            )
        for _ in range(self._choose([0, 0, 1, 1, 2, 3, 4, 6])):
            separators = [*breaks, *"\n" * 4, " | ", ", "]
            message += self._sample_parts("{signature_line}", BOILERPLATE, 1, separators)
        for _ in range(self._choose([0, 0, 0, 0, 0, 1, 2, 3])):
            # Any sentence stands for the notices that the templates lack.
            template = "{notice}" if self._flip(0.75) or len(message) < 4 else "{sentence}"
            message += self._sample_parts(template, BOILERPLATE, 1, [*breaks, " ", " "])
        return message + (self._sample_quote() if self._flip(0.15) else [])

    def _sample_quote(self) -> Message:
        lines = ["{salutation}", "{request}", "{sentence}", "{request}", "{sign_off}", "{person}"]
        prefix = self._choose(["> ", "> ", ">> ", ""])
        quoted = [prefix + self._expand(line) for line in lines if self._flip(0.6)]
        header = [] if prefix and self._flip(0.2) else [self._expand("{quote_header}")]
        return [("\n".join(["", *header, *quoted, ""]), BOILERPLATE)]

    def _sample_parts(
        self, template: str, tag: int, probability: float, separators: Sequence[str]
    ) -> Message:
        """Returns one part with `probability`, and after it, less often, another."""
        if not self._flip(probability):
            return []
        part = self._expand(template) + self._choose(separators), tag
        return [part, *self._sample_parts(template, tag, probability / 12, separators)]

    def _expand(self, template: str) -> str:
        count = 1
        while count:
            template, count = _INNERMOST_CHOICE.subn(
                lambda m: self._choose(m[1].split("|")), template
            )
        return _REFERENCE.sub(lambda m: self._expand_name(m[1]), template).translate(_RESTORE)

    def _expand_name(self, name: str) -> str:
        match name:
            case "#":
                return str(self._rng.randrange(10 ** self._rng.randint(1, 4)))
            case "code":
                return "".join(self._rng.choices("ABCDEFGHJKLMNPQRSTVWXYZ0123456789", k=7))
            case "word":
                return self._choose(self._names)
            case "sentence":
                return self._choose(self._sentences)
            case "request":
                return self._sample_request()
        is_other = not self._is_english and name in self._other_templates and self._flip(0.75)
        return self._expand(
            self._choose((self._other_templates if is_other else self._templates)[name])
        )

    def _flip(self, probability: float) -> bool:
        return self._rng.random() < probability

    def _choose[Item](self, items: Sequence[Item]) -> Item:
        return self._rng.choice(items)


def _parse_lines(text: str) -> list[str]:
    lines = text.strip().splitlines()
    for escape, replacement in _ESCAPES.items():
        lines = [line.replace(escape, replacement) for line in lines]
    return lines
