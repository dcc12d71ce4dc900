"""The WikiQA builder."""

from iarnn_keras.datasets.base import Corpus, filter_clean
from iarnn_keras.datasets.sources import Download
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example


class Wikiqa(Corpus):
    """WikiQA (Yang, Yih and Meek, EMNLP 2015): search queries and Wikipedia sentences.

    `test` has all 633 questions, of which 243 have a positive. `test_clean` has the 237 with
    both a positive and a negative. Microsoft Research Data License: research use only.
    """

    HOMEPAGE = "https://aclanthology.org/D15-1237/"
    DOWNLOADS = (
        Download(
            "https://download.microsoft.com/download/E/5/F/"
            "E5FCFCEE-7005-4814-853D-DAA7C66507E0/WikiQACorpus.zip",
            "467c13f9e104552c0a9c16f41836ca8d89f9c0cc4b6e4355e104d5c3109ffa45",
        ),
    )
    FILES = ("WikiQA-train.tsv", "WikiQA-dev.tsv", "WikiQA-test.tsv")
    SPLITS = ("train", "dev", "test", "test_clean")

    def parse(self, split: str) -> list[Example]:
        if split == "test_clean":
            return filter_clean(self.parse("test"))
        name = f"WikiQA-{split}.tsv"
        lists: dict[tuple[str, str], tuple[list[str], list[float]]] = {}
        # The files have no quoting, so a CSV reader would lose rows.
        for number, line in enumerate(self.texts[name].split("\n")[1:], start=2):
            if not line.strip():
                continue
            fields = line.split("\t")
            if len(fields) != 7 or fields[6] not in ("0", "1"):
                raise InputError(f"{name}, line {number}: expected 7 fields, the last 0 or 1")
            sentences, labels = lists.setdefault((fields[0], fields[1]), ([], []))
            sentences.append(fields[5])
            labels.append(float(fields[6]))
        return [Example(question, *columns) for (_, question), columns in lists.items()]
