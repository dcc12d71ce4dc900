"""Builds the English lexicon: valid words, from a word list, and antonyms, mostly from WordNet."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from iarnn_keras.faq.terms import STEM_RULE
from iarnn_keras.text.rules import PYTHON

# Model-written, for opposite actions that WordNet lacks. Each word opposes all across the bar.
_OPPOSITE_GROUPS = """
enable activate | disable deactivate
increase raise upgrade extend | decrease lower reduce downgrade shorten
lock block freeze | unlock unblock unfreeze
add attach | remove delete detach
create restore recover | delete erase
deposit | withdraw withdrawal
upload | download
send | receive
book reserve subscribe renew | cancel
enable activate subscribe | stop optout
invite | remove
over above | under below
login signin | logout signout
checkin | checkout
optin | optout
pause suspend | resume
start | stop
show | hide
accept approve allow | reject decline deny
register | deregister
encrypt | decrypt
link connect | unlink disconnect
maximum max | minimum min
public | private
before | after
arrival | departure
incoming inbound | outgoing outbound
domestic | international
"""
# These have a WordNet antonym only in a rare sense, or are mostly function words.
_EXCLUDED = set(
    "all some no yes have lack give take come go make break keep let get do be leave like just "
    "same other different here there more less much little many few new old right well up ever "
    "never know ignore find lose work idle top side back front account still on stay".split()
)
_PARTS_OF_SPEECH = "verb", "adj", "adv"  # Nouns' antonyms are mostly siblings, such as "son".


def build_lexicon(word_list: Path, wordnet: Path, tokens: Iterable[str]) -> dict[str, Any]:
    """Returns the fields of a `Lexicon`. Its words leave out `tokens`, which a model knows."""
    spellings = word_list.read_text("utf-8").replace("n't", "nt").split()
    words = {word for word in spellings if word.isalpha() and word.islower()}
    groups = (line.split("|") for line in _OPPOSITE_GROUPS.strip().splitlines())
    pairs = [pair for a, b in groups for pair in itertools.product(a.split(), b.split())]
    pairs += [p for p in _read_antonyms(wordnet) if words >= {*p} and not _EXCLUDED & {*p}]
    pairs += [(second, first) for first, second in pairs]
    # "Reactivate" has the antonyms of "activate".
    repeated = [(f"re{first}", second) for first, second in pairs if f"re{first}" in words]
    antonyms = collections.defaultdict[str, dict[str, None]](dict)
    for pair in pairs + repeated:
        first, second = (PYTHON.apply_rule(word, STEM_RULE) for word in pair)
        if first != second:
            antonyms[first][second] = antonyms[second][first] = None
    return {
        "words": sorted(word for word in words - set(tokens) if len(word) > 3),
        "antonyms": {stem: list(stems) for stem, stems in antonyms.items()},
    }


def _read_antonyms(directory: Path) -> Iterator[tuple[str, str]]:
    """Parses the `data.*` files, whose format is in WordNet's manual page `wndb`."""
    for name in _PARTS_OF_SPEECH:
        lines = (directory / f"data.{name}").read_text("latin-1").splitlines()
        rows = [line.partition("|")[0].split() for line in lines if line[0] != " "]
        synsets = {
            row[0]: [w.partition("(")[0] for w in row[4::2][: int(row[3], 16)]] for row in rows
        }
        for row in rows:
            for index in (i for i, field in enumerate(row) if field == "!"):
                target, _, numbers = row[index + 1 : index + 4]
                source_number, target_number = int(numbers[:2], 16), int(numbers[2:], 16)
                yield synsets[row[0]][source_number - 1], synsets[target][target_number - 1]
