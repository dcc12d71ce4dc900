"""Reads reStructuredText, without its markup. docutils would reject Sphinx's directives."""

import heapq
import re
import textwrap
from collections.abc import Iterator

from iarnn_keras.data.documents.blocks import Block
from iarnn_keras.data.documents.plain_text import read_plain_text

# A directive with its argument, or else a comment or a link target. A footnote is text.
_EXPLICIT_MARKUP = re.compile(r"(\s*+)\.\.(?: (?!\[)(?:([\w:-]+)::(.*)|.*))?")
_OPTION = re.compile(r"\s++:[\w-]+:(?: .*)?")
_CODE_DIRECTIVES = {"code", "code-block", "sourcecode", "doctest", "testcode", "parsed-literal"}
# These have no text of the document, like a comment.
_SKIPPED_DIRECTIVES = {None, "toctree", "contents", "index", "meta", "raw", "image", "include"}
# The argument of any other directive is text, such as a note or a function's signature.
_SKIPPED_ARGUMENT = re.compile("version.*|deprecated|(current)?module|highlight|figure|.*include")
# ``literal``, **strong**, :role:`text <target>` or `text <URL>`_
_INLINE_MARKUP = re.compile(
    r"``([^`]+)``|\*\*(\w[^*]*)\*\*|(?::[\w:-]{1,30}:)?`~?([^`<]+)(?:<[^`<]*>)?`_*"
)


def read_restructured_text(text: str) -> Iterator[Block]:
    """Yields the blocks. Removed lines are left blank, so the others keep their numbers."""
    lines, code_blocks = text.expandtabs().split("\n"), []
    for index, line in enumerate(lines):
        if markup := _EXPLICIT_MARKUP.fullmatch(line):
            indent, name, argument = markup.groups()
            is_code, is_skipped = name in _CODE_DIRECTIVES, name in _SKIPPED_DIRECTIVES
            has_text = not (is_code or is_skipped or _SKIPPED_ARGUMENT.fullmatch(name))
            lines[index] = indent + argument if has_text else ""
            _clear_options(lines, index + 1)
        else:
            is_code, is_skipped = line.rstrip().endswith("::"), False
            lines[index] = line.rstrip().removesuffix(":") if is_code else line
        if is_code or is_skipped:
            body = _take_indented_lines(lines, index + 1, _measure_indent(line))
            if is_code and body.strip():
                code_blocks.append(Block(textwrap.dedent(body), index + 2, is_code=True))
    blocks = (
        block._replace(text=_INLINE_MARKUP.sub(_get_content, block.text))
        for block in read_plain_text("\n".join(lines))
    )
    return heapq.merge(blocks, code_blocks, key=lambda block: block.line or 0)


def _measure_indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _clear_options(lines: list[str], index: int) -> None:
    while index < len(lines) and _OPTION.fullmatch(lines[index]):
        lines[index] = ""
        index += 1


def _take_indented_lines(lines: list[str], start: int, indent: int) -> str:
    """Returns the lines from `start` that are indented by more than `indent`, and blanks them."""
    end = start
    while end < len(lines) and (not lines[end].strip() or _measure_indent(lines[end]) > indent):
        end += 1
    body, lines[start:end] = "\n".join(lines[start:end]), [""] * (end - start)
    return body


def _get_content(markup: re.Match[str]) -> str:
    return markup[markup.lastindex or 0].rstrip(" ")
