"""Removes the titles of other entries from an answer, so that a link to one doesn't outrank it."""

import re
from collections.abc import Sequence

_WORD = re.compile(r"\w+")
# Shorter titles are ordinary phrases too, so they count only as link text or in quotes.
_MIN_BARE_WORDS, _MAX_TITLE_WORDS = 4, 40
_OPENINGS, _CLOSINGS = tuple("[>\"“‘'«„*"), tuple("]<\"”’'»“*")


def remove_linked_titles(answers: Sequence[str], questions: Sequence[Sequence[str]]) -> list[str]:
    """Returns each entry's answer without other entries' `questions`.

    Example:
        >>> answers = ["See [Late fees](/fees) too.", "A euro."]
        >>> remove_linked_titles(answers, [["Renewals"], ["Late fees"]])
        ['See [](/fees) too.', 'A euro.']
    """
    trie: dict = {}  # by word. Under None, a node has the entries with that title.
    for entry_id, titles in enumerate(questions):
        for title in titles:
            node = trie
            for word in _WORD.findall(title.lower()):
                node = node.setdefault(word, {})
            node.setdefault(None, set()).add(entry_id)
    return [_remove_titles(answer, entry_id, trie) for entry_id, answer in enumerate(answers)]


def _remove_titles(answer: str, entry_id: int, trie: dict) -> str:
    words, pieces, end = list(_WORD.finditer(answer)), [], 0
    for index, first in enumerate(words):
        if first.start() < end or first[0].lower() not in trie:
            continue
        node, title_end = trie, 0
        for count, last in enumerate(words[index : index + _MAX_TITLE_WORDS], start=1):
            if (node := node.get(last[0].lower(), {})) == {}:
                break
            has_opening = answer.endswith(_OPENINGS, 0, first.start())
            following = answer[last.end() : last.end() + 2].lstrip("?")
            is_delimited = has_opening and following.startswith(_CLOSINGS)
            is_other_title = entry_id not in node.get(None, [entry_id])
            if is_other_title and (count >= _MIN_BARE_WORDS or is_delimited):
                title_end = last.end()
        if title_end:
            pieces.append(answer[end : first.start()])
            end = title_end
    return "".join([*pieces, answer[end:]])
