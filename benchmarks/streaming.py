"""Measures a streamed epoch of 1 and of 10 million pairs. Other flags go to `iarnn train`.

The text is WikiQA's, numbered so that no question repeats. It serves only to be timed.
"""

import dataclasses
import itertools
import tempfile
from pathlib import Path

import common

from iarnn_keras.data.shards import write_examples

PAIRS_PER_SHARD = 100_000


def write_shards(directory, examples, pairs):
    lists = (
        dataclasses.replace(e, question=f"{e.question} {repeat}")
        for repeat in itertools.count()
        for e in examples
    )
    for number in range(pairs // PAIRS_PER_SHARD):
        shard, pair_count = [], 0
        while pair_count < PAIRS_PER_SHARD:
            shard.append(next(lists))
            pair_count += len(shard[-1].candidates)
        write_examples(shard, directory / f"{number}.jsonl")


if __name__ == "__main__":
    arguments, flags = common.create_parser(__doc__).parse_known_args()
    train = [
        e for e in common.load_split(arguments, "wikiqa", "train") if e.right and e.has_negative
    ]
    rows = []
    for count in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as name:
            write_shards(Path(name), train, count)
            data = [f"--train={name}/*.jsonl", f"--output_dir={name}/run", "--epochs=1"]
            rows.append([f"{count:,}", *common.run_command("train", *data, *flags)])
    common.print_machine()
    common.print_table(["Pairs", "Seconds", "Peak memory, MB"], rows)
