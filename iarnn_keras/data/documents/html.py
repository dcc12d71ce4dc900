"""Reads a web page's content, without its scripts and its navigation."""

import html.parser
import re

from iarnn_keras.data.documents.blocks import Block, format_table_row

_SKIPPED_TAGS = {"script", "style", "nav", "footer", "template", "noscript", "svg", "select"}
_SKIPPED_ROLES = {"navigation", "banner", "contentinfo", "search", "menu"}
_SKIPPED_CLASS = re.compile(
    r"(?i)(?<!\S)(?:headerlink|breadcrumbs?|nav(?:bar|header|footer)|sidebar|toc)(?!\S)"
)
_VOID_TAGS = {"area", "br", "hr", "img", "input", "link", "meta", "source", "wbr", "col", "embed"}
_INLINE_TEXT = {"br": " ", "sup": "^"}
_HEADING_LEVELS = {"title": 1} | {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = {
    *_HEADING_LEVELS,
    *"p div li dt dd hr pre blockquote section article main aside header table ul ol".split(),
    *"figcaption caption summary details address body".split(),
}


def read_html(text: str, first_line: int = 1) -> list[Block]:
    """Returns the blocks of the page's `<main>` element, or of the whole page if it has none."""
    parser = _ContentParser(first_line)
    parser.feed(text)
    parser.close()
    parser.end_block()
    return parser.main_blocks or parser.blocks


def is_page_link(target: object) -> bool:
    """Whether a link leads to a page. An e-mail address or a phone number is content."""
    return isinstance(target, str) and not target.startswith(("mailto:", "tel:"))


class _OpenElement:
    """Tracks whether the parser is inside an element, by counting only tags of the same name."""

    def __init__(self) -> None:
        self.tag, self.depth = "", 0

    def enter(self, tag: str, is_match: bool) -> None:
        if self.depth:
            self.depth += tag == self.tag
        elif is_match and tag not in _VOID_TAGS:
            self.tag, self.depth = tag, 1

    def leave(self, tag: str) -> None:
        self.depth -= bool(self.depth) and tag == self.tag


class _ContentParser(html.parser.HTMLParser):
    def __init__(self, first_line: int) -> None:
        super().__init__()
        self.blocks, self.main_blocks = list[Block](), list[Block]()
        self._skipped, self._main, self._link = _OpenElement(), _OpenElement(), _OpenElement()
        self._preformatted = _OpenElement()
        self._line_offset, self._first_line, self._last_line = first_line - 1, 0, 0
        self._pieces, self._has_own_words, self._heading_level = list[str](), False, 0
        self._has_link = False
        self._header, self._cell_starts, self._is_header = list[str](), list[int](), True

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag in ("td", "th"):
            self._cell_starts.append(len(self._pieces))
            self._is_header &= tag == "th"
        elif self._end_block_at(tag):
            self._heading_level = _HEADING_LEVELS.get(tag, self._heading_level)
            self._header = [] if tag == "table" else self._header
        is_skipped = tag in _SKIPPED_TAGS or attributes.get("role") in _SKIPPED_ROLES
        if tag not in ("html", "body", "main", "p", "li", "td"):  # These may never be closed.
            is_skipped |= bool(_SKIPPED_CLASS.search(attributes.get("class") or ""))
        self._skipped.enter(tag, is_skipped)
        self._main.enter(tag, tag == "main" or attributes.get("role") == "main")
        self._link.enter(tag, tag == "a" and is_page_link(attributes.get("href")))
        self._preformatted.enter(tag, tag == "pre")
        if self._pieces and tag in _INLINE_TEXT:
            self._pieces.append(_INLINE_TEXT[tag])

    def handle_endtag(self, tag: str) -> None:
        if self._end_block_at(tag):
            self._heading_level *= tag not in _HEADING_LEVELS
        for element in (self._skipped, self._main, self._link, self._preformatted):
            element.leave(tag)
        self._link.depth *= tag not in ("p", "li")  # A link that wasn't closed ends here.

    def handle_data(self, data: str) -> None:
        if self._skipped.depth:
            return
        line = self.getpos()[0] + self._line_offset
        if not self._pieces:
            self._first_line = self._last_line = line
        # A tag may span lines too.
        self._pieces.append("\n" * (line - self._last_line) + data)
        self._last_line = line + data.count("\n")
        self._has_link |= bool(self._link.depth)
        self._has_own_words |= not self._link.depth and any(map(str.isalpha, data))

    def end_block(self) -> None:
        """Adds the text since the last block, unless all its words are in links."""
        text, ends = "".join(self._pieces), [*self._cell_starts[1:], None]
        if self._cell_starts:
            pieces = (self._pieces[a:b] for a, b in zip(self._cell_starts, ends, strict=True))
            cells = [" ".join("".join(cell).split()) for cell in pieces]
            self._header = cells if self._is_header else self._header
            self._first_line += text.count("\n", 0, len(text) - len(text.lstrip()))
            text = "" if self._is_header else format_table_row(self._header, cells)
        if text.strip() and (self._has_own_words or not self._has_link or self._heading_level):
            is_code = bool(self._preformatted.depth)
            self.blocks.append(Block(text, self._first_line, self._heading_level, None, is_code))
            self.main_blocks += self.blocks[-1:] if self._main.depth else []
        self._pieces, self._has_own_words, self._cell_starts, self._is_header = [], False, [], True
        self._has_link = False

    def _end_block_at(self, tag: str) -> bool:
        """Ends the block at a block-level tag, except at a paragraph inside a table cell."""
        if self._cell_starts and tag in ("p", "div"):
            self._pieces += [" "] if self._pieces else []
            return False
        if is_boundary := tag == "tr" or tag in _BLOCK_TAGS:
            self.end_block()
        return is_boundary
