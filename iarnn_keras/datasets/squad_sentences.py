"""The builder for SQuAD's questions with the sentences that answer them."""

from iarnn_keras.datasets.base import Corpus
from iarnn_keras.datasets.sources import Download
from iarnn_keras.datasets.treebank import unescape
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example
from iarnn_keras.text.normalization import normalize_key

_ROOT = (
    "https://raw.githubusercontent.com/xinyadu/nqg/8211129a3e97d29f3e4563e35f65e4a892f70ef0/"
    "data/processed/"
)
_CHECKSUMS = {
    "src-dev.txt": "d540a569619c0bd68b46f9eb3d59351206bcdd1d15eeed8dc5a4fd4815a0d872",
    "tgt-dev.txt": "68e293bd31cd223ac95ed3090726c8b83041f99984961bbc4164250dac304782",
    "src-test.txt": "5714e36b9f3ef884f4e109e876f4e507d61f58a1241b4fb0403866dfdeef315d",
    "tgt-test.txt": "e75710df557c2432925c8f2ca17e9b490235ce3c647c857fceaea6c401203a76",
}
_HELD_OUT_FRACTION = 0.08
_LIST_SIZE = 6
# This is transfer data, so it must not train on the one question that TrecQA's test set shares.
_TESTED_ELSEWHERE = {"who founded the muslim brotherhood"}


class SquadSentences(Corpus):
    """SQuAD (Rajpurkar et al., 2016, CC BY-SA 4.0), as prepared by Du, Shao and Cardie (ACL 2017).

    A question's negatives are the sentences around its positive. `dev` and `test` are the last
    8% of the two published parts, and `train` is the rest of both.
    """

    HOMEPAGE = "https://github.com/xinyadu/nqg"
    DOWNLOADS = tuple(Download(_ROOT + name, sha256) for name, sha256 in _CHECKSUMS.items())
    FILES = tuple(_CHECKSUMS)
    SPLITS = ("train", "dev", "test")

    def parse(self, split: str) -> list[Example]:
        parts = {part: self._read_pairs(part) for part in ("dev", "test")}
        boundaries = {
            part: int(len(pairs) * (1 - _HELD_OUT_FRACTION)) for part, pairs in parts.items()
        }
        if split != "train":
            return _add_neighbours(parts[split][boundaries[split] :])
        held_out = {
            normalize_key(pair[0]) for part in parts for pair in parts[part][boundaries[part] :]
        }
        held_out |= _TESTED_ELSEWHERE
        pairs = [pair for part in parts for pair in parts[part][: boundaries[part]]]
        return _add_neighbours([pair for pair in pairs if normalize_key(pair[0]) not in held_out])

    def _read_pairs(self, part: str) -> list[tuple[str, str]]:
        questions, sentences = (
            [unescape(line) for line in self.texts[f"{side}-{part}.txt"].rstrip().split("\n")]
            for side in ("tgt", "src")
        )
        if len(questions) != len(sentences):
            raise InputError(f"tgt-{part}.txt and src-{part}.txt differ in their number of lines")
        return list(zip(questions, sentences, strict=True))


def _add_neighbours(pairs: list[tuple[str, str]]) -> list[Example]:
    sentences = list(dict.fromkeys(sentence for _, sentence in pairs))
    index_by_text = {sentence: i for i, sentence in enumerate(sentences)}
    answers: dict[str, list[str]] = {}
    for question, sentence in pairs:
        answers.setdefault(question, []).append(sentence)

    examples = []
    for question, positives in answers.items():
        start = max(
            0, min(index_by_text[positives[0]] - _LIST_SIZE // 2, len(sentences) - _LIST_SIZE)
        )
        candidates = sorted({*positives, *sentences[start : start + _LIST_SIZE]})
        examples.append(Example(question, candidates, [float(c in positives) for c in candidates]))
    return examples
