"""Reads Markdown, without its markup."""

import functools
import itertools
import re
from collections.abc import Iterator

import markdown_it
from markdown_it.token import Token

from iarnn_keras.data.documents.blocks import Block, format_table_row
from iarnn_keras.data.documents.html import read_html

_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)\n(?=[\w\"#\[-])(?s:.*?)\n(?:\1|\.\.\.) *$", re.MULTILINE
)
_HEADING_ID = re.compile(r"\{#[^{}]*\}\Z")
_INLINE_MARKUP = re.compile(r"[\[`*_<&\\~]")


def read_markdown(text: str) -> Iterator[Block]:
    """Yields the blocks, but for front matter and list items that are only links."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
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
                yield Block(token.content, line + (token.type == "fence"))
            case "html_block", _:
                yield from read_html(token.content, line)


@functools.cache
def _create_parser(has_inline: bool) -> markdown_it.MarkdownIt:
    parser = markdown_it.MarkdownIt().enable(["table", "strikethrough"])
    # Inline parsing takes most of the time, so it is done only for blocks that have markup.
    return parser if has_inline else parser.disable(["inline", "text_join"])


def _remove_markup(content: str, references: dict) -> tuple[str, bool]:
    """Returns the text, and whether all its words are in links."""
    if not _INLINE_MARKUP.search(content):
        return content, False
    pieces, link_depth, has_own_words = [], 0, False
    for token in _create_parser(has_inline=True).parseInline(content, references)[0].children or ():
        link_depth += token.nesting if token.tag == "a" else 0
        if token.type in ("text", "code_inline"):
            pieces.append(token.content)
            has_own_words |= not link_depth and any(map(str.isalpha, token.content))
        elif token.tag == "br":
            pieces.append("\n")
        elif token.type == "html_inline" and token.content.lower().startswith("<br"):
            pieces.append(" ")
    return "".join(pieces), not has_own_words and "[" in content
