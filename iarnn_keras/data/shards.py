"""Training examples in JSON Lines shards, which are streamed and needn't fit in memory."""

import dataclasses
import glob
import hashlib
import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iarnn_keras.errors import InputError
from iarnn_keras.examples import Example, count_pairs
from iarnn_keras.io.output_directory import OutputDirectory

SHARD_PATTERN = "lists-*"
_FIELDS = "question", "candidates", "labels", "teacher_scores"
_EXAMPLES_PER_SHARD, _MIN_SHARDS = 10_000, 8
# A sample from the start of each shard gives the new words, the IDF and any dev questions.
_SAMPLE_FRACTION, _MIN_SAMPLE_BYTES, _MAX_SAMPLE_BYTES = 0.02, 2**18, 2**24

logger = logging.getLogger(__name__)


class ShardStatistics(NamedTuple):
    """The size and the hash of some shards."""

    line_count: int
    digest: str


@dataclasses.dataclass(frozen=True)
class Shards:
    """Files with an example on each line, as `iarnn teach` writes them.

    Attributes:
        files: All the shards.
        sample: The first examples of each, in memory.
        held_out_keys: The `normalize_key` of each question that must not be trained on.
        local_files: The shards that this worker reads, after `partition`.
        statistics: Those of all the shards, after `partition`.
    """

    files: Sequence[Path]
    sample: Sequence[Example]
    held_out_keys: frozenset[str] = frozenset()
    local_files: Sequence[Path] = ()
    statistics: ShardStatistics = ShardStatistics(0, "")  # noqa: RUF009

    @classmethod
    def from_pattern(cls, pattern: str) -> Shards:
        """Finds the files that match a glob pattern, and reads their sample."""
        files = [Path(name) for name in sorted(glob.glob(pattern))]  # noqa: PTH207
        if not files:
            raise InputError(f"{pattern}: no file matches")
        for path in files:
            if path.suffix != ".jsonl" or not path.is_file():
                raise InputError(f"{path}: a pattern must match only .jsonl files of examples")
        total_bytes = max(count_bytes(files), 1)
        sample_bytes = min(
            max(_SAMPLE_FRACTION * total_bytes, _MIN_SAMPLE_BYTES), _MAX_SAMPLE_BYTES
        )
        return cls(
            files, [e for path in files for e in _read_sample(path, sample_bytes / total_bytes)]
        )

    def partition(
        self, worker_index: int, worker_count: int, all_gather: Callable[[bytes], list[bytes]]
    ) -> Shards:
        """Assigns this worker its shards, and exchanges their statistics with the others."""
        if len(self.files) < worker_count:
            raise InputError(f"{worker_count} workers need a shard each. Found: {len(self.files)}")
        partitions: list[list[Path]] = [[] for _ in range(worker_count)]
        sizes = np.zeros(worker_count)
        for path in sorted(self.files, key=lambda path: -path.stat().st_size):
            partitions[sizes.argmin()].append(path)
            sizes[sizes.argmin()] += path.stat().st_size
        local_files = partitions[worker_index]
        messages = all_gather(json.dumps(list(map(_compute_statistics, local_files))).encode())
        by_file = sorted(ShardStatistics(*item) for m in messages for item in json.loads(m))
        digest = hashlib.sha256(json.dumps(by_file).encode()).hexdigest()
        statistics = ShardStatistics(sum(item.line_count for item in by_file), digest)
        return dataclasses.replace(self, local_files=sorted(local_files), statistics=statistics)


def is_pattern(path: str) -> bool:
    """Whether `path` is a glob pattern for shards, not the name of one file."""
    return glob.escape(path) != path and not Path(path).is_file()


def count_bytes(files: Iterable[Path]) -> int:
    """Returns the total size of `files`."""
    return sum(path.stat().st_size for path in files)


def write_examples(examples: Iterable[Example], path: Path) -> None:
    """Writes one shard."""
    with path.open("w", encoding="utf-8") as file:
        for example in examples:
            record = {name: getattr(example, name) for name in _FIELDS}
            record |= {"is_paraphrase": True} if example.is_paraphrase else {}
            file.write(json.dumps(record, ensure_ascii=False) + "\n")


def write_shards(examples: Sequence[Example], directory: OutputDirectory) -> None:
    """Writes the examples in a random order, replacing the directory's earlier shards."""
    shard_count = min(len(examples), max(_MIN_SHARDS, len(examples) // _EXAMPLES_PER_SHARD))
    order = np.random.default_rng(0).permutation(len(examples))
    with directory.stage_files([SHARD_PATTERN]) as staging:
        for number in range(shard_count):
            path = staging / SHARD_PATTERN.replace("*", f"{number:05}.jsonl")
            write_examples((examples[i] for i in order[number::shard_count]), path)
    logger.info("Wrote %s lists with %s pairs", f"{len(examples):,}", f"{count_pairs(examples):,}")


def parse_lines(lines: Iterable[tuple[bytes, int, bytes]]) -> Iterator[Example]:
    """Parses `(path, line number, line)` triples, skipping blank lines."""
    for path, number, line in lines:
        try:
            if line.strip():
                yield _parse_record(json.loads(line))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path.decode()}, line {number}: expected a `question`, its `candidates`, and "
                f"their `labels` or `teacher_scores` ({type(error).__name__}: {error})"
            ) from error


def _parse_record(record: dict[str, Any]) -> Example:
    question, candidates = record["question"], record["candidates"]
    scores = record.get("teacher_scores")
    labels = record.get("labels") or [0] * len(candidates) if scores else record["labels"]
    "".join([question] + candidates).encode()  # noqa: RUF005  # Raises unless all are text.
    if not all(map(math.isfinite, scores or ())):
        raise ValueError("a teacher score is not finite")
    is_paraphrase = record.get("is_paraphrase") is True
    return Example(question, candidates, labels, scores, is_paraphrase=is_paraphrase)


def _read_sample(path: Path, fraction: float) -> Iterator[Example]:
    with path.open("rb") as file:
        lines = file.readlines(math.ceil(fraction * path.stat().st_size))
    return parse_lines((bytes(path), number, line) for number, line in enumerate(lines, 1))


def _compute_statistics(path: Path) -> ShardStatistics:
    digest, line_count = hashlib.sha256(), 0
    with path.open("rb") as file:
        for line in file:
            digest.update(line)
            line_count += 1
    return ShardStatistics(line_count, digest.hexdigest())
