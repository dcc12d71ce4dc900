"""The rules that remove markup before tokenization: HTML, links, escapes and hyphenation."""

import functools
import html
import html.entities

from iarnn_keras.text.rules import Rule

_SPACE = r"\t\n\r "
# Only HTML's own tags, so that `List<String>` and `<your name>` stay text.
_TAG_NAME = (
    "(?i:a|b|i|u|p|br|hr|em|ul|ol|li|tr|td|th|dl|dt|dd|h[1-6]|div|img|pre|sub|sup|code|font|span"
    "|small|table|tbody|thead|strong|section|blockquote|html|body|nav|header|footer|article"
    "|aside|kbd|samp|tt|mark|abbr|del|ins|center|button|figure|figcaption|details|caption|tfoot)"
)
_ATTRIBUTES = rf"[{_SPACE}]+[A-Za-z0-9_-]+=[^<>]*"
_PATH_CHARACTER = rf"[^{_SPACE}\\]"
# Words in which a backslash before `n` isn't a newline.
_PATH = "|".join(
    [
        # A drive, variable, relative or network prefix: `C:\new`, `%APPDATA%\npm`, `.\node`.
        rf"(?:[A-Za-z]:|%[A-Za-z]+%|\.\.?|~|\\)\\(?:[^nr]|[nr][a-z])[^{_SPACE}]*"
        rf"(?: [A-Z(]{_PATH_CHARACTER}*(?:\\{_PATH_CHARACTER}+)+)?",
        # Another backslash that starts no escape sequence: `src\main\notes`.
        rf"[^{_SPACE}]*\\[A-Za-mo-qsu-z0-9][^{_SPACE}]*",
        # A filename or a LaTeX command: `docs\notes.txt`, `\newcommand{`.
        rf"{_PATH_CHARACTER}*\\n[a-z0-9_-]+(?:\.[a-z][a-z]|\{{)[^{_SPACE}]*",
    ]
)
MARKUP_RULES = (
    # A tag that a sentence mentions is text. The inner spaces keep it from the third rule.
    Rule(rf"([A-Za-z] |`)<({_TAG_NAME} ?/?)>( [a-z]|[`?,]|\.? *\z)", r"\1< \2 >\3", trigger="<"),
    Rule(rf"<({_TAG_NAME} ?/?)>([\"']? (?i:tag|element|vs|and <|or <))", r"< \1 >\2", trigger="<"),
    Rule(rf"</?{_TAG_NAME}(?:{_ATTRIBUTES}|[{_SPACE}]*/?)>", " ", trigger="<"),
    Rule(rf"\]\((?:https?://|mailto:|/)[^{_SPACE}()]*\)", " ", trigger="]("),
    Rule(rf"((?:^|[{_SPACE}])[\"'`(]?(?:{_PATH}))|\\r\\n|\\n", r"\1 ", trigger="\\n"),
    # A word that a line break hyphenated, as in text from a PDF.
    Rule(r"-\r?\n *([a-z])", r"\1", trigger="\n"),
)
# Entities are decoded last, so that an escaped tag stays text.
ENTITY_PATTERN = "&#?[A-Za-z0-9]{1,8};"


@functools.cache
def get_entities() -> dict[str, str]:
    """Maps HTML 4's entities, and numeric references to those or to Latin-1, to their text."""
    codes = sorted({*html.entities.codepoint2name, 9, 10, 13, *range(32, 256)})
    formats = ("#{}", "#{:03}", "#x{:x}", "#x{:X}")
    numeric = (pattern.format(code) for code in codes for pattern in formats)
    names = ("apos", *html.entities.name2codepoint, *numeric)
    return {f"&{name};": html.unescape(f"&{name};") for name in names}
