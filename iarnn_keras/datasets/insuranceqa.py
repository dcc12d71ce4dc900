"""The InsuranceQA builder."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from iarnn_keras.datasets.base import Corpus
from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example

_V1 = {
    "vocabulary": "V1/vocabulary",
    "answers": "V1/answers.label.token_idx",
    "train": "V1/question.train.token_idx.label",
    "dev": "V1/question.dev.label.token_idx.pool",
    "test": "V1/question.test1.label.token_idx.pool",
    "test2": "V1/question.test2.label.token_idx.pool",
}


def _list_v2_files(pool: int) -> dict[str, str]:
    questions = f"V2/InsuranceQA.question.anslabel.raw.{pool}.pool.solr.{{}}.encoded.gz"
    return {
        "vocabulary": "V2/vocabulary",
        "answers": "V2/InsuranceQA.label2answer.raw.encoded.gz",
        "train": questions.format("train"),
        "dev": questions.format("valid"),
        "test": questions.format("test"),
    }


_VERSIONS = {"v1": _V1} | {f"v2-{pool}": _list_v2_files(pool) for pool in (100, 500, 1000, 1500)}


class Insuranceqa(Corpus):
    """InsuranceQA (Feng, Xiang, Glass, Wang and Zhou, ASRU 2015). Research use only.

    The configs are `v1`, which the paper uses, and `v2-N` with pools of N answers. V1's `test` is
    its test1. Each answer is stored once, in the split `answers`, and questions refer to it by id.
    Training questions come with their positives only.
    """

    HOMEPAGE = "https://github.com/shuzi/insuranceQA"
    DOWNLOADS = ()
    BUILDER_CONFIGS = tuple(tfds.core.BuilderConfig(name=name) for name in _VERSIONS)

    def __init__(self, *, config: str | None = None, **kwargs: Any) -> None:
        config = config or "v1"
        if config not in _VERSIONS:
            raise InputError(f"insuranceqa has the configs {list(_VERSIONS)}. Received: {config!r}")
        self._files = _VERSIONS[config]
        self.FILES = tuple(self._files.values())
        self.SPLITS = tuple(self._files)[2:]
        super().__init__(config=config, **kwargs)

    def parse(self, split: str) -> Iterator[dict[str, Any]]:
        is_v1 = self._files is _V1
        if split == "answers":
            columns = ["id", "text"]
        elif is_v1:
            columns = ["text", "positives"] if split == "train" else ["positives", "text", "pool"]
        else:
            columns = ["domain", "text", "positives", "pool"]
        for location, row in self._read_rows(split, columns):
            try:
                text = " ".join(self._words[token] for token in row["text"].split())
                positives = [int(field) for field in row.get("positives", "").split()]
                pool = (
                    positives
                    if split == "train"
                    else [int(field) for field in row.get("pool", "").split()]
                )
                pool = sorted(set(pool))  # V1's pools list the positives first.
                identifier = int(row.get("id", -1))
            except (KeyError, ValueError) as error:
                raise InputError(f"{location}: unknown token or bad id: {error}") from error
            labels = [float(answer_id in positives) for answer_id in pool]
            yield {"id": identifier, "text": text, "candidate_ids": pool, "labels": labels}

    def _read_rows(self, part: str, columns: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
        name = self._files[part]
        for number, line in enumerate(self.texts[name].split("\n"), start=1):
            fields, location = line.split("\t"), f"{name}, line {number}"
            if line.strip():
                if len(fields) != len(columns):
                    raise InputError(f"{location}: expected the fields {', '.join(columns)}")
                yield location, dict(zip(columns, fields, strict=True))

    @functools.cached_property
    def _words(self) -> dict[str, str]:
        return {
            row["token"]: row["word"] for _, row in self._read_rows("vocabulary", ["token", "word"])
        }

    @functools.cached_property
    def _answers(self) -> dict[int, str]:
        return {
            int(record["id"]): record["text"].decode() for record in self._read_records("answers")
        }

    def _to_example(self, record: Mapping[str, Any]) -> Example:
        try:
            candidates = [self._answers[i] for i in record["candidate_ids"].tolist()]
        except KeyError as error:
            raise InputError(f"{self._files['answers']}: no answer has the id {error}") from error
        return Example(record["text"].decode(), candidates, record["labels"].tolist())

    def _get_features(self) -> dict[str, Any]:
        return {
            "id": np.int64,  # an answer's own, and −1 for a question
            "text": tfds.features.Text(),
            "candidate_ids": tfds.features.Tensor(shape=(None,), dtype=np.int64),
            "labels": tfds.features.Tensor(shape=(None,), dtype=np.float32),
        }

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        return {split: enumerate(self.parse(split)) for split in ("answers", *self.SPLITS)}
