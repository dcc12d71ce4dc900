"""Reads Markdown, without its markup."""

import functools
import itertools
import re
from collections.abc import Iterator

import markdown_it
from markdown_it.token import Token

from iarnn_keras.data.documents.blocks import Block, format_table_row
from iarnn_keras.data.documents.html import is_page_link, read_html

_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+) *\n(?=\s*+(?:#|[\w\"-]++ *[:=]))(?s:.*?)\n(?:\1|\.\.\.) *$", re.MULTILINE
)
# The lines that open an admonition in MkDocs and Docusaurus, and MDX's imports.
_DIRECTIVE = re.compile(r"^(?:!!! .*|:::.*|import .* from ['\"]\S*)$", re.MULTILINE)
_CODE_SPAN = re.compile("`[^`]+`")
_HEADING_ID = re.compile(r"\{#[^{}]*\}\Z")
_INLINE_MARKUP = re.compile(r"[\[`*_<&\\~]")


def read_markdown(text: str) -> Iterator[Block]:
    """Yields the blocks, except front matter and paragraphs that are only links."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = _DIRECTIVE.sub("", text)
    references: dict = {}
    tokens = _create_parser(has_inline=False).parse(text, references)
    header, cells, line = list[str](), list[str](), 1
    for previous, token in itertools.pairwise([Token("", "", 0), *tokens]):
        line = token.map[0] + 1 if token.map else line
        match token.type, previous.type:
            case "inline", "heading_open":
                title, _ = _remove_markup(_HEADING_ID.sub("", token.content), references)
                yield Block(title.strip(), line, int(previous.tag[1]))
            case "inline", "th_open" | "td_open":
                cells.append(_remove_markup(token.content, references)[0])
            case "inline", _:
                content, is_navigation = _remove_markup(token.content, references)
                if not is_navigation:
                    yield Block(content, line)
            case "tr_close", "th_close":
                header, cells = cells, []
            case "tr_close", _:
                yield Block(format_table_row(header, cells), line)
                cells = []
            case "fence" | "code_block", _:
                yield Block(token.content, line + (token.type == "fence"), is_code=True)
            case "html_block", _:
                yield from read_html(token.content, line)


@functools.cache
def _create_parser(has_inline: bool) -> markdown_it.MarkdownIt:
    parser = markdown_it.MarkdownIt().enable(["table", "strikethrough"])
    # Inline parsing takes most of the time, so it is done only for blocks that have markup.
    return parser if has_inline else parser.disable(["inline", "text_join"])


def _remove_markup(content: str, references: dict) -> tuple[str, bool]:
    """Returns the text with its line breaks, and whether all its words are in links."""
    if not _INLINE_MARKUP.search(content):
        return content, False
    pieces, is_in_link, has_link, has_own_words = [], False, False, False
    # The parser would turn a code span's line break into a space, but it keeps a vertical tab.
    content = _CODE_SPAN.sub(lambda span: span[0].replace("\n", "\v"), content)
    for token in _create_parser(has_inline=True).parseInline(content, references)[0].children or ():
        if token.tag == "a":
            is_in_link = is_page_link(token.attrs.get("href"))
            has_link |= is_in_link
        elif token.type in ("text", "code_inline"):
            pieces.append(token.content)
            has_own_words |= not is_in_link and any(map(str.isalpha, token.content))
        elif token.tag == "br":
            pieces.append("\n")
        else:  # An HTML tag or an image, which may span lines.
            is_break = token.content.lower().startswith("<br")
            pieces.append(" " * is_break + "\n" * token.content.count("\n"))
    return "".join(pieces).replace("\v", "\n"), has_link and not has_own_words
