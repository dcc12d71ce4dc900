"""The TrecQA builder."""

import re

from iarnn_keras.datasets.base import Corpus, filter_clean
from iarnn_keras.datasets.sources import Download
from iarnn_keras.datasets.treebank import unescape
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example

_ROOT = (
    "https://raw.githubusercontent.com/xuchen/jacana/5e9464acebc7bf423d352477c55ff5fa063b0f03/"
    "tree-edit-data/answerSelectionExperiments/"
)
_CHECKSUMS = {
    "answer/train-less-than-40.manual-edit.xml": (
        "8c36007a23b754807344f08b52bc1baeaa6fa5dc85b8ad49f340cc8acc438b66"
    ),
    "answer/dev-less-than-40.manual-edit.xml": (
        "87f6ed5818fcb885dc8e8206c83cce658d7187118d1e093d841629a08d9291bc"
    ),
    "answer/test-less-than-40.manual-edit.xml": (
        "fb96ee795015c98299fe78f1e697eb9e74789b1db6b1bbc0203416dedc0c467f"
    ),
    "training/1-2393/Train1-2393.Question.POSInput.gz": (
        "936ff1200b2744ccad0ba0f933c83e8d7a90cebbe8cffb4ab606863bc7dca731"
    ),
    "training/1-2393/Train1-2393.Positive-M.POSInput.cleaned.gz": (
        "1cefd5ce75510ef0acff6ddb324709e573f010d8ab6924396025dedc260c72ea"
    ),
    "training/1-2393/Train1-2393.Negative-M.POSInput.gz": (
        "f88592c2e3243bfac34ebc962559419e5959da460c78c672fa19783d09c99302"
    ),
}
# Only a block's first line is read: later lines of a positive leak the answer.
_TAGGED_SENTENCE = re.compile(r"^<(question|positive|negative)>\n(.*)", re.MULTILINE)
_NUMBERED_BLOCK = re.compile(r"^<[QA] (\d+) >\n(.*?)^</[QA]>", re.MULTILINE | re.DOTALL)


class Trecqa(Corpus):
    """TrecQA (Wang, Smith and Mitamura, EMNLP 2007), as prepared by Yao et al. (NAACL 2013).

    `train`, `dev` and `test` are clean: each question has a positive and a negative. The `_raw`
    splits keep every question. `train_all` is larger, and labelled automatically.
    """

    HOMEPAGE = "https://github.com/xuchen/jacana"
    DOWNLOADS = tuple(Download(_ROOT + path, sha256) for path, sha256 in _CHECKSUMS.items())
    FILES = tuple(path.rpartition("/")[2] for path in _CHECKSUMS)
    SPLITS = ("train", "train_raw", "train_all", "dev", "dev_raw", "test", "test_raw")
    TRAIN_SPLIT = "train_all"

    def parse(self, split: str) -> list[Example]:
        part, _, kind = split.partition("_")
        if kind == "all":
            return self._parse_train_all()
        examples = self._parse_tagged(f"{part}-less-than-40.manual-edit.xml")
        return examples if kind == "raw" else filter_clean(examples)

    def _parse_tagged(self, name: str) -> list[Example]:
        examples = []
        for number, block in enumerate(self.texts[name].split("<QApairs ")[1:], start=1):
            sentences: dict[str, list[str]] = {"question": [], "positive": [], "negative": []}
            for tag, sentence in _TAGGED_SENTENCE.findall(block):
                sentences[tag].append(unescape(sentence))
            if len(sentences["question"]) != 1:
                raise InputError(f"{name}, <QApairs> block {number}: expected one <question>")
            examples.append(_build_example(*sentences.values()))
        return examples

    def _parse_train_all(self) -> list[Example]:
        questions, positives, negatives = (
            {
                number: [unescape(line) for line in block.split("\n") if line.strip()]
                for number, block in _NUMBERED_BLOCK.findall(self.texts[name])
            }
            for name in self.FILES[3:]
        )
        if not questions.keys() == positives.keys() == negatives.keys():
            raise InputError(f"{', '.join(self.FILES[3:])}: their question numbers differ")
        return [
            _build_example(questions[number], positives[number], negatives[number])
            for number in questions
        ]


def _build_example(question: list[str], positives: list[str], negatives: list[str]) -> Example:
    # The files list positives first. Sorting by text leaves no trace of that to exploit.
    pairs = sorted([(text, 1.0) for text in positives] + [(text, 0.0) for text in negatives])
    return Example(" ".join(question), [text for text, _ in pairs], [label for _, label in pairs])
